"""Every series by health, with its last day. A domain as a whole has a row while it fires."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from sidecar.alerts import repository
from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.status import SeriesStatus
from sidecar.alerts.watches import Scope
from sidecar.config.policy import Policy
from sidecar.console.bins import Bins
from sidecar.console.readings import means
from sidecar.console.request import ApiRequest
from sidecar.console.rollup import summary
from sidecar.console.rollup.summary import SummaryTable, Trends
from sidecar.core.arrays import Floats
from sidecar.core.time import HOUR
from sidecar.ledger.cells import FacetKind
from sidecar.ledger.signals import HALLUCINATED

_HEALTH_ORDER = ("firing", "poor", "unjudged", "warming_up", "healthy", "unwatched", "quiet")


async def overview(request: ApiRequest) -> dict[str, Any]:
    trends, whole = await summary.read_trends(request.store, await request.all_series(), request.now)
    statuses = {(each.tenant, each.domain): each for each in await repository.read_statuses(request.store)}
    bins = Bins.between(trends.hours[0], request.now, HOUR)
    trends = trends._replace(answers=bins.gather(trends.answers), total=bins.gather(trends.total))
    rows = await asyncio.to_thread(lambda: sorted(_rows(request, trends, whole, statuses), key=_worst_first))
    return {"console_url": request.policies.config.console.url, **bins.to_json(), "series": rows}


def alert_json(alert: Alert) -> dict[str, Any]:
    return alert.to_json() | {"id": alert.id, "signal": alert.signal.name, "learned": alert.watch.alert.is_learned}


def health_of(status: SeriesStatus | None, policy: Policy, answers: float, exchanges: float) -> str:
    """The detector's status, extended to series that it does not watch or has no scores for."""
    if status and status.firing:
        return "firing"
    if not answers:
        return "unjudged" if exchanges else "quiet"
    if not policy.alerts.enabled:
        return "unwatched"
    if status and status.poor:
        return "poor"
    return "healthy" if status and not status.warming_up else "warming_up"


def _rows(
    request: ApiRequest, trends: Trends, whole: SummaryTable, statuses: dict[Scope, SeriesStatus]
) -> Iterator[dict[str, Any]]:
    outcomes = [column for column in whole.columns if column[0] == FacetKind.OUTCOME]
    ended = whole.pick(outcomes, [series.key for series in trends.series]).sum(axis=0)
    members: defaultdict[Scope, list[int]] = defaultdict(list)
    firing = {domain for (tenant, domain), status in statuses.items() if tenant is None and status.firing}
    for place, series in enumerate(trends.series):
        if request.query.tenant is None and series.domain in firing:
            members[None, series.domain].append(place)

    def with_domains(values: Floats) -> Floats:
        return np.concatenate([values, *(values[:, each].sum(axis=1, keepdims=True) for each in members.values())], 1)

    answers, total, exchanges = with_domains(trends.answers), with_domains(trends.total), with_domains(ended[None])[0]
    hourly, daily = means(answers, total), means(answers.sum(axis=2), total.sum(axis=2)).T.tolist()
    counts = answers.sum(axis=2).astype(int).T.tolist()
    scores = [place for place, signal in enumerate(trends.signals) if signal.name == "score"]
    hallucinated = trends.signals.index(HALLUCINATED) if HALLUCINATED in trends.signals else None
    for row, (tenant, domain) in enumerate([*trends.series, *members]):
        policy, status = request.policies.of(tenant, domain), statuses.get((tenant, domain))
        shown = next((place for place in scores if counts[row][place]), None)
        scored = max((counts[row][place] for place in scores), default=0)
        yield {
            "tenant": tenant,
            "domain": domain,
            "health": health_of(status, policy, scored, exchanges[row]),
            "temperature": None if tenant is None else policy.temperature,
            "exchanges": int(exchanges[row]),
            "answers": scored,
            "criterion": None if shown is None else trends.signals[shown].criterion,
            "score": None if shown is None else daily[row][shown],
            "trend": [] if shown is None else hourly[shown, row].tolist(),
            "hallucinated": daily[row][hallucinated]
            if hallucinated is not None and counts[row][hallucinated]
            else None,
            "alerts": list(map(alert_json, status.firing if status else ())),
        }


def _worst_first(row: dict[str, Any]) -> tuple[int, bool, float]:
    return _HEALTH_ORDER.index(row["health"]), row["tenant"] is not None, -(row["hallucinated"] or 0)
