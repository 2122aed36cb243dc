"""The traffic that the ledger cannot show for a range: what still waits, was never sampled, or has another time."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

from sidecar.console.reasons import EXPLANATIONS
from sidecar.console.request import ApiRequest
from sidecar.console.rollup import summary
from sidecar.console.rollup.summary import SummaryTable
from sidecar.core.records import DEFAULT_LABEL
from sidecar.core.series import Series
from sidecar.ledger.cells import FacetKind

Gap = dict[str, Any]


def gap(name: str, count: float | None, explanation: str | None = None) -> Gap:
    """A `count` of None is not known."""
    return {"gap": name, "count": count and round(count), "explanation": explanation or EXPLANATIONS[name]}


def present(gaps: Iterable[Gap]) -> list[Gap]:
    return [each for each in gaps if each["count"] is None or each["count"] > 0]


def ended_by_series(request: ApiRequest, table: SummaryTable) -> dict[Series, float]:
    ended = table.values[[column[0] == FacetKind.OUTCOME for column in table.columns]].sum(axis=0).tolist()
    pairs = zip(map(Series.from_key, table.series), ended, strict=True)
    return {series: count for series, count in pairs if request.covers(*series)}


async def gaps_of_scope(request: ApiRequest, ended: Mapping[Series, float], since: float) -> list[Gap]:
    """For a tenant or a domain. Arrivals are not counted by series, so the config tells what sampling left out."""
    sizes = [size for key, size in (await request.store.queue_sizes()).items() if request.covers(*Series.from_key(key))]
    # A job that a judge is working on shows only in its queue's bytes.
    waiting = sum(size.waiting or size.bytes > 0 for size in sizes)
    earlier = 0.0
    if not any(ended.values()):
        hours = summary.hours_touched(request.now - summary.COUNTS_KEPT, since - 1)
        table = await asyncio.to_thread(SummaryTable.of_hours, await summary.read_hours(request.store, hours))
        earlier = sum(ended_by_series(request, table).values())
    return present([gap("waiting", waiting), *_unsampled(request, ended), gap("earlier", earlier)])


def _unsampled(request: ApiRequest, ended: Mapping[Series, float]) -> list[Gap]:
    policies, query = request.policies, request.query
    tenants = [query.tenant] if query.tenant else [DEFAULT_LABEL, *policies.tenants]
    own = policies.tenants.get(query.tenant or "")
    domains = [query.domain] if query.domain else [DEFAULT_LABEL, *(own.domains if own else ())]
    rates = {series: policies.of(*series).sample_rate for series in ended}
    left_out = sum(ended[series] * (1 / rate - 1) for series, rate in rates.items() if rate)
    # A series that sampling left out altogether is not in the ledger.
    named = [Series(tenant, domain) for tenant in tenants for domain in domains]
    lowest = min([*rates.values(), *(policies.of(*series).sample_rate for series in named)])
    if lowest >= 1:
        return []
    count = left_out if lowest and left_out >= 1 else None
    detail = f"It is as low as {lowest:g} here." + (" The count is an estimate." if count else "")
    return [gap("unsampled", count, f"{EXPLANATIONS['unsampled']} {detail}")]
