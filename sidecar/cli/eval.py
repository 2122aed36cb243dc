import sys
from pathlib import Path

import click

from sidecar.cli.judging import judge_option, judge_with_progress
from sidecar.cli.options import FILE, config_option, json_option, map_option, print_json, with_names


@click.command("eval")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--logs", multiple=True, type=FILE, help="OTLP logs that belong to the traces in FILES.")
@judge_option
@click.option("--temperature", metavar="T", help="From 0.1 to 1.0, or strict, balanced or lenient.")
@click.option("--criteria", metavar="A,B", help="faithfulness, relevance, context_relevance, or the config's checks.")
@map_option
@config_option
@json_option
def command(
    files: tuple[Path, ...],
    logs: tuple[Path, ...],
    judge: str | None,
    temperature: str | None,
    criteria: str | None,
    names: dict[str, list[str]],
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Judge the exchanges in FILES. Verdicts are cached, so another temperature calls no judge."""
    from rich.console import Console

    from sidecar.cli.summary import Summary
    from sidecar.commands.batch import with_options
    from sidecar.config import load_config

    config = with_options(with_names(load_config(config_path), names), judge, temperature, criteria)
    if as_json:
        judge_with_progress(files, logs, config, lambda result: print_json(result.to_json()), not sys.stdout.isatty())
    else:
        summary = Summary()
        judge_with_progress(files, logs, config, summary.add)
        Console().print(summary)
