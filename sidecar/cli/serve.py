from pathlib import Path

import click

from sidecar.cli.options import config_option


@click.command("serve")
@config_option
def command(config_path: Path | None) -> None:
    """Run the service. With no config it listens on 127.0.0.1:8642, with SQLite and the local judge."""
    from sidecar.app import process
    from sidecar.app.service import Service
    from sidecar.config import load_config

    process.run(process.serve(Service(load_config(config_path), config_path)))
    process.exit_if_threads_remain()
