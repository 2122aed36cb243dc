"""Spans and log records as the console exporters of OpenTelemetry's Python SDK print them."""

from sidecar.sources.files.exports.common import SPAN_DIGITS, TRACE_DIGITS, add_events, exported_id, nanoseconds
from sidecar.traces.otlp import OtlpSpan, is_genai_event, make_event
from sidecar.traces.values import FieldMap, fields, first, string


def read(value: FieldMap) -> list[OtlpSpan] | None:
    context, status = fields(value.get("context")), fields(value.get("status"))
    is_log = "severity_number" in value and "body" in value
    if not (is_log or ("span_id" in context and "start_time" in value)):
        return None
    ids = value if is_log else context
    trace, span = exported_id(ids.get("trace_id"), TRACE_DIGITS), exported_id(ids.get("span_id"), SPAN_DIGITS)
    attributes, resource = (
        dict(fields(value.get("attributes"))),
        fields(fields(value.get("resource")).get("attributes")),
    )
    if is_log:
        name = string(value, "event_name") or string(attributes, "event.name")
        time = nanoseconds(first(value, "timestamp", "observed_timestamp"))
        return (
            [make_event(trace, span, name, time, attributes, resource, value["body"])] if is_genai_event(name) else []
        )
    parent = exported_id(value.get("parent_id"), SPAN_DIGITS)
    made = OtlpSpan(
        trace=trace,
        id=span,
        parent=parent,
        root=not parent or value.get("kind") in ("SpanKind.SERVER", "SpanKind.CONSUMER"),
        name=string(value, "name"),
        attributes=attributes,
        resource=resource,
        start=nanoseconds(value.get("start_time")),
        end=nanoseconds(value.get("end_time")),
        error=string(status, "description") if status.get("status_code") == "ERROR" else None,
    )
    return [add_events(made, value.get("events"))]
