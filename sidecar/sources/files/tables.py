"""Tables as spreadsheets save them: CSV, TSV and the sheets of a workbook."""

import codecs
import csv
import io
import shlex
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

from charset_normalizer import from_bytes

from sidecar.core.errors import UserError
from sidecar.sources.files.cells import Dates, cell_value
from sidecar.sources.files.exports.phoenix import SPAN_ID, restored
from sidecar.traces import MAX_RECORD_BYTES
from sidecar.traces.mapping import FIELDS, FieldMapping
from sidecar.traces.plain.columns import ANSWER_NAMES, TIME_FIELDS, find_columns, plain_name
from sidecar.traces.survey import TextField, guess_mapping

_DELIMITERS = ",;\t|"
_HEADER_WITHIN, _COLUMNS_SHOWN = 50, 30
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_CHUNK = 2**20

csv.field_size_limit(MAX_RECORD_BYTES)

Numbered = tuple[int, list[str]]
"""A row's first line, and its cells."""


class NoHeader(UserError):
    def __init__(self, opening: str, rows: Iterable[list[str]], mapping: FieldMapping) -> None:
        """The widest of the first rows is probably the header, so its cells are shown."""
        filled = ([cell.strip()[:60] for cell in cells if cell.strip()] for cells in rows)
        header = max(filled, key=len, default=[])[:_COLUMNS_SHOWN]
        names = ", ".join(mapping.names.get("answer", ())) or ANSWER_NAMES
        message = f"{opening} has no header with a column named {names} in its first {_HEADER_WITHIN} lines."
        if len(header) > 1 and all(cell.isprintable() for cell in header):
            known = {key for _, key in find_columns(tuple(header))}
            wanted = [field for field in FIELDS if field == "answer" or field not in mapping.names]
            guess = guess_mapping([TextField(cell) for cell in header if cell not in known], wanted)
            options = (
                f"--map {shlex.quote(f'{field}={name}')}" for field, name in ({"answer": "COLUMN"} | guess).items()
            )
            message += f" Its columns are {', '.join(header)}. Try {' '.join(options)}"
        super().__init__(message)


class Table:
    def __init__(self, rows: Callable[[], Iterator[Numbered]], name: str, unit: str) -> None:
        """`rows` goes through the table again at each call, header first. `unit` is what the rows' numbers count."""
        self._rows, self._name, self._unit = rows, name, unit
        start, header = next(rows())
        self._header = restored([cell.strip() for cell in header])
        self._fields = {key: field for field, key in find_columns(tuple(self._header))}
        counts = Counter(map(plain_name, self._header))
        if twice := [key for key in self._fields if counts[plain_name(key)] > 1]:
            raise UserError(f"{name}, {unit} {start}: two columns are named {twice[0]!r}; rename or remove one")
        times = [at for at, key in enumerate(self._header) if self._fields.get(key) in TIME_FIELDS]
        self.dates = Dates(cells[at] for _, cells in islice(rows(), 1, None) for at in times if at < len(cells))

    def rows(self, mapping: FieldMapping) -> Iterator[tuple[str, dict[str, Any] | str]]:
        """Each row's place, with its values by column or with what is wrong with it."""
        width = len(self._header)
        named = {key: field for key in self._header for field in FIELDS if mapping.starts_at(field, key)}
        fields = self._fields | named
        for line, cells in islice(self._rows(), 1, None):
            place = f"{self._name}, {self._unit} {line}"
            is_comment = cells[0].startswith("#") and not any(cells[1:]) and width > 1
            if is_comment or [cell.strip("\ufeff ") for cell in cells] == self._header:
                continue
            if any(cell.strip() for cell in cells[width:]):
                yield place, f"it has {len(cells)} cells and the header {width}; put text with a separator in quotes"
                continue
            row = {key: cell_value(fields.get(key), cell) for key, cell in zip(self._header, cells, strict=False)}
            yield place, _with_whole_time(dict.fromkeys(self._header) | row)


def read_csv(data: bytes, name: str, mapping: FieldMapping) -> Table:
    """The header is the line that gives the most known columns with some separator. A title may come first."""
    encoding = _encoding_of(data, name)
    tried = [
        (at, delimiter, next(csv.reader([line[:200_000]], delimiter=delimiter, skipinitialspace=True), []))
        for at, line in enumerate(islice(_lines(data, encoding), _HEADER_WITHIN))
        for delimiter in _DELIMITERS
    ]
    found = [(known, -at, len(cells), mark) for at, mark, cells in tried if (known := _known_columns(cells, mapping))]
    if not found:
        opening = [cells for at, _, cells in tried if at < 5 and all(len(cell) < 60 for cell in cells)]
        raise NoHeader(f"{name} is neither JSON nor OTLP, and as a table it", opening, mapping)
    _, at, _, delimiter = max(found, key=lambda each: each[:3])

    def rows(quoted: bool) -> Iterator[Numbered]:
        return _split(islice(_lines(data, encoding), -at, None), -at, delimiter, name, quoted)

    try:
        deque(rows(quoted=True), maxlen=0)
    except UserError:
        if delimiter != "\t":
            raise
        # Spreadsheets quote in TSV, and most programs do not.
        return Table(partial(rows, quoted=False), name, "line")
    return Table(partial(rows, quoted=True), name, "line")


def read_workbook(sheets: dict[str, list[list[str]]], name: str, mapping: FieldMapping) -> list[Table]:
    """The sheets that have an answer column."""
    tables = []
    for sheet, rows in sheets.items():
        known = [_known_columns(cells, mapping) for cells in rows[:_HEADER_WITHIN]]
        if any(known):
            numbered = list(enumerate(rows, 1))[known.index(max(known)) :]
            filled = [(number, cells) for number, cells in numbered if any(cell.strip() for cell in cells)]
            tables.append(Table(filled.__iter__, f"{name}, sheet {sheet!r}", "row"))
    if not tables:
        raise NoHeader(name, [cells for rows in sheets.values() for cells in rows[:5]], mapping)
    return tables


def _known_columns(cells: list[str], mapping: FieldMapping) -> int:
    """0 unless one of them holds the answer, or the table is one of spans."""
    known = {field for field, _ in find_columns(tuple(cells))}
    known |= {field for field in mapping.names for cell in cells if mapping.starts_at(field, cell.strip())}
    known |= {SPAN_ID} & set(restored(cells))
    return len(known) if known & {"answer", "messages", SPAN_ID} else 0


def _encoding_of(data: bytes, name: str) -> str:
    # UTF-8 is checked in parts, because one emoji makes Python hold a whole text at four bytes a character.
    if b"\0" not in data[:_CHUNK]:
        with suppress(UnicodeDecodeError):
            deque(codecs.iterdecode(iter(partial(io.BytesIO(data).read, _CHUNK), b""), "utf-8"), maxlen=0)
            return "utf-8"
    best = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False).best()
    if best is None:
        raise UserError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252: save it as CSV UTF-8")
    return best.encoding


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding)
    return chain([text.readline().lstrip("\ufeff")], text)


def _split(lines: Iterable[str], start: int, delimiter: str, name: str, quoted: bool) -> Iterator[Numbered]:
    """`start` lines of the file come before `lines`."""
    reader = csv.reader(
        lines, delimiter=delimiter, quotechar='"' if quoted else None, skipinitialspace=True, strict=True
    )
    line = start + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}, line {line}: {error}; close each quoted cell, and double the quotes inside it"
        ) from None


def _with_whole_time(row: dict[str, Any]) -> dict[str, Any]:
    """Joins a date and a time of day that have a column each."""
    keys = {field: key for field, key in find_columns(tuple(row)) if row[key]}
    if "date" in keys and "time" in keys and ":" in row[keys["time"]][:3]:
        row[keys["time"]] = f"{row[keys['date']]} {row[keys['time']]}"
    return row
