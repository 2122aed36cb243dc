"""Ids, times and events, as exports write them."""

import re
from typing import Any

from sidecar.traces.otlp import OtlpSpan, hex_id, is_genai_event, make_event
from sidecar.traces.times import epoch_seconds
from sidecar.traces.values import fields, first, items, string

TRACE_DIGITS, SPAN_DIGITS = 32, 16


def exported_id(value: Any, digits: int) -> str:
    """Some tools put `0x` before an id, and some drop its leading zeros."""
    text = str(value or "").removeprefix("0x")
    return hex_id(text.zfill(digits) if re.fullmatch("[0-9a-fA-F]+", text) else text)


def nanoseconds(time: Any) -> int:
    """0 for a value that is no time."""
    return min(round((epoch_seconds(time) or 0) * 1e6) * 1000, 2**63 - 1)


def add_events(span: OtlpSpan, events: Any) -> OtlpSpan:
    """Each event has a name, a time and attributes."""
    for event in map(fields, items(events)):
        if is_genai_event(name := string(event, "name")):
            time = nanoseconds(first(event, "timestamp", "time_unix_nano"))
            attributes = dict(fields(event.get("attributes")))
            span.events.append(make_event(span.trace, span.id, name, time, attributes, span.resource))
    return span
