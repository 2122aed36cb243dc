"""OpenTelemetry's older forms: an event for each message and choice, or for the whole prompt and completion."""

from typing import Any

from sidecar.traces.dialects.common import completion
from sidecar.traces.messages.chat import read_message, read_prompt, read_reply
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Part, Role, Step, StepKind
from sidecar.traces.values import decoded, fields, salvaged

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}


def read(span: OtlpSpan) -> Step | None:
    if not span.is_event:
        return None
    if span.name == "gen_ai.content.prompt":
        prompt = read_prompt(_content(span, "gen_ai.prompt"))
        return Step(StepKind.MESSAGE, prompt=prompt) if prompt else None
    if span.name == "gen_ai.content.completion":
        return Step(StepKind.MESSAGE, reply=completion(_content(span, "gen_ai.completion")))
    if span.name not in _ROLES and span.name != "gen_ai.choice":
        return None
    # Azure's SDK puts the body in an attribute, as JSON.
    recorded, cut = salvaged(span.attributes.get("gen_ai.event.content") or span.body)
    body = fields(recorded)
    if role := _ROLES.get(span.name):
        parts = read_message({"role": role, **body} if body.get("role") is None else body, Role.USER)
        if cut:
            parts.append(Part(Role.GAP, lost=True))
        return Step(StepKind.MESSAGE, prompt=parts) if parts else None
    if body.get("index") not in (None, 0, "0"):
        return None
    message = decoded(body.get("message", body))
    if not isinstance(message, dict):  # Span events hold only the content.
        message = {"content": message if isinstance(message, list) else body["message"]}
    reply = read_reply([{"tool_calls": body.get("tool_calls")} | message])
    return Step(StepKind.MESSAGE, reply=[Part(Role.ASSISTANT, lost=True)] if cut else reply)


def _content(event: OtlpSpan, attribute: str) -> Any:
    return event.attributes.get(attribute) or (event.body if isinstance(event.body, str) else None)
