"""Runs the detector in the service, on the replica that writes the ledger."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import msgpack

from sidecar.alerts import repository
from sidecar.alerts.acceptances import Acceptances, read_acceptances
from sidecar.alerts.alert import Alert
from sidecar.alerts.announcing import CURRENT_MINUTES, Backfills, announce
from sidecar.alerts.conversations import RecentFlaws
from sidecar.alerts.detector.acceptance import accept
from sidecar.alerts.detector.history import KEPT_HOURS, REPLAY_HOURS, History
from sidecar.alerts.detector.scoring_changes import ScoringSetting, current_settings, last_changes
from sidecar.alerts.detector.status import SeriesStatus, series_statuses
from sidecar.alerts.detector.step import step
from sidecar.alerts.detector.windows import State
from sidecar.alerts.feed import Feed, ledger_counts
from sidecar.alerts.watches import Scope, Watch
from sidecar.config.policy import Policies
from sidecar.core.arrays import Ints
from sidecar.core.series import Series
from sidecar.core.time import HOUR, MINUTE
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells
from sidecar.ledger.entries import Entry
from sidecar.store.base import Store
from sidecar.store.journal import Writes

_SCORING_SETTINGS = ("detector", "lenses")
_PAUSE_PER_WORK = 50
"""The detector runs every minute, and in between for late answers as long as that takes at most 1/50 of a core."""
_ALERTS_KEPT = 200


class AlertProjection:
    """Stores only alerts and statuses. It reads the counts from the ledger when this replica becomes the leader."""

    def __init__(self, detecting: bool = True) -> None:
        """With `detecting` off, as in `tcva erase`, it only notes from which minute the service must check again."""
        self._detecting = detecting
        self._history: History | None = None
        self._alerts: dict[Watch, list[Alert]] = {}
        self._settings: list[ScoringSetting] = []
        self._statuses: list[SeriesStatus] = []
        self._flaws = RecentFlaws()
        self._backfills = Backfills()
        self._stored: Writes = {}
        self._closed = 0
        self._after: Ints = np.zeros(0, np.int64)
        """For each row, the minute up to which the detector has seen all of its answers."""
        self._next_run = 0.0
        self._behind_since: float | None = None

    async def load(self, store: Store) -> None:
        places = [repository.PROGRESS, _SCORING_SETTINGS, repository.FIRING, repository.STATUS]
        progress, settings, _, statuses = contents = await store.read(places)
        alerts = await store.read_folder(repository.ALERTS_FOLDER)
        self._stored = dict(zip(places, contents, strict=True))
        self._stored |= {(repository.ALERTS_FOLDER, name): content for name, content in alerts.items()}
        self._history, self._alerts = None, {}
        self._closed, pending = repository.decode_progress(progress) if progress else (0, 0)
        self._after = np.array([pending])
        for content in alerts.values():
            for alert in repository.decode_alerts(content):
                self._alerts.setdefault(alert.watch, []).append(alert)
        self._settings = msgpack.decode(settings, type=list[ScoringSetting]) if settings else []
        self._statuses = repository.decode_statuses(statuses) if statuses else []
        await self._flaws.load(store)

    def mark(self, entries: list[Entry], now: float) -> list[Entry]:
        return self._flaws.mark(entries, now)

    async def advance(
        self, store: Store, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        if not self._detecting:
            self._after = np.array([min([self._cursor(), *(int(entry.time // MINUTE) for entry in entries)])])
            return self._changes() | self._flaws.writes(now)
        if self._history is None or self._history.is_mostly_idle or not self._history.adopt(policies):
            await self._read_ledger(store, policies, now)
        assert self._history
        accepted = await read_acceptances(store, self._open(), now)
        for alert in filter(accepted.ends, self._open()):
            accept(State(self._history, self._alerts, {}), alert, self._closed)
        # Wait for the rest of the journal before detecting, but for no more than a minute.
        self._behind_since = None if caught_up else self._behind_since or now
        look = self._behind_since is None or now - self._behind_since >= MINUTE
        writes = await asyncio.to_thread(self._advance, self._history, entries, accepted, now, look)
        return writes | self._flaws.writes(now)

    async def forget(self, store: Store, tenant: str) -> Writes:
        self._history = None
        self._alerts = {watch: alerts for watch, alerts in self._alerts.items() if watch.tenant != tenant}
        self._settings = [setting for setting in self._settings if setting.tenant != tenant]
        self._statuses = [status for status in self._statuses if status.tenant != tenant]
        return self._changes()

    async def _read_ledger(self, store: Store, policies: Policies, now: float) -> None:
        self._history, history = None, History(policies)
        history.extend_to(int(now // MINUTE))

        def add(series: Series, cells: Cells) -> None:
            history.add(ledger_counts(history, series, cells))

        for series in await pages.all_series(store):
            await asyncio.to_thread(add, series, await pages.read_history(store, series, now - KEPT_HOURS * HOUR))
        self._history, self._after, self._next_run = history, np.full(len(history.watches), self._cursor()), 0
        self._statuses = []
        for alert in self._open():
            if not history.is_watched(alert.watch):
                alert.close(self._closed, "config_changed")
            elif alert.watch not in history.rows:
                alert.close(self._closed, "no_answers")

    def _advance(
        self, history: History, entries: Sequence[Entry], accepted: Acceptances, now: float, look: bool
    ) -> Writes:
        feed, end = Feed(), int(now // MINUTE)
        for entry in entries:
            feed.add(entry)
        history.extend_to(end)
        earliest = self._backfills.withdraw(history, self._alerts, history.add(feed.counts(history)), now)
        new_rows = np.full(len(earliest) - len(self._after), self._closed)
        self._after = np.minimum(earliest, np.append(self._after, new_rows))
        outdated = self._cursor() < end or not self._statuses
        if look and (end != self._closed or (outdated and now >= self._next_run)):
            began = time.thread_time()
            self._settings = current_settings(history, self._settings, end)
            state = State(history, self._alerts, last_changes(self._settings), end - CURRENT_MINUTES)
            step(state, np.maximum(self._after, end - REPLAY_HOURS * 60), end)
            self._statuses = series_statuses(state, end)
            self._drop_old_alerts(history.policies, now)
            self._closed, self._after[:] = end, end
            self._next_run = now + (time.thread_time() - began) * _PAUSE_PER_WORK
        for alert in self._open():
            if not (alert.announced or accepted.ends(alert)):
                current = history.minutes(np.array([history.rows[alert.watch]]), end - CURRENT_MINUTES, end).any()
                announce(alert, bool(current), now)
        return self._changes()

    def _drop_old_alerts(self, policies: Policies, now: float) -> None:
        for watch, alerts in list(self._alerts.items()):
            oldest = (now - policies.of(*watch.scope).ledger_retention) / MINUTE
            alerts[:] = [alert for alert in alerts[-_ALERTS_KEPT:] if alert.end is None or alert.end > oldest]
            if not alerts:
                del self._alerts[watch]

    def _open(self) -> list[Alert]:
        return [alert for alerts in self._alerts.values() for alert in alerts if alert.end is None]

    def _cursor(self) -> int:
        return int(self._after.min(initial=self._closed))

    def _changes(self) -> Writes:
        documents: Writes = dict.fromkeys(place for place, content in self._stored.items() if content)
        documents |= dict(self._documents())
        stored, self._stored = self._stored, documents
        return {place: content for place, content in documents.items() if content != stored.get(place)}

    def _documents(self) -> Iterator[tuple[tuple[str, str], bytes]]:
        yield repository.PROGRESS, msgpack.encode((self._closed, self._cursor()))
        yield _SCORING_SETTINGS, msgpack.encode(self._settings)
        yield repository.STATUS, msgpack.encode(self._statuses)
        yield repository.FIRING, msgpack.encode([alert for alert in self._open() if alert.announced])
        by_scope: defaultdict[Scope, list[Alert]] = defaultdict(list)
        for watch, alerts in self._alerts.items():
            by_scope[watch.scope] += alerts
        for scope, alerts in by_scope.items():
            yield repository.alerts_place(scope), msgpack.encode(sorted(alerts, key=lambda alert: alert.fired))
