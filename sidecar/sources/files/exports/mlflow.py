"""A trace as MLflow's `Trace.to_json` writes it."""

from sidecar.sources.files.exports.common import SPAN_DIGITS, TRACE_DIGITS, add_events, exported_id, nanoseconds
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.values import FieldMap, fields, first, items, string


def read(trace: FieldMap) -> list[OtlpSpan] | None:
    spans = fields(trace.get("data")).get("spans")
    if "info" not in trace or spans is None:
        return None
    info = fields(trace["info"])
    labels = {**fields(first(info, "trace_metadata", "request_metadata")), **fields(info.get("tags"))}
    labels["session.id"] = labels.get("mlflow.trace.session")
    return [_span(fields(span), labels) for span in items(spans)]


def _span(span: FieldMap, resource: FieldMap) -> OtlpSpan:
    """MLflow 2 keeps the ids under `context`, and has other names for the times and the status."""
    ids, status = fields(span.get("context")) or span, fields(span.get("status")) or span
    parent = exported_id(first(span, "parent_span_id", "parent_id"), SPAN_DIGITS)
    failed = string(status, "code", "status_code").endswith("ERROR")
    made = OtlpSpan(
        trace=exported_id(ids.get("trace_id"), TRACE_DIGITS),
        id=exported_id(ids.get("span_id"), SPAN_DIGITS),
        parent=parent,
        root=not parent,
        name=string(span, "name"),
        attributes=dict(fields(span.get("attributes"))),
        resource=resource,
        start=nanoseconds(first(span, "start_time_unix_nano", "start_time")),
        end=nanoseconds(first(span, "end_time_unix_nano", "end_time")),
        error=string(status, "message", "status_message") if failed else None,
    )
    return add_events(made, span.get("events"))
