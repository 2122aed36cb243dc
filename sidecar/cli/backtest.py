from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli.options import FILE, config_option, json_option, print_json

if TYPE_CHECKING:
    from sidecar.alerts.alert import Alert
    from sidecar.config import Config


@click.command("backtest")
@click.argument("files", nargs=-1, type=FILE)
@config_option
@json_option
def command(files: tuple[Path, ...], config_path: Path | None, as_json: bool) -> None:
    """Show the alerts that would have fired under the config, by the detector that the service runs.

    FILES hold results, as from `tcva eval --json` or the results topic. With none, it replays the store's last 31 days,
    of which those before the last two are kept only by the hour. It changes nothing.
    """
    from sidecar.config import load_config

    config = load_config(config_path)
    alerts = _from_files(files, config) if files else _from_store(config)
    if as_json:
        for alert in alerts:
            print_json(alert.to_json())
    elif alerts:
        from sidecar.cli.alert_table import print_alerts

        print_alerts(alerts)
    else:
        click.echo("No alert would have fired.")


def _from_files(files: tuple[Path, ...], config: "Config") -> list["Alert"]:
    from collections.abc import Iterator

    from sidecar.alerts.backtest import backtest_entries
    from sidecar.alerts.result_files import read_results
    from sidecar.ledger.entries import Entry

    def entries() -> Iterator[Entry]:
        for path in files:
            with click.open_file(str(path), "rb") as lines:
                yield from read_results(lines, str(path))

    return backtest_entries(entries(), config)


def _from_store(config: "Config") -> list["Alert"]:
    import asyncio
    import time

    from sidecar.alerts.backtest import backtest_store
    from sidecar.store import open_store

    async def run() -> list["Alert"]:
        async with open_store(config) as store:
            return await backtest_store(store, config, time.time())

    return asyncio.run(run())
