"""Options and output that the commands share."""

import sys
from pathlib import Path

import click
import msgspec

FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="TCVA_CONFIG",
    help="The YAML config file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()
