"""One series, or a domain as a whole, over time: its signals, its alerts and what changed."""

import asyncio
from collections.abc import Sequence
from typing import Any

import numpy as np

from sidecar.alerts import acceptances, repository
from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.status import SeriesStatus
from sidecar.console.api.overview import alert_json, health_of
from sidecar.console.bins import Bins
from sidecar.console.readings import SignalReadings, estimates_json
from sidecar.console.request import RANGES, ApiRequest
from sidecar.console.rollup import summary
from sidecar.console.rollup.summary import Trends
from sidecar.console.rollup.worst import worst_tenants
from sidecar.console.variants import variants_json
from sidecar.core.arrays import Floats
from sidecar.core.time import HOUR, MINUTE, iso_time
from sidecar.examples.review.repository import read_findings
from sidecar.http.access import Refused
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells, FacetKind
from sidecar.ledger.signals import HALLUCINATED, Signal
from tcva.estimates import Estimate, estimate, interval

ChartPoints = dict[Signal, Floats]
"""The `tcva.estimates.SUMS`, with a column for each point."""

_RECENT_PART = 0.25
_VARIANTS_SHOWN = 20


def focus_of(request: ApiRequest, alerts: Sequence[Alert]) -> Alert | None:
    """The alert to highlight: the oldest firing one that the request names, or of all if it names none.

    If none of them fires, the last one that it names.
    """
    named = [alert for alert in alerts if request.query.alert in (alert.watch.alert, alert.id)]
    firing = [alert for alert in named or alerts if alert.end is None]
    return min(firing, key=lambda alert: (alert.start, alert.signal.order()), default=named[-1] if named else None)


async def series(request: ApiRequest) -> dict[str, Any]:
    tenant, domain = request.query.tenant, request.required("domain")
    alerts = await repository.read_alerts(request.store, tenant, domain)
    focus = focus_of(request, alerts)
    if tenant is None:
        name = request.range("24h", summary.SIGNALS_KEPT)
        if not (everyone := await request.all_series()):
            raise Refused(404, "nothing is recorded for that domain")
    else:
        name, everyone = request.range(_range_around(focus, request.now)), [await request.known_series()]
    since = request.since(name)
    trends, day = await summary.read_trends(request.store, everyone, request.now)
    # A domain may have a thousand tenants, so its charts come from the summary and its details from the worst few.
    members = worst_tenants(trends, focus)
    ledgers = await asyncio.gather(*(pages.read_history(request.store, each, since) for each in members))
    statuses = await repository.read_statuses(request.store)
    status = next((each for each in statuses if (each.tenant, each.domain) == (tenant, domain)), None)
    accepted = await acceptances.read_acceptances(
        request.store, [each for each in alerts if each.end is None], request.now
    )
    findings = await read_findings(request.store, everyone if tenant else [], request.now)
    split = (
        focus.start * MINUTE if focus and focus.start * MINUTE > since else request.now - RANGES[name] * _RECENT_PART
    )

    def work() -> dict[str, Any]:
        policy = request.policies.of(tenant, domain)
        history = SignalReadings.of(
            (cells, request.policies.of(*each)) for cells, each in zip(ledgers, members, strict=True)
        )
        if tenant is None:
            bins, timeline = _hourly(trends, since, request.now)
        else:
            bins, timeline = _timeline(history, Bins.fitting(ledgers[0], RANGES[name], request.now))
        scored = sum(trends.of(signal)[0].sum() for signal in trends.signals if signal.name == "score")
        variants = variants_json(history, split)
        flagged = estimate(trends.of(HALLUCINATED).sum(axis=(1, 2)))
        return {
            "tenant": tenant,
            "domain": domain,
            "health": health_of(status, policy, scored, bool(day.values.any()), flagged.low),
            "temperature": None if tenant is None else policy.temperature,
            "range": name,
            "since": iso_time(since if tenant else bins.first),
            **bins.to_json(),
            "signals": [_signal_json(signal, points, status) for signal, points in timeline.items()],
            "alerts": [
                alert_json(each) | {"focus": each is focus, "accepted": each.end is None and accepted.ends(each)}
                for each in reversed(alerts)
                if each.end is None or each.end * MINUTE > since or each is focus
            ],
            "review": findings.get(everyone[0]),
            "judge_changes": _judge_changes(ledgers),
            "split": iso_time(split),
            "variants": variants[:_VARIANTS_SHOWN],
            "all_variants": len(variants),
            "tenants": [each.tenant for each in members],
            "all_tenants": len(everyone),
        }

    return await asyncio.to_thread(work)


async def accept(request: ApiRequest) -> dict[str, Any]:
    accepted = await acceptances.accept(
        request.store, request.query.tenant, request.required("domain"), request.query.alert
    )
    if not accepted:
        raise Refused(404, "no learned alert fires there; floors and ceilings are changed in the config")
    return {"accepted": list(map(alert_json, accepted))}


def _hourly(trends: Trends, since: float, now: float) -> tuple[Bins, ChartPoints]:
    hours = summary.hours_touched(since, now)
    bins = Bins.between(hours[0], now, HOUR)
    return bins, {signal: bins.gather(trends.of(signal).sum(axis=1)[:, -len(hours) :]) for signal in trends.signals}


def _range_around(alert: Alert | None, now: float) -> str:
    if alert is None:
        return "24h"
    needed = max(2 * (now - alert.start * MINUTE), RANGES["6h"])
    return next((name for name, length in RANGES.items() if length >= needed), "1y")


def _timeline(history: SignalReadings, bins: Bins) -> tuple[Bins, ChartPoints]:
    return bins, {signal: each.by(bins.of(each.start), bins.size) for signal, each in history.readings.items()}


def _signal_json(signal: Signal, sums: Floats, status: SeriesStatus | None) -> dict[str, Any]:
    watched = (each for each in (status.signals if status else ()) if each.alert.signal(each.criterion) == signal)
    baseline = next(watched, None)
    whole, points = estimate(sums.sum(axis=1)).to_json(), estimates_json(sums)
    lately = _lately(baseline.present, baseline.answers) if baseline and baseline.present is not None else None
    if lately and status and status.tenant is None:
        # The detector counts judged answers, which is no share of a domain whose tenants are sampled unevenly.
        lately = estimate(sums[:, -2:].sum(axis=1)).to_json()
    fields = {"values": "value", "lows": "low", "highs": "high", "answers": "answers"}
    return signal.to_json() | {
        "mean": whole["value"],
        "estimate": whole,
        **{name: getattr(baseline, name, None) for name in ("usual", "present", "detectable")},
        "lately": lately if lately and lately["answers"] else None,
        **{name: [each[field] for each in points] for name, field in fields.items()},
    }


def _lately(present: float, answers: int) -> dict[str, float | None]:
    return Estimate(present, *interval(min(max(present, 0), 1), answers), answers, answers).to_json()


def _judge_changes(ledgers: Sequence[Cells]) -> list[dict[str, str]]:
    """When each version of the judge but the earliest first appears."""
    first: dict[str, float] = {}
    for cells in ledgers:
        starts = np.full(len(cells.facets), np.inf)
        np.minimum.at(starts, cells.facet, cells.start)
        for facet, start in zip(cells.facets, starts.tolist(), strict=True):
            if facet.kind == FacetKind.TALLY and start < first.get(facet.judge, np.inf):
                first[facet.judge] = start
    return [{"time": iso_time(first[judge]), "judge": judge} for judge in sorted(first, key=first.__getitem__)[1:]]
