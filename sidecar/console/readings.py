"""Computes each signal from the ledger's cells, for the console's charts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from sidecar.config.policy import Policy
from sidecar.core.arrays import Floats, Ints
from sidecar.core.thumbs import Thumb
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
from tcva.estimates import estimate

Variant = tuple[str, str]
"""The application's model and prompt version."""


class Readings(NamedTuple):
    """One signal's cells: column i of `sums` is for the answers of `variant[i]` in the period from `start[i]`."""

    start: Ints
    variant: Ints
    sums: Floats
    """The rows are `tcva.estimates.SUMS`."""

    def by(self, group: Ints, groups: int) -> Floats:
        """The sums, with a column for each group."""
        return np.array([np.bincount(group, each, groups) for each in self.sums], np.float64)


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
                    parts[signal].append(Readings(own.start, variant[own.facet], own.sums(found)))
        ordered = sorted(parts, key=Signal.order)
        joined = {signal: Readings(*map(np.hstack, zip(*parts[signal], strict=True))) for signal in ordered}
        return cls(joined, list(variants))


def thumb_readings(cells: Cells) -> Readings:
    """The share of end users' thumbs that are down."""
    own = cells.only(lambda facet: facet.kind == FacetKind.THUMB)
    is_down = np.array([facet.name == Thumb.DOWN for facet in own.facets], np.float64)[own.facet]
    return Readings(own.start, np.zeros_like(own.start), own.sums(is_down))


def criteria_of(cells: Cells) -> list[str]:
    names = {
        cells.facets[number].name for number in np.unique(cells.only(lambda each: each.kind == FacetKind.TALLY).facet)
    }
    return sorted(names, key=lambda name: Signal("score", name).order())


def means(weight: Floats, total: Floats) -> Floats:
    """Rounded for JSON, where NaN becomes null."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.round(total / weight, 4)


def estimates_json(sums: Floats) -> list[dict[str, Any]]:
    """What `Estimate.to_json` gives, for each column of sums. It is much faster than one call for each."""
    found = estimate(sums)
    figures = np.round([found.value, found.low, found.high], 4).T.tolist()
    return [
        dict(zip(("value", "low", "high"), each if answers else (None,) * 3, strict=True)) | {"answers": round(answers)}
        for each, answers in zip(figures, found.answers.tolist(), strict=True)
    ]


def _signal_values(cells: Cells, scoring: Scoring) -> Iterator[tuple[Signal, Cells, Floats]]:
    criteria = np.array([criterion_of(facet) for facet in cells.facets], object)
    for criterion in (*criteria_of(cells), REFUSALS):
        own = cells.where((criteria == criterion)[cells.facet])
        for signal in signals_of(criterion):
            yield signal, own, values(tallies_in(own, criterion), signal.setting(scoring))
