"""LiteLLM's `raw_gen_ai_request` span, a child that repeats the call as Python `repr`s."""

from sidecar.traces.messages import read_reply
from sidecar.traces.otlp import Span
from sidecar.traces.steps import Kind, Step
from sidecar.traces.values import from_repr


def read(span: Span) -> Step | None:
    if span.name != "raw_gen_ai_request" or not span.parent:
        return None
    # Only the tools that the provider ran are not on the parent too, and parsing a `repr` is slow.
    for key, value in span.attributes.items():
        if key.endswith((".output", ".content")) and ("_call'" in str(value) or "_tool_result'" in str(value)):
            output = from_repr(str(value))
            if isinstance(output, list):
                return Step(Kind.CALL, reply=read_reply(output), span=span.parent, addition=True)
    return Step(Kind.OTHER)
