"""What a judge returns. Claims point into the exchange by offsets, so verdicts can be kept without the text."""

from enum import StrEnum

from msgspec import Struct

from tcva.exchange import Exchange
from tcva.verdicts import Tally, Verdict


class Unscored(StrEnum):
    """Why a criterion has no score."""

    REFUSAL = "refusal"
    NO_CLAIMS = "no_claims"
    NO_QUESTION = "no_question"
    NO_EVIDENCE = "no_evidence"
    EVIDENCE_LOST = "evidence_lost"
    UNSUPPORTED_LANGUAGE = "unsupported_language"
    UNSUPPORTED_CRITERION = "unsupported_criterion"
    TOO_LONG = "too_long"


class Span(Struct, frozen=True, array_like=True):
    """Characters `start` to `end` of the evidence text numbered `source`, or of the answer where that is None."""

    start: int
    end: int
    source: int | None = None

    def text(self, exchange: Exchange) -> str:
        whole = exchange.answer if self.source is None else (exchange.evidence or ())[self.source]
        return whole[self.start : self.end]


class Claim(Struct, frozen=True, array_like=True):
    """One graded piece of text: of the answer, or for context relevance, of the evidence."""

    span: Span
    verdict: Verdict
    evidence: Span | None = None
    """The first line of evidence that the verdict rests on."""
    reason: str | None = None
    more_evidence: tuple[Span, ...] = ()
    """The other lines. Of a contradicted claim, the first may agree with it and one of these not."""

    @property
    def cited(self) -> tuple[Span, ...]:
        return (self.evidence, *self.more_evidence) if self.evidence else ()


class Assessment(Struct, frozen=True, array_like=True):
    """One criterion's claims, or the reason why it has none."""

    claims: tuple[Claim, ...] = ()
    unscored: Unscored | None = None
    doubt: float | None = None
    """From judges that can tell: how likely it is, from 0 to 1, that some claim fails the criterion."""

    @property
    def tally(self) -> Tally:
        return Tally.of(claim.verdict for claim in self.claims)


class Usage(Struct, frozen=True, array_like=True):
    """What was bought from a provider."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    usd: float = 0.0
    """Zero where the price is unknown."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def microdollars(self) -> int:
        return round(self.usd * 1_000_000)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.usd + other.usd,
        )


NO_USAGE = Usage()


class Judgement(Struct, frozen=True):
    assessments: dict[str, Assessment]
    """By criterion name: one for each criterion asked for."""
    usage: Usage = NO_USAGE
    route: str | None = None
    """From a screened judge: how the exchange was decided."""
