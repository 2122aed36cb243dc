"""`tcva download`: fetches and prepares the local judge's models ahead of time."""

from pathlib import Path

import click

from sidecar.cli.options import config_option, json_option, print_json
from sidecar.core.errors import UserError


@click.command()
@config_option
@json_option
def command(config_path: Path | None, as_json: bool) -> None:
    """Fetch and prepare the local judge's models, for an image or a closed network.

    They go to the folder TCVA_MODEL_DIR, by default in the user's cache. With a copy of that folder, the judge needs
    no network and writes nothing.
    """
    from sidecar.config.loading import load_config
    from sidecar.config.policy import Policies
    from tcva.judges import JudgeError
    from tcva.judges.local.judge import load_grader
    from tcva.judges.local.runtime.models import checker_source, model_dir

    names = {settings.local_model for settings in Policies(load_config(config_path)).judges()}
    for source in sorted(map(checker_source, names), key=str):
        try:
            load_grader(source)
        except JudgeError as error:
            raise UserError(str(error)) from None
        if as_json:
            print_json({"model": source.name, "folder": str(model_dir())})
        else:
            click.echo(f"{source.name} is ready in {model_dir()}")
