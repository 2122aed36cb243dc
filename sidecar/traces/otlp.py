"""OTLP in protobuf or JSON, to spans and log records with plain attributes."""

import base64
import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
from google.protobuf.message import DecodeError
from msgspec import Raw, Struct, field
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from sidecar.core.records import Format
from sidecar.traces.skips import Skip, Unreadable
from sidecar.traces.values import FieldMap, string, without_half_characters

Keep = Callable[[bytes | str], bool]
"""Whether a trace is sampled, given its id as the record has it."""

_STATUS_ERROR = (2, "STATUS_CODE_ERROR")
_ENTRY_KINDS = (2, 5, "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER")
_KNOWS_REMOTE, _IS_REMOTE = 0x100, 0x200
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*["}]')
_HEX = re.compile(r"(?:[0-9a-fA-F]{16}){0,2}")


class OtlpSpan(Struct, kw_only=True):
    """A span, or with `is_event` a log record or span event. Ids are lower-case hex, and empty where there is none."""

    trace: str
    id: str
    name: str
    attributes: dict[str, Any]
    resource: FieldMap
    start: int
    end: int
    parent: str = ""
    root: bool = False
    error: str | None = None
    dropped: int = 0
    is_event: bool = False
    body: Any = None
    events: list["OtlpSpan"] = []


# The JSON form, under the protobuf classes' field names, so that one walk reads both.
class _Json(Struct, rename="camel", gc=False):
    pass


class _Status(_Json):
    code: int | str | None = 0
    message: str | None = ""


_NO_ATTRIBUTES = Raw(b"[]")


class _Resource(_Json):
    attributes: Raw = _NO_ATTRIBUTES


class _Event(_Resource):
    name: str = ""
    time_unix_nano: int = 0


class _Span(_Resource):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str | None = None
    name: str = ""
    kind: int | str | None = 0
    flags: int | None = 0
    start_time_unix_nano: int | None = 0
    end_time_unix_nano: int | None = 0
    dropped_attributes_count: int | None = 0
    status: _Status | None = None
    events: list[_Event] | None = None


class _LogRecord(_Resource):
    trace_id: str | None = None
    span_id: str | None = None
    event_name: str | None = ""
    time_unix_nano: int | None = 0
    observed_time_unix_nano: int | None = 0
    body: Any = None


class _Scope(_Json):
    spans: list[_Span] = []
    log_records: list[_LogRecord] = []


class _Group(_Json):
    resource: _Resource | None = None
    scope_spans: list[_Scope] = []
    scope_logs: list[_Scope] = []


class _Batch(_Json):
    resource_spans: list[_Group] = field(default_factory=list)
    resource_logs: list[_Group] = field(default_factory=list)


class _Pair(_Json):
    key: str = ""
    value: Any = None


_decode_batch = msgspec.json.Decoder(_Batch, strict=False).decode
_decode_pairs = msgspec.json.Decoder(list[_Pair] | None).decode


def read_otlp(data: bytes, format: Format, keep: Keep) -> Iterator[OtlpSpan]:
    """The spans and GenAI events of sampled traces. The others' attributes are never converted."""
    try:
        batch = _parse(data, format)
        for group in getattr(batch, "resource_spans", ()):
            if spans := [span for scope in group.scope_spans for span in scope.spans if keep(span.trace_id)]:
                yield from _spans(spans, _resource(group))
        for group in getattr(batch, "resource_logs", ()):
            if logs := [log for scope in group.scope_logs for log in scope.log_records if keep(log.trace_id or "")]:
                yield from _logs(logs, _resource(group))
    except DecodeError:
        raise Unreadable(Skip.MALFORMED, f"not {format} in protobuf or JSON") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = str(error) if isinstance(error, msgspec.DecodeError) else "it is not UTF-8"
        raise Unreadable(Skip.MALFORMED, f"not OTLP JSON: {cause}") from None


def hex_id(value: bytes | str | None) -> str:
    """Empty for an id that is missing, invalid or all zeros."""
    if isinstance(value, str) and not _HEX.fullmatch(value):
        try:  # Protobuf's stock JSON printer writes ids as base64.
            value = base64.b64decode(value, validate=True)
        except ValueError:
            return ""
    text = value.lower() if isinstance(value, str) else (value or b"").hex()
    return text if text.strip("0") and len(text) <= 32 else ""


def _parse(data: bytes, format: Format) -> Any:
    # Protobuf starts with a newline and a length, which may be the code of "{". A field's tag follows, never a quote.
    if not _JSON.match(data) or _is_protobuf_of_brace_length(data):
        return (LogsData if format is Format.OTLP_LOGS else TracesData).FromString(data)
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        batch = _decode_batch(data)
    except msgspec.DecodeError:
        batch = _decode_batch(without_half_characters(data))
    if not (batch.resource_spans or batch.resource_logs or re.match(rb'\s*\{\s*(?:\}|"resource[SLM])', data)):
        raise Unreadable(Skip.WRONG_FORMAT, "JSON with no resourceSpans or resourceLogs, where OTLP was expected")
    return batch


def _is_protobuf_of_brace_length(data: bytes) -> bool:
    return data.startswith(b"\n{\n") and data[4:5] == b"\n"


def _resource(group: Any) -> FieldMap:
    return _attributes(group.resource.attributes) if group.resource else {}


def _spans(spans: Iterable[Any], resource: FieldMap) -> Iterator[OtlpSpan]:
    for span in spans:
        trace, span_id, parent = hex_id(span.trace_id), hex_id(span.span_id), hex_id(span.parent_span_id)
        remote = span.flags & _IS_REMOTE if (span.flags or 0) & _KNOWS_REMOTE else span.kind in _ENTRY_KINDS
        status = span.status
        yield OtlpSpan(
            trace=trace,
            id=span_id,
            name=span.name,
            attributes=_attributes(span.attributes),
            resource=resource,
            start=_nanoseconds(span.start_time_unix_nano),
            end=_nanoseconds(span.end_time_unix_nano or span.start_time_unix_nano),
            parent=parent,
            root=bool(remote or not parent),
            error=status.message or "" if status and status.code in _STATUS_ERROR else None,
            dropped=span.dropped_attributes_count or 0,
            events=[
                make_event(trace, span_id, event.name, event.time_unix_nano, _attributes(event.attributes), resource)
                for event in span.events or ()
                if is_genai_event(event.name)
            ],
        )


def is_genai_event(name: str) -> bool:
    return name.startswith("gen_ai.") and not name.endswith(".chunk")


def _logs(logs: Iterable[Any], resource: FieldMap) -> Iterator[OtlpSpan]:
    for log in logs:
        attributes = _attributes(log.attributes)
        name = log.event_name or string(attributes, "event.name")
        if name.startswith("gen_ai."):
            body = _json_value(log.body) if isinstance(log, _LogRecord) else _proto_value(log.body)
            time = log.time_unix_nano or log.observed_time_unix_nano
            yield make_event(hex_id(log.trace_id), hex_id(log.span_id), name, time, attributes, resource, body)


def make_event(
    trace: str, span: str, name: str, time: int, attributes: dict[str, Any], resource: FieldMap, body: Any = None
) -> OtlpSpan:
    """An event with no body, as on a span, has its attributes for one."""
    time = _nanoseconds(time)
    return OtlpSpan(
        trace=trace,
        id=span,
        name=name,
        attributes=attributes,
        resource=resource,
        start=time,
        end=time,
        is_event=True,
        body=attributes if body is None else body,
    )


def _nanoseconds(time: int | None) -> int:
    return time if time and 0 < time < 2**63 else 0


def _attributes(pairs: Any) -> dict[str, Any]:
    if isinstance(pairs, Raw):
        return {pair.key: _json_value(pair.value) for pair in _decode_pairs(pairs) or ()}
    return {pair.key: (value := pair.value).string_value or _proto_value(value) for pair in pairs}


def _proto_value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_proto_value(each) for each in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case None | "bytes_value":
            return None
        case scalar:
            return getattr(value, scalar)


def _json_value(value: Any) -> Any:
    match value:
        case {"stringValue": str(text)}:
            return text
        case {"intValue": str(digits)}:
            return int(digits) if re.fullmatch(r"-?\d{1,19}", digits) else None
        case {"intValue": int(scalar)} | {"boolValue": int(scalar)} | {"doubleValue": int(scalar) | float(scalar)}:
            return scalar
        case {"arrayValue": {"values": list(values)}}:
            return [_json_value(each) for each in values]
        case {"arrayValue": _}:
            return []
        case {"kvlistValue": {"values": list(pairs)}}:
            return {str(pair.get("key")): _json_value(pair.get("value")) for pair in pairs if isinstance(pair, dict)}
        case {"kvlistValue": _}:
            return {}
    return None
