"""Writes a report as JSON, as CSV, or as one page that loads nothing and runs no script."""

import csv
import io
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from sidecar.console.report.charts import chart
from sidecar.console.report.figures import THUMBED_DOWN, Json
from sidecar.core.results import Outcome

if TYPE_CHECKING:
    from jinja2 import Template

ReportFormat = Literal["json", "csv", "html"]
CONTENT_TYPES: dict[ReportFormat, str] = {"json": "application/json", "csv": "text/csv", "html": "text/html"}

_COLUMNS = ("tenant", "domain", "day", "measure", "criterion", "value", "low", "high", "answers")
_NAMES = {"hallucinated": "Flagged as hallucinated", "refused": "Refused", THUMBED_DOWN: "Thumbed down"}


def write(report: Json, format: ReportFormat) -> bytes:
    writers: dict[ReportFormat, Callable[[Json], bytes]] = {"json": msgspec.json.encode, "csv": _csv, "html": _html}
    return writers[format](report)


def _csv(report: Json) -> bytes:
    """The byte order mark makes spreadsheets read it as UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows([_COLUMNS, *([_as_text(cell) for cell in row] for row in _rows(report))])
    return text.getvalue().encode("utf-8-sig")


def _rows(report: Json) -> Iterator[tuple[Any, ...]]:
    """An empty domain stands for all domains, and an empty day for the whole period."""
    for part in (report, *report["domains"]):
        place = report["tenant"], part.get("domain")
        for signal in part["signals"]:
            for day, each in ((None, signal), *zip(report["days"], signal["daily"], strict=True)):
                if each["answers"]:
                    yield *place, day, signal["signal"], signal["criterion"], *(each[name] for name in _COLUMNS[-4:])
        counts = {each.value: part["coverage"][each] for each in Outcome}
        counts["incidents"] = sum(part.get("domain") in (None, each["domain"]) for each in report["incidents"])
        yield from ((*place, None, name, None, count, None, None, None) for name, count in counts.items())


def _as_text(cell: object) -> object:
    """Names come from traffic, and a spreadsheet would run one that looks like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _html(report: Json) -> bytes:
    return _template().render(report=report).encode()


@cache
def _template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    helpers = {"chart": chart, "name_of": _name_of, "shown": _shown, "when": _when, "words": _words}
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"), helpers)


def _name_of(signal: Json) -> str:
    return _NAMES.get(signal["signal"]) or f"{_words(signal['criterion']).capitalize()} score"


def _shown(signal: Json, value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}" if signal["signal"] == "score" else f"{value:.1%}"


def _when(time: str) -> str:
    return time[:16].replace("T", " ")


def _words(name: str) -> str:
    return name.replace("_", " ")
