from pathlib import Path

import click

from sidecar.cli.options import config_option, json_option, print_json

LINES = {
    "letters": "dead letters",
    "found": "exchanges found for them",
    "queued": "queued; the running service judges them",
    "duplicate": "already replayed or judged",
    "too_old": "older than inbox.horizon",
    "unreadable": "records still unreadable; their letters' `detail` says why",
    "gone": "not to be found: deleted by retention, sent over HTTP, or no longer in kafka.topics or sampled",
}


@click.command("replay")
@click.option("--since", metavar="DURATION", help="Only letters this recent, such as 2h.  [default: inbox.horizon]")
@click.option("--reason", "reasons", multiple=True, help="Only letters with this reason. May be given again.")
@click.option("--dry-run", is_flag=True, help="Count, and queue nothing.")
@config_option
@json_option
def command(
    since: str | None, reasons: tuple[str, ...], dry_run: bool, config_path: Path | None, as_json: bool
) -> None:
    """Send what the dead-letter topic points at through the inbox again. Running it twice doubles nothing."""
    import asyncio

    from sidecar.commands.replay import replay
    from sidecar.config import load_config
    from sidecar.config.base import parse_duration

    config = load_config(config_path)
    try:
        seconds = config.inbox.horizon if since is None else float(str(parse_duration(since)))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--since") from None
    counts = asyncio.run(replay(config, seconds, reasons, dry_run))
    if as_json:
        print_json({name: counts[name] for name in LINES})
        return
    for name, words in LINES.items():
        if counts[name] or name == "letters":
            click.echo(f"{counts[name]:>7,} {words}")
