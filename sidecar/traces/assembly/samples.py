"""The last step for traces and plain records alike: an extract and its labels become a Sample."""

from typing import Any

from msgspec.structs import replace

from sidecar.config.rules import Grounding
from sidecar.core.records import Sample
from sidecar.traces.assembly.evidence import SYSTEM_PROMPT, Extract
from sidecar.traces.labels import Labels
from sidecar.traces.skips import Skip
from sidecar.traces.steps import Role, Step
from tcva.judges.marker import JUDGE_MARKER


def make_key(*parts: object) -> str:
    """Labels hold no control characters, so different parts give different keys."""
    return "\x1f".join(map(str, parts))


def make_sample(content: Extract | Skip, labels: Labels, grounding: Grounding, **fields: Any) -> Sample:
    if isinstance(content, Skip):
        fields["skip"] = content.value
    else:
        content = _grounded(content, grounding)
        fields.update(exchange=content.exchange, evidence_names=content.names, retrieval_empty=content.retrieval_empty)
    fields["model"] = labels.model or fields.get("model")
    return Sample(
        tenant=labels.tenant,
        domain=labels.domain,
        conversation=labels.conversation,
        prompt_version=labels.prompt_version,
        **fields,
    )


def _grounded(content: Extract, grounding: Grounding) -> Extract:
    exchange = content.exchange
    if grounding == "off":
        return Extract(replace(exchange, evidence=None, evidence_lost=False, tools_offered=False))
    if grounding == "required" and exchange.evidence is None:
        evidence = (exchange.instructions,) if exchange.instructions else ()
        return Extract(replace(exchange, evidence=evidence), (SYSTEM_PROMPT,) * len(evidence))
    return content


def is_own_judge(call: Step) -> bool:
    return any(part.role is Role.SYSTEM and part.text.startswith(JUDGE_MARKER) for part in call.prompt[:1])


def why_no_answer(call: Step) -> Skip | None:
    answer = call.answer
    if is_own_judge(call):
        return Skip.OWN_JUDGE
    if call.failed:
        return Skip.ERROR
    if answer and not answer.lost:
        return None
    if not any(part.text for part in (*call.prompt, *call.reply)):
        return Skip.NO_CONTENT
    if call.wants_tool or (call.stopped_for_tool and not answer):
        return Skip.TOOL_REQUEST
    return Skip.ANSWER_LOST if answer else Skip.NO_ANSWER
