"""Lays out the report's charts, which the page draws as SVG."""

import math
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from statistics import median
from typing import NamedTuple

from sidecar.console.report.figures import Json
from sidecar.core.time import DAY

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 352, 8, 118
_SCALES = (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 1)


class Chart(NamedTuple):
    """In a box of 360 by 140."""

    line: str
    band: str
    """SVG paths."""
    ticks: list[tuple[float, str]]
    """The height and label of each grid line."""
    incidents: list[tuple[float, float]]
    """The left edge and the width of each."""
    changes: list[float]


def chart(report: Json, signal: Json, domain: str | None) -> Chart:
    """One signal by day. With no domain it marks the incidents and changes of them all."""
    daily, is_score = signal["daily"], signal["signal"] == "score"
    # The scale starts from the good end. It fits every value, and the interval of a typical day.
    judged = [each for each in daily if each["answers"]]
    worst = max(abs(is_score - each["value"]) for each in judged)
    typical = median(1 - each["low"] if is_score else each["high"] for each in judged)
    reach = next((each for each in _SCALES if each >= 1.2 * max(worst, typical)), 1)
    lowest = 1 - reach if is_score else 0

    def x(day: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * min(max(day / len(daily), 0), 1), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(max((value - lowest) / reach, 0), 1), 1)

    def x_of(time: str | None) -> float:
        first = datetime.fromisoformat(f"{report['from']}T00:00Z")
        return x((datetime.fromisoformat(time) - first).total_seconds() / DAY if time else math.inf)

    def points(days: list[int], field: str) -> list[tuple[float, float]]:
        """They reach into both end days, so that a day between two gaps shows too."""
        places = [(days[0] + 0.15, days[0]), *((day + 0.5, day) for day in days), (days[-1] + 0.85, days[-1])]
        return [(x(place), y(daily[day][field])) for place, day in places]

    runs = [list(days) for any_, days in groupby(range(len(daily)), lambda day: bool(daily[day]["answers"])) if any_]
    levels = (lowest + reach * part / 2 for part in range(3))
    alike = [each for each in report["incidents"] if all(each[key] == signal[key] for key in ("signal", "criterion"))]
    spans = [(x_of(each["started_at"]), x_of(each["ended_at"])) for each in alike if domain in (None, each["domain"])]
    return Chart(
        line="".join(_path(points(run, "value")) for run in runs),
        band="".join(_path([*points(run, "low"), *reversed(points(run, "high"))]) + "Z" for run in runs),
        ticks=[(y(level), f"{level:.2f}" if is_score else f"{level:.0%}") for level in levels],
        incidents=[(left, round(max(right - left, 2), 1)) for left, right in spans],
        changes=sorted({x_of(each["time"]) for each in report["changes"] if domain in (None, each["domain"])}),
    )


def _path(points: Iterable[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x} {y}" for x, y in points)
