"""Decides which offsets are safe to commit."""

from collections import deque

Offsets = dict[tuple[str, int], int]
"""The next record to read, by topic and partition."""


class Checkpoints:
    """An offset is safe once the store has held its records for `delay` seconds and has lost no write since."""

    def __init__(self, delay: float) -> None:
        self.written: Offsets = {}
        """Everything before these is in the store, as far as is known."""
        self._delay = delay
        self._marks: deque[tuple[float, Offsets]] = deque()
        self._committed: Offsets = {}
        self._serial: int | None = None

    @property
    def settled(self) -> bool:
        return self.written == self._committed

    def assign(self, committed: Offsets) -> None:
        """Takes these partitions and drops the rest. One that stays carries on from where it was."""
        self.written = {place: max(offset, self.written.get(place, 0)) for place, offset in committed.items()}
        self._committed = dict(committed)
        self._marks.clear()

    def follows(self, serial: int) -> bool:
        """Records the serial number of a write. Returns False if it shows that the store has lost an earlier write."""
        previous, self._serial = self._serial, serial
        return previous is None or serial == previous + 1

    def forget(self) -> None:
        """After a loss or an outage, nothing past the committed offsets can be trusted."""
        self.assign({})
        self._serial = None

    def mark(self, now: float) -> None:
        if self.written != (self._marks[-1][1] if self._marks else self._committed):
            self._marks.append((now, dict(self.written)))

    def committable(self, now: float) -> Offsets:
        """The offsets that are safe to commit, once the next write has shown that the store lost nothing."""
        while len(self._marks) > 1 and self._marks[1][0] + self._delay <= now:
            self._marks.popleft()
        if not self._marks or self._marks[0][0] + self._delay > now:
            return {}
        return {place: offset for place, offset in self._marks[0][1].items() if offset != self._committed[place]}

    def note_commit(self, offsets: Offsets) -> None:
        self._committed |= offsets
