"""The whole UTC days that a report covers."""

from datetime import UTC, date, datetime
from typing import NamedTuple, Self

from sidecar.core.errors import UserError
from sidecar.core.time import DAY

MOST_DAYS = 400


class Period(NamedTuple):
    since: int
    until: int
    """The end of the last day, which is today at the latest."""

    @classmethod
    def parse(cls, month: str | None, first: str | None, last: str | None, now: float) -> Self:
        """By default the present month. With no last day it runs to today. Raises UserError."""
        if month and (first or last):
            raise UserError("give either a month, or the first and last day")
        if last and not first:
            raise UserError("a last day needs a first one")
        tomorrow = (int(now) // DAY + 1) * DAY
        if first:
            since, until = _start_of(first), _start_of(last) + DAY if last else tomorrow
        else:
            since = _start_of(f"{month or day_of(now)[:7]}-01", f"{month!r} is not a month: write it like 2026-12")
            until = _start_of(f"{day_of(min(since, now) + 31 * DAY)[:7]}-01")
        if since >= tomorrow:
            raise UserError("that period has not begun")
        if since >= until:
            raise UserError("the last day is before the first")
        if (until := min(until, tomorrow)) - since > MOST_DAYS * DAY:
            raise UserError(f"a report covers at most {MOST_DAYS} days")
        return cls(since, until)

    @property
    def days(self) -> list[str]:
        return [day_of(time) for time in range(self.since, self.until, DAY)]


def day_of(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()


def _start_of(day: str, problem: str = "") -> int:
    try:
        return (date.fromisoformat(day) - date(1970, 1, 1)).days * DAY
    except ValueError:
        raise UserError(problem or f"{day!r} is not a date: write it like 2026-12-31") from None
