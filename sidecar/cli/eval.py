import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli.judging import judge_option, judge_with_progress
from sidecar.cli.options import FILE, config_option, json_option, map_option, print_json, share, with_names

if TYPE_CHECKING:
    from sidecar.core.results import Result


def _by_criterion(context: click.Context, parameter: click.Parameter, limits: tuple[str, ...]) -> dict[str, float]:
    parts = (limit.rpartition("=") for limit in limits)
    return {name or "faithfulness": share(score) for name, _, score in parts}


@click.command("eval")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--logs", multiple=True, type=FILE, help="OTLP logs that belong to the traces in FILES.")
@judge_option
@click.option("--temperature", metavar="T", help="From 0.1 to 1.0, or strict, balanced or lenient.")
@click.option("--criteria", metavar="A,B", help="faithfulness, relevance, context_relevance, or the config's checks.")
@map_option
@click.option("--max-hallucinated", type=share, help="Exit with 1 if a larger share of the answers is hallucinated.")
@click.option(
    "--min-score",
    multiple=True,
    metavar="[CRITERION=]SCORE",
    callback=_by_criterion,
    help="Exit with 1 if the mean score is lower. The criterion is faithfulness unless named.",
)
@config_option
@json_option
def command(
    files: tuple[Path, ...],
    logs: tuple[Path, ...],
    judge: str | None,
    temperature: str | None,
    criteria: str | None,
    names: dict[str, list[str]],
    max_hallucinated: float | None,
    min_score: dict[str, float],
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Judge the exchanges in FILES. Verdicts are cached, so another temperature calls no judge.

    With a limit, it also exits with 1 if an exchange could not be judged.
    """
    from rich.console import Console

    from sidecar.cli.summary import Summary
    from sidecar.commands.batch import with_options
    from sidecar.commands.gate import Gate
    from sidecar.config import load_config

    config = with_options(with_names(load_config(config_path), names), judge, temperature, criteria)
    gate, summary = Gate(max_hallucinated, min_score), Summary()

    def take(result: "Result") -> None:
        gate.add(result)
        if as_json:
            print_json(result.to_json())
        else:
            summary.add(result)

    judge_with_progress(files, logs, config, take, not (as_json and sys.stdout.isatty()))
    if not as_json:
        Console().print(summary)
    if failures := gate.failures():
        raise click.ClickException(f"the gate failed: {'; '.join(failures)}")
