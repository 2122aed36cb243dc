from pathlib import Path

import click

from sidecar.cli.options import config_option, json_option, print_json

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command("doctor")
@click.option("--notify", is_flag=True, help="Send a test alert to each receiver in the config.")
@config_option
@json_option
def command(notify: bool, config_path: Path | None, as_json: bool) -> None:
    """Check the config, Kafka, the store and the judge, and estimate the judge's cost a day.

    It makes one real call to each judge, joins no consumer group and moves no offset. It exits with 1 if a check fails.
    """
    import asyncio

    from sidecar.commands.doctor import examine

    async def report() -> bool:
        healthy = True
        async for finding in examine(config_path, notify):
            healthy &= finding.status != "failed"
            if as_json:
                print_json(finding)
            else:
                status = click.style(f"{finding.status:<8}", fg=COLOURS[finding.status])
                click.echo(f"{status}{finding.check:<9}{finding.message}")
        return healthy

    if not asyncio.run(report()):
        raise SystemExit(1)
