"""The sums of each pair of versions in each series. They are stored, so that a domain adds up quickly."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, msgpack

from sidecar.comparison.matching import Version, VersionedAnswers, matched_weight
from sidecar.comparison.verdict import Sides, added
from sidecar.core.series import Series
from sidecar.core.time import DAY, HOUR
from sidecar.ledger.cells import Cells
from sidecar.ledger.signals import HALLUCINATED, Scoring, Signal
from sidecar.store.damage import intact
from sidecar.store.journal import Documents

FOLDER = "versions"
WINDOW = 7 * DAY
_MOST_VERSIONS = 5
"""Of a series with more, those that answered last are compared."""


class Run(NamedTuple):
    """A version, and the times of its first and last answers."""

    version: Version
    first: int
    last: int


class StoredPair(Struct, frozen=True, array_like=True):
    runs: tuple[Run, Run]
    """In the order of the versions' names."""
    signals: list[Signal]
    sums: bytes
    """The three kinds of sums in a `Pair`, by signal."""


class SeriesPairs(Struct, frozen=True, array_like=True):
    last_answer: int
    pairs: list[StoredPair]
    scoring: Scoring
    rescored_at: dict[str, float]
    """When the temperature or threshold last changed, by the name of the signal that it affects."""


decode_pairs = msgpack.Decoder(SeriesPairs).decode


class Pair(NamedTuple):
    """Two versions in one series, or in several together."""

    baseline: Run
    candidate: Run
    sides: Sides
    """Matched by time."""
    at_any_time: Sides
    since_rescoring: Sides
    last_answer: int
    """The time of the last answer of any version."""

    @property
    def versions(self) -> tuple[Version, Version]:
        return self.baseline.version, self.candidate.version

    @property
    def candidate_is_older(self) -> bool:
        return self.candidate.first < self.baseline.first - HOUR

    @property
    def ran_side_by_side(self) -> bool:
        overlap = self.baseline.first < self.candidate.last and self.candidate.first < self.baseline.last
        return overlap and matched_weight(self.sides) > 0

    @property
    def sums(self) -> tuple[Sides, Sides, Sides]:
        return self.sides, self.at_any_time, self.since_rescoring

    def swapped(self) -> "Pair":
        sides, apart, recent = ({signal: both[::-1] for signal, both in each.items()} for each in self.sums)
        return Pair(self.candidate, self.baseline, sides, apart, recent, self.last_answer)

    @classmethod
    def joined(cls, pairs: Sequence["Pair"]) -> Self:
        baseline, candidate = (
            Run(runs[0].version, min(run.first for run in runs), max(run.last for run in runs))
            for runs in ([pair.baseline for pair in pairs], [pair.candidate for pair in pairs])
        )
        sides, apart, recent = map(added, zip(*(pair.sums for pair in pairs), strict=True))
        return cls(baseline, candidate, sides, apart, recent, max(pair.last_answer for pair in pairs))


def find_pairs(cells: Cells, scoring: Scoring, before: SeriesPairs | None, now: float) -> SeriesPairs:
    answers, rescored_at = VersionedAnswers(cells, scoring), dict(before.rescored_at) if before else {}
    for signal in (HALLUCINATED, Signal("score")):
        if before and signal.setting(scoring) != signal.setting(before.scoring):
            rescored_at[signal.name] = now
    runs = sorted((Run(version, *span) for version, span in answers.spans.items()), key=lambda run: -run.last)
    pairs = []
    for one, other in combinations(sorted(runs[:_MOST_VERSIONS]), 2):
        sides = partial(answers.sides, [one.version], [other.version])
        kinds = sides(), sides(by_time=False), sides(since=rescored_at)
        sums = np.array([list(kind.values()) for kind in kinds], "<f8")
        pairs.append(StoredPair((one, other), list(kinds[0]), sums.tobytes()))
    return SeriesPairs(runs[0].last if runs else 0, pairs, scoring, rescored_at)


def unpacked(stored: SeriesPairs) -> Iterator[Pair]:
    for pair in stored.pairs:
        sums = np.frombuffer(pair.sums, "<f8").reshape(3, len(pair.signals), 2, -1)
        sides, apart, recent = (dict(zip(pair.signals, each, strict=True)) for each in sums)
        yield Pair(*pair.runs, sides, apart, recent, stored.last_answer)


def by_versions(members: Iterable[tuple[Series, SeriesPairs]]) -> dict[tuple[Version, Version], dict[Series, Pair]]:
    """The pairs that ran side by side."""
    found: defaultdict[tuple[Version, Version], dict[Series, Pair]] = defaultdict(dict)
    for series, stored in members:
        for pair in unpacked(stored):
            if pair.ran_side_by_side:
                found[pair.versions][series] = pair
    return found


async def read_pairs(store: Documents) -> dict[Series, SeriesPairs]:
    stored = await store.read_folder(FOLDER)
    decoded = {key: intact(decode_pairs, content, "pair of versions") for key, content in stored.items()}
    return {Series.from_key(key): found for key, found in decoded.items() if found}
