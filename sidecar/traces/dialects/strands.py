"""Strands Agents, which records its text as events on every span: the agent's, each cycle's, each tool's and call's."""

from sidecar.traces.dialects.common import wrapper
from sidecar.traces.messages.chat import read_prompt
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Role, Step
from sidecar.traces.values import first, string

_DETAILS = "gen_ai.client.inference.operation.details"
# For each operation and event: the event's attribute, and the span's attribute that says the same.
_MOVED = {
    ("execute_tool", "gen_ai.tool.message"): ("content", "gen_ai.tool.call.arguments"),
    ("execute_tool", "gen_ai.choice"): ("message", "gen_ai.tool.call.result"),
    ("invoke_agent", "gen_ai.system.message"): ("content", "gen_ai.system_instructions"),
    ("invoke_agent", "gen_ai.choice"): ("message", "final_result"),
}


def fold_events(span: OtlpSpan) -> None:
    """Moves what the events say to the span. Only a model call keeps its message events, since only it is a call."""
    operation = _operation(span)
    if operation is None:
        return
    for event in span.events:
        if event.name == _DETAILS:
            span.attributes.update(event.attributes)
        elif moved := _MOVED.get((operation, event.name)):
            span.attributes.setdefault(moved[1], event.attributes.get(moved[0]))
    span.events = [event for event in span.events if operation == "chat" and event.name != _DETAILS]


def read(span: OtlpSpan) -> Step | None:
    """The agent's span. In many releases only it has the system prompt and the tools."""
    if _operation(span) != "invoke_agent":
        return None
    attributes = span.attributes
    step = wrapper(None, first(attributes, "gen_ai.output.messages", "final_result"))
    step.prompt = read_prompt(first(attributes, "gen_ai.system_instructions", "system_prompt"), Role.SYSTEM)
    step.tools_offered = len(string(attributes, "gen_ai.agent.tools")) > 2
    return step


def _operation(span: OtlpSpan) -> str | None:
    """None for another library's span. The cycles of early releases name neither an operation nor Strands."""
    attributes = span.attributes
    if (
        "event_loop.cycle_id" in attributes
        or first(attributes, "gen_ai.system", "gen_ai.provider.name") == "strands-agents"
    ):
        return string(attributes, "gen_ai.operation.name")
    return None
