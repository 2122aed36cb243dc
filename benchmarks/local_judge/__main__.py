"""Measures the local judge on answers that it was not trained on.

FOLDER holds the labelled sets that docs/local-judge.md lists, in `labelled` and `support`.
"""

from pathlib import Path

import click

from benchmarks.local_judge import accuracy, speed

PARTS = {
    "cuts": accuracy.cuts,
    "support": accuracy.support,
    "test": accuracy.test,
    "models": accuracy.models,
    "people": accuracy.people,
    "relevance": accuracy.relevance,
    "speed": speed.speed,
}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--local-model", help="Measure this entailment model in place of the trained checker.")
def main(folder: Path, parts: tuple[str, ...], local_model: str | None) -> None:
    for part in parts or PARTS:
        PARTS[part](folder, local_model)


if __name__ == "__main__":
    main()
