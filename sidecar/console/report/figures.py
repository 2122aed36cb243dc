"""Works out a tenant's report from the ledger. Its JSON form is what the other forms are written from."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sidecar.alerts import repository
from sidecar.alerts.alert import Alert
from sidecar.config.policy import Policies, Policy
from sidecar.console.readings import Readings, SignalReadings, estimates_json, thumb_readings
from sidecar.console.report.period import Period
from sidecar.core.arrays import Floats
from sidecar.core.results import Outcome
from sidecar.core.series import Series
from sidecar.core.time import DAY, HOUR, MINUTE, iso_time
from sidecar.examples.picker import LABELLED, PINNED, Grade
from sidecar.examples.repository import Examples
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells, FacetKind
from sidecar.ledger.signals import Scoring, Signal
from sidecar.store.base import Store
from sidecar.tenants.scoring_history import TimedScorings, read_scoring_histories
from tcva.criteria import FAITHFULNESS
from tcva.estimates import estimate
from tcva.verdicts import RANK

Json = dict[str, Any]

THUMBED_DOWN = "thumbed_down"
_LOOK_BACK = 3 * DAY
"""This much before the period is read, to see a change of judge on its first day."""
_EXAMPLES_PER_DOMAIN = 5


async def tenant_report(
    store: Store, policies: Policies, series: Sequence[Series], period: Period, now: float, text: bool = False
) -> Json:
    """`series` are one tenant's. Only with `text` does the report hold any conversation text."""
    ledgers = [await pages.read_history(store, each, period.since - _LOOK_BACK, period.until) for each in series]
    scorings = await read_scoring_histories(store, series)
    alerts = [alert for each in series for alert in await repository.read_alerts(store, *each)]

    def work() -> Json:
        parts, changes = [], []
        for each, cells, history in zip(series, ledgers, scorings, strict=True):
            if len(within := cells.where(cells.start >= period.since)):
                parts.append(_Part(each, policies.of(*each), within, period))
                found = (*_judge_changes(cells), *_scoring_changes(history))
                changes += [(time, each.domain, what) for time, what in found if period.since <= time < period.until]
        incidents = [each for each in alerts if _overlaps(each, period)]
        return {
            "tenant": series[0].tenant,
            "from": period.days[0],
            "to": period.days[-1],
            "made_at": iso_time(int(now)),
            "complete": now >= period.until,
            "days": period.days,
            **_figures(parts),
            "domains": [
                {"domain": part.series.domain, **Scoring.of(part.policy)._asdict(), **_figures([part])}
                for part in parts
            ],
            "incidents": [_incident(each) for each in sorted(incidents, key=lambda each: each.start)],
            "changes": [
                {"time": iso_time(int(time)), "domain": domain} | what
                for time, domain, what in sorted(changes, key=lambda each: each[:2])
            ],
        }

    report = await asyncio.to_thread(work)
    if text:
        examples = Examples(store, policies, now)
        report["examples"] = [example for each in series for example in await _examples(examples, each, period)]
    return report


class _Part:
    """One series' sums by day, and its counts."""

    def __init__(self, series: Series, policy: Policy, cells: Cells, period: Period) -> None:
        def by_day(readings: Readings) -> Floats:
            return readings.by((readings.start - period.since) // DAY, (period.until - period.since) // DAY)

        self.series, self.policy = series, policy
        self.sums = {signal: by_day(each) for signal, each in SignalReadings.of([(cells, policy)]).readings.items()}
        self.thumbs = by_day(thumb_readings(cells))
        self.stood_for = float(cells.only(lambda facet: facet.kind == FacetKind.ANSWER).weight.sum())
        self.outcomes: Counter[tuple[str, str]] = Counter()
        for facet, count in zip(cells.facets, np.bincount(cells.facet, cells.count, len(cells.facets)), strict=True):
            if facet.kind == FacetKind.OUTCOME:
                self.outcomes[facet.name, facet.reason] += int(count)


def _figures(parts: Sequence[_Part]) -> Json:
    signals = sorted({signal for part in parts for signal in part.sums}, key=Signal.order)
    sums = [
        (each.to_json(), np.sum([part.sums[each] for part in parts if each in part.sums], axis=0)) for each in signals
    ]
    if (thumbs := np.sum([part.thumbs for part in parts], axis=0)).any():
        sums.append(({"signal": THUMBED_DOWN, "criterion": None}, thumbs))
    outcomes = sum((part.outcomes for part in parts), Counter[tuple[str, str]]())
    return {
        "signals": [
            name | estimate(each.sum(axis=1)).to_json() | {"daily": estimates_json(each)} for name, each in sums
        ],
        "coverage": {
            **{each.value: sum(count for (name, _), count in outcomes.items() if name == each) for each in Outcome},
            "stood_for": round(sum(part.stood_for for part in parts)),
            "reasons": [
                {"outcome": name, "reason": reason, "count": count}
                for (name, reason), count in outcomes.most_common()
                if reason
            ],
        },
    }


def _overlaps(alert: Alert, period: Period) -> bool:
    return alert.start * MINUTE < period.until and (alert.end is None or alert.end * MINUTE > period.since)


def _incident(alert: Alert) -> Json:
    # A borrowed level is a figure of other tenants.
    return alert.to_json() | alert.signal.to_json() | ({"usual": None} if alert.borrowed else {})


def _judge_changes(cells: Cells) -> Iterator[tuple[float, Json]]:
    """When another judge gave most of an hour's verdicts, or of a day's where the ledger holds only days."""
    judged = cells.only(lambda facet: facet.kind == FacetKind.TALLY)
    judges, judge = np.unique([facet.judge for facet in cells.facets], return_inverse=True)
    hours, hour = np.unique(judged.start // HOUR, return_inverse=True)
    counts = np.zeros((len(hours), len(judges)))
    np.add.at(counts, (hour, judge[judged.facet]), judged.count)
    for (_, before), (start, after) in pairwise(zip(hours.tolist(), judges[counts.argmax(axis=1)], strict=True)):
        if before != after:
            yield start * HOUR, {"setting": "judge", "before": str(before), "after": str(after)}


def _scoring_changes(history: TimedScorings) -> Iterator[tuple[float, Json]]:
    for (_, old), (time, new) in pairwise(history):
        for setting, before, after in zip(Scoring._fields, old, new, strict=True):
            if before != after:
                yield time, {"setting": setting, "before": before, "after": after}


async def _examples(examples: Examples, series: Series, period: Period) -> list[Json]:
    """The worst flagged answers that are still kept, except those that a person has labelled right."""
    found = {}
    for each in await examples.worst_first([series], (LABELLED, PINNED, Grade.HALLUCINATED)):
        result, sample, exchange = each.result, each.result.sample, each.exchange
        if result.hallucinated and each.label != "right" and period.since <= sample.time < period.until:
            claims = result.assessments[FAITHFULNESS.name].claims
            found[exchange.question, exchange.answer] = {
                "time": iso_time(int(sample.time)),
                "domain": series.domain,
                "question": exchange.question,
                "answer": exchange.answer,
                "flagged": [c.span.text(exchange) for c in claims if RANK[c.verdict] >= RANK[result.hallucination]],
            }
    return list(found.values())[:_EXAMPLES_PER_DOMAIN]
