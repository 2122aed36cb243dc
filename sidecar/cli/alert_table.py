"""Alerts for a terminal."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rich import box
from rich.console import Console
from rich.table import Column, Table

from sidecar.alerts.alert import Alert
from sidecar.cli.summary import plain
from sidecar.core.time import MINUTE


def print_alerts(alerts: Sequence[Alert]) -> None:
    headings = "fired (UTC)", "alert", "series", "usual", "present", "answers", "lasted", "95% interval"
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, pad_edge=False)
    for alert in alerts:
        watch = alert.watch
        style = ".3f" if alert.signal.name == "score" else ".1%"
        usual, present, low, high = (f"{value:{style}}" for value in (alert.usual, alert.present, *alert.interval))
        table.add_row(
            f"{datetime.fromtimestamp(alert.fired * MINUTE, UTC):%Y-%m-%d %H:%M}",
            plain(f"{watch.alert} {alert.versions.candidate if alert.versions else alert.signal.criterion}".strip()),
            plain(f"{watch.tenant or '(all)'} / {watch.domain}"),
            usual,
            present,
            str(alert.answers),
            "firing" if alert.end is None else "{}h{:02}".format(*divmod(alert.end - alert.fired, 60)),
            f"{low} to {high}",
        )
    console = Console()
    # A pipe has no width to keep to, and there each alert belongs on one line.
    console.width = console.width if console.is_terminal else 1000
    console.print(table)
