"""The pairs of versions that have run side by side in each series. They are stored, so a domain adds up quickly."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, msgpack

from sidecar.comparison.matching import Version, VersionedAnswers, matched_weight
from sidecar.comparison.verdict import Sides, added
from sidecar.core.series import Series
from sidecar.core.time import DAY, HOUR
from sidecar.ledger.signals import Signal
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


class SeriesPairs(Struct, frozen=True, array_like=True):
    last_answer: int
    pairs: list[StoredPair]


decode_pairs = msgpack.Decoder(SeriesPairs).decode


class Pair(NamedTuple):
    """Two versions in one series, or in several together."""

    baseline: Run
    candidate: Run
    sides: Sides
    last_answer: int
    """The time of the last answer of any version."""

    @property
    def versions(self) -> tuple[Version, Version]:
        return self.baseline.version, self.candidate.version

    @property
    def candidate_is_older(self) -> bool:
        return self.candidate.first < self.baseline.first - HOUR

    def swapped(self) -> "Pair":
        sides = {signal: both[::-1] for signal, both in self.sides.items()}
        return Pair(self.candidate, self.baseline, sides, self.last_answer)

    @classmethod
    def joined(cls, pairs: Sequence["Pair"]) -> Self:
        baseline, candidate = (
            Run(runs[0].version, min(run.first for run in runs), max(run.last for run in runs))
            for runs in ([pair.baseline for pair in pairs], [pair.candidate for pair in pairs])
        )
        return cls(baseline, candidate, added(pair.sides for pair in pairs), max(pair.last_answer for pair in pairs))


def find_pairs(answers: VersionedAnswers) -> SeriesPairs:
    runs = sorted((Run(version, *span) for version, span in answers.spans.items()), key=lambda run: -run.last)
    pairs = []
    for one, other in combinations(sorted(runs[:_MOST_VERSIONS]), 2):
        overlap = one.first < other.last and other.first < one.last
        if overlap and matched_weight(sides := answers.sides([one.version], [other.version])):
            pairs.append(StoredPair((one, other), list(sides), np.array(list(sides.values()), "<f8").tobytes()))
    return SeriesPairs(runs[0].last if runs else 0, pairs)


def unpacked(stored: SeriesPairs) -> Iterator[Pair]:
    for pair in stored.pairs:
        sums = np.frombuffer(pair.sums, "<f8").reshape(len(pair.signals), 2, -1)
        yield Pair(*pair.runs, dict(zip(pair.signals, sums, strict=True)), stored.last_answer)


def by_versions(members: Iterable[tuple[Series, SeriesPairs]]) -> dict[tuple[Version, Version], dict[Series, Pair]]:
    found: defaultdict[tuple[Version, Version], dict[Series, Pair]] = defaultdict(dict)
    for series, stored in members:
        for pair in unpacked(stored):
            found[pair.versions][series] = pair
    return found


async def read_pairs(store: Documents) -> dict[Series, SeriesPairs]:
    stored = await store.read_folder(FOLDER)
    decoded = {key: intact(decode_pairs, content, "pair of versions") for key, content in stored.items()}
    return {Series.from_key(key): found for key, found in decoded.items() if found}
