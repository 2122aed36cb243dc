"""Exchanges from files. What a file holds is told from its content, never from its name."""

import io
import json
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from msgspec.structs import replace

from sidecar.errors import UserError
from sidecar.records import Format, Reading, Record, Sample
from sidecar.sources.offline import gather
from sidecar.traces import TraceReader
from sidecar.traces.reader import OTLP_JSON, is_json_lines
from sidecar.traces.values import load_json

_HEAD_BYTES = 4096
_PROTOBUF = re.compile(rb"\n[^\0]{0,200}?[\x01-\x08\x0e-\x1f]", re.DOTALL)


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

    def read(self) -> Iterator[Reading]:
        try:
            with nullcontext(sys.stdin.buffer) if str(self._path) == "-" else self._path.open("rb") as stream:
                yield from self._read_stream(stream)
        except OSError as error:
            raise UserError(f"cannot read {self._name}: {error.strerror or error}") from None
        except UnicodeDecodeError:
            raise UserError(f"{self._name} is not valid Unicode text: save it as UTF-8") from None

    def _read_stream(self, stream: BinaryIO) -> Iterator[Reading]:
        buffered = io.BufferedReader(stream, _HEAD_BYTES)  # type: ignore[type-var]
        head = buffered.peek(_HEAD_BYTES)
        if _PROTOBUF.match(head):
            yield self._otlp(buffered.read(), self._name)
        else:
            yield from self._read_json(io.TextIOWrapper(buffered, json.detect_encoding(head)))

    def _read_json(self, text: io.TextIOWrapper) -> Iterator[Reading]:
        opening = []
        for line in text:
            opening.append(line)
            if line.strip():
                break
        lines: Iterable[str] = chain(opening, text)
        try:
            load_json("".join(opening))
        except (ValueError, RecursionError):
            whole = "".join(lines)
            try:
                yield from self._read_document(whole)
                return
            except json.JSONDecodeError as error:
                if not is_json_lines(whole.encode()):
                    where = f"{self._name}, line {error.lineno}, column {error.colno}"
                    raise UserError(f"{where}: this is not valid JSON ({error.msg})") from None
            lines = whole.split("\n")
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield from self._read_line(line, f"{self._name}, line {number}")

    def _read_document(self, text: str) -> Iterator[Reading]:
        if OTLP_JSON.match(text[:200].encode()):
            yield self._otlp(text.encode(), self._name)
        elif text.strip():
            yield from self._rows(load_json(text), self._name)

    def _read_line(self, line: str, place: str) -> Iterator[Reading]:
        if not OTLP_JSON.match(line[:200].encode()):
            try:
                value = load_json(line)
            except (ValueError, RecursionError):
                pass  # The reader words the reason.
            else:
                yield from self._rows(value, place)
                return
        yield _placed(self._reader.read([replace(self._record, value=line.strip().encode())]), place)

    def _rows(self, value: Any, place: str) -> Iterator[Reading]:
        if not isinstance(value, list):
            yield self._row(value, place)
            return
        for number, row in enumerate(value, 1):
            yield self._row(row, f"{place}, item {number}")

    def _row(self, row: Any, place: str) -> Reading:
        reading = Reading()
        self._reader.read_row(row, self._record, reading)
        return _placed(reading, place)

    def _otlp(self, data: bytes, place: str) -> Reading:
        return _placed(self._reader.read([replace(self._record, value=data, format=self._signal)]), place)


def _placed(reading: Reading, place: str) -> Reading:
    reading.rejects = [replace(reject, detail=f"{place}: {reject.detail}") for reject in reading.rejects]
    reading.samples = [replace(sample, detail=place) if sample.skip else sample for sample in reading.samples]
    return reading
