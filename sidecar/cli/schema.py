import json
from pathlib import Path

import click

from sidecar.cli.options import config_option, json_option, print_json


@click.command("schema")
@config_option
@json_option
def command(config_path: Path | None, as_json: bool) -> None:
    """Print the config file's JSON Schema, for an editor or CI. It is the same whatever the config."""
    from sidecar.config.schema import config_schema

    if as_json:
        print_json(config_schema())
    else:
        click.echo(json.dumps(config_schema(), indent=2))
