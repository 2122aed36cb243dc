"""Exchanges from files. What a file holds is told from its content, never from its name."""

import gzip
import io
import json
import re
import sys
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import zstandard
from msgspec.structs import replace

from sidecar.core.errors import UserError
from sidecar.core.records import Format, Reading, Record, Reject, Sample
from sidecar.sources.files.batches import Batches
from sidecar.sources.files.cells import Dates
from sidecar.sources.files.exports import read_export
from sidecar.sources.files.exports.tempo import as_otlp
from sidecar.sources.files.tables import Table, read_csv, read_workbook
from sidecar.sources.files.workbooks import PARQUET, WORKBOOKS, read_parquet, read_sheets
from sidecar.sources.offline import gather
from sidecar.traces import MAX_RECORD_BYTES, TraceReader
from sidecar.traces.mapping import FieldMapping
from sidecar.traces.plain.columns import TIME_FIELDS, find_columns, holds_exchange
from sidecar.traces.reader import OTLP_JSON, is_json_lines
from sidecar.traces.skips import Skip
from sidecar.traces.times import epoch_seconds
from sidecar.traces.values import load_documents, load_json

_HEAD_BYTES = 4096
_ZSTD = b"\x28\xb5\x2f\xfd"
_PROTOBUF = re.compile(rb"\n[^\0]{0,200}?[\x01-\x08\x0e-\x1f]")
_FRAMED = re.compile(rb"[\0-\x03]...(?:\n[^\0]|\{\"|" + re.escape(_ZSTD) + rb")", re.DOTALL)
_JSON = re.compile(r'\s*(?:(?://|#|```).*\s+)*(?:\{\s*["\'}]|\[\s*[\[\]{]|\Z)')
_REMARKS = ("//", "#", "```")
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_SPAN_TIMES = ("start_time", "end_time", "startTime", "endTime")


def read_files(paths: Sequence[Path], logs: Sequence[Path], reader: TraceReader) -> Iterator[Sample]:
    """In input order; `-` is standard input. Raises UserError for a file that cannot be read, and skips a bad row."""
    now, batches = time.time(), Batches()
    files = [_File(path, Format.OTLP_TRACES, reader, batches, now) for path in paths]
    files += [_File(path, Format.OTLP_LOGS, reader, batches, now) for path in logs]
    unpaired = (files[0].read_exchange(row, place) for row, place in batches.unpaired())
    return gather(chain(*(file.read() for file in files), unpaired), reader, now)


class _File:
    def __init__(self, path: Path, signal: Format, reader: TraceReader, batches: Batches, now: float) -> None:
        self._path, self._signal, self._reader, self._batches = path, signal, reader, batches
        self._name = "standard input" if str(path) == "-" else str(path)
        self._record = Record(b"", Format.JSON, now)
        self._dates = Dates()

    def read(self) -> Iterator[Reading]:
        try:
            with nullcontext(sys.stdin.buffer) if str(self._path) == "-" else self._path.open("rb") as stream:
                yield from self._read_stream(stream)
        except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
            raise UserError(f"cannot read {self._name}: {getattr(error, 'strerror', None) or error}") from None
        except UnicodeError:
            raise UserError(f"{self._name} is not valid Unicode text: save it as UTF-8") from None
        except RecursionError:
            raise UserError(f"{self._name} is nested hundreds of levels deep: flatten it") from None

    def _read_stream(self, source: Any) -> Iterator[Reading]:
        stream = io.BufferedReader(source, _HEAD_BYTES)
        head = stream.peek(_HEAD_BYTES)
        encoding = json.detect_encoding(head)
        if head.startswith(b"\x1f\x8b"):
            yield from self._read_stream(gzip.open(stream))  # noqa: SIM115
        elif head.startswith(_ZSTD):
            yield from self._read_stream(_unzstd(stream))
        elif head.startswith(WORKBOOKS):
            for table in read_workbook(read_sheets(stream.read(), self._name), self._name, self._reader.mapping):
                yield from self._read_table(table)
        elif head.startswith(PARQUET):
            for number, row in enumerate(read_parquet(stream.read(), self._name), 1):
                yield from self._read_row(row, f"{self._name}, row {number}")
        elif _FRAMED.match(head):
            yield from self._read_frames(stream)
        elif _PROTOBUF.match(head):
            reading = self._read_batch(stream.read(MAX_RECORD_BYTES + 1), self._name)
            if reading.rejects and not reading.pieces:
                raise UserError(reading.rejects[0].detail)
            yield reading
        elif _JSON.match(head.decode(encoding, "replace")):
            yield from self._read_json(stream, encoding)
        else:
            yield from self._read_text(stream.read())

    def _read_text(self, data: bytes) -> Iterator[Reading]:
        """A table, or else JSON Lines with a first line that is not JSON."""
        try:
            table = read_csv(data, self._name, self._reader.mapping)
        except UserError:
            if not is_json_lines(data):
                raise
            yield from self._read_json(io.BytesIO(data), "utf-8")
        else:
            yield from self._read_table(table)

    def _read_frames(self, stream: io.BufferedReader) -> Iterator[Reading]:
        """The Collector's file exporter puts the size before each batch that is protobuf or compressed."""
        number = 0
        while size := stream.read(4):
            number += 1
            batch = stream.read(min(int.from_bytes(size), 2 * MAX_RECORD_BYTES))
            if batch.startswith(_ZSTD):
                batch = _unzstd(io.BytesIO(batch)).read(MAX_RECORD_BYTES + 1)
            yield self._read_batch(batch, f"{self._name}, batch {number}")

    def _read_batch(self, data: bytes, place: str) -> Reading:
        """Protobuf does not say whether it is spans or logs, but logs rarely parse as spans."""
        reading = self._read_record(data, self._signal, place)
        if reading.rejects and not reading.pieces and (logs := self._read_record(data, Format.OTLP_LOGS, place)).pieces:
            return logs
        return reading

    def _read_table(self, table: Table) -> Iterator[Reading]:
        self._dates = table.dates
        for place, row in table.rows(self._reader.mapping):
            yield from [_bad_row(place, row)] if isinstance(row, str) else self._read_row(row, place)

    def _read_json(self, stream: Any, encoding: str) -> Iterator[Reading]:
        # Bad bytes are kept, so that they cost only their own line.
        text = io.TextIOWrapper(stream, encoding, "surrogateescape" if encoding.startswith("utf-8") else "strict")
        content = ("\n" if line.lstrip().startswith(_REMARKS) else line for line in text)
        opening = []
        for line in content:
            opening.append(line)
            if line.strip():
                break
        lines: Iterable[str] = chain(opening, content)
        try:
            load_json("".join(opening))
        except ValueError:
            whole = "".join(lines)
            try:
                documents = load_documents(whole)
            except (json.JSONDecodeError, UnicodeEncodeError) as error:
                if not is_json_lines(whole.encode(errors="replace")):
                    raise UserError(f"{self._name}, {_why_not_json(error, whole)}") from None
                lines = whole.split("\n")
            else:
                yield from self._read_value(documents[0] if len(documents) == 1 else documents, self._name)
                return
        for number, line in enumerate(lines, 1):
            if line := line.lstrip("\ufeff").strip():
                yield from self._read_line(line, f"{self._name}, line {number}")

    def _read_line(self, line: str, place: str) -> Iterator[Reading]:
        if not line.isascii() and (bad := _BAD_BYTE.search(line)):
            yield _bad_row(place, f"not UTF-8 at column {bad.start() + 1}")
            return
        if not OTLP_JSON.match(line[:200].encode()):
            try:
                value = load_json(line)
            except (ValueError, RecursionError):
                pass  # The reader words the reason.
            else:
                yield from self._read_value(value, place)
                return
        yield self._read_record(line.encode(), Format.JSON, place)

    def _read_value(self, value: Any, place: str) -> Iterator[Reading]:
        if isinstance(value, dict) and (spans := self._read_spans(value, place)):
            yield spans
            return
        rows = _rows_within(value, self._reader.mapping) if isinstance(value, dict) else value
        if not isinstance(rows, list):
            yield from self._read_row(value, place)
            return
        for number, row in enumerate(rows, 1):
            yield from self._read_row(row, f"{place}, item {number}")

    def _read_row(self, row: Any, place: str) -> Iterator[Reading]:
        if not isinstance(row, dict):
            yield self.read_exchange(row, place)
        elif spans := self._read_spans(row, place):
            yield spans
        else:
            paired = self._batches.pair(row, place)
            yield from (self.read_exchange(*each) for each in ([(row, place)] if paired is None else paired))

    def _read_spans(self, value: dict[str, Any], place: str) -> Reading | None:
        """None unless the value is OTLP or a tracing tool's export."""
        if otlp := as_otlp(value):
            return self._read_record(json.dumps(otlp).encode(), self._signal, place)
        if (spans := read_export(value)) is None:
            return None
        try:
            # A spreadsheet may have rewritten the times, and they decide which call came last.
            written = [key for key in _SPAN_TIMES if value.get(key) and not epoch_seconds(value[key])]
            if written:
                spans = read_export(value | {key: self._dates.seconds(value[key], place) for key in written}) or []
        except ValueError as error:
            return _bad_row(place, str(error))
        reading = Reading()
        self._reader.read_spans(spans, self._record, reading)
        return _placed(reading, place)

    def read_exchange(self, row: Any, place: str) -> Reading:
        if isinstance(row, dict):
            columns = find_columns(tuple(row))
            times = [key for field, key in columns if field in TIME_FIELDS and row[key] not in (None, "")]
            try:
                if times:
                    row[dict(columns).get("time", "time")] = self._dates.seconds(row[times[-1]], place)
            except ValueError as error:
                return _bad_row(place, str(error))
        reading = Reading()
        self._reader.read_row(row, self._record, reading)
        return _placed(reading, place)

    def _read_record(self, data: bytes, format: Format, place: str) -> Reading:
        return _placed(self._reader.read([replace(self._record, value=data, format=format)]), place)


def _why_not_json(error: json.JSONDecodeError | UnicodeEncodeError, text: str) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"line {error.lineno}, column {error.colno}: this is not valid JSON ({error.msg})"
    line = text.count("\n", 0, error.start) + 1
    return f"line {line}: this is not valid Unicode text; save it as UTF-8"


def _unzstd(stream: Any) -> Any:
    return zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)


def _rows_within(value: dict[str, Any], mapping: FieldMapping) -> list[Any] | None:
    """The rows of `{"data": [...]}`, or of a dict of columns as RAGAS takes it. None for one exchange."""
    if "answer" in mapping.find(value):
        return None
    if not holds_exchange(value):
        lists = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        if len(lists) != 1:
            return None
        # An exchange under unknown names has sentences beside its list of documents.
        has_sentences = any(isinstance(each, str) and each.count(" ") > 2 for each in value.values())
        return None if has_sentences and not (holds_exchange(lists[0][0]) or mapping.find(lists[0][0])) else lists[0]
    answers = value.get(dict(find_columns(tuple(value))).get("answer", ""))
    if isinstance(answers, list) and all(
        isinstance(each, list) and len(each) == len(answers) for each in value.values()
    ):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]
    return None


def _bad_row(place: str, detail: str) -> Reading:
    return Reading(rejects=[Reject(Skip.MALFORMED.value, f"{place}: {detail}")])


def _placed(reading: Reading, place: str) -> Reading:
    reading.rejects = [replace(reject, detail=f"{place}: {reject.detail}") for reject in reading.rejects]
    reading.samples = [replace(sample, detail=place) if sample.skip else sample for sample in reading.samples]
    return reading
