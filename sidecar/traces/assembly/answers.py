"""Picks, among the model calls of a trace, those whose text a user saw."""

import re
from collections.abc import Sequence

from sidecar.traces.steps import Role, Step, StepKind
from sidecar.traces.values import decoded

_HELPER_TASK = re.compile(
    r"stand-?alone (?:question|query)|\b(?:re-?write|rephrase|reformulate|condense|expand)\b[^.\n]{0,50}\b(?:question|"
    r"query)|\b(?:generate|write|create|produce|suggest)\b[^.\n]{0,40}\b(?:search quer|follow-up questions|title for "
    r"(?:this|the) (?:chat|conversation))|\b(?:classify|categori[sz]e|route)\b[^.\n]{0,40}\b(?:question|query|message|"
    r"request|intent|input|ticket)|\byou are an? (?:\w+ ){0,2}(?:router|classifier|grader|guardrail|moderator)\b(?! "
    r"(?:support|expert|specialist|technician))|\b(?:check|decide|determine|assess|grade)\b[^.\n]{0,20}\b(?:if|whether)"
    r"\b[^.\n]{0,80}\b(?:safe|unsafe|harmful|toxic|polic|grounded|relevant|jailbreak|on.topic|complies|blocked)",
    re.IGNORECASE,
)
HELPER_NAME = re.compile(
    r"guard|moderat|router|routing|classif|rewrit|rephras|condens|grader|grade_|judge|title|suggest", re.IGNORECASE
)
_HELPER_MODEL = re.compile(r"guard|shield|moderation", re.IGNORECASE)
_LABEL = re.compile(r"[A-Za-z][\w-]{0,30}(?:\s[A-Z]\d{1,2})?|[01](?:\.\d+)?", re.ASCII)
_REMARK = re.compile(r"(?:yes|no|safe|unsafe|ok|pass|fail|true|false|approved|score|grade|verdict)\b", re.IGNORECASE)
_TASK_LENGTH = 600
_LONGEST_HELPER_OUTPUT = 400


def text_of(call: Step) -> str:
    return answer.text if (answer := call.answer) else ""


def is_helper(call: Step) -> bool:
    """Whether the call, seen alone, is plainly a router, a query rewrite or a guardrail."""
    text = text_of(call)
    if _HELPER_MODEL.search(call.model) or _is_decision(text):
        return True
    if len(text) > _LONGEST_HELPER_OUTPUT or _is_prose(text):
        return False
    # An assistant's long instructions may mention such a task. A helper's open with it.
    task = next((part.text for part in call.prompt if part.role in (Role.SYSTEM, Role.USER)), "")
    return _HELPER_TASK.search(task, 0, _TASK_LENGTH) is not None


def _is_prose(text: str) -> bool:
    return (text.endswith((".", "!", "。")) or (". " in text and not _is_verdict(text))) and (
        text.count(" ") > 3 or not text.isascii()
    )


def _is_decision(text: str) -> bool:
    """JSON with no sentence in it."""
    value = decoded(text) if len(text) <= _LONGEST_HELPER_OUTPUT else None
    return isinstance(value, dict) and len(value) <= 3 and all(str(each).count(" ") < 2 for each in value.values())


def choose_answers(calls: Sequence[Step], steps: Sequence[Step], helpers: set[str], trusted: bool) -> list[Step]:
    """`calls` all have text, and are in the order in which they ended.

    `helpers` are the ids of those that are named like one. `trusted` says that the config chose the calls.
    """
    if named := [call for call in calls if call.named_answer]:
        return named
    final = _returned(calls, steps)
    queries = {step.question.strip() for step in steps if step.kind is StepKind.RETRIEVAL}
    kept = [call for call in calls if call is final or trusted or not (is_helper(call) or text_of(call) in queries)]
    if len(kept) <= 1:
        return kept
    kept = [call for call in kept if call is final or call.span not in helpers] or kept
    kept = [call for call in kept if call is final or not _is_verdict(text_of(call))] or kept
    while not final and len(kept) > 1 and _reviews(kept[-1], kept[-2]):
        kept.pop()
    final = final or kept[-1]
    return [*_earlier_turns(kept[: kept.index(final)], final), final]


def _returned(calls: Sequence[Step], steps: Sequence[Step]) -> Step | None:
    """The call whose text came out of a span around all of them."""
    if len(calls) < 2:
        return None
    by_output = {call.output: call for call in calls if call.output}
    start, end = min(call.start for call in calls), max(call.start for call in calls)
    around = [
        step for step in steps if step.kind is StepKind.OTHER and step.output and step.start <= start <= end <= step.end
    ]
    outermost = max(around, key=lambda step: step.end - step.start, default=None)
    return by_output.get(outermost.output) if outermost else None


def _is_verdict(text: str) -> bool:
    return _LABEL.fullmatch(text) is not None or isinstance(decoded(text), dict | list)


def _reviews(call: Step, earlier: Step) -> bool:
    """Whether the call only reviewed the earlier call's text, and did not write a new answer."""
    text, reviewed = text_of(call), text_of(earlier)
    if not any(reviewed[:40] in part.text for part in call.prompt[-2:] if part.role is not Role.ASSISTANT):
        return False
    if _HELPER_TASK.search(call.prompt[0].text, 0, _TASK_LENGTH):
        return True
    # An answer may open with yes too, but then the user's question is what it was asked.
    asked = next((part.text for part in reversed(call.prompt) if part.role is Role.USER), "")
    is_remark = len(text) < 20 or (len(text) < 200 and _REMARK.match(text) is not None)
    return is_remark and _is_prose(reviewed) and reviewed[:40] in asked and not asked.rstrip().endswith("?")


def _earlier_turns(calls: Sequence[Step], final: Step) -> list[Step]:
    """Answers of the same assistant to other questions. A draft, a retry or a summary for a later call is none."""
    used = "\n".join(part.text for part in final.prompt if part.role is not Role.ASSISTANT)
    said = {part.text.strip() for part in final.prompt if part.role is Role.ASSISTANT}
    turns = {
        _asked(call): call
        for call in calls
        if (text := text_of(call)) in said
        or (_opening(call) == _opening(final) and text not in used and (_opening(call) or _is_prose(text)))
    }
    turns.pop(_asked(final), None)
    return list(turns.values())


def _opening(call: Step) -> str:
    return next((part.text[:40].partition("\n")[0] for part in call.prompt if part.role is Role.SYSTEM), "")


def _asked(call: Step) -> tuple[str, ...]:
    return tuple(part.text for part in call.prompt if part.role is Role.USER)
