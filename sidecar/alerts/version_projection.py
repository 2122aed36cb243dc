"""Keeps the sums of the versions that run side by side, and their alerts, on the replica that writes the ledger."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import msgpack

from sidecar.alerts import repository
from sidecar.alerts.acceptances import Acceptances, read_acceptances
from sidecar.alerts.alert import Alert
from sidecar.alerts.announcing import CURRENT_MINUTES, announce
from sidecar.alerts.severity import severity_of
from sidecar.alerts.version_worse import follow, onset, watch_of
from sidecar.alerts.watches import Scope
from sidecar.comparison import pairs
from sidecar.comparison.matching import Version
from sidecar.comparison.pairs import Pair, SeriesPairs
from sidecar.config.policy import Policies
from sidecar.core.series import Series
from sidecar.core.time import HOUR, MINUTE
from sidecar.ledger import pages
from sidecar.ledger.cells import MAX_VARIANTS, Cells
from sidecar.ledger.entries import Entry
from sidecar.ledger.projection import Projection
from sidecar.ledger.signals import Scoring
from sidecar.store.base import Store
from sidecar.store.journal import Writes

_CHECKS_PER_SECOND, _MOST_CHECKS = 5, 150
"""A check reads a week of one series from the ledger. The rate bounds the cost of a canary over a whole fleet."""
_BUSY, _ALERTING, _IDLE = 5.0, MINUTE, 6 * HOUR
"""Seconds between the checks of a series: when a version's answers grow, while it has an open alert, and otherwise."""
_GROWTH = 0.05
_ALERTS_KEPT = 50


class VersionProjection(Projection):
    def __init__(self, detecting: bool = True) -> None:
        """With `detecting` off, as in `tcva erase`, it checks nothing."""
        self._detecting = detecting
        self._pairs: dict[Series, SeriesPairs] = {}
        self._alerts: dict[Scope, list[Alert]] = {}
        self._recent: defaultdict[Series, dict[Version, float]] = defaultdict(dict)
        """Counts of answers, which are halved every hour."""
        self._fresh: defaultdict[Series, Counter[Version]] = defaultdict(Counter)
        """The answers since each series' last check."""
        self._checked_at: dict[Series, float] = {}
        self._credit, self._last_round = float(_MOST_CHECKS), 0.0
        self._firing = b""

    async def load(self, store: Store) -> None:
        self._pairs = await pairs.read_pairs(store)
        stored = map(repository.decode_alerts, (await store.read_folder(repository.VERSION_ALERTS_FOLDER)).values())
        self._alerts = {alerts[0].watch.scope: alerts for alerts in stored}
        self._firing = self._encode_firing()

    async def advance(
        self, store: Store, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        if not self._detecting:
            return {}
        writes: Writes = {}
        # This round's entries are not in the ledger yet, so they count towards the next.
        checked = self._due(now)
        for series in checked:
            cells, policy = await pages.read_history(store, series, now - pairs.WINDOW), policies.of(*series)
            writes |= await asyncio.to_thread(self._check, series, cells, Scoring.of(policy), now)
        self._count(entries, now)
        accepted = await read_acceptances(store, self._open(), now)
        ended = list(filter(accepted.ends, self._open()))
        for alert in ended:
            alert.close(int(now // MINUTE), "accepted")
        scopes: set[Scope] = {(tenant, each.domain) for each in checked for tenant in (each.tenant, None)}
        for scope in scopes | {alert.watch.scope for alert in ended}:
            writes |= await asyncio.to_thread(self._review, scope, policies, accepted, now)
        return writes | self._firing_changes()

    async def forget(self, store: Store, tenant: str) -> Writes:
        writes: Writes = {}
        for series in [series for series in self._pairs if series.tenant == tenant]:
            del self._pairs[series]
            writes[pairs.FOLDER, series.key] = None
        for scope in [scope for scope in self._alerts if scope[0] == tenant]:
            del self._alerts[scope]
            writes[repository.alerts_place(scope, repository.VERSION_ALERTS_FOLDER)] = None
        return writes | self._firing_changes()

    def _count(self, entries: Sequence[Entry], now: float) -> None:
        if now // HOUR != self._last_round // HOUR:
            for series, recent in list(self._recent.items()):
                self._recent[series] = {version: count / 2 for version, count in recent.items() if count > 0.01}
                if not self._recent[series] and series not in self._pairs:
                    del self._recent[series]
                    self._fresh.pop(series, None)
                    self._checked_at.pop(series, None)
        self._last_round = now
        for entry in entries:
            recent, version = self._recent[entry.series], Version(entry.model, entry.prompt_version)
            if entry.assessed and (version in recent or len(recent) < MAX_VARIANTS):
                recent[version] = recent.get(version, 0) + 1
                if len(recent) > 1 or entry.series in self._pairs:
                    self._fresh[entry.series][version] += 1

    def _due(self, now: float) -> list[Series]:
        """The series to check in this round, those that have waited longest first."""
        self._credit = min(self._credit + max(now - self._last_round, 0) * _CHECKS_PER_SECOND, _MOST_CHECKS)
        alerting, due = {alert.watch.scope for alert in self._open()}, []
        for series in self._pairs.keys() | self._fresh.keys():
            recent, last = self._recent.get(series, {}), self._checked_at.get(series, 0)
            if any(count > _GROWTH * recent.get(each, 0) for each, count in self._fresh.get(series, {}).items()):
                pause = _BUSY
            else:
                pause = _IDLE if alerting.isdisjoint([series, (None, series.domain)]) else _ALERTING
            if now >= last + pause:
                due.append((last, series))
        chosen = [series for _, series in sorted(due)[: int(self._credit)]]
        self._credit -= len(chosen)
        return chosen

    def _check(self, series: Series, cells: Cells, scoring: Scoring, now: float) -> Writes:
        self._checked_at[series] = now
        self._fresh.pop(series, None)
        if (found := pairs.find_pairs(cells, scoring, self._pairs.get(series), now)).pairs:
            self._pairs[series] = found
            return {(pairs.FOLDER, series.key): msgpack.encode(found)}
        return {(pairs.FOLDER, series.key): None} if self._pairs.pop(series, None) else {}

    def _review(self, scope: Scope, policies: Policies, accepted: Acceptances, now: float) -> Writes:
        """Follows the scope's open alerts, and looks for new ones."""
        policy, alerts = policies.of(*scope), self._alerts.pop(scope, [])
        settings, had_alerts = policy.alerts, bool(alerts)
        members = {watch_of(scope, each[0]): each for each in self._ordered_pairs(scope, policies)}
        for alert in alerts:
            if alert.end is None:
                follow(alert, Pair.joined(members[alert.watch]) if alert.watch in members else None, settings, now)
        settled = {alert.watch for alert in alerts if alert.ending in (None, "accepted")}
        if scope[0] is not None:
            domain = (None, scope[1])
            of_domain = {alert.watch for alert in self._alerts.get(domain, ()) if alert.ending == "accepted"}
            settled |= {watch for watch in members if watch.of_domain in of_domain}
        for watch in members.keys() - settled if settings.enabled else ():
            if found := onset(scope, members[watch], settings, len(members) // 2, now):
                found.severity = severity_of(policies, scope, lambda: self._is_most_of_domain(scope))
                alerts.append(found)
        for alert in alerts:
            if alert.end is None and not (alert.announced or accepted.ends(alert)):
                latest = max(pair.last_answer for pair in members[alert.watch])
                announce(alert, latest >= now - CURRENT_MINUTES * MINUTE, now)
        oldest = (now - policy.ledger_retention) / MINUTE
        ended = [alert for alert in alerts if alert.end is not None and alert.end > oldest][-_ALERTS_KEPT:]
        if alerts := ended + [alert for alert in alerts if alert.end is None]:
            self._alerts[scope] = alerts
        place = repository.alerts_place(scope, repository.VERSION_ALERTS_FOLDER)
        return {place: msgpack.encode(alerts) if alerts else None} if alerts or had_alerts else {}

    def _ordered_pairs(self, scope: Scope, policies: Policies) -> list[list[Pair]]:
        """Each pair of versions both ways round, with its sums in each of the scope's series."""
        tenant, domain = scope
        own = (
            [Series(tenant, domain)] if tenant is not None else [each for each in self._pairs if each.domain == domain]
        )
        watched = [each for each in own if each in self._pairs and (tenant or policies.of(*each).alerts.enabled)]
        found = [list(each.values()) for each in pairs.by_versions((s, self._pairs[s]) for s in watched).values()]
        return found + [[pair.swapped() for pair in each] for each in found]

    def _is_most_of_domain(self, scope: Scope) -> bool:
        counts = {
            series.tenant: sum(each.values()) for series, each in self._recent.items() if series.domain == scope[1]
        }
        return counts.get(scope[0] or "", 0) > sum(counts.values()) / 2

    def _open(self) -> list[Alert]:
        return [alert for alerts in self._alerts.values() for alert in alerts if alert.end is None]

    def _encode_firing(self) -> bytes:
        return msgpack.encode(sorted((each for each in self._open() if each.announced), key=lambda each: each.id))

    def _firing_changes(self) -> Writes:
        before, self._firing = self._firing, self._encode_firing()
        return {} if before == self._firing else {repository.VERSIONS_FIRING: self._firing}
