"""The attributes of Google's Agent Development Kit, which it writes unless it is set to the GenAI conventions."""

from typing import Any

from sidecar.traces.dialects import genai
from sidecar.traces.dialects.common import tool
from sidecar.traces.messages.bodies import read_request
from sidecar.traces.messages.chat import read_reply
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Part, Role, Step, StepKind
from sidecar.traces.values import fields, first, salvaged, string

_PREFIX = "gcp.vertex.agent."


def read(span: OtlpSpan) -> Step | None:
    attributes = span.attributes
    if f"{_PREFIX}llm_request" not in attributes:
        return None
    if (arguments := attributes.get(f"{_PREFIX}tool_call_args")) is not None:
        if arguments == "N/A":  # It repeats the results of tools that ran side by side.
            return Step(StepKind.OTHER)
        name = string(attributes, "gen_ai.tool.name") or span.name.removeprefix("execute_tool ")
        return tool(span, name, string(attributes, "gen_ai.tool.call.id"), arguments, _recorded(span, "tool_response"))
    step = genai.call(span)
    if request := _recorded(span, "llm_request"):
        read_request(step, request)
    if recorded := _recorded(span, "llm_response"):
        whole, cut = salvaged(recorded)
        response = fields(whole)
        step.reply = read_reply([response.get("content")])
        step.failed = step.failed or bool(response.get("error_code") and not step.reply)
        if first(response, "grounding_metadata", "groundingMetadata"):
            step.reply.insert(0, Part(Role.DOCUMENT, lost=True))
        if cut and not step.wants_tool:
            step.reply.append(Part(Role.ASSISTANT, lost=True))
    return step


def _recorded(span: OtlpSpan, name: str) -> Any:
    """With capture turned off, ADK writes an empty object."""
    value = span.attributes.get(_PREFIX + name)
    return None if value == "{}" else value
