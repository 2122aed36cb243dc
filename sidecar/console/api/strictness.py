"""A series' history scored at every temperature, so that the page's slider only looks figures up."""

import asyncio
import io
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from ruamel.yaml import YAML

from sidecar.console.bins import Bins
from sidecar.console.readings import criteria_of, estimates_json, means
from sidecar.console.request import RANGES, ApiRequest
from sidecar.core.arrays import Floats
from sidecar.core.series import Series
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells
from sidecar.ledger.signals import values
from tcva.estimates import sums
from tcva.scoring import score_tallies
from tcva.temperature import HIGHEST, LOWEST, NAMED
from tcva.verdicts import Tally, Verdict

_STEPS = [step / 100 for step in range(round(LOWEST * 100), round(HIGHEST * 100) + 1)]
_BUCKETS = 10
_TALLIES_SHOWN = 8


async def strictness(request: ApiRequest) -> dict[str, Any]:
    series, name = await request.known_series(), request.range("24h")
    cells = await pages.read_history(request.store, series, request.since(name))
    policy = request.policies.of(*series)
    temperatures = sorted({*_STEPS, policy.temperature})

    def work() -> dict[str, Any]:
        criteria, bins = criteria_of(cells), Bins.fitting(cells, RANGES[name], request.now)
        criterion = request.query.criterion if request.query.criterion in criteria else next(iter(criteria), "")
        return {
            **series._asdict(),
            "temperature": policy.temperature,
            "named": NAMED,
            "range": name,
            "criterion": criterion or None,
            "criteria": criteria,
            "config": config_lines(series),
            **bins.to_json(),
            "temperatures": temperatures,
            **_tables(cells.tallies_of(criterion), bins, temperatures, policy.hallucination),
        }

    return await asyncio.to_thread(work)


def config_lines(series: Series) -> str:
    """YAML that lacks only the number at its end. Names come from traffic, so the library quotes them."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = sys.maxsize
    yaml.dump({"tenants": {series.tenant: {"domains": {series.domain: {"temperature": 0}}}}}, text)
    return text.getvalue().removesuffix("0\n")


def _tables(cells: Cells, bins: Bins, temperatures: list[float], threshold: Verdict) -> dict[str, Any]:
    codes = np.ravel_multi_index(tuple(cells.tally.T), tuple(cells.tally.max(axis=0, initial=0) + 1))
    _, firsts, kind = np.unique(codes, return_index=True, return_inverse=True)
    tallies, kinds = cells.tally[firsts], len(firsts)
    point = bins.of(cells.start) * kinds + kind
    weights = np.bincount(point, cells.weight, bins.size * kinds).reshape(bins.size, kinds)
    answers, weight, _, squared_weight, *_ = (
        np.bincount(kind, each, kinds) for each in cells.sums(np.zeros(len(kind)))
    )
    scores = score_tallies(tallies, temperatures)
    # Rounding first puts a score of 0.7 in the bucket that starts there.
    buckets = np.minimum((scores * _BUCKETS).round(6).astype(int), _BUCKETS - 1)

    def at_each_temperature(found: ArrayLike) -> list[dict[str, Any]]:
        return estimates_json(sums(np.transpose(found), weight, squared_weight, answers).sum(axis=2))

    mean_scores, scale = at_each_temperature(scores), answers.sum() / max(weight.sum(), 1e-9)
    return {
        "answers": int(answers.sum()),
        "means": [each["value"] for each in mean_scores],
        "estimates": {"mean": mean_scores, "below_half": at_each_temperature(buckets < _BUCKETS / 2)},
        "timelines": means(weights.sum(axis=1) * 1.0, (weights @ scores).T).tolist(),
        "histograms": [np.bincount(each, weight * scale, _BUCKETS).round(2).tolist() for each in buckets.T],
        "tallies": [
            {
                "tally": Tally(*tallies[place].tolist()).nonzero(),
                "answers": int(answers[place]),
                "scores": scores[place].round(4).tolist(),
            }
            for place in _telling(weight.astype(np.float64), scores, values(tallies, threshold))
        ],
    }


def _telling(weight: Floats, scores: Floats, flagged: Floats) -> list[int]:
    """The commonest tallies that are flagged as hallucinated, and the commonest that are not.

    After the first of each, those whose score depends on the temperature come first.
    """
    order = np.argsort(-weight, kind="stable").tolist()
    fixed = np.ptp(scores.round(4), axis=1) == 0
    chosen = []
    for side in (False, True):
        own = [place for place in order if flagged[place] == side]
        chosen += [*own[:1], *sorted(own[1:], key=lambda place: bool(fixed[place]))][: _TALLIES_SHOWN // 2]
    return sorted(chosen, key=order.index)
