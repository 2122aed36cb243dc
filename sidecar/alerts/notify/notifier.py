"""Tells each receiver once that an alert began, and once that it ended.

What each receiver has been told lies in the store, and only the replica with the lease sends. A message is repeated
only if that replica dies, or loses the store, between sending it and noting that.
"""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct, msgpack
from prometheus_client import Counter

from sidecar.alerts import repository
from sidecar.alerts.alert import Alert
from sidecar.alerts.notify.delivery import NotDelivered, deliver
from sidecar.alerts.notify.messages import Notification
from sidecar.alerts.watches import Scope
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import repeat, warn
from sidecar.core.series import digest, short_label, tenant_prefix
from sidecar.core.time import DAY, MINUTE
from sidecar.store.base import Store
from sidecar.store.damage import intact
from sidecar.store.expiring import Expiring, ExpiringValue

_COLLECTION, _LEASE_GROUP = "notified:", "notifier"
_PAUSE, _LEASE = 1.0, 30.0
_GROUP_INTERVAL = 30.0
"""After a message about a domain, its further alerts gather for this long, so that one incident is a few messages."""
_LONGEST_RETRY = 5 * MINUTE
_MOST_ALERTS, _MOST_NOTES, _NOTES_KEPT = 100, 50_000, 400 * DAY


class Note(Struct, array_like=True):
    """An alert that a receiver has yet to hear the end of."""

    id: str
    scope: Scope
    told: bool = False


class _Backoff(NamedTuple):
    until: float = 0
    failures: int = 0


_decode_note = msgpack.Decoder(Note).decode


class Notifier:
    def __init__(self, store: Store, policies: Callable[[], Policies], sent: Counter) -> None:
        self._store, self._policies, self._sent = store, policies, sent
        self._name = secrets.token_hex(8)
        self._backoffs: defaultdict[str, _Backoff] = defaultdict(_Backoff)
        self._last_message: dict[tuple[str, str], float] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._up_to_date: dict[str, set[str]] = {}
        """For each receiver with nothing left to hear, the alerts that were firing then."""

    async def run(self, stop: asyncio.Event) -> None:
        await repeat(lambda: self.step(time.time()), stop)
        await self.finish()
        with suppress(StoreUnavailable):
            await self._store.release_labels(_LEASE_GROUP, self._name)

    async def step(self, now: float) -> float:
        """Starts a round for each receiver that is not in one, so that a slow receiver holds up no other."""
        config = self._policies().config
        for name in [name for name, task in self._running.items() if task.done()]:
            self._running.pop(name).result()
        if not config.notify or await self._store.reserve_labels(_LEASE_GROUP, [self._name], 1, now, _LEASE) != [True]:
            self._up_to_date.clear()
            return _PAUSE
        firing = await repository.read_firing(self._store)
        for name in config.notify.keys() - self._running.keys():
            own = {each.id: each for each in firing if config.notify[name].takes(each.watch.tenant, each.severity)}
            if self._up_to_date.get(name) != own.keys():
                self._up_to_date.pop(name, None)
                self._running[name] = asyncio.create_task(self._round(name, config, own, now))
        return _PAUSE

    async def finish(self) -> None:
        """Waits for the messages that are on their way."""
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _round(self, name: str, config: Config, firing: dict[str, Alert], now: float) -> None:
        """Sends one message at most, which keeps within Slack's limit of one a second."""
        stored = await self._store.list_latest(_collection(name), _MOST_NOTES, now)
        notes = {note.id: note for note in (intact(_decode_note, value, "note") for _, value in stored) if note}
        # Noted before it is sent, so that a receiver which is down for a whole incident still hears of it.
        await self._note(name, [alert for id, alert in firing.items() if id not in notes], False, now)
        news = [alert for id, alert in firing.items() if id not in notes or not notes[id].told]
        if now < self._backoffs[name].until:
            return
        gone = [note for id, note in notes.items() if id not in firing]
        ended = await self._ended(name, gone, now)
        if not (news or ended):
            self._up_to_date[name] = set(firing)
        ready = [
            alert
            for alert in sorted(news, key=_urgency) + sorted(ended, key=_urgency)
            if now >= self._last_message.get((name, _group(alert)), 0) + _GROUP_INTERVAL
        ]
        if groups := list(dict.fromkeys(map(_group, ready))):
            # Each failure moves on to another group, so a message that is always refused blocks no other.
            chosen = groups[self._backoffs[name].failures % len(groups)]
            alerts = [alert for alert in ready if _group(alert) == chosen][:_MOST_ALERTS]
            await self._send(Notification(name, alerts, config), now)

    async def _ended(self, name: str, notes: Sequence[Note], now: float) -> list[Alert]:
        """The records of these alerts. A note is dropped if its alert was erased, or ended over a day ago."""
        found: dict[str, Alert] = {}
        for scope in {note.scope for note in notes}:
            found |= {alert.id: alert for alert in await repository.read_alerts(self._store, *scope)}
        ended = []
        for note in notes:
            alert = found.get(note.id)
            if alert is None or (alert.end is not None and alert.end * MINUTE < now - DAY):
                await self._store.delete(_collection(name), [_note_name(note.scope, note.id)])
            elif alert.end is not None:
                ended.append(alert)
        return ended

    async def _send(self, notification: Notification, now: float) -> None:
        name, alerts = notification.receiver, notification.alerts
        for outcome in ("sent", "failed"):
            self._sent.labels(name, outcome)
        try:
            await deliver(notification.config.notify[name], notification)
        except NotDelivered as error:
            failures = self._backoffs[name].failures + 1
            pause = min(max(2 ** min(failures, 10), error.retry_after), _LONGEST_RETRY)
            self._backoffs[name] = _Backoff(now + pause, failures)
            self._sent.labels(name, "failed").inc()
            warn(f"notify {name}", f"an alert was not delivered to {name}, and will be tried again: {error}")
            return
        self._backoffs.pop(name, None)
        self._sent.labels(name, "sent").inc()
        self._last_message = {key: at for key, at in self._last_message.items() if now - at < _GROUP_INTERVAL}
        self._last_message[name, _group(alerts[0])] = now
        if notification.status == "firing":
            await self._note(name, alerts, True, now)
        else:
            await self._store.delete(_collection(name), [_note_name(each.watch.scope, each.id) for each in alerts])

    async def _note(self, name: str, alerts: Sequence[Alert], told: bool, now: float) -> None:
        notes = [Note(alert.id, alert.watch.scope, told) for alert in alerts]
        values = [
            ExpiringValue(
                _collection(name), _note_name(note.scope, note.id), msgpack.encode(note), now + _NOTES_KEPT, _MOST_NOTES
            )
            for note in notes
        ]
        if values:
            await self._store.put(values, now)


async def erase_notes(store: Expiring, tenant: str) -> None:
    await store.discard(_COLLECTION, tenant_prefix(short_label(tenant)))


def _collection(receiver: str) -> str:
    return _COLLECTION + digest(receiver)


def _note_name(scope: Scope, id: str) -> str:
    return tenant_prefix(scope[0] or "") + id


def _group(alert: Alert) -> str:
    """Alerts with the same group go into one message. A page never waits behind a warning."""
    return f"{alert.end is None} {alert.severity} {alert.watch.domain}"


def _urgency(alert: Alert) -> tuple[object, ...]:
    return alert.severity != "page", alert.watch.tenant is not None, alert.signal.order(), alert.fired
