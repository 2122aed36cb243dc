"""Follows the first signs that a series has got worse, so that more of it is judged until the question is settled.

Suspicion is a CUSUM: the log likelihood ratio that a rate has lately risen. It only steers the draw. Alerts have their
own, far stricter test.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct, field

from sidecar.core.time import HOUR
from sidecar.ledger.entries import Entry
from sidecar.ledger.signals import Scoring, value
from tcva.criteria import FAITHFULNESS

_RAISED_ODDS = 2.5
_SETTLED = 20.0
"""By now the detector has the evidence that it needs, so the series is sampled as a calm one again."""
_DOUBTFUL = 3.0
"""Answers that come while suspicion is above this do not teach the usual rate."""
_NEW_VERSION, _NEW_VERSION_EVERY, _VERSIONS_KEPT = 3.0, HOUR, 20
_MEMORY, _ASSUMED_ANSWERS, _ASSUMED_RATE, _LOWEST_RATE = 3000, 20, 0.05, 0.01
_MARKS = {"hallucinated": 0.0, "score": 1.0, "refused": 1.0, "doubted": 3.0}
"""The suspicion that each signal must pass. The screen reads every answer, so it can wait for more."""


class Suspect(NamedTuple):
    strength: float
    answers: int
    """How many sound answers would clear it."""


class _Cusum(Struct, array_like=True):
    answers: float = _ASSUMED_ANSWERS
    loss: float = _ASSUMED_ANSWERS * _ASSUMED_RATE
    statistic: float = 0
    settled: bool = False

    @property
    def step(self) -> float:
        """What a sound answer takes off."""
        return math.log1p(max(self.loss / self.answers, _LOWEST_RATE) * (_RAISED_ODDS - 1))

    def add(self, loss: float, count: float) -> None:
        learns = self.settled or self.statistic < _DOUBTFUL
        self.statistic = min(max(self.statistic + count * (loss * math.log(_RAISED_ODDS) - self.step), 0), _SETTLED)
        self.settled = self.statistic == _SETTLED or (self.settled and self.statistic > 0)
        if learns:
            kept = 1 - count / _MEMORY
            self.answers, self.loss = self.answers * kept + count, self.loss * kept + count * loss


class Suspicion(Struct, array_like=True):
    """Of one series."""

    signals: dict[str, _Cusum] = field(default_factory=dict)
    versions: list[int] = field(default_factory=list)
    """Checksums of the latest pairs of a model and a prompt version."""
    new_version_at: float = 0
    seen_at: float = 0

    def add(self, entry: Entry, scoring: Scoring) -> None:
        self.seen_at = max(self.seen_at, entry.time)
        self._note_version(entry)
        for name, loss, count in _losses(entry, scoring):
            (self.signals.get(name) or self.signals.setdefault(name, _Cusum())).add(loss, count)

    def suspect(self) -> Suspect | None:
        """None while the series is calm, or is known to have got worse."""
        strength, step = 0.0, 1.0
        settled = {name for name, cusum in self.signals.items() if cusum.settled}
        if "hallucinated" in settled:
            # More hallucinations explain these.
            settled |= {"score", "doubted"}
        for name, cusum in self.signals.items():
            if name not in settled and cusum.statistic - _MARKS[name] > strength:
                strength, step = cusum.statistic - _MARKS[name], cusum.step
        return Suspect(strength, math.ceil(strength / step)) if strength else None

    def _note_version(self, entry: Entry) -> None:
        version = crc32(f"{entry.model}\0{entry.prompt_version}".encode(errors="replace"))
        if version in self.versions:
            return
        self.versions = [*self.versions[1 - _VERSIONS_KEPT :], version]
        cusum = self.signals.get("hallucinated")
        if cusum and len(self.versions) > 1 and entry.time >= self.new_version_at + _NEW_VERSION_EVERY:
            self.new_version_at = entry.time
            cusum.statistic = max(cusum.statistic, _NEW_VERSION)


def _losses(entry: Entry, scoring: Scoring) -> Iterator[tuple[str, float, float]]:
    """For each signal that the entry has: its name, a loss from 0 to 1, and how much the answer counts."""
    if entry.doubted is not None:
        yield "doubted", entry.doubted, 1
    if entry.assessed and not entry.repeat:
        count = 1 / entry.oversampling
        yield "refused", entry.refused, count
        if tally := entry.tallies.get(FAITHFULNESS.name):
            yield "hallucinated", value(tally, scoring.hallucination), count
            yield "score", 1 - value(tally, scoring.temperature), count
