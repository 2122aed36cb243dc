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
from sidecar.sources.files.cells import Dates
from sidecar.sources.files.tables import CsvTable
from sidecar.sources.offline import gather
from sidecar.traces import MAX_RECORD_BYTES, TraceReader
from sidecar.traces.plain.columns import TIME_FIELDS, find_columns, holds_exchange
from sidecar.traces.reader import OTLP_JSON, is_json_lines
from sidecar.traces.skips import Skip
from sidecar.traces.values import load_documents, load_json

_HEAD_BYTES = 4096
_ZSTD = b"\x28\xb5\x2f\xfd"
_PROTOBUF = re.compile(rb"\n[^\0]{0,200}?[\x01-\x08\x0e-\x1f]")
_FRAMED = re.compile(rb"[\0-\x03]...(?:\n[^\0]|\{\"|" + re.escape(_ZSTD) + rb")", re.DOTALL)
_JSON = re.compile(r'\s*(?:(?://|#|```).*\s+)*(?:\{\s*["\'}]|\[\s*[\[\]{]|\Z)')
_REMARKS = ("//", "#", "```")
_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")


def read_files(paths: Sequence[Path], logs: Sequence[Path], reader: TraceReader) -> Iterator[Sample]:
    """In input order; `-` is standard input. Raises UserError for a file that cannot be read, and skips a bad row."""
    now = time.time()
    files = [_File(path, Format.OTLP_TRACES, reader, now) for path in paths]
    files += [_File(path, Format.OTLP_LOGS, reader, now) for path in logs]
    return gather(chain.from_iterable(file.read() for file in files), reader, now)


class _File:
    def __init__(self, path: Path, signal: Format, reader: TraceReader, now: float) -> None:
        self._path, self._signal, self._reader = path, signal, reader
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
        elif head.startswith(_SPREADSHEETS):
            raise UserError(f"{self._name} is a workbook or an archive: save the table as CSV UTF-8")
        elif _FRAMED.match(head):
            yield from self._read_frames(stream)
        elif _PROTOBUF.match(head):
            reading = self._read_batch(stream.read(MAX_RECORD_BYTES + 1), self._name)
            if reading.rejects and not reading.pieces:
                raise UserError(reading.rejects[0].detail)
            yield reading
        elif _JSON.match(head.decode(encoding, "replace")):
            yield from self._read_json(io.TextIOWrapper(stream, encoding))
        else:
            yield from self._read_table(CsvTable(stream.read(), self._name))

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

    def _read_table(self, table: CsvTable) -> Iterator[Reading]:
        self._dates = table.dates
        for line, row in table.rows():
            place = f"{self._name}, line {line}"
            yield _bad_row(place, row) if isinstance(row, str) else self._read_row(row, place)

    def _read_json(self, text: io.TextIOWrapper) -> Iterator[Reading]:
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
            except json.JSONDecodeError as error:
                if not is_json_lines(whole.encode()):
                    where = f"{self._name}, line {error.lineno}, column {error.colno}"
                    raise UserError(f"{where}: this is not valid JSON ({error.msg})") from None
                lines = whole.split("\n")
            else:
                yield from self._read_value(documents[0] if len(documents) == 1 else documents, self._name)
                return
        for number, line in enumerate(lines, 1):
            if line := line.lstrip("\ufeff").strip():
                yield from self._read_line(line, f"{self._name}, line {number}")

    def _read_line(self, line: str, place: str) -> Iterator[Reading]:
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
        rows = _rows_within(value) if isinstance(value, dict) else value
        if not isinstance(rows, list):
            yield self._read_row(value, place)
            return
        for number, row in enumerate(rows, 1):
            yield self._read_row(row, f"{place}, item {number}")

    def _read_row(self, row: Any, place: str) -> Reading:
        if isinstance(row, dict):
            if "resourceSpans" in row or "resourceLogs" in row:
                return self._read_record(json.dumps(row).encode(), self._signal, place)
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


def _unzstd(stream: Any) -> Any:
    return zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)


def _rows_within(value: dict[str, Any]) -> list[Any] | None:
    """The rows of `{"data": [...]}`, or of a dict of columns as RAGAS takes it. None for one exchange."""
    if not holds_exchange(value):
        lists = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        return lists[0] if len(lists) == 1 and not value.keys() & {"resourceSpans", "resourceLogs"} else None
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
