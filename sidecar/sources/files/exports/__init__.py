"""What tracing tools export: the same spans in other envelopes, with one module for each.

A module's `read` gives the spans in a JSON value or a table's row, or None for a value that is not its own.
"""

from sidecar.sources.files.exports import jaeger, langfuse, mlflow, phoenix, sdk
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.values import FieldMap


def read_export(value: FieldMap) -> list[OtlpSpan] | None:
    for read in (jaeger.read, langfuse.read, phoenix.read, sdk.read, mlflow.read):
        if (spans := read(value)) is not None:
            return spans
    return None
