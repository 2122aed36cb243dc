"""Reads the two sides of `tcva compare` from files of results, or of exchanges."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from sidecar.alerts.result_files import read_named_results
from sidecar.commands.gate import why_lost
from sidecar.comparison.paired import Row
from sidecar.core.results import Result
from sidecar.core.series import Series
from sidecar.ledger.entries import Entry

JudgeFiles = Callable[[Sequence[Path], Callable[[Result], None]], None]

_LONGEST_RESULT = 16 * 2**20


def read_rows(path: Path, judge: JudgeFiles) -> list[Row]:
    """Exchanges are judged first, through the cache."""
    if _holds_results(path):
        with path.open("rb") as lines:
            return [_row(entry, id, None) for id, entry in read_named_results(lines, str(path))]
    rows: list[Row] = []

    def add(result: Result) -> None:
        sample = result.sample
        entry = Entry.of(result, Series(sample.tenant, sample.domain))
        rows.append(_row(entry, sample.id or "", sample.exchange.question if sample.exchange else None))

    judge([path], add)
    return rows


def _row(entry: Entry, id: str, question: str | None) -> Row:
    return Row(entry, id, question, why_lost(entry.outcome, entry.reason, entry.unscored.values()) is not None)


def _holds_results(path: Path) -> bool:
    with path.open("rb") as file:
        first = file.read(_LONGEST_RESULT).removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0]
    try:
        row = msgspec.json.decode(first)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return isinstance(row, dict) and isinstance(row.get("criteria"), dict) and "answer" not in row
