import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sidecar.cli.judging import judge_option, judge_with_progress
from sidecar.cli.options import FILE, config_option, json_option, map_option, print_json, with_names
from sidecar.core.errors import UserError

if TYPE_CHECKING:
    from sidecar.core.results import Result
    from tcva.calibration import Calibration, Detection
    from tcva.verdicts import Tally


@click.command("calibrate")
@click.argument("file", type=FILE)
@judge_option
@click.option("--criterion", default="faithfulness", show_default=True, help="What the labels are about.")
@click.option(
    "--hallucinated-below",
    "cut",
    type=float,
    metavar="LABEL",
    help="A label below this marks a hallucination.  [default: the middle of the labels' range]",
)
@map_option
@config_option
@json_option
def command(
    file: Path,
    judge: str | None,
    criterion: str,
    cut: float | None,
    names: dict[str, list[str]],
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Compare scores with FILE's `human` column, where higher is better, and find the temperature to use."""
    from sidecar.commands.batch import with_options
    from sidecar.config import load_config
    from tcva.calibration import calibrate, detection

    tallies: list[Tally] = []
    labels: list[float] = []
    flags: list[bool] = []
    left_out: Counter[str] = Counter()

    def collect(result: "Result") -> None:
        if math.isnan(result.sample.human or 0):
            raise UserError(
                f"{file}: the `human` value of exchange {result.sample.id or len(labels) + left_out.total() + 1} is no "
                "label; write a number where higher is better, or yes or no, or leave it empty"
            )
        assessment = result.assessments.get(criterion)
        if result.sample.human is None or not (assessment and assessment.claims):
            left_out[result.reason or "no_label"] += 1
        else:
            tallies.append(assessment.tally)
            labels.append(result.sample.human)
            flags.append(result.hallucinated)

    if "," in criterion:
        raise UserError("--criterion takes one name: the criterion that the labels are about")
    config = with_options(with_names(load_config(config_path), names), judge, None, criterion)
    judge_with_progress([file], (), config, collect, only_labelled=True)
    if not labels:
        raise UserError(
            f"no answer in {file} has both a {criterion} score and a number in its `human` column "
            f"({_listed(left_out) or 'it is empty'})"
        )
    calibration = calibrate(tallies, labels)
    if cut is None:
        cut = (min(labels) + max(labels)) / 2 if len(set(labels)) > 1 else 0.5
    found = detection(flags, [label < cut for label in labels]) if criterion == "faithfulness" else None
    if as_json:
        head = {"criterion": criterion, "answers": len(labels), "left_out": left_out}
        print_json(head | _as_json(calibration) | {"hallucinated": found and {"below": cut} | _as_json(found)})
    else:
        click.echo(f"{criterion} against the labels of {len(labels)} answers, with 95% intervals")
        _show(calibration, found, cut, left_out)


def _as_json(value: Any) -> Any:
    from msgspec import Struct, structs

    from tcva.agreement import Statistic

    if isinstance(value, Struct):
        return {name: _as_json(field) for name, field in structs.asdict(value).items()}
    if isinstance(value, Statistic):
        return value._asdict()
    return list(map(_as_json, value)) if isinstance(value, tuple) else value


def _show(calibration: "Calibration", found: "Detection | None", cut: float, left_out: Counter[str]) -> None:
    if left_out:
        click.echo(f"Left out: {_listed(left_out)}.")
    click.echo(f"\n  {'T':<6}{'Spearman':<26}Kendall")
    for row in calibration.agreements:
        click.echo(f"  {row.temperature:<6}{row.spearman!s:<26}{row.kendall}")
    click.echo()
    if found:
        click.echo(f"Hallucinated: {found.labelled} by the labels (below {cut:g}), {found.flagged} by the judge.")
        click.echo(f"Precision {found.precision}, recall {found.recall}, at every temperature.\n")
    if calibration.temperature is None:
        click.echo(f"The data cannot tell which temperature to use: {calibration.reason}.")
        return
    click.echo(f"Use temperature {calibration.temperature}.", nl=False)
    click.echo(f" Under cross-validation the choice reaches Spearman {calibration.held_out_spearman:.3f}.")
    if others := [str(each) for each in calibration.as_good if each != calibration.temperature]:
        click.echo(f"The data cannot tell it from {', '.join(others)}.")


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in counts.most_common())
