"""Turns tallies, from single answers or from the ledger, into counts for the history.

Answers are counted, and not weighted by the traffic that they stand for, so the detector knows the real sample size.
Only the screen's preference for doubted answers is divided out.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from sidecar.alerts.detector.history import Counts, History
from sidecar.alerts.watches import Watch, rules_for
from sidecar.core.arrays import Floats, Ints
from sidecar.core.series import Series
from sidecar.core.time import MINUTE
from sidecar.ledger.cells import Cells
from sidecar.ledger.entries import Entry
from sidecar.ledger.signals import REFUSAL_TALLIES, REFUSALS, Setting, criterion_of, losses, tallies_in
from tcva.verdicts import Tally


class TallySource(NamedTuple):
    tenant: str
    domain: str
    judge: str
    criterion: str


Losses = Callable[[Setting], Floats]


class Feed:
    """Collects single answers, at 24 bytes each for a criterion."""

    def __init__(self) -> None:
        self._kinds: dict[Tally, int] = {}
        self._answers: defaultdict[tuple[str, str, str, str], array[float]] = defaultdict(lambda: array("d"))

    def __bool__(self) -> bool:
        return bool(self._answers)

    def add(self, entry: Entry) -> None:
        if entry.repeat or not entry.assessed:
            return
        minute, count, kinds = entry.time // MINUTE, 1 / entry.oversampling, self._kinds
        for criterion, tally in (*entry.tallies.items(), (REFUSALS, REFUSAL_TALLIES[entry.refused])):
            kind = kinds.setdefault(tally, len(kinds))
            self._answers[entry.tenant, entry.domain, entry.judge, criterion].extend((minute, kind, count))

    def counts(self, history: History) -> Counts:
        table = cache(partial(losses, np.array(list(self._kinds), np.int64)))
        parts: list[Counts] = []
        for source, answers in self._answers.items():
            columns = np.frombuffer(answers, np.float64).reshape(-1, 3).T
            minute, kind = columns[:2].astype(np.int64)
            parts += source_counts(history, TallySource(*source), minute, kind, columns[2], table)
        return joined(parts)


def ledger_counts(history: History, series: Series, cells: Cells) -> Counts:
    facets: defaultdict[TallySource, list[int]] = defaultdict(list)
    for index, facet in enumerate(cells.facets):
        if (criterion := criterion_of(facet)) is not None and not facet.repeat:
            facets[TallySource(*series, facet.judge, criterion)].append(index)
    parts: list[Counts] = []
    for source, indexes in facets.items():
        own = cells.where(np.isin(cells.facet, indexes))
        every = tallies_in(own, source.criterion)
        # Equal tallies lie together in a page, so each run is scored once.
        new = np.append(True, np.diff(every, axis=0).any(axis=1))[: len(own)]
        tallies, kind = every[new], new.cumsum() - 1
        parts += source_counts(history, source, own.start // MINUTE, kind, own.even_count, partial(losses, tallies))
    return joined(parts)


def source_counts(
    history: History, source: TallySource, minute: Ints, kind: Ints, answers: Floats, table: Losses
) -> Iterator[Counts]:
    """The counts for each alert on these answers.

    `kind` numbers their distinct tallies, and `table` gives each one's loss.
    """
    minutes, which = np.unique(minute, return_inverse=True)
    for each in rules_for(history.policy(source.tenant, source.domain), source.criterion):
        watch = Watch(source.tenant, source.domain, source.judge, each.alert, source.criterion, each.rule)
        loss = table(each.setting)[kind]
        sums = np.array([np.bincount(which, answers * loss**power) for power in range(3)], np.float32)
        yield Counts(np.full(len(minutes), history.row(watch, each.fixed)), minutes, sums.T)


def joined(parts: Iterable[Counts]) -> Counts:
    empty = Counts(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 3), np.float32))
    return Counts(*map(np.concatenate, zip(empty, *parts, strict=True)))
