"""The `tcva` command. Each subcommand is the `command` of the module that has its name."""

from importlib import import_module

import click

from sidecar.core.errors import StoreUnavailable, UserError

# Listed here, so that `--help` imports none of them.
COMMANDS = {
    "demo": "Run the service on sample traffic, with an incident.",
    "serve": "Run the service.",
    "eval": "Judge the exchanges in files.",
    "compare": "Tell whether a new version is worse, from two files or on the store.",
    "inspect": "Show what would be judged in files or a topic, calling no judge.",
    "calibrate": "Compare scores with your own labels, and find the temperature to use.",
    "backtest": "Show the alerts that would have fired, for a results file or the store.",
    "report": "Write a tenant's report for a month, as a page, CSV or JSON.",
    "accept": "Accept a series' present level as its usual one.",
    "doctor": "Check the config, Kafka, the store and the judge, and estimate the cost.",
    "replay": "Send dead-lettered records through again.",
    "erase": "Erase everything that the store holds of a tenant.",
    "download": "Fetch and prepare the local judge's models ahead of time.",
    "schema": "Print the config file's JSON Schema.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"sidecar.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (UserError, StoreUnavailable) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tcva-sidecar")
def main() -> None:
    """Watch the quality of production LLM traffic, claim by claim."""
