"""Sums two versions' answers in one series, like for like.

Answers are matched within short stretches of time under one judge, and each stretch has the same weight on both sides.
So neither an incident that hits both versions nor a different mix of tenants shows as a difference between them.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from sidecar.comparison.verdict import Sides
from sidecar.core.arrays import Floats, Ints
from sidecar.core.records import Sample
from sidecar.core.series import OTHER, short_label
from sidecar.ledger.cells import Cells
from sidecar.ledger.signals import Scoring, Signal, criterion_of, signals_of, tallies_in, values
from tcva.estimates import SUMS

_STRETCH = 50
"""A stretch ends with the minute in which the two versions together reach this many answers."""
_WEIGHT = SUMS.index("weight")
_POWERS = np.array([0, 1, 1, 2, 2, 2])[:, None]
"""The power of the weights in each of the `SUMS`."""


class Version(NamedTuple):
    model: str
    prompt_version: str

    @classmethod
    def of(cls, sample: Sample) -> Self:
        return cls(short_label(sample.model or ""), short_label(sample.prompt_version or ""))

    @property
    def name(self) -> str:
        return " ".join(filter(None, self))


def named(name: str, versions: Collection[Version]) -> set[Version]:
    """The version with this full name, or else those with this model or prompt version."""
    return {each for each in versions if each.name == name} or {each for each in versions if name in each}


class _Columns(NamedTuple):
    """The cells of one criterion."""

    start: Ints
    judge: Ints
    version: Ints
    answers: Ints
    sums: dict[Signal, Floats]


class VersionedAnswers:
    """A series' answers by version. As for alerts, a conversation that has gone wrong counts only once."""

    def __init__(self, cells: Cells, scoring: Scoring) -> None:
        versions: dict[Version, int] = {}
        judges: dict[str, int] = {}
        version = np.array(
            [versions.setdefault(Version(f.model, f.prompt_version), len(versions)) for f in cells.facets]
        )
        judge = np.array([judges.setdefault(facet.judge, len(judges)) for facet in cells.facets])
        criteria = [None if facet.repeat else criterion_of(facet) for facet in cells.facets]
        self._numbers, self._columns = versions, []
        for criterion in {each for each in criteria if each is not None}:
            own = cells.where(np.array([each == criterion for each in criteria])[cells.facet])
            tallies = tallies_in(own, criterion)
            sums = {signal: own.sums(values(tallies, signal.setting(scoring))) for signal in signals_of(criterion)}
            self._columns.append(_Columns(own.start, judge[own.facet], version[own.facet], own.count, sums))
        self.spans = dict(self._spans())
        """For each named version, the times of its first and last answers."""

    def sides(
        self,
        baseline: Collection[Version],
        candidate: Collection[Version],
        by_time: bool = True,
        since: Mapping[str, float] = {},
    ) -> Sides:
        """Without `by_time` only the judge is matched, which is for versions that ran one after the other.

        `since` leaves out earlier answers, by the name of the signal.
        """
        side_of = np.array([(each in candidate) - (each in baseline) for each in self._numbers])
        found: Sides = {}
        for columns in self._columns:
            kept = np.flatnonzero(side_of[columns.version])
            stretch = _stretches(columns.start[kept], columns.answers[kept]) if by_time else 0
            _, stratum = np.unique(
                stretch * (columns.judge.max(initial=0) + 1) + columns.judge[kept], return_inverse=True
            )
            is_candidate = side_of[columns.version[kept]] > 0
            for signal, sums in columns.sums.items():
                found[signal] = _matched(
                    (sums * (columns.start >= since.get(signal.name, 0)))[:, kept], stratum, is_candidate
                )
        return found

    def _spans(self) -> Iterator[tuple[Version, tuple[int, int]]]:
        for version, number in self._numbers.items():
            starts = [each.start[each.version == number] for each in self._columns]
            if version.name and OTHER not in version and any(map(len, starts)):
                yield version, (int(np.concatenate(starts).min()), int(np.concatenate(starts).max()))


def matched_weight(sides: Sides) -> float:
    return max((float(both[0, _WEIGHT]) for both in sides.values()), default=0)


def _stretches(start: Ints, answers: Ints) -> Ints:
    _, minute = np.unique(start, return_inverse=True)
    each = np.bincount(minute, answers).astype(np.int64)
    return np.asarray((each.cumsum() - each)[minute] // _STRETCH)


def _matched(sums: Floats, stratum: Ints, is_candidate: np.ndarray) -> Floats:
    """Reweights each stratum as Mantel and Haenszel do. One that lacks either version drops out."""
    place = 2 * stratum + is_candidate
    weights = np.bincount(place, sums[_WEIGHT], 2 * (stratum.max(initial=0) + 1)).reshape(-1, 2)
    factor = (weights[:, ::-1] / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)).reshape(-1)[place]
    scaled = sums * factor**_POWERS * (factor > 0)
    return np.array([scaled[:, ~is_candidate].sum(axis=1), scaled[:, is_candidate].sum(axis=1)])
