"""What became of the traffic, why, and at what cost."""

import asyncio
from typing import Any

import numpy as np

from sidecar.console.reasons import EXPLANATIONS
from sidecar.console.request import RANGES, Ask
from sidecar.console.rollup import summary
from sidecar.console.rollup.summary import Table
from sidecar.core.arrays import Floats
from sidecar.core.results import Outcome
from sidecar.core.series import Series
from sidecar.core.time import iso_time
from sidecar.judging.budgets import Budgets
from sidecar.ledger.cells import Kind
from sidecar.telemetry.arrivals import read_arrivals

_SERIES_LISTED = 25


async def coverage(ask: Ask) -> dict[str, Any]:
    name = ask.range("24h", summary.COUNTS_KEPT)
    hours = summary.hours_touched(ask.now - RANGES[name], ask.now)
    contents = await summary.read_hours(ask.store, hours)
    ended = await asyncio.to_thread(_ended, ask, contents)
    # What has only just arrived has no tenant yet, so it is shown for the whole sidecar alone.
    is_whole = ask.query.tenant is None and ask.query.domain is None
    head = {"tenant": ask.query.tenant, "domain": ask.query.domain, "range": name, "since": iso_time(hours[0])}
    return head | ended | {"intake": await _intake(ask, hours[0]) if is_whole else None}


async def _intake(ask: Ask, since: float) -> dict[str, Any]:
    arrivals, depth = await read_arrivals(ask.store, since, ask.now), await ask.store.depth()
    return {
        "queued": arrivals.pop(("queued", ""), 0),
        "left_out": [
            {"fate": fate, "reason": reason or None, "count": count, "explanation": EXPLANATIONS.get(reason or fate)}
            for (fate, reason), count in arrivals.most_common()
        ],
        "waiting": depth.jobs + depth.traces,
        "budget_used": await Budgets(ask.store).overall_used(ask.policies.config.budget),
    }


def _ended(ask: Ask, contents: list[bytes | None]) -> dict[str, Any]:
    table = Table.sum(map(Table.decode, contents)).only(lambda key: ask.covers(*Series.from_key(key)))

    def of(kind: Kind, name: str) -> Floats:
        return np.asarray(table.values[[column[:2] == (kind, name) for column in table.columns]].sum(axis=0))

    figures = {outcome.value: of(Kind.OUTCOME, outcome) for outcome in Outcome}
    figures |= {"cached": of(Kind.FLAG, "cached"), "calls": of(Kind.SPEND, "calls"), "tokens": of(Kind.SPEND, "tokens")}
    money = of(Kind.SPEND, "microdollars")

    def row(places: int | slice) -> dict[str, float]:
        return {name: int(each[places].sum()) for name, each in figures.items()} | {
            "usd": money[places].sum().item() / 1e6
        }

    totals = sorted(zip(table.values.sum(axis=1).tolist(), table.columns, strict=True), reverse=True)

    def reasons(kind: Kind, field: str) -> list[dict[str, Any]]:
        return [
            {field: name, "reason": reason, "count": int(count), "explanation": EXPLANATIONS.get(reason)}
            for count, (own_kind, name, reason) in totals
            if own_kind == kind and reason and count
        ]

    order = np.lexsort((-figures["judged"], -money, -(figures["skipped"] + figures["failed"])))[:_SERIES_LISTED]
    return {
        "totals": row(slice(None)),
        "reasons": reasons(Kind.OUTCOME, "outcome"),
        "unscored": reasons(Kind.UNSCORED, "criterion"),
        "series": [Series.from_key(table.series[place])._asdict() | row(place) for place in order.tolist()],
    }
