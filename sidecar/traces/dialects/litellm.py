"""LiteLLM's `raw_gen_ai_request` span, a child that repeats the call as Python `repr`s."""

from sidecar.traces.messages.bodies import offer_tools
from sidecar.traces.messages.chat import read_reply
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.reprs import from_repr
from sidecar.traces.steps import Step, StepKind


def read(span: OtlpSpan) -> Step | None:
    if span.name != "raw_gen_ai_request" or not span.parent:
        return None
    step = Step(StepKind.CALL, span=span.parent, addition=True)
    for key, value in span.attributes.items():
        if key.endswith(".tools"):
            offer_tools(step, value)
        # Only the tools that the provider ran are not on the parent too, and parsing a `repr` is slow.
        elif key.endswith((".output", ".content")) and ("_call'" in str(value) or "_tool_result'" in str(value)):
            output = from_repr(str(value))
            step.reply = read_reply(output) if isinstance(output, list) else []
    return step if step.reply or step.hosted_search else Step(StepKind.OTHER)
