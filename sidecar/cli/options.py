"""Options and output that the commands share."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

if TYPE_CHECKING:
    from sidecar.config import Config

_MAPPED = (
    "question",
    "answer",
    "evidence",
    "tenant",
    "domain",
    "conversation",
    "model",
    "prompt_version",
    "environment",
)
FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="TCVA_CONFIG",
    help="The YAML config file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")


def share(text: str) -> float:
    """The type of an option that takes 0.05 or 5%."""
    with suppress(ValueError):
        if 0 <= (value := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) <= 1:
            return value
    raise click.BadParameter("write a number from 0 to 1, like 0.05 or 5%")


def _pairs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for field, _, name in (value.partition("=") for value in values):
        field = "evidence" if field == "context" else field
        if field not in _MAPPED or not name:
            raise click.BadParameter(f"write FIELD=NAME, such as answer=model_output, with one of {', '.join(_MAPPED)}")
        names.setdefault(field, []).append(name)
    return names


map_option = click.option(
    "--map",
    "names",
    multiple=True,
    metavar="FIELD=NAME",
    callback=_pairs,
    help="The column, attribute or JSON path that holds the question, the answer, the evidence or a label.",
)


def with_names(config: "Config", names: dict[str, list[str]]) -> "Config":
    """Applies `--map` in place of the same keys under `traces`."""
    return config.model_copy(update={"traces": config.traces.model_copy(update=names)})


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()
