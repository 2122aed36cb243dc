"""Counts by time, facet and tally: the ledger's content, as numpy columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple, Self

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from sidecar.core.series import OTHER
from sidecar.core.time import MINUTE
from sidecar.ledger.entries import Entry
from tcva.verdicts import Tally

MAX_VARIANTS = 20
"""Pairs of a model and a prompt version in one page. Further ones are counted together."""

_START, _FACET, _TALLY, _COUNT, _WIDTH = 0, 1, slice(2, 7), 7, 8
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
    """Exchanges that were `cached`, or had `retrieval_empty`."""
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


_decode = msgspec.msgpack.Decoder(tuple[list[Facet], bytes]).decode


class Cells:
    """Row i says that `count[i]` of `facets[facet[i]]` had `tally[i]` in the period that begins at `start[i]`."""

    def __init__(self, facets: Sequence[Facet] = (), table: NDArray[np.int64] | None = None) -> None:
        self.facets = facets
        self._table = np.zeros((_WIDTH, 0), np.int64) if table is None else table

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

    def __len__(self) -> int:
        return int(self._table.shape[1])

    def rows(self) -> Iterator[tuple[int, Facet, Tally, int]]:
        for start, facet, *tally, count in self._table.T.tolist():
            yield start, self.facets[facet], Tally(*tally), count

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        """The entries' counts, by minute."""
        facets: dict[Facet, int] = {}
        counts: Counter[tuple[int, ...]] = Counter()
        for entry in entries:
            start = int(entry.time // MINUTE) * MINUTE
            for facet, tally, count in _counts(entry):
                counts[start, facets.setdefault(facet, len(facets)), *tally] += count
        table = np.array([(*key, count) for key, count in counts.items()], np.int64)
        return cls(list(facets), table.reshape(-1, _WIDTH).T)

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

        tables = []
        for part in parts:
            tables.append(part._table.copy())
            tables[-1][_FACET] = np.array([number(facet) for facet in part.facets], np.int64)[part.facet]
        return cls(list(facets), np.hstack(tables) if tables else None)

    def where(self, mask: NDArray[np.bool_]) -> Self:
        return type(self)(self.facets, self._table[:, mask])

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
        table = table[:, np.lexsort((table[_START], *table[_TALLY], table[_FACET]))]
        firsts = np.flatnonzero(np.append(True, (table[:_COUNT, 1:] != table[:_COUNT, :-1]).any(axis=0)))
        merged = table[:, firsts]
        merged[_COUNT] = np.add.reduceat(table[_COUNT], firsts)
        return type(self)(self.facets, merged)

    def encode(self, origin: int, step: int) -> bytes:
        """Times are stored as steps from `origin`, and each column in the narrowest type that holds it."""
        table = self._table.copy()
        table[_START] = (table[_START] - origin) // step
        widths = [np.min_scalar_type(top).itemsize for top in table.max(axis=1, initial=0)]
        columns = b"".join(column.astype(f"<u{width}").tobytes() for column, width in zip(table, widths, strict=True))
        return zstandard.compress(msgspec.msgpack.encode((self.facets, bytes(widths) + columns)))

    @classmethod
    def decode(cls, page: bytes, origin: int, step: int) -> Self:
        facets, packed = _decode(zstandard.decompress(page))
        widths, offset = packed[:_WIDTH], _WIDTH
        length = (len(packed) - offset) // sum(widths)
        table = np.empty((_WIDTH, length), np.int64)
        for column, width in zip(table, widths, strict=True):
            column[:] = np.frombuffer(packed, f"<u{width}", length, offset)
            offset += width * length
        table[_START] = table[_START] * step + origin
        return cls(facets, table)


def _counts(entry: Entry) -> Iterator[tuple[Facet, Tally, int]]:
    source = entry.judge, entry.model, entry.prompt_version
    yield Facet(FacetKind.OUTCOME, entry.outcome, entry.reason, *source), _NO_TALLY, 1
    for criterion, tally in entry.tallies.items():
        yield Facet(FacetKind.TALLY, criterion, "", *source, entry.repeat), tally, 1
    if entry.assessed:
        yield (
            Facet(FacetKind.ANSWER, "refused" if entry.refused else "answered", "", *source, entry.repeat),
            _NO_TALLY,
            1,
        )
    for criterion, reason in entry.unscored.items():
        yield Facet(FacetKind.UNSCORED, criterion, reason, *source), _NO_TALLY, 1
    if entry.retrieval_empty:
        yield Facet(FacetKind.FLAG, "retrieval_empty", "", *source), _NO_TALLY, 1
    if entry.cached:
        yield Facet(FacetKind.FLAG, "cached"), _NO_TALLY, 1
    if entry.usage.calls:
        spend = {"calls": entry.usage.calls, "tokens": entry.usage.tokens, "microdollars": entry.usage.microdollars}
        yield from ((Facet(FacetKind.SPEND, name), _NO_TALLY, amount) for name, amount in spend.items())
