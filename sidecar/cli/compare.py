from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli.judging import judge_option, judge_with_progress
from sidecar.cli.options import config_option, json_option, map_option, print_json, share, with_names
from sidecar.core.errors import StoreUnavailable, UserError

if TYPE_CHECKING:
    from sidecar.comparison.paired import PairedComparison
    from sidecar.config import Config

EXIT_CODES = {"not_worse": 0, "worse": 1, "undecided": 3}
_FILE_ENDINGS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".pb", ".gz")


class _CannotCompare(click.ClickException):
    """An error must not look like the verdict `worse`."""

    exit_code = 2


@click.command("compare")
@click.argument("baseline")
@click.argument("candidate")
@click.option("--margin", type=share, help="A change that is surely smaller than this is not worse.  [default: 0.03]")
@click.option("--domain", help="On the store: only this domain.")
@click.option("--tenant", help="On the store: only this tenant.")
@click.option("--since", metavar="TIME", help="On the store: a time, or a duration such as 2h.  [default: 7d]")
@judge_option
@click.option("--temperature", metavar="T", help="From 0.1 to 1.0, or strict, balanced or lenient.")
@click.option("--criteria", metavar="A,B", help="What files of exchanges are judged on.")
@map_option
@config_option
@json_option
def command(
    baseline: str,
    candidate: str,
    margin: float | None,
    judge: str | None,
    temperature: str | None,
    criteria: str | None,
    names: dict[str, list[str]],
    config_path: Path | None,
    as_json: bool,
    **scope: str | None,
) -> None:
    """Tell whether CANDIDATE is worse than BASELINE.

    Both are files of exchanges or results, or both are model or prompt versions in the store. It exits with 0 for
    not_worse, 1 for worse, 3 for undecided and 2 for an error.
    """
    from sidecar.cli.comparison_table import print_comparison
    from sidecar.commands.batch import with_options
    from sidecar.comparison.verdict import MARGIN
    from sidecar.config import load_config

    margin = MARGIN if margin is None else margin
    try:
        config = with_options(with_names(load_config(config_path), names), judge, temperature, criteria)
        if any(scope.values()) or not any(map(_means_file, (baseline, candidate))):
            found = _on_store(baseline, candidate, config, margin, temperature is not None, **scope)
        else:
            found = _on_files(Path(baseline), Path(candidate), config, margin)
    except (UserError, StoreUnavailable, OSError) as error:
        raise _CannotCompare(str(error)) from None
    if as_json:
        for regression in found.regressions:
            print_json(regression.to_json())
        print_json(found.comparison.to_json() | {"paired": found.paired})
    else:
        print_comparison(found, baseline, candidate)
    raise SystemExit(EXIT_CODES[found.comparison.verdict])


def _means_file(name: str) -> bool:
    return name.lower().endswith(_FILE_ENDINGS) or Path(name).is_file()


def _on_files(baseline: Path, candidate: Path, config: "Config", margin: float) -> "PairedComparison":
    from sidecar.commands.comparing import read_rows
    from sidecar.comparison.paired import compare_rows
    from sidecar.config.policy import Policies

    for path in (baseline, candidate):
        if not path.is_file():
            raise UserError(f"{path} is not a file. Give two files, or two versions with --domain")
    old, new = (
        read_rows(path, lambda paths, emit: judge_with_progress(paths, (), config, emit))
        for path in (baseline, candidate)
    )
    return compare_rows(old, new, Policies(config), margin)


def _on_store(
    baseline: str, candidate: str, config: "Config", margin: float, rescored: bool, **scope: str | None
) -> "PairedComparison":
    import asyncio
    import time

    from sidecar.comparison.paired import PairedComparison
    from sidecar.comparison.pairs import WINDOW
    from sidecar.comparison.stored import Question, compare_stored, parse_since
    from sidecar.config.policy import Policies
    from sidecar.ledger.pages import all_series
    from sidecar.store import open_store
    from sidecar.tenants.settings import read_policies

    now, tenant, domain = time.time(), scope["tenant"], scope["domain"]
    # With a start the ledger itself is read, so the answer does not depend on a running service.
    since = parse_since(scope["since"], now) or now - WINDOW

    async def run() -> PairedComparison:
        async with open_store(config) as store:
            series = [s for s in await all_series(store) if tenant in (None, s.tenant) and domain in (None, s.domain)]
            if not series:
                raise UserError("the store holds no results there. Check the names, and that --config is the service's")
            question = Question(baseline, candidate, margin, since)
            policies = Policies(config) if rescored else await read_policies(store, config)
            return PairedComparison(await compare_stored(store, policies, series, question, now), 0, [])

    return asyncio.run(run())
