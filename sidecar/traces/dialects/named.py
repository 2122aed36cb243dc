"""Attributes that the config names as the question, the answer or the evidence. They add to any other dialect."""

from typing import Any

from sidecar.traces.dialects.common import bare_question
from sidecar.traces.messages.bodies import read_response
from sidecar.traces.messages.chat import read_prompt
from sidecar.traces.messages.contents import passages, text_part
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Part, Role, Step, StepKind
from sidecar.traces.values import Cut, FieldMap, decoded, string, to_json, unquoted


def add(step: Step | None, span: OtlpSpan, found: FieldMap) -> Step:
    step = step or Step(StepKind.OTHER)
    if "answer" in found:
        if step.kind is not StepKind.CALL:
            model = string(span.attributes, "gen_ai.response.model", "gen_ai.request.model")
            step = Step(StepKind.CALL, question=step.question, root=step.root, model=model)
            span.start = span.end  # All that happened inside the span came before its answer.
        recorded = Step(StepKind.CALL)
        read_response(recorded, _text(found["answer"]))
        step.reply = [part for part in step.reply if part.role in (Role.RESULT, Role.DOCUMENT)] + recorded.reply
        step.named_answer = True
    if "question" in found:
        _add_question(step, found["question"])
    for value in found.get("evidence", ()):
        # A part with no text stands for a search that found nothing.
        step.named += passages(value) or [Part(Role.DOCUMENT)]
    return step


def _add_question(step: Step, value: Any) -> None:
    held = decoded(value)
    if not isinstance(held, list):
        question = (isinstance(held, dict) and bare_question(held)) or _text(value)
        step.named.append(text_part(Role.USER, question))
    elif step.named_answer and not step.prompt:
        step.prompt = read_prompt(held)
    else:
        step.named += [part for part in read_prompt(held) if part.role is Role.USER][-1:]


def _text(value: Any) -> str:
    return value if isinstance(value, Cut) else unquoted(value) if isinstance(value, str) else to_json(value)
