"""Runs the detector over counts from the past, in order of time."""

from collections.abc import Iterable

import numpy as np

from sidecar.alerts.alert import Alert
from sidecar.alerts.conversations import Flaws, mark
from sidecar.alerts.detector.history import Counts, History
from sidecar.alerts.detector.step import SILENT_HOURS, step
from sidecar.alerts.detector.windows import State
from sidecar.alerts.feed import Feed, joined, ledger_counts
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.errors import UserError
from sidecar.core.time import HOUR
from sidecar.ledger import pages
from sidecar.ledger.entries import Entry
from sidecar.store.journal import Documents
from sidecar.tenants.settings import read_policies


def backtest_entries(entries: Iterable[Entry], config: Config) -> list[Alert]:
    history, feed = History(Policies(config)), Feed()
    flaws: Flaws = {}
    for entry in entries:
        feed.add(mark(entry, flaws, flaws))
    if not feed:
        raise UserError("no line has a tally under `criteria`. Judge exchanges first, with `tcva eval FILE --json`")
    return replay(history, feed.counts(history))


async def backtest_store(store: Documents, config: Config, now: float) -> list[Alert]:
    history, parts = History(await read_policies(store, config)), []
    by_minute_from = (now - pages.MINUTES_KEPT) // HOUR * 60
    for series in await pages.all_series(store):
        counts = ledger_counts(history, series, await pages.read_history(store, series, now - pages.HOURS_KEPT))
        # Counts that are stored by the hour are dated to its last minute, when all of them were known.
        minute = np.where(counts.minute < by_minute_from, counts.minute // 60 * 60 + 59, counts.minute)
        parts.append(counts._replace(minute=minute))
    if not parts:
        raise UserError("the store holds no results. Give a results file, or the service's --config")
    return replay(history, joined(parts))


def replay(history: History, counts: Counts) -> list[Alert]:
    """Every alert, in the order of firing. The history must be empty but for its rows."""
    state = State(history, {}, {})
    order = np.argsort(counts.minute, kind="stable")
    hours, firsts = np.unique(counts.minute[order] // 60, return_index=True)
    last_minute, end = int(counts.minute.max(initial=0)), 0
    for hour, chosen in zip(hours.tolist(), np.split(order, firsts[1:]), strict=False):
        if state.alerts and end < hour * 60:
            # An alert can end while there is no traffic. After a day without any, nothing more can change.
            step(state, np.full(len(history.watches), end), min(hour * 60, end + (SILENT_HOURS + 2) * 60))
        history.add(Counts(counts.row[chosen], counts.minute[chosen], counts.sums[chosen]))
        end = min((hour + 1) * 60, last_minute + 1)
        step(state, np.full(len(history.watches), hour * 60), end)
    found = (alert for alerts in state.alerts.values() for alert in alerts if alert.ending != "moved")
    return sorted(found, key=lambda alert: alert.fired)
