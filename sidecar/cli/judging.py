"""What the commands that judge files share."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sidecar.config import Config
    from sidecar.core.results import Result

_BAD_ROWS_SHOWN = 5

judge_option = click.option("--judge", metavar="local|MODEL", help="The local judge, or a LiteLLM model.")


def judge_with_progress(
    paths: Sequence[Path],
    logs: Sequence[Path],
    config: "Config",
    emit: Callable[["Result"], None],
    show: bool = True,
    only_labelled: bool = False,
) -> None:
    """The first few unreadable rows are named on standard error, since a count by reason does not say where."""
    import asyncio
    import logging

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from sidecar.app.tuning import tune_process
    from sidecar.commands.batch import judge_files
    from sidecar.core.loops import log
    from sidecar.traces.skips import Skip

    tune_process()
    # An outage ends the command with its cause, so the service's warnings would only repeat that.
    log.setLevel(logging.ERROR)
    console = Console(stderr=True)
    columns = "Judging", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bad_rows = count()
    hidden = not (show and console.is_terminal)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden) as progress:
        bar = progress.add_task("", total=None if hidden else _count_lines(paths))

        def advance(result: "Result") -> None:
            if result.reason == Skip.MALFORMED and result.sample.detail and next(bad_rows) < _BAD_ROWS_SHOWN:
                console.out(f"Skipped {result.sample.detail}", highlight=False)
            emit(result)
            progress.advance(bar)

        asyncio.run(judge_files(paths, logs, config, advance, only_labelled))


def _count_lines(paths: Sequence[Path]) -> int | None:
    """The total for the progress bar, if the files have one exchange on each line. Other formats give no total."""
    total = 0
    for path in paths:
        if path.suffix.lower() not in (".jsonl", ".ndjson") or not path.is_file():
            return None
        with path.open("rb") as lines:
            total += sum(1 for line in lines if line.strip())
    return total
