import logging
from pathlib import Path
from typing import Any

import click

from sidecar.cli.options import config_option, json_option, print_json


def _web_address(context: click.Context, parameter: click.Parameter, url: str | None) -> str | None:
    if url and not url.startswith(("http://", "https://")):
        raise click.BadParameter("write it like http://127.0.0.1:8642")
    return url


@click.command("demo")
@click.option("--listen", metavar="HOST:PORT", help="The address of the demo's own sidecar.  [default: 127.0.0.1:8642]")
@click.option("--to", metavar="URL", callback=_web_address, help="Send to a running sidecar or Collector instead.")
@click.option("--kafka", metavar="BROKERS", help="Send to Kafka instead, with the config's TLS and login.")
@click.option("--topic", default="otlp_spans", show_default=True, help="The topic of OTLP traces, with --kafka.")
@click.option("--watch", metavar="URL", callback=_web_address, help="The sidecar behind that Collector or Kafka.")
@click.option("--once", is_flag=True, help="Exit when the story is told.")
@config_option
@json_option
def command(config_path: Path | None, as_json: bool, **given: Any) -> None:
    """Run the service on made-up traffic: a healthy day, a bad prompt version, an alert and the invented sentences.

    It uses a temporary store, and goes on until Ctrl-C. A token is read from TCVA_TOKEN.
    """
    from sidecar.app import process
    from sidecar.commands.demo.narration import Narrator
    from sidecar.commands.demo.stage import Options, perform
    from sidecar.config import load_config

    options = Options(**given)
    if sum(map(bool, (options.listen, options.to, options.kafka))) > 1:
        raise click.UsageError("give only one of --listen, --to and --kafka")
    if options.watch and not (options.to or options.kafka):
        raise click.UsageError("--watch goes with --to or --kafka")
    process.run(perform(load_config(config_path), options, Narrator(print_json if as_json else None)), logging.WARNING)
