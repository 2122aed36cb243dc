"""One module for each way of recording a trace. Its `read` gives a Step, or None for a span that is not its own."""

from sidecar.traces.dialects import events, genai, langfuse, litellm, openinference, traceloop, vercel
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Step

# Most libraries write some of the GenAI attributes beside their own, so those come last.
_READERS = (events.read, litellm.read, vercel.read, langfuse.read, openinference.read, traceloop.read, genai.read)


def read_step(span: OtlpSpan) -> Step | None:
    for read in _READERS:
        if step := read(span):
            return step
    return None
