import sys
from pathlib import Path

import click

from sidecar.cli.options import config_option, json_option

_FORMATS = ("html", "csv", "json")


@click.command("report")
@click.option("--tenant", required=True)
@click.option("--domain", "domains", multiple=True, help="Only this domain. May be repeated.")
@click.option("--month", metavar="YYYY-MM", help="By default the present one. Days are UTC.")
@click.option("--from", "first", metavar="YYYY-MM-DD", help="The first day, in place of --month.")
@click.option("--to", "last", metavar="YYYY-MM-DD", help="The last day. By default today.")
@click.option("--format", "chosen", type=click.Choice(_FORMATS), help="By default the ending of --output, or html.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="By default standard output.")
@click.option("--text", is_flag=True, help="Quote the worst flagged answers that are still kept. Not in CSV.")
@config_option
@json_option
def command(
    tenant: str,
    domains: tuple[str, ...],
    month: str | None,
    first: str | None,
    last: str | None,
    chosen: str | None,
    output: Path | None,
    text: bool,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Write a tenant's report for a month: rates and scores with intervals, coverage, incidents and changes.

    The HTML is one self-contained page. It holds no conversation text without --text.
    """
    import asyncio
    import time
    from typing import cast

    from sidecar.config import load_config
    from sidecar.console.report import formats
    from sidecar.console.report.figures import Json, tenant_report
    from sidecar.console.report.period import Period
    from sidecar.core.errors import UserError
    from sidecar.core.series import short_label
    from sidecar.ledger.pages import all_series
    from sidecar.store import open_store
    from sidecar.tenants.settings import read_policies

    config, now = load_config(config_path), time.time()
    period, ending = Period.parse(month, first, last, now), output.suffix[1:].lower() if output else ""
    format = cast(formats.ReportFormat, "json" if as_json else chosen or (ending if ending in _FORMATS else "html"))
    if format == "html" and not output and sys.stdout.isatty():
        raise UserError("name a file for the page, as in --output report.html")

    async def read() -> Json:
        async with open_store(config) as store:
            own = [each for each in await all_series(store) if each.tenant == short_label(tenant)]
            if not own:
                raise UserError(f"the store holds nothing of {tenant!r}. Check that --config is the service's")
            if unknown := set(domains) - {each.domain for each in own}:
                raise UserError(f"{tenant!r} has no domain {min(unknown)!r}")
            series = [each for each in own if not domains or each.domain in domains]
            return await tenant_report(store, await read_policies(store, config), series, period, now, text)

    content = formats.write(asyncio.run(read()), format) + b"\n" * (format == "json")
    if output is None:
        sys.stdout.buffer.write(content)
        return
    try:
        output.write_bytes(content)
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}") from None
    click.echo(f"Wrote {output}.", err=True)
