"""A series' history scored at every temperature, so that the page's slider only looks figures up."""

import asyncio
import io
import sys
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from sidecar.console.bins import Bins
from sidecar.console.readings import criteria_of, means
from sidecar.console.request import RANGES, ApiRequest
from sidecar.core.arrays import Floats
from sidecar.core.series import Series
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells
from tcva.scoring import score_tallies
from tcva.temperature import HIGHEST, LOWEST, NAMED
from tcva.verdicts import Tally

_STEPS = [step / 100 for step in range(round(LOWEST * 100), round(HIGHEST * 100) + 1)]
_BUCKETS = 10
_TALLIES_SHOWN = 8


async def strictness(request: ApiRequest) -> dict[str, Any]:
    series, name = await request.known_series(), request.range("24h")
    cells = await pages.read_history(request.store, series, request.now - RANGES[name])
    temperature = request.policies.of(*series).temperature
    temperatures = sorted({*_STEPS, temperature})

    def work() -> dict[str, Any]:
        criteria, bins = criteria_of(cells), Bins.fitting(cells, RANGES[name], request.now)
        criterion = request.query.criterion if request.query.criterion in criteria else next(iter(criteria), "")
        return {
            **series._asdict(),
            "temperature": temperature,
            "named": NAMED,
            "range": name,
            "criterion": criterion or None,
            "criteria": criteria,
            "config": config_lines(series),
            **bins.to_json(),
            "temperatures": temperatures,
            **_tables(cells.tallies_of(criterion), bins, temperatures),
        }

    return await asyncio.to_thread(work)


def config_lines(series: Series) -> str:
    """YAML that lacks only the number at its end. Names come from traffic, so the library quotes them."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = sys.maxsize
    yaml.dump({"tenants": {series.tenant: {"domains": {series.domain: {"temperature": 0}}}}}, text)
    return text.getvalue().removesuffix("0\n")


def _tables(cells: Cells, bins: Bins, temperatures: list[float]) -> dict[str, Any]:
    codes = np.ravel_multi_index(tuple(cells.tally.T), tuple(cells.tally.max(axis=0, initial=0) + 1))
    _, firsts, kind = np.unique(codes, return_index=True, return_inverse=True)
    tallies, kinds = cells.tally[firsts], len(firsts)
    counts = np.bincount(bins.of(cells.start) * kinds + kind, cells.count, bins.size * kinds).reshape(bins.size, kinds)
    of_kind, scores = counts.sum(axis=0), score_tallies(tallies, temperatures)
    # Rounding first puts a score of 0.7 in the bucket that starts there.
    buckets = np.minimum((scores * _BUCKETS).round(6).astype(int), _BUCKETS - 1)
    return {
        "answers": int(of_kind.sum()),
        "means": means(of_kind.sum(), of_kind @ scores).tolist(),
        "timelines": means(counts.sum(axis=1) * 1.0, (counts @ scores).T).tolist(),
        "histograms": [np.bincount(each, of_kind, _BUCKETS).astype(int).tolist() for each in buckets.T],
        "tallies": [
            {
                "tally": Tally(*tallies[place].tolist()).nonzero(),
                "answers": int(of_kind[place]),
                "scores": scores[place].round(4).tolist(),
            }
            for place in _telling(of_kind, scores)
        ],
    }


def _telling(answers: Floats, scores: Floats) -> list[int]:
    """The commonest tally, and then the commonest of those whose score depends on the temperature."""
    order = np.argsort(-answers, kind="stable").tolist()
    moves = np.ptp(scores.round(4), axis=1) > 0
    return [*order[:1], *(place for place in order[1:] if moves[place])][:_TALLIES_SHOWN]
