"""Computes each signal from the ledger's cells, for the console's charts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from sidecar.config.policy import Policy
from sidecar.core.arrays import Floats, Ints
from sidecar.ledger.cells import Cells, FacetKind
from sidecar.ledger.signals import (
    REFUSALS,
    Scoring,
    Signal,
    criterion_of,
    signals_of,
    tallies_in,
    values,
)

Variant = tuple[str, str]
"""The application's model and prompt version."""


class Readings(NamedTuple):
    """One signal's cells: the values of `answers[i]` in the period from `start[i]` sum to `total[i]`."""

    start: Ints
    variant: Ints
    answers: Floats
    total: Floats

    def by(self, group: Ints, groups: int) -> tuple[Floats, Floats]:
        """Answers and totals, summed for each group."""
        answers, total = (np.bincount(group, each, groups).astype(np.float64) for each in (self.answers, self.total))
        return answers, total


class SignalReadings(NamedTuple):
    readings: dict[Signal, Readings]
    variants: list[Variant]

    @classmethod
    def of(cls, series: Iterable[tuple[Cells, Policy]]) -> Self:
        """Each series is read at its own temperature."""
        variants: dict[Variant, int] = {}
        parts: defaultdict[Signal, list[Readings]] = defaultdict(list)
        for cells, policy in series:
            pairs = ((facet.model, facet.prompt_version) for facet in cells.facets)
            variant = np.array([variants.setdefault(pair, len(variants)) for pair in pairs], np.int64)
            for signal, own, found in _signal_values(cells, Scoring.of(policy)):
                if len(own):
                    answers = own.count.astype(np.float64)
                    parts[signal].append(Readings(own.start, variant[own.facet], answers, answers * found))
        ordered = sorted(parts, key=Signal.order)
        joined = {signal: Readings(*map(np.concatenate, zip(*parts[signal], strict=True))) for signal in ordered}
        return cls(joined, list(variants))


def criteria_of(cells: Cells) -> list[str]:
    names = {
        cells.facets[number].name for number in np.unique(cells.only(lambda each: each.kind == FacetKind.TALLY).facet)
    }
    return sorted(names, key=lambda name: Signal("score", name).order())


def means(answers: Floats, total: Floats) -> Floats:
    """Rounded for JSON, where NaN becomes null."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.round(total / answers, 4)


def _signal_values(cells: Cells, scoring: Scoring) -> Iterator[tuple[Signal, Cells, Floats]]:
    criteria = np.array([criterion_of(facet) for facet in cells.facets], object)
    for criterion in (*criteria_of(cells), REFUSALS):
        own = cells.where((criteria == criterion)[cells.facet])
        for signal in signals_of(criterion):
            yield signal, own, values(tallies_in(own, criterion), signal.setting(scoring))
