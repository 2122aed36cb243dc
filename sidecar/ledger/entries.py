"""The journal's entry for one finished exchange: counts and labels, and no text."""

from typing import Any, Self
from zlib import crc32

from msgspec import Struct, msgpack

from sidecar.core.results import Outcome, Result, counts_as_refusal
from sidecar.core.series import Series, short_label
from sidecar.core.thumbs import Thumb
from tcva.judgement import NO_USAGE, Usage
from tcva.verdicts import Tally


def conversation_number(conversation: str | None) -> int:
    """A checksum of the conversation id, so that the journal need not hold the id. Zero if there is none."""
    return crc32(conversation.encode()) or 1 if conversation else 0


class Entry(Struct, frozen=True, array_like=True, gc=False):
    time: float
    tenant: str
    domain: str
    tallies: dict[str, Tally] = {}
    """By criterion, for those that have a score."""
    unscored: dict[str, str] = {}
    """The reason, by criterion, for the others."""
    outcome: Outcome = Outcome.JUDGED
    reason: str = ""
    judge: str = ""
    """The judge's version."""
    model: str = ""
    prompt_version: str = ""
    conversation: int = 0
    retrieval_empty: bool = False
    cached: bool = False
    usage: Usage = NO_USAGE
    repeat: bool = False
    """Its conversation already had flawed answers, so alerts do not count it. See `alerts/conversations.py`."""
    weight: float = 1.0
    """How many exchanges it stands for. With 0 its verdicts count in no rate."""
    oversampling: float = 1.0
    """See `Result.oversampling`."""
    doubted: bool | None = None
    """See `Result.doubted`."""
    overruled: str = ""
    """See `Result.overruled`."""
    follow_up: bool = False
    """It is about an exchange that ends with another entry, so it counts no outcome."""
    thumb: Thumb | None = None
    """Set if it counts an end user's thumb, and nothing else."""

    @property
    def assessed(self) -> bool:
        """Whether it has verdicts that count."""
        return bool(self.weight and (self.tallies or self.unscored))

    @property
    def refused(self) -> bool:
        return counts_as_refusal(self.unscored.values(), self.retrieval_empty)

    @property
    def series(self) -> Series:
        return Series(self.tenant, self.domain)

    def vote(self, thumb: Thumb | None, weight: float) -> "Entry":
        """The entry that counts a thumb on this exchange."""
        version: dict[str, Any] = {"model": self.model, "prompt_version": self.prompt_version}
        return Entry(self.time, self.tenant, self.domain, weight=weight, follow_up=True, thumb=thumb, **version)

    @classmethod
    def of(cls, result: Result, series: Series) -> Self:
        """`series` differs from the sample's own tenant and domain where those are past the label caps."""
        sample, assessments = result.sample, result.assessments.items()
        return cls(
            time=sample.time,
            tenant=series.tenant,
            domain=series.domain,
            tallies={name: each.tally for name, each in assessments if each.claims},
            unscored={name: each.unscored for name, each in assessments if each.unscored},
            outcome=result.outcome,
            reason=result.reason or "",
            judge=result.judge_version,
            model=short_label(sample.model or ""),
            prompt_version=short_label(sample.prompt_version or ""),
            conversation=conversation_number(sample.conversation),
            retrieval_empty=sample.retrieval_empty,
            cached=result.cached,
            usage=result.usage,
            weight=result.weight,
            follow_up=sample.follow_up,
            oversampling=result.oversampling,
            doubted=result.doubted,
            overruled=result.overruled or "",
        )


decode_entry = msgpack.Decoder(Entry).decode
