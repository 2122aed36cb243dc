"""Reads records into samples and trace pieces, and assembles a trace's pieces into samples."""

import codecs
import json
import re
import traceback
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import DecodeError
from msgspec.structs import replace

from sidecar.config.policy import Policies
from sidecar.config.sampling import is_sampled
from sidecar.core.records import Assembly, Format, Reading, Record, Reject, Sample
from sidecar.traces.assembly.pieces import PieceMaker, decode_step
from sidecar.traces.assembly.progress import OpenTrace, Progress, Waited
from sidecar.traces.assembly.trace import Earlier, Trace, key_of
from sidecar.traces.dialects import with_events
from sidecar.traces.labels import Labeller
from sidecar.traces.mapping import FieldMapping
from sidecar.traces.masking import Masker
from sidecar.traces.otlp import OtlpSpan, hex_id, read_otlp
from sidecar.traces.plain.rows import RowReader
from sidecar.traces.skips import Skip, Unreadable
from sidecar.traces.steps import Step, StepKind
from sidecar.traces.survey import Survey
from sidecar.traces.times import epoch_seconds
from sidecar.traces.values import load_json

MAX_RECORD_BYTES = 32 * 2**20
_MOST_ROWS, _MOST_BAD_ROWS = 200_000, 1000

OTLP_JSON = re.compile(rb'\s*\{\s*"resource(?:Spans|Logs|Metrics)"')


class TraceReader:
    """Pure and thread-safe. Bad input becomes a Reject or a skipped Sample, never an exception."""

    def __init__(
        self, policies: Policies, mask: Masker | None = None, sample: bool = True, survey: bool = False
    ) -> None:
        """With `survey`, it notes the text that it does not read, and only one thread may use it."""
        self.mapping = FieldMapping(policies.config.traces)
        self.survey = Survey(self.mapping) if survey else None
        self._policies, self._mask = policies, mask
        self._rate = policies.highest_sample_rate if sample else 1.0
        self._length_limit = policies.config.traces.value_length_limit
        self._labeller = Labeller(policies.config)
        self._rows = RowReader(policies, self._labeller, self.mapping, mask, sample)

    def read(self, records: Iterable[Record]) -> Reading:
        reading = Reading()
        for record in records:
            if not 0 <= record.time < 1e11:
                record = replace(record, time=epoch_seconds(record.time) or 0.0)
            try:
                if record.oversized:
                    raise Unreadable(Skip.TOO_LARGE, "the Kafka batch that ends at this offset is too large to unpack")
                if len(record.value) > MAX_RECORD_BYTES:
                    raise Unreadable(Skip.TOO_LARGE, f"the record is larger than {MAX_RECORD_BYTES >> 20} MiB")
                if record.value.startswith(b"\0"):
                    record = replace(record, value=_without_schema_header(record))
                if record.format is not Format.JSON or OTLP_JSON.match(record.value):
                    keep = _Sampled(self._rate, reading).__getitem__
                    self.read_spans(read_otlp(record.value, record.format, keep), record, reading)
                else:
                    self._read_json(record, reading)
            except Exception as error:
                reading.rejects.append(_reject(error, record))
        return reading

    def read_row(self, row: Any, record: Record, reading: Reading, position: int = 0, place: str = "") -> None:
        """Adds one exchange, decoded or as bytes, to `reading`. `place` opens the detail if it is rejected."""
        sample = None
        try:
            row = load_json(row) if isinstance(row, bytes) else row
            sample = self._rows.read(row, record, position)
        except Exception as error:
            reading.rejects.append(_reject(error, record, place))
            return
        finally:
            if self.survey:
                self.survey.add_row(row, was_read=sample is not None)
        if sample:
            reading.samples.append(self._masked_alike(sample))
        else:
            reading.unsampled += 1

    def assemble(self, bodies: Sequence[bytes]) -> Assembly:
        """The samples of a trace that will get no more pieces."""
        try:
            return self._assemble(Trace(list(map(decode_step, bodies)), self._policies, self._labeller))
        except Exception as error:
            return Assembly(_faulty(bodies, error))

    def advance(self, pieces: Mapping[str, bytes], earlier: Earlier | None, waited: Waited) -> Progress | None:
        """The finished part of a trace that may go on. None if it should wait as it is."""
        try:
            steps = {id: decode_step(body) for id, body in pieces.items()}
            trace = Trace(list(steps.values()), self._policies, self._labeller, earlier)
            sizes = {id: len(body) for id, body in pieces.items()}
            return OpenTrace(trace, steps, sizes, waited).progress(self._assemble(trace))
        except Exception as error:
            return Progress(_faulty(pieces.values(), error))

    def tenants_of(self, bodies: Iterable[bytes], earlier: Earlier | None) -> set[str]:
        """The tenants that a trace names so far."""
        return Trace(_readable_steps(bodies), self._policies, self._labeller, earlier).tenants()

    def _assemble(self, trace: Trace) -> Assembly:
        assembly = trace.assemble()
        return replace(assembly, samples=list(map(self._masked_alike, assembly.samples)))

    def _masked_alike(self, sample: Sample) -> Sample:
        if self._mask and sample.exchange:
            return replace(sample, exchange=self._mask.throughout(sample.exchange))
        return sample

    def read_spans(self, spans: Iterable[OtlpSpan], record: Record, reading: Reading) -> None:
        """Adds a piece to `reading` for each span that is of use."""
        maker, nameless = None, 0
        for span in with_events(spans):
            maker = maker or PieceMaker(record, self._labeller, self.mapping, self._mask, self._length_limit)
            try:
                if self.survey:
                    self.survey.add_span(span)
                piece = maker.make(span)
            except Exception as error:
                reading.rejects.append(_reject(error, record))
                continue
            if piece:
                reading.pieces.append(piece)
            elif not (span.is_event or (span.trace and span.id)):
                nameless += 1
        reading.pieces += maker.placeholders() if maker else []
        if nameless:
            detail = f"{nameless} spans have no valid trace id and span id"
            reading.rejects.append(Reject(Skip.MALFORMED.value, detail, record.origin))

    def _read_json(self, record: Record, reading: Reading) -> None:
        data = record.value.removeprefix(codecs.BOM_UTF8)
        try:
            rows, unit = load_json(data), "item"
        except (ValueError, RecursionError):
            if not is_json_lines(data):
                raise
            rows, unit = data.splitlines(), "line"
        if not isinstance(rows, list):
            self.read_row(rows, record, reading)
            return
        if len(rows) > _MOST_ROWS:
            raise Unreadable(Skip.TOO_LARGE, f"the record has more than {_MOST_ROWS:,} {unit}s")
        bad = 0
        for position, row in enumerate(rows):
            if unit == "line" and not row.strip():
                continue
            rejected = len(reading.rejects)
            self.read_row(row, record, reading, position, f"{unit} {position + 1}: ")
            bad = bad + 1 if len(reading.rejects) > rejected else 0
            if bad == _MOST_BAD_ROWS:
                raise Unreadable(Skip.MALFORMED, f"after {bad} bad {unit}s in a row, the rest was not read")


class _Sampled(dict[bytes | str, bool]):
    """Whether each trace of a record is kept. It counts those that are not."""

    def __init__(self, rate: float, reading: Reading) -> None:
        self._rate, self._reading = rate, reading

    def __missing__(self, trace_id: bytes | str) -> bool:
        trace = hex_id(trace_id)
        self[trace_id] = kept = not trace or is_sampled(trace, self._rate)
        self._reading.unsampled += not kept
        return kept


def _without_schema_header(record: Record) -> bytes:
    """Confluent's serializers put a zero byte and a schema's id first, and before protobuf one more zero."""
    value = record.value[5:]
    if value.lstrip().startswith((b"{", b"[")):
        return value
    if record.format is not Format.JSON and value.startswith(b"\0\n"):
        return value[1:]
    raise Unreadable(Skip.MALFORMED, "it starts with a zero byte, as a schema header does, but no JSON or OTLP follows")


def is_json_lines(data: bytes) -> bool:
    """Whether it is JSON Lines. In one indented document, no object opens and closes on an unindented line."""
    return re.search(rb'(?m)^\{[ \t]*".*\}[ \t\r]*$', data) is not None and b"\n" in data.strip()


def _reject(error: Exception, record: Record, place: str = "") -> Reject:
    match error:
        case Unreadable():
            reason, detail = error.reason, str(error)
        case RecursionError():
            reason, detail = Skip.TOO_DEEP, "it is nested hundreds of levels deep"
        case json.JSONDecodeError():
            line = f"line {error.lineno}, " if error.lineno > 1 else ""
            reason, detail = Skip.MALFORMED, f"not JSON at {line}column {error.colno}: {error.msg}"
        case UnicodeDecodeError():
            reason, detail = Skip.MALFORMED, f"not UTF-8 at byte {error.start}"
        case _:
            reason, detail = Skip.READER_FAULT, _fault(error)
    return Reject(reason.value, place + detail, record.origin)


def _readable_steps(bodies: Iterable[bytes]) -> list[Step]:
    steps = []
    for body in bodies:
        with suppress(DecodeError):
            steps.append(decode_step(body))
    return steps


def _faulty(bodies: Iterable[bytes], error: Exception) -> list[Sample]:
    """One trace must not stop the others, and it still has to end."""
    calls = [step for step in _readable_steps(bodies) if step.kind is StepKind.CALL]
    skip = Skip.READER_FAULT.value
    return [
        Sample(key=key_of(call), time=call.end / 1e9, trace_id=call.trace or None, skip=skip, detail=_fault(error))
        for call in calls[:1]
    ]


def _fault(error: Exception) -> str:
    """Where the error was raised. Its message is left out, since it could quote the conversation."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {frame.name}, line {frame.lineno}"
