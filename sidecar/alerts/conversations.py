"""Stops a single conversation from firing an alert: after a flaw, its answers are not counted until it recovers.

Whether an answer counts depends only on the answers before it, so leaving some out biases no rate.
"""

from functools import lru_cache
from zlib import crc32

from msgspec import msgpack
from msgspec.structs import replace

from sidecar.core.series import Series
from sidecar.core.time import HOUR, MINUTE
from sidecar.ledger.entries import Entry
from sidecar.store.journal import Documents, Writes

MEMORY = 2 * HOUR
"""A conversation starts afresh this long after its last answer."""
MOST_REMEMBERED = 40_000
"""Past this many flawed conversations the oldest are forgotten early, so that memory does not grow with traffic."""
_FOLDER = "conversations"
_GRAVE, _MILD, _SOUND = 16, 1, -2
"""Points for an answer. One grave flaw or four mild ones stop the count, and a run of sound answers resumes it."""
_STOP_AT, _MOST = 4, 24

Flaws = dict[int, tuple[int, int]]
"""By conversation: its points, and the time of its last answer."""


class RecentFlaws:
    """The flaws that the service has seen, stored by the minute of their arrival so that writes stay small."""

    def __init__(self) -> None:
        self._known: Flaws = {}
        self._by_minute: dict[int, Flaws] = {}
        self._changed: int | None = None

    async def load(self, store: Documents) -> None:
        stored = await store.read_folder(_FOLDER)
        self._by_minute = {int(name): msgpack.decode(stored[name], type=Flaws) for name in sorted(stored, key=int)}
        self._known = {key: flaw for flaws in self._by_minute.values() for key, flaw in flaws.items()}

    def mark(self, entries: list[Entry], now: float) -> list[Entry]:
        changes: Flaws = {}
        marked = [mark(entry, self._known, changes) for entry in entries]
        self._changed = int(now // MINUTE) if changes else None
        if self._changed is not None:
            self._by_minute.setdefault(self._changed, {}).update(changes)
        return marked

    def writes(self, now: float) -> Writes:
        writes: Writes = {}
        if self._changed is not None:
            writes[_FOLDER, str(self._changed)] = msgpack.encode(self._by_minute[self._changed])
        held = sum(map(len, self._by_minute.values()))
        for minute in sorted(self._by_minute):
            crowded_out = held > MOST_REMEMBERED and (minute + 1) * MINUTE <= now
            if not crowded_out and (minute + 1) * MINUTE >= now - MEMORY:
                break
            held -= len(self._by_minute[minute])
            writes[_FOLDER, str(minute)] = None
            for key, flaw in self._by_minute.pop(minute).items():
                if self._known.get(key) == flaw:
                    del self._known[key]
        return writes


def mark(entry: Entry, known: Flaws, changes: Flaws) -> Entry:
    """The entry, with `repeat` set if it is not to count. New points go into both mappings."""
    if not (entry.conversation and entry.assessed):
        return entry
    key = _series_number(entry.tenant, entry.domain) + entry.conversation
    points, last = known.get(key, (0, 0))
    if abs(entry.time - last) > MEMORY:
        points = 0
    if (total := min(max(points + _points(entry), 0), _MOST)) or points:
        known[key] = changes[key] = total, int(entry.time)
    return replace(entry, repeat=True) if points >= _STOP_AT else entry


def _points(entry: Entry) -> int:
    tallies = entry.tallies.values()
    if entry.refused or any(tally.minor or tally.none for tally in tallies):
        return _GRAVE
    return _MILD if any(tally.partial for tally in tallies) else _SOUND


@lru_cache(maxsize=8192)
def _series_number(tenant: str, domain: str) -> int:
    return crc32(Series(tenant, domain).key.encode()) << 32
