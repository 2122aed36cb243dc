"""Cuts a stretch of time into the points of a chart."""

from typing import NamedTuple, Self

import numpy as np

from sidecar.console.rollup.summary import range_start
from sidecar.core.arrays import Floats, Ints
from sidecar.core.time import DAY, HOUR, MINUTE
from sidecar.ledger.cells import Cells, FacetKind
from sidecar.ledger.pages import HOURS_KEPT, MINUTES_KEPT

_STEPS = (MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY)
_FEWEST, _MOST, _ENOUGH_ANSWERS = 12, 200, 20


class Bins(NamedTuple):
    first: int
    step: int
    size: int

    @classmethod
    def fitting(cls, cells: Cells, length: float, now: float, kind: FacetKind = FacetKind.ANSWER) -> Self:
        """The finest step that the ledger holds and that leaves enough answers in each point."""
        finest = DAY if length > HOURS_KEPT else HOUR if length > MINUTES_KEPT else MINUTE
        steps = [step for step in _STEPS if step >= finest and _FEWEST <= length / step <= _MOST]
        answered = cells.only(lambda facet: facet.kind == kind)
        starts, answers = np.unique(answered.start), answered.count.sum()
        step = next((each for each in steps if answers >= _ENOUGH_ANSWERS * len(np.unique(starts // each))), steps[-1])
        return cls.between(range_start(length, now), now, step)

    @classmethod
    def between(cls, since: float, now: float, step: int) -> Self:
        """A period that has only just begun joins the one before. Alone, its few answers could look like a recovery."""
        first = int(since // step) * step
        return cls(first, step, max(1, round((now - first) / step)))

    def gather(self, by_step: Floats) -> Floats:
        """From values for each step since `first`, along the last axis."""
        return np.add.reduceat(by_step, np.arange(self.size), axis=-1)

    def of(self, start: Ints) -> Ints:
        return np.clip((start - self.first) // self.step, 0, self.size - 1)

    def to_json(self) -> dict[str, object]:
        return {"step": self.step, "times": list(range(self.first, self.first + self.size * self.step, self.step))}
