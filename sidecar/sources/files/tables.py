"""CSV and TSV as spreadsheets save them."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from charset_normalizer import from_bytes

from sidecar.core.errors import UserError
from sidecar.sources.files.cells import Dates, cell_value
from sidecar.traces import MAX_RECORD_BYTES
from sidecar.traces.plain.columns import ANSWER_NAMES, TIME_FIELDS, find_columns, plain_name

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]

csv.field_size_limit(MAX_RECORD_BYTES)


class CsvTable:
    def __init__(self, data: bytes, name: str) -> None:
        self._name = name
        best = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False).best()
        if best is None:
            raise UserError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252: save it as CSV UTF-8")
        lines = list(io.StringIO(str(best).lstrip("\ufeff"), newline=None))
        start, delimiter = self._find_header(lines)
        (_, header), *self._rows = self._split(lines, start, delimiter)
        self._header = [cell.strip() for cell in header]
        self._fields = {key: field for field, key in find_columns(tuple(self._header))}
        counts = Counter(map(plain_name, self._header))
        if twice := [key for key in self._fields if counts[plain_name(key)] > 1]:
            raise UserError(f"{name}, line {start + 1}: two columns are named {twice[0]!r}; rename or remove one")
        times = [at for at, key in enumerate(self._header) if self._fields.get(key) in TIME_FIELDS]
        self.dates = Dates(cells[at] for _, cells in self._rows for at in times if at < len(cells))

    def rows(self) -> Iterator[tuple[int, dict[str, Any] | str]]:
        """Each row's first line, with its values by column or with what is wrong with it."""
        width = len(self._header)
        for line, cells in self._rows:
            is_comment = cells[0].startswith("#") and not any(cells[1:]) and width > 1
            if is_comment or [cell.strip("\ufeff ") for cell in cells] == self._header:
                continue
            if any(cell.strip() for cell in cells[width:]):
                yield line, f"it has {len(cells)} cells and the header {width}; put text with a separator in quotes"
                continue
            pairs = zip(self._header, cells, strict=False)
            row = {key: cell_value(self._fields.get(key), cell) for key, cell in pairs}
            yield line, _with_whole_time(dict.fromkeys(self._header) | row)

    def _find_header(self, lines: list[str]) -> tuple[int, str]:
        """The line and the separator that give the most known columns. A title may come first."""
        found = []
        for at, line in enumerate(islice(lines, _HEADER_WITHIN)):
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([line[:20_000]], delimiter=delimiter, skipinitialspace=True), [])
                known = {field for field, _ in find_columns(tuple(cells))}
                if known & {"answer", "messages"}:
                    found.append((len(known), -at, len(cells), delimiter))
        if not found:
            raise UserError(
                f"{self._name} is neither JSON nor OTLP, and as a table it has no header with a column named "
                f"{ANSWER_NAMES} in its first {_HEADER_WITHIN} lines"
            )
        _, at, _, delimiter = max(found, key=lambda each: each[:3])
        return -at, delimiter

    def _split(self, lines: list[str], start: int, delimiter: str, quoted: bool = True) -> list[tuple[int, list[str]]]:
        reader = csv.reader(
            lines[start:], delimiter=delimiter, quotechar='"' if quoted else None, skipinitialspace=True, strict=True
        )
        rows, line = [], start + 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    rows.append((line, cells))
                line = start + reader.line_num + 1
        except csv.Error as error:
            if delimiter == "\t" and quoted:  # Spreadsheets quote in TSV, and most programs do not.
                return self._split(lines, start, delimiter, quoted=False)
            raise UserError(
                f"{self._name}, line {line}: {error}; close each quoted cell, and double the quotes inside it"
            ) from None
        return rows


def _with_whole_time(row: dict[str, Any]) -> dict[str, Any]:
    """Joins a date and a time of day that have a column each."""
    keys = {field: key for field, key in find_columns(tuple(row)) if row[key]}
    if "date" in keys and "time" in keys and ":" in row[keys["time"]][:3]:
        row[keys["time"]] = f"{row[keys['date']]} {row[keys['time']]}"
    return row
