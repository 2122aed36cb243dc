"""Values as spreadsheets and people write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from dateutil import parser

from sidecar.core.errors import UserError
from sidecar.traces.reprs import structured
from sidecar.traces.times import epoch_seconds

_MISSING = {"null", "none", "nan", "n/a", "#n/a", "nat", "<na>", "\\n", "-"}
_STRUCTURED = {"context", "history", "messages", "request", "tools_called"}
_FORCED_TEXT = re.compile(r'="([^"]*)"')
_DAY_AND_MONTH = re.compile(r"(?:[^\W\d]+,? )?(\d{1,2})([/.-]) ?(\d{1,2})\2 ?\d{2,4}\b")
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")
_SERIAL_OF_1970 = 25569
_FIX = "write times like 2027-01-02T09:00:00Z"


def cell_value(field: str | None, cell: str) -> Any:
    """None for an empty cell. `field` is what its column holds, if that is known."""
    text = forced[1] if (forced := _FORCED_TEXT.fullmatch(cell.strip())) else cell.strip()
    if not text or (field not in ("answer", "question") and text.lower() in _MISSING):
        return None
    if field in _STRUCTURED or (field == "question" and text.startswith("[{")):
        value = structured(text)
        return text if field == "context" and not isinstance(value, list) else value
    return text


class Dates:
    """The times of one file. Its plain dates show whether the day or the month comes first in the others."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._day_first = {order for value in values if (order := _day_first(value)) is not None}

    def seconds(self, value: object, place: str) -> float:
        """Raises ValueError for what is no time, and UserError for what could be two."""
        text = str(value).strip()
        if _SERIAL.fullmatch(text):
            return round((float(text.replace(",", ".")) - _SERIAL_OF_1970) * 86400)
        if seconds := epoch_seconds(value):
            return seconds
        day_first = _day_first(text)
        if day_first is not None:
            self._day_first.add(day_first)
        elif (match := _DAY_AND_MONTH.match(text)) and int(match[1]) != int(match[3]):
            if len(self._day_first) != 1:
                raise UserError(f"{place}: in {text!r} the day or the month could come first; {_FIX}")
            [day_first] = self._day_first
        try:
            # Two defaults show whether the text left out part of the date.
            one, other = (_parse(text, bool(day_first), datetime(n, n, n, tzinfo=UTC)) for n in (1, 3))
            seconds = epoch_seconds(one.isoformat()) if one == other else None
        except (ValueError, OverflowError):
            seconds = None
        if seconds is None:
            raise ValueError(f"{text[:40]!r} is not a time with a date and a known zone; {_FIX}")
        return seconds


def _day_first(text: str) -> bool | None:
    match = _DAY_AND_MONTH.match(text.strip())
    if not match:
        return None
    return True if int(match[1]) > 12 else False if int(match[3]) > 12 else match[2] == "." or None


def _parse(text: str, day_first: bool, default: datetime) -> datetime:
    # dateutil reads GMT+1 as POSIX does, which is the opposite of what people and JavaScript mean.
    text = re.sub(r"(?:GMT|UTC)(?=[+-])| \(.*\)$", "", text[:100])
    return parser.parse(text, dayfirst=day_first, default=default, tzinfos=_offset)


def _offset(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise ValueError(name)
    return offset or 0
