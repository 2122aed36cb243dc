"""A trace as Jaeger's UI and query API give it."""

import re
from typing import Any

from sidecar.sources.files.exports.common import SPAN_DIGITS, TRACE_DIGITS, add_events, exported_id, nanoseconds
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.values import FieldMap, fields, items, string


def read(trace: FieldMap) -> list[OtlpSpan] | None:
    if not (isinstance(trace.get("spans"), list) and ("traceID" in trace or "processes" in trace)):
        return None
    resources = {name: _resource(process) for name, process in fields(trace.get("processes")).items()}
    return [
        _span(span, resources.get(string(span, "processID")) or _resource(span.get("process")))
        for span in map(fields, trace["spans"])
    ]


def _span(span: FieldMap, resource: FieldMap) -> OtlpSpan:
    tags = _pairs(span.get("tags"))
    parents = [fields(reference) for reference in items(span.get("references"))]
    parent = next((each.get("spanID") for each in parents if each.get("refType") == "CHILD_OF"), None)
    start, duration = (
        nanoseconds(span.get("startTime")),
        re.fullmatch(r"(\d{1,12})(?:\.\d*)?", str(span.get("duration"))),
    )
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    made = OtlpSpan(
        trace=exported_id(span.get("traceID"), TRACE_DIGITS),
        id=exported_id(span.get("spanID"), SPAN_DIGITS),
        parent=exported_id(parent, SPAN_DIGITS),
        root=not parent or tags.get("span.kind") in ("server", "consumer"),
        name=string(span, "operationName"),
        attributes=tags,
        resource=resource,
        start=start,
        end=start + int(duration[1]) * 1000 if start and duration else start,
        error=string(tags, "otel.status_description") if failed else None,
    )
    logs = [(fields(log).get("timestamp"), _pairs(fields(log).get("fields"))) for log in items(span.get("logs"))]
    return add_events(
        made, [{"name": log.pop("event", ""), "timestamp": time, "attributes": log} for time, log in logs]
    )


def _resource(process: Any) -> FieldMap:
    return _pairs(fields(process).get("tags")) | {"service.name": fields(process).get("serviceName")}


def _pairs(tags: Any) -> dict[str, Any]:
    return {string(tag, "key"): tag.get("value") for tag in map(fields, items(tags))}
