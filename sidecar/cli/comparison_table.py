"""A comparison of two versions for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from sidecar.cli.summary import plain
from sidecar.comparison.paired import PairedComparison
from sidecar.comparison.verdict import Comparison, SignalDifference
from sidecar.ledger.signals import Signal

_QUESTIONS_SHOWN, _QUESTION_LENGTH = 10, 100
_STYLES = {"worse": "bold red", "not_worse": "green", "undecided": "yellow"}


def print_comparison(found: PairedComparison, baseline: str, candidate: str) -> None:
    console, comparison = Console(highlight=False), found.comparison
    if comparison.signals:
        headings = "signal", "baseline", "candidate", "difference", "verdict"
        table = Table(*(Column(each, overflow="fold") for each in headings), box=box.SIMPLE_HEAD, pad_edge=False)
        for each in comparison.signals:
            outcome = each.difference.outcome
            table.add_row(plain(_name(each.signal)), *_figures(each), Text(outcome, _STYLES[outcome]))
        console.print(table)
    if found.regressions:
        console.print(f"{len(found.regressions)} of {found.paired} paired questions got worse", style="bold")
        for row, signal, *values in found.regressions[:_QUESTIONS_SHOWN]:
            change = " {:.2f} to {:.2f}".format(*values) if signal.name == "score" else ""
            console.print(plain(f"  {_name(signal)}{change}: {(row.question or row.id)[:_QUESTION_LENGTH]}"))
        console.print("  --json lists them all.\n" if len(found.regressions) > _QUESTIONS_SHOWN else "")
    if comparison.note:
        console.print(plain(comparison.note), soft_wrap=True)
    verdict = (f"{comparison.verdict}: ", _STYLES[comparison.verdict])
    console.print(Text.assemble(verdict, plain(_sentence(comparison, baseline, candidate))), soft_wrap=True)


def _name(signal: Signal) -> str:
    return signal.criterion or signal.name


def _figures(found: SignalDifference) -> list[str]:
    style, change = ".3f" if found.signal.name == "score" else ".1%", found.difference
    sides = [f"{each.value:{style}}\nof {each.answers:.0f}" if each.answers else "-" for each in found[1:3]]
    if "-" in sides:
        return [*sides, "-"]
    return [*sides, f"{change.value:+{style}}\n{change.low:+{style}} to {change.high:+{style}}"]


def _sentence(comparison: Comparison, baseline: str, candidate: str) -> str:
    if comparison.verdict == "worse":
        return f"{candidate} is worse than {baseline}."
    if comparison.verdict == "not_worse":
        return f"{candidate} is not worse than {baseline} by {comparison.margin:g} or more in any signal."
    if needed := comparison.answers_needed:
        return f"about {needed:,} more answers of {candidate} are needed, with the baseline's in proportion."
    return "these answers cannot decide it."
