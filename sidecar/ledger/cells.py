"""Counts by time, facet and tally: the ledger's content, as numpy columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from operator import add
from typing import NamedTuple, Self

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from sidecar.core.arrays import Floats
from sidecar.core.series import OTHER
from sidecar.core.time import MINUTE
from sidecar.ledger.entries import Entry
from tcva.estimates import sums
from tcva.verdicts import Tally

MAX_VARIANTS = 20
"""Pairs of a model and a prompt version in one page. Further ones are counted together."""

_START, _FACET, _TALLY, _COUNT, _WIDTH = 0, 1, slice(2, 7), 7, 8
_WEIGHT, _SQUARED_WEIGHT, _EVEN_COUNT, _WEIGHTS = 0, 1, 2, 3
_NO_TALLY = Tally()


class FacetKind(StrEnum):
    TALLY = "tally"
    """Answers with this tally for the criterion `name`."""
    UNSCORED = "unscored"
    """Answers with no score for the criterion `name`, for `reason`."""
    ANSWER = "answer"
    """Assessed answers that were `refused` (see `Entry.refused`), or else `answered`."""
    OUTCOME = "outcome"
    """Exchanges that ended as `name`, for `reason`."""
    FLAG = "flag"
    """Exchanges that were `cached`, had `retrieval_empty`, or were `overruled` by the label `reason`."""
    THUMB = "thumb"
    """End users' thumbs, `up` or `down`, at the time of their answers."""
    SPEND = "spend"
    """The judge's `calls`, `tokens` or `microdollars`."""


class Facet(NamedTuple):
    """What a cell counts."""

    kind: FacetKind
    name: str
    reason: str = ""
    judge: str = ""
    model: str = ""
    prompt_version: str = ""
    repeat: bool = False
    """For tallies and answers: see `Entry.repeat`."""


class _Page(NamedTuple):
    facets: list[Facet]
    columns: bytes
    weights: bytes = b""


_decode = msgspec.msgpack.Decoder(_Page).decode


class Cells:
    """Row i says that `count[i]` of `facets[facet[i]]` had `tally[i]` in the period that begins at `start[i]`.

    Those answers stand for `weight[i]` of the traffic. Any share or mean must use the weights: see `sums`.
    """

    def __init__(
        self, facets: Sequence[Facet] = (), table: NDArray[np.int64] | None = None, weights: Floats | None = None
    ) -> None:
        self.facets = facets
        self._table = np.zeros((_WIDTH, 0), np.int64) if table is None else table
        self._weights = np.tile(self.count.astype(np.float64), (_WEIGHTS, 1)) if weights is None else weights

    @property
    def start(self) -> NDArray[np.int64]:
        return np.asarray(self._table[_START])

    @property
    def facet(self) -> NDArray[np.int64]:
        return np.asarray(self._table[_FACET])

    @property
    def tally(self) -> NDArray[np.int64]:
        return self._table[_TALLY].T

    @property
    def count(self) -> NDArray[np.int64]:
        return np.asarray(self._table[_COUNT])

    @property
    def weight(self) -> Floats:
        """The sum of the answers' weights. For outcomes, spend and the `cached` flag it equals `count`."""
        return np.asarray(self._weights[_WEIGHT])

    @property
    def even_count(self) -> Floats:
        """`count`, with each answer divided by its oversampling. Tests for a change within a series count these."""
        return np.asarray(self._weights[_EVEN_COUNT])

    def sums(self, values: Floats) -> Floats:
        """What `tcva.estimates.estimate` takes, with a column for each cell, given the value of each cell's answers."""
        return sums(values, self.weight, self._weights[_SQUARED_WEIGHT], self.count)

    def __len__(self) -> int:
        return int(self._table.shape[1])

    def rows(self) -> Iterator[tuple[int, Facet, Tally, int]]:
        for start, facet, *tally, count in self._table.T.tolist():
            yield start, self.facets[facet], Tally(*tally), count

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        """The entries' counts, by minute."""
        facets: dict[Facet, int] = {}
        cells: dict[tuple[int, ...], list[float]] = {}
        for entry in entries:
            start = int(entry.time // MINUTE) * MINUTE
            for facet, tally, amounts in _amounts(entry):
                key = start, facets.setdefault(facet, len(facets)), *tally
                cells[key] = list(map(add, cells[key], amounts) if key in cells else amounts)
        columns = np.array([(*key, *amounts) for key, amounts in cells.items()], np.float64)
        table, weights = np.split(columns.reshape(-1, _WIDTH + _WEIGHTS).T, [_WIDTH])
        return cls(list(facets), table.astype(np.int64), weights)

    @classmethod
    def join(cls, parts: Iterable["Cells"], max_variants: int | None = None) -> Self:
        facets: dict[Facet, int] = {}
        variants = {("", ""), (OTHER, OTHER)}

        def number(facet: Facet) -> int:
            if max_variants is not None and (variant := (facet.model, facet.prompt_version)) not in variants:
                if len(variants) - 2 < max_variants:
                    variants.add(variant)
                else:
                    facet = facet._replace(model=OTHER, prompt_version=OTHER)
            return facets.setdefault(facet, len(facets))

        tables, weights = [], []
        for part in parts:
            weights.append(part._weights)
            tables.append(part._table.copy())
            tables[-1][_FACET] = np.array([number(facet) for facet in part.facets], np.int64)[part.facet]
        return cls(list(facets), np.hstack(tables), np.hstack(weights)) if tables else cls()

    def where(self, mask: NDArray[np.bool_] | NDArray[np.int64]) -> Self:
        return type(self)(self.facets, self._table[:, mask], self._weights[:, mask])

    def only(self, wanted: Callable[[Facet], bool]) -> Self:
        return self.where(np.array([wanted(facet) for facet in self.facets], np.bool_)[self.facet])

    def tallies_of(self, criterion: str) -> Self:
        return self.only(lambda facet: facet.kind == FacetKind.TALLY and facet.name == criterion)

    def summed(self, step: int) -> Self:
        """One cell for each facet, tally and period of `step` seconds."""
        if not len(self):
            return self
        table = self._table.copy()
        table[_START] -= table[_START] % step
        # Time varies fastest, which makes the other columns long runs that compress well.
        order = np.lexsort((table[_START], *table[_TALLY], table[_FACET]))
        table = table[:, order]
        firsts = np.flatnonzero(np.append(True, (table[:_COUNT, 1:] != table[:_COUNT, :-1]).any(axis=0)))
        merged = table[:, firsts]
        merged[_COUNT] = np.add.reduceat(table[_COUNT], firsts)
        return type(self)(self.facets, merged, np.add.reduceat(self._weights[:, order], firsts, axis=1))

    def encode(self, origin: int, step: int) -> bytes:
        """Times are stored as steps from `origin`, and each column in the narrowest type that holds it.

        The weights follow as means for an answer, which repeat and so compress well. They are left out if all are 1.
        """
        table = self._table.copy()
        table[_START] = (table[_START] - origin) // step
        widths = [np.min_scalar_type(top).itemsize for top in table.max(axis=1, initial=0)]
        columns = b"".join(column.astype(f"<u{width}").tobytes() for column, width in zip(table, widths, strict=True))
        means = np.divide(self._weights, self.count, out=np.ones_like(self._weights), where=self.count > 0)
        weights = b"" if (means == 1).all() else means.astype("<f4").tobytes()
        return zstandard.compress(msgspec.msgpack.encode(_Page(list(self.facets), bytes(widths) + columns, weights)))

    @classmethod
    def decode(cls, page: bytes, origin: int, step: int) -> Self:
        facets, packed, weights = _decode(zstandard.decompress(page))
        widths, offset = packed[:_WIDTH], _WIDTH
        length = (len(packed) - offset) // sum(widths)
        table = np.empty((_WIDTH, length), np.int64)
        for column, width in zip(table, widths, strict=True):
            column[:] = np.frombuffer(packed, f"<u{width}", length, offset)
            offset += width * length
        table[_START] = table[_START] * step + origin
        means = np.frombuffer(weights, "<f4").reshape(_WEIGHTS, length) if weights else None
        return cls(facets, table, None if means is None else means.astype(np.float64) * table[_COUNT])


def _amounts(entry: Entry) -> Iterator[tuple[Facet, Tally, tuple[float, ...]]]:
    """The cells that an entry adds to, each with its count and its three sums of weights."""
    source, once = (entry.judge, entry.model, entry.prompt_version), (1,) * (1 + _WEIGHTS)
    weighted = 1, entry.weight, entry.weight**2, 1 / entry.oversampling
    if entry.thumb:
        yield Facet(FacetKind.THUMB, entry.thumb, "", *source), _NO_TALLY, weighted
    if not entry.follow_up:
        yield Facet(FacetKind.OUTCOME, entry.outcome, entry.reason, *source), _NO_TALLY, once
    if entry.assessed:
        for criterion, tally in entry.tallies.items():
            yield Facet(FacetKind.TALLY, criterion, "", *source, entry.repeat), tally, weighted
        answer = "refused" if entry.refused else "answered"
        yield Facet(FacetKind.ANSWER, answer, "", *source, entry.repeat), _NO_TALLY, weighted
        for criterion, reason in entry.unscored.items():
            yield Facet(FacetKind.UNSCORED, criterion, reason, *source), _NO_TALLY, weighted
    if entry.retrieval_empty and entry.weight:
        yield Facet(FacetKind.FLAG, "retrieval_empty", "", *source), _NO_TALLY, weighted
    if entry.overruled and entry.weight:
        yield Facet(FacetKind.FLAG, "overruled", entry.overruled), _NO_TALLY, weighted
    if entry.cached and not entry.follow_up:
        yield Facet(FacetKind.FLAG, "cached"), _NO_TALLY, once
    if entry.usage.calls:
        spend = {"calls": entry.usage.calls, "tokens": entry.usage.tokens, "microdollars": entry.usage.microdollars}
        for name, amount in spend.items():
            yield Facet(FacetKind.SPEND, name), _NO_TALLY, (amount,) * len(once)
