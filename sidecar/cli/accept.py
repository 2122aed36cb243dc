from pathlib import Path

import click

from sidecar.cli.options import config_option, json_option, print_json


@click.command("accept")
@click.option("--domain", required=True)
@click.option("--tenant", help="Without it: the domain as a whole, and every tenant in it.")
@click.option(
    "--alert",
    type=click.Choice(["HallucinationSpike", "ScoreDrop", "RefusalSpike", "VersionWorse"]),
    help="Only this one.",
)
@config_option
@json_option
def command(domain: str, tenant: str | None, alert: str | None, config_path: Path | None, as_json: bool) -> None:
    """Accept a series' present level as its usual one, which ends its alerts within half a minute."""
    import asyncio

    from sidecar.alerts import acceptances
    from sidecar.alerts.alert import Alert
    from sidecar.cli.alert_table import print_alerts
    from sidecar.config import load_config
    from sidecar.core.errors import UserError
    from sidecar.store import open_store

    async def accept() -> list[Alert]:
        async with open_store(load_config(config_path)) as store:
            return await acceptances.accept(store, tenant, domain, alert)

    if not (accepted := asyncio.run(accept())):
        raise UserError(
            "no learned alert fires there. Check the names, and that --config is the service's. "
            "Floors and ceilings are changed in the config"
        )
    if as_json:
        for each in accepted:
            print_json(each.to_json())
    else:
        print_alerts(accepted)
        click.echo("Accepted. These end on the service's next round.")
