"""A span from Phoenix: a row of its data frame, saved in any format, or an item from its REST API."""

from collections.abc import Iterator
from typing import Any

from sidecar.sources.files.exports.common import SPAN_DIGITS, TRACE_DIGITS, add_events, exported_id, nanoseconds
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.reprs import structured
from sidecar.traces.values import FieldMap, fields, string

SPAN_ID = "context.span_id"
_KINDS = ("LLM", "CHAIN", "AGENT", "TOOL", "RETRIEVER", "RERANKER", "EMBEDDING", "GUARDRAIL", "EVALUATOR", "PROMPT")
# OpenInference numbers the items of these lists, and Phoenix puts them back together.
_LISTS = ("_messages", "documents", "llm.tools", ".tool_calls", ".contents")
_WHOLE = ("metadata", ".value", ".variables", ".arguments", ".json_schema", "parameters", ".content", ".result")


def restored(header: list[str]) -> list[str]:
    """The header of a table of spans, with its names as Phoenix wrote them. Any other header comes back as it is."""
    if SPAN_ID in header or not any(cell.strip().lower().replace(" ", "_") == SPAN_ID for cell in header):
        return header
    return [cell.strip().lower().replace(" ", "_") for cell in header]


def read(row: FieldMap) -> list[OtlpSpan] | None:
    context = fields(row.get("context"))
    if not (SPAN_ID in row or ("span_kind" in row and "span_id" in context)):
        return None
    given = {key.removeprefix("attributes."): value for key, value in row.items() if key.startswith("attributes.")}
    given |= fields(structured(row.get("attributes")))
    attributes = {name: each for key, value in given.items() for name, each in _flat(key, value)}
    if (kind := string(row, "span_kind").upper()) in _KINDS:
        attributes.setdefault("openinference.span.kind", kind)
    parent = exported_id(row.get("parent_id"), SPAN_DIGITS)
    span = OtlpSpan(
        trace=exported_id(row.get("context.trace_id") or context.get("trace_id"), TRACE_DIGITS),
        id=exported_id(row.get(SPAN_ID) or context.get("span_id"), SPAN_DIGITS),
        parent=parent,
        root=not parent,
        name=string(row, "name"),
        attributes=attributes,
        resource={},
        start=nanoseconds(row.get("start_time")),
        end=nanoseconds(row.get("end_time")),
        error=string(row, "status_message") if row.get("status_code") == "ERROR" else None,
    )
    return [add_events(span, structured(row.get("events")))]


def _flat(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if key.endswith(_LISTS) or "." not in key:  # A cell holds a list or a whole namespace as text.
        value = structured(value)
    if isinstance(value, list) and key.endswith(_LISTS) and not key.startswith("gen_ai."):
        value = dict(enumerate(value))
    if isinstance(value, dict) and not key.endswith(_WHOLE):
        for name, inner in value.items():
            yield from _flat(f"{key}.{name}", inner)
    elif value is not None:
        yield key, value
