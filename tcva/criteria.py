"""What an answer is judged on."""

from collections.abc import Sequence

from msgspec import Struct

from tcva.exchange import Exchange
from tcva.judgement import Assessment, Unscored


class Criterion(Struct, frozen=True):
    """A built-in criterion, known by its name, or a team's own, stated in `check`."""

    name: str
    check: str | None = None
    """A plain-language statement that a good answer meets."""
    sees_history: bool = False
    """Whether the judge reads the earlier turns and the system prompt for this check."""


FAITHFULNESS = Criterion("faithfulness")
RELEVANCE = Criterion("relevance")
CONTEXT_RELEVANCE = Criterion("context_relevance")
BUILT_IN = {criterion.name: criterion for criterion in (FAITHFULNESS, RELEVANCE, CONTEXT_RELEVANCE)}
DEFAULT_CRITERIA = (FAITHFULNESS, RELEVANCE)


def obstacle(exchange: Exchange, criterion: Criterion) -> Unscored | None:
    """Why no judge could grade the exchange on this criterion, if that is plain without reading it."""
    if not exchange.answer.strip():
        return Unscored.NO_CLAIMS
    if criterion in (FAITHFULNESS, CONTEXT_RELEVANCE):
        if exchange.evidence_lost:
            return Unscored.EVIDENCE_LOST
        if exchange.evidence is None and not (criterion == FAITHFULNESS and exchange.tools_offered):
            return Unscored.NO_EVIDENCE
    if criterion == CONTEXT_RELEVANCE and not exchange.evidence:
        return Unscored.NO_EVIDENCE
    if criterion in (RELEVANCE, CONTEXT_RELEVANCE) and not exchange.question.strip():
        return Unscored.NO_QUESTION
    return None


def triage(exchange: Exchange, criteria: Sequence[Criterion]) -> tuple[dict[str, Assessment], list[Criterion]]:
    """The assessments that need no judge, and the criteria that do."""
    settled = {each.name: Assessment(unscored=reason) for each in criteria if (reason := obstacle(exchange, each))}
    return settled, [each for each in criteria if each.name not in settled]
