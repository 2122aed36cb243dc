"""One module for each way of recording a trace. Its `read` gives a Step, or None for a span that is not its own."""

from collections.abc import Iterable, Iterator

from sidecar.traces.dialects import (
    adk,
    events,
    genai,
    genkit,
    haystack,
    langfuse,
    litellm,
    mlflow,
    named,
    openinference,
    strands,
    traceloop,
    vercel,
)
from sidecar.traces.mapping import FieldMapping
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Step

# Most libraries write some of the GenAI attributes beside their own, so those come last.
_DIALECTS = (events, litellm, vercel, langfuse, openinference, traceloop, mlflow, haystack, adk, genkit, strands, genai)


def with_events(spans: Iterable[OtlpSpan]) -> Iterator[OtlpSpan]:
    """Each span, and after it those of its events that are read by themselves."""
    for span in spans:
        if span.events:
            strands.fold_events(span)
        yield span
        yield from span.events


def read_step(span: OtlpSpan, mapping: FieldMapping) -> Step | None:
    step = next((step for dialect in _DIALECTS if (step := dialect.read(span))), None)
    if mapping.names and not span.is_event and (found := mapping.find(span.attributes)):
        return named.add(step, span, found)
    return step
