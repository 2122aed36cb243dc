"""Langfuse's download of a trace, and observations from its API and its table exports.

They become the spans that its SDK sends. Their ids stay as they are, since Langfuse's own need not be hex.
"""

from typing import Any

from sidecar.sources.files.exports.common import nanoseconds
from sidecar.traces.labels import label
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.plain.columns import plain_name
from sidecar.traces.values import FieldMap, fields, first, string, to_json

_TYPES = {"SPAN", "GENERATION", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"}
# Each attribute of the SDK, and the fields that may hold it.
_ATTRIBUTES = {
    "langfuse.observation.level": ("level",),
    "langfuse.observation.status_message": ("statusmessage",),
    "langfuse.observation.model.name": ("model", "providedmodelname"),
    "langfuse.observation.metadata": ("metadata",),
    "langfuse.observation.prompt.version": ("promptversion",),
    "langfuse.environment": ("environment",),
    "session.id": ("sessionid",),
    "user.id": ("userid",),
}


def read(value: FieldMap) -> list[OtlpSpan] | None:
    trace = fields(value.get("trace")) or value
    observations = value.get("observations") or trace.get("observations")
    if isinstance(observations, list) and any(_is_observation(fields(each)) for each in observations):
        rows = [_by_plain_name(fields(each)) for each in observations]
        trace_id = label(trace.get("id") or rows[0].get("traceid")) or ""
        spans = [_span(row, trace_id, trace_id) for row in rows]
        root = _span(_by_plain_name(trace) | {"type": "SPAN", "id": trace_id}, trace_id, "")
        root.start, root.end = min(span.start for span in spans), max(span.end for span in spans)
        return [root, *spans]
    if not _is_observation(value):
        return None
    row = _by_plain_name(value)
    return [_span(row, label(row.get("traceid") or row.get("id")) or "", "")]


def _is_observation(value: FieldMap) -> bool:
    is_placed = not {"traceId", "trace_id", "startTime", "start_time"}.isdisjoint(value)
    # A generation with no trace is read well as a plain exchange, but no other observation is an answer.
    is_bare_step = value.keys() >= {"model", "input", "output"} and value.get("type") != "GENERATION"
    return (is_placed or is_bare_step) and string(value, "type") in _TYPES and "id" in value


def _by_plain_name(value: FieldMap) -> dict[str, Any]:
    """The API writes `startTime`, and the exports to storage `start_time`."""
    return {plain_name(key): each for key, each in value.items()}


def _span(row: FieldMap, trace: str, root: str) -> OtlpSpan:
    attributes = {name: value for name, keys in _ATTRIBUTES.items() if (value := first(row, *keys)) is not None}
    attributes["langfuse.observation.type"] = string(row, "type").lower()
    for side in ("input", "output"):
        if (value := row.get(side)) is not None:
            attributes[f"langfuse.observation.{side}"] = value if isinstance(value, str) else to_json(value)
    parent, start = label(row.get("parentobservationid")) or root, nanoseconds(row.get("starttime"))
    return OtlpSpan(
        trace=trace,
        id=label(row.get("id")) or "",
        parent=parent,
        root=not parent,
        name=string(row, "name"),
        attributes=attributes,
        resource={},
        start=start,
        end=nanoseconds(row.get("endtime")) or start,
    )
