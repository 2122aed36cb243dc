"""Every series by health, with its last day. A domain as a whole has a row while it fires."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from sidecar.alerts import repository
from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.status import SeriesStatus
from sidecar.alerts.watches import AlertName, Scope
from sidecar.config.policy import Policy
from sidecar.console.bins import Bins
from sidecar.console.readings import estimates_json, means
from sidecar.console.request import ApiRequest
from sidecar.console.rollup import summary
from sidecar.console.rollup.summary import SummaryTable, Trends
from sidecar.core.arrays import Floats
from sidecar.core.series import Series
from sidecar.core.time import HOUR, iso_time
from sidecar.examples.review.repository import read_findings
from sidecar.ledger.cells import FacetKind
from sidecar.ledger.signals import HALLUCINATED

_URGENCY = {"firing": 0, "poor": 1, "unjudged": 2, "quiet": 4}
"""The other states share one rank, within which the figures decide."""


async def overview(request: ApiRequest) -> dict[str, Any]:
    trends, whole = await summary.read_trends(request.store, await request.all_series(), request.now)
    statuses = {(each.tenant, each.domain): each for each in await repository.read_statuses(request.store)}
    bins = Bins.between(trends.hours[0], request.now, HOUR)
    rows = await asyncio.to_thread(lambda: sorted(_rows(request, trends, bins, whole, statuses), key=_worst_first))
    head = {"console_url": request.policies.config.console.url, "since": iso_time(bins.first)}
    findings = await read_findings(request.store, trends.series, request.now)
    for row in rows:
        row["review"] = findings.get(Series(row["tenant"], row["domain"]))
    return head | bins.to_json() | {"series": rows}


def alert_json(alert: Alert) -> dict[str, Any]:
    return alert.to_json() | {"id": alert.id, "signal": alert.signal.name, "learned": alert.watch.alert.is_learned}


def health_of(status: SeriesStatus | None, policy: Policy, answers: float, exchanges: float, at_least: float) -> str:
    """The detector's status, extended to series that it does not watch or has learned nothing about yet.

    The figures are the last day's: answers with a score, all exchanges, and the low end of the flagged share.
    """
    if status and status.firing:
        return "firing"
    if not answers:
        return "unjudged" if exchanges else "quiet"
    line = policy.alerts.poor_above
    lately = (
        each.present for each in (status.signals if status else ()) if each.alert == AlertName.HALLUCINATION_SPIKE
    )
    has_recovered = any(share is not None and share <= line for share in lately)
    if (status and status.poor) or (at_least > line and not has_recovered):
        return "poor"
    if not policy.alerts.enabled:
        return "unwatched"
    return "healthy" if status and not status.warming_up else "warming_up"


def _rows(
    request: ApiRequest, trends: Trends, bins: Bins, whole: SummaryTable, statuses: dict[Scope, SeriesStatus]
) -> Iterator[dict[str, Any]]:
    outcomes = [column for column in whole.columns if column[0] == FacetKind.OUTCOME]
    ended = whole.pick(outcomes, [series.key for series in trends.series]).sum(axis=0)
    members: defaultdict[Scope, list[int]] = defaultdict(list)
    firing = {domain for (tenant, domain), status in statuses.items() if tenant is None and status.firing}
    for place, series in enumerate(trends.series):
        if request.query.tenant is None and series.domain in firing:
            members[None, series.domain].append(place)

    def with_domains(values: Floats, axis: int) -> Floats:
        domains = (values.take(each, axis).sum(axis, keepdims=True) for each in members.values())
        return np.concatenate([values, *domains], axis)

    trends, exchanges = trends._replace(sums=with_domains(trends.sums, 2)), with_domains(ended, 0)
    hourly = means(*bins.gather(trends.sums[1:3]))
    flagged = estimates_json(trends.of(HALLUCINATED).sum(axis=2))
    scores = {
        place: estimates_json(trends.sums[:, place].sum(axis=2))
        for place, signal in enumerate(trends.signals)
        if signal.name == "score"
    }
    for row, (tenant, domain) in enumerate([*trends.series, *members]):
        policy, status = request.policies.of(tenant, domain), statuses.get((tenant, domain))
        shown = next((place for place, each in scores.items() if each[row]["answers"]), None)
        scored = max((each[row]["answers"] for each in scores.values()), default=0)
        # With no score at all, the flagged share is an empty estimate too.
        score = flagged[row] if shown is None else scores[shown][row]
        yield {
            "tenant": tenant,
            "domain": domain,
            "health": health_of(status, policy, scored, exchanges[row], flagged[row]["low"] or 0),
            "temperature": None if tenant is None else policy.temperature,
            "exchanges": int(exchanges[row]),
            "answers": scored,
            "criterion": None if shown is None else trends.signals[shown].criterion,
            "score": score["value"],
            "trend": [] if shown is None else hourly[shown, row].tolist(),
            "hallucinated": flagged[row]["value"],
            "estimates": {"score": score, "hallucinated": flagged[row]},
            "alerts": list(map(alert_json, status.firing if status else ())),
        }


def _worst_first(row: dict[str, Any]) -> tuple[int, bool, bool, float, float]:
    """The low end of the interval decides, so that one bad answer in two does not outrank 45 in 100."""
    flagged = row["estimates"]["hallucinated"]
    at_least = flagged["low"] if flagged["value"] else 0
    pages = any(alert["severity"] == "page" for alert in row["alerts"])
    return _URGENCY.get(row["health"], 3), not pages, row["tenant"] is not None, -at_least, -(flagged["value"] or 0)
