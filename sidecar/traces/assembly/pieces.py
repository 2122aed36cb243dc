"""Keeps, of each span and log record, only what assembly needs."""

from collections import Counter
from functools import cache
from zlib import crc32

import msgspec

from sidecar.core.records import Record, TracePiece
from sidecar.traces.assembly.answers import HELPER_NAME
from sidecar.traces.assembly.samples import make_key
from sidecar.traces.dialects import read_step
from sidecar.traces.labels import SPAN_NAME, Found, Labeller
from sidecar.traces.mapping import FieldMapping
from sidecar.traces.messages.replies import normalize_reply
from sidecar.traces.messages.truncation import mark_cuts
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Mask, Step, StepKind
from sidecar.traces.values import FieldMap, string

decode_step = msgspec.msgpack.Decoder(Step).decode
_encode = msgspec.msgpack.Encoder(enc_hook=str).encode
PLACEHOLDER = "-"
"""The id of a piece that only shows that its trace exists."""
_NAMES = ("gen_ai.agent.name", "ai.telemetry.functionId")


def sender_prefix(tenant: str) -> str:
    """Starts the stored name of each trace that the tenant's own token sent."""
    return make_key(tenant, "")


class PieceMaker:
    """For the spans of one record."""

    def __init__(
        self, record: Record, labeller: Labeller, mapping: FieldMapping, mask: Mask | None, length_limit: int | None
    ) -> None:
        self._mapping = mapping
        self._record, self._labeller, self._length_limit = record, labeller, length_limit
        self._mask = mask and cache(mask)
        self._events: Counter[tuple[str, int]] = Counter()
        self._resource: tuple[FieldMap | None, Found] = (None, {})
        self._gave_pieces: dict[str, bool] = {}

    def placeholders(self) -> list[TracePiece]:
        """A piece for each trace of which no span was of use, so that it is counted if it has no model call."""
        body = _encode(Step(StepKind.OTHER))
        traces = (trace for trace, gave in self._gave_pieces.items() if trace and not gave)
        return [TracePiece(self._name(trace), PLACEHOLDER, body, self._record.time) for trace in traces]

    def make(self, span: OtlpSpan) -> TracePiece | None:
        mark_cuts(span.attributes, self._length_limit)
        step = read_step(span, self._mapping)
        labels = self._labeller.find({SPAN_NAME: span.name} | span.attributes)
        if step is None and (span.is_event or not (span.root or labels)):
            self._gave_pieces.setdefault(span.trace, span.is_event)
            return None
        step = step or Step(StepKind.OTHER)
        if step.kind is StepKind.CALL:
            normalize_reply(step)
        self._place(step, span, labels)
        trace = span.trace
        if not (trace and step.span):
            # A call with no ids stands alone. A span that recorded it too shares its response id.
            if step.kind is not StepKind.CALL or not step.output:
                return None
            trace = step.span = f"{step.end:016x}{step.output:08x}"
            step.trace = ""
        if self._mask:
            step.hide(self._mask)
        piece_id = step.span
        if step.addition:
            piece_id += f"/{step.end:x}/{step.order}/{crc32(_encode((span.name, step.prompt, step.reply))):x}"
        self._gave_pieces[trace] = True
        return TracePiece(self._name(trace), piece_id, _encode(step), self._record.time)

    def _name(self, trace: str) -> str:
        return sender_prefix(self._record.tenant) + trace if self._record.tenant else trace

    def _place(self, step: Step, span: OtlpSpan, labels: Found) -> None:
        step.trace, step.span, step.labels = span.trace, step.span or span.id, labels
        step.end = span.end or int(self._record.time * 1e9)
        step.start = span.start or step.end
        step.addition = step.addition or span.is_event
        step.failed = step.failed or span.error is not None
        if span.is_event:
            step.order = self._events[span.id, span.end]
            self._events[span.id, span.end] += 1
        if not step.addition:
            step.parent, step.root = span.parent, step.root or span.root
            name = f"{string(span.attributes, *_NAMES)} {span.name}"
            step.named_like_helper = not step.root and HELPER_NAME.search(name) is not None
        if step.root or step.kind in (StepKind.CALL, StepKind.MESSAGE):
            step.resource = self._resource_labels(span.resource)
        if step.kind in (StepKind.CALL, StepKind.MESSAGE):
            step.sender, step.origin = self._record.tenant, self._record.origin

    def _resource_labels(self, resource: FieldMap) -> Found:
        if self._resource[0] is not resource:
            found = self._labeller.find_in_headers(self._record.headers) | self._labeller.find(resource)
            self._resource = (resource, found)
        return self._resource[1]
