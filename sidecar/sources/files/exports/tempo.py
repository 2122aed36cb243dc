"""OTLP under other keys, as Tempo, Grafana's download and version 3 of Jaeger's API give it."""

from typing import Any

from sidecar.sources.files.exports.common import SPAN_DIGITS, TRACE_DIGITS, exported_id
from sidecar.traces.values import FieldMap, fields, first, items

_IDS = {"traceId": TRACE_DIGITS, "spanId": SPAN_DIGITS, "parentSpanId": SPAN_DIGITS}


def as_otlp(value: FieldMap) -> FieldMap | None:
    """None for a value that is not OTLP in any envelope."""
    if "resourceSpans" in value or "resourceLogs" in value:
        return value
    groups = first(fields(first(value, "trace", "result")) or value, "batches", "resourceSpans")
    if not (isinstance(groups, list) and any("resource" in fields(group) for group in groups)):
        return None
    return {"resourceSpans": [_group(fields(group)) for group in groups]}


def _group(group: FieldMap) -> dict[str, Any]:
    scopes = items(first(group, "scopeSpans", "instrumentationLibrarySpans"))
    spans = [fields(span) for scope in scopes for span in items(fields(scope).get("spans"))]
    spans = [{**span, **{key: exported_id(span.get(key), size) for key, size in _IDS.items()}} for span in spans]
    return {"resource": group.get("resource"), "scopeSpans": [{"spans": spans}]}
