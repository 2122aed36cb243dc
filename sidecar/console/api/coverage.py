"""What became of the traffic, why, and at what cost."""

import asyncio
from typing import Any

import numpy as np

from sidecar.console.api.gaps import ended_by_series, gap, gaps_of_scope, present
from sidecar.console.reasons import EXPLANATIONS
from sidecar.console.request import ApiRequest
from sidecar.console.rollup import summary
from sidecar.console.rollup.summary import SummaryTable
from sidecar.core.arrays import Floats
from sidecar.core.results import Outcome
from sidecar.core.series import Series
from sidecar.core.time import iso_time
from sidecar.ledger.cells import FacetKind
from sidecar.sampling.budgets import Budgets
from sidecar.telemetry.arrivals import read_arrivals

_SERIES_LISTED = 25


async def coverage(request: ApiRequest) -> dict[str, Any]:
    name = request.range("24h", summary.COUNTS_KEPT)
    hours = summary.hours_touched(request.since(name), request.now)
    # What has only just arrived has no tenant yet, so it is shown for the whole sidecar alone.
    is_whole = request.query.tenant is None and request.query.domain is None
    # These are read in the order in which an exchange passes them, so that none is missed between two reads.
    intake = await _intake(request, hours[0]) if is_whole else None
    unwritten = await request.store.journal_length() if is_whole else 0
    table = await asyncio.to_thread(SummaryTable.of_hours, await summary.read_hours(request.store, hours))
    ended = ended_by_series(request, table)
    if intake:
        traces = intake["waiting_traces"]
        jobs = intake["waiting"] - traces + unwritten
        earlier = intake["queued"] - jobs - sum(ended.values())
        gaps = present([gap("waiting", jobs), gap("traces_waiting", traces), gap("earlier", earlier)])
    else:
        gaps = await gaps_of_scope(request, ended, hours[0])
    head = {"tenant": request.query.tenant, "domain": request.query.domain, "range": name, "since": iso_time(hours[0])}
    counts = await asyncio.to_thread(_ended, table.only(lambda key: Series.from_key(key) in ended))
    return head | counts | {"intake": intake, "gaps": gaps, "all_series": len(ended)}


async def _intake(request: ApiRequest, since: float) -> dict[str, Any]:
    arrivals, depth = await read_arrivals(request.store, since, request.now), await request.store.depth()
    return {
        "queued": arrivals.pop(("queued", ""), 0),
        "left_out": [
            {"fate": fate, "reason": reason or None, "count": count, "explanation": EXPLANATIONS.get(reason or fate)}
            for (fate, reason), count in arrivals.most_common()
        ],
        "waiting": depth.jobs + depth.traces,
        "waiting_traces": depth.traces,
        "budget_used": await Budgets(request.store).overall_used(request.policies.config.budget),
    }


def _ended(table: SummaryTable) -> dict[str, Any]:
    def of(kind: FacetKind, name: str) -> Floats:
        return np.asarray(table.values[[column[:2] == (kind, name) for column in table.columns]].sum(axis=0))

    figures = {outcome.value: of(FacetKind.OUTCOME, outcome) for outcome in Outcome}
    figures |= {
        "cached": of(FacetKind.FLAG, "cached"),
        "calls": of(FacetKind.SPEND, "calls"),
        "tokens": of(FacetKind.SPEND, "tokens"),
    }
    figures["overruled"] = of(FacetKind.FLAG, "overruled")
    money = of(FacetKind.SPEND, "microdollars")

    def row(places: int | slice) -> dict[str, float]:
        return {name: int(each[places].sum()) for name, each in figures.items()} | {
            "usd": money[places].sum().item() / 1e6
        }

    totals = sorted(zip(table.values.sum(axis=1).tolist(), table.columns, strict=True), reverse=True)

    def reasons(kind: FacetKind, field: str) -> list[dict[str, Any]]:
        return [
            {field: name, "reason": reason, "count": int(count), "explanation": EXPLANATIONS.get(reason)}
            for count, (own_kind, name, reason) in totals
            if own_kind == kind and reason and count
        ]

    order = np.lexsort((-figures["judged"], -money, -(figures["skipped"] + figures["failed"])))[:_SERIES_LISTED]
    return {
        "totals": row(slice(None)),
        "reasons": reasons(FacetKind.OUTCOME, "outcome"),
        "unscored": reasons(FacetKind.UNSCORED, "criterion"),
        "series": [Series.from_key(table.series[place])._asdict() | row(place) for place in order.tolist()],
    }
