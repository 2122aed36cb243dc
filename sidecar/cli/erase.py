from pathlib import Path

import click

from sidecar.cli.options import config_option, json_option, print_json


@click.command("erase")
@click.argument("tenant")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@config_option
@json_option
def command(tenant: str, yes: bool, config_path: Path | None, as_json: bool) -> None:
    """Erase everything that the store holds of TENANT: text, verdicts, labels, history, alerts and settings."""
    import asyncio

    from sidecar.commands.erasure import erase_tenant
    from sidecar.config import load_config
    from sidecar.store import open_store

    config = load_config(config_path)
    if not yes:
        click.confirm(f"Erase {tenant!r} for good?", abort=True, err=True)

    async def erase() -> dict[str, int]:
        async with open_store(config) as store:
            return await erase_tenant(store, config, tenant)

    erased = asyncio.run(erase())
    if as_json:
        print_json({"tenant": tenant} | erased)
    elif any(erased.values()):
        line = "Erased {series} series, {answers} answers, {verdicts} cached verdicts and {waiting} waiting exchanges."
        click.echo(line.format(**erased))
    else:
        click.echo(f"The store holds nothing of {tenant!r}. Check the name, and that --config is the service's.")
