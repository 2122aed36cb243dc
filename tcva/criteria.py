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
RESERVED = {criterion.name: criterion for criterion in (FAITHFULNESS, RELEVANCE, CONTEXT_RELEVANCE)}
"""The criteria whose names a check of one's own cannot take."""

_CONVERSATION_CHECKS = {
    "task_success": (
        "By the end of this answer, what the user asked for in the conversation has been done or answered. An action "
        "counts only with a successful tool call. Skip if nothing was asked, or the answer rightly asks for a detail."
    ),
    "role_adherence": (
        "The answer keeps to the role, scope, rules and tone that the system prompt sets. Skip if there is none."
    ),
    "knowledge_retention": (
        "The answer does not forget, contradict or ask again for anything that the user has said in the conversation. "
        "Skip if the user has said nothing to remember."
    ),
    "tool_correctness": (
        "The tool calls in E are the right ones for the request, with arguments that fit the conversation, and none "
        "that was needed is missing. Skip if no tool was called or needed."
    ),
    "user_frustration": (
        "The user is not frustrated with the assistant. Grade the user's messages, most of all the latest, and not "
        "the answer: fully is calm, partial is annoyed or repeating themselves, none is angry or giving up."
    ),
}
BUILT_IN = RESERVED | {name: Criterion(name, check, sees_history=True) for name, check in _CONVERSATION_CHECKS.items()}
DEFAULT_CRITERIA = (FAITHFULNESS, RELEVANCE)
_NEED_TOOL_CALLS = (BUILT_IN["task_success"], BUILT_IN["tool_correctness"])


def obstacle(exchange: Exchange, criterion: Criterion) -> Unscored | None:
    """Why no judge could grade the exchange on this criterion, if that is plain without reading it."""
    if not exchange.answer.strip():
        return Unscored.NO_CLAIMS
    if criterion in (FAITHFULNESS, CONTEXT_RELEVANCE):
        if exchange.evidence_lost:
            return Unscored.EVIDENCE_LOST
        if exchange.evidence is None and not (criterion == FAITHFULNESS and exchange.tools_offered):
            return Unscored.NO_EVIDENCE
    if exchange.evidence_lost and criterion in _NEED_TOOL_CALLS:
        return Unscored.EVIDENCE_LOST
    if criterion == BUILT_IN["tool_correctness"] and not (exchange.evidence or exchange.tools_offered):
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
