"""Tells the story in the terminal, for people or as JSON Lines."""

from collections.abc import Callable, Sequence
from typing import Any

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

OverviewRow = dict[str, Any]
"""As the console's API gives it."""

_HEALTH = {"firing": "bold red", "healthy": "green"}


class Narrator:
    """With `emit`, every event goes to it and nothing is drawn."""

    def __init__(self, emit: Callable[[object], None] | None) -> None:
        self._emit = emit
        self._console = Console(quiet=emit is not None, soft_wrap=True, highlight=False)
        self.live = Live(console=self._console, auto_refresh=False, transient=True)

    def say(self, event: str, *lines: Text | str, **facts: object) -> None:
        if self._emit:
            self._emit({"event": event, **facts})
        self._console.print()
        for line in lines:
            self._console.print(line, markup=False)

    def progress(self, rows: Sequence[OverviewRow], note: str) -> None:
        """Drawn in place below the story, where the output is a terminal."""
        self.live.update(Group("", _table(rows), Text(f"  {note}", "dim")), refresh=True)

    def scores(self, rows: Sequence[OverviewRow]) -> None:
        self.live.update("")
        self.say("scores", series=rows)
        self._console.print(_table(rows), soft_wrap=False)

    def alert(self, alert: OverviewRow, variant: str | None, claims: Sequence[OverviewRow], link: str) -> None:
        headline = f"{alert['alert']} for {alert['tenant']} / {alert['domain']}"
        change = f"Hallucinated answers went from {alert['usual']:.1%} to {alert['present']:.0%}"
        self.say(
            "alert",
            Text.assemble((" ALERT ", "bold white on red"), " ", (headline, "bold red")),
            f"  {change}{f', and it shows in prompt {variant}' if variant else ''}.",
            "  What the bot made up:",
            *(Text(f"  {claim['text']}", "red") for claim in claims),
            "",
            "  See it beside the evidence:",
            Text.assemble("  ", (link, "bold underline")),
            **alert,
            prompt_version=variant,
            claims=claims,
            link=link,
        )

    def comparison(self, found: dict[str, Any], is_firing: bool, link: str) -> None:
        """`found` is as `/api/compare` gives it."""
        shares = [
            f"  {each['candidate']['value']:.0%} of {found['candidate']}'s answers are hallucinated, "
            f"beside {each['baseline']['value']:.1%} of {found['baseline']}'s."
            for each in found["signals"]
            if each["signal"] == "hallucinated" and each["candidate"]["answers"]
        ]
        self.live.update("")
        self.say(
            "comparison",
            *[Text.assemble((" ALERT ", "bold white on red"), " ", ("VersionWorse", "bold red"))] * is_firing,
            *shares,
            f"  A rollout that polls /api/compare gets the verdict: {found['verdict']}.",
            Text.assemble("  ", (link, "bold underline")),
            **found,
            firing=is_firing,
            link=link,
        )


def _table(rows: Sequence[OverviewRow]) -> Table:
    table = Table("tenant", "domain", box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, padding=(0, 0, 0, 1))
    for title in ("T", "answers", "faithful", "hallucinated"):
        table.add_column(title, justify="right")
    table.add_column("health")
    for row in sorted(rows, key=lambda row: (row["domain"], row["tenant"])):
        table.add_row(
            Text(row["tenant"]),
            Text(row["domain"]),
            f"{row['temperature']:g}",
            f"{row['answers']:,}",
            "" if row["score"] is None else f"{row['score']:.2f}",
            "" if row["hallucinated"] is None else f"{row['hallucinated']:.1%}",
            Text(row["health"].replace("_", " "), _HEALTH.get(row["health"], "dim")),
        )
    return table
