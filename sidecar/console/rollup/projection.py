"""Keeps the summary in step with the ledger, on the replica that folds the journal."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec import msgpack

from sidecar.config.policy import Policies, Policy
from sidecar.console.rollup import summary
from sidecar.console.rollup.summary import ANSWERS, COUNTS_KEPT, FOLDER, SIGNALS_KEPT, TOTAL, Column, Table
from sidecar.core.series import Series, tenant_prefix
from sidecar.core.time import HOUR
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells, Facet, Kind
from sidecar.ledger.entries import Entry
from sidecar.ledger.signals import HALLUCINATED, REFUSED, Signal
from sidecar.store.base import Store, Writes
from tcva.criteria import FAITHFULNESS
from tcva.scoring import score_tally
from tcva.verdicts import Tally

_LENSES = ("console", "lenses")
Lens = tuple[float, str]
"""The temperature and the hallucination line at which a series is summed up."""


class Summarizer:
    """A round writes only the hours that its entries fall in: as a rule, one document."""

    def __init__(self) -> None:
        self._lenses: dict[str, Lens] = {}
        self._reviewed: tuple[Policies, int] | None = None

    async def load(self, store: Store) -> None:
        (content,) = await store.read([_LENSES])
        self._lenses = msgpack.decode(content, type=dict[str, Lens]) if content else {}
        self._reviewed = None

    def mark(self, entries: list[Entry], now: float) -> list[Entry]:
        return entries

    async def advance(
        self, store: Store, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        lenses, added = dict(self._lenses), _Additions(policies)
        writes: Writes = {}
        if self._reviewed != (this_hour := (policies, int(now // HOUR))):
            writes = await self._review(store, added, policies, now)
            self._reviewed = this_hour
        if entries:
            seen = await asyncio.to_thread(added.add_entries, entries)
            self._lenses |= {series.key: _lens(policies.of(*series)) for series in seen}
        if hours := [hour for hour in added.rows if hour + HOUR > now - COUNTS_KEPT]:
            for hour, content in zip(hours, await summary.read_hours(store, hours), strict=True):
                place = FOLDER, str(hour)
                writes[place] = await asyncio.to_thread(added.merged, hour, writes.get(place, content))
        return writes if lenses == self._lenses else writes | {_LENSES: msgpack.encode(self._lenses)}

    async def forget(self, store: Store, tenant: str) -> Writes:
        prefix = tenant_prefix(tenant)
        self._lenses = {key: lens for key, lens in self._lenses.items() if not key.startswith(prefix)}
        hours = list(map(int, await store.names(FOLDER)))
        writes = await _dropped(store, hours, lambda key, hour: key.startswith(prefix))
        return writes | {_LENSES: msgpack.encode(self._lenses)}

    async def _review(self, store: Store, added: "_Additions", policies: Policies, now: float) -> Writes:
        """Drops what is past its retention, and takes the last day from the ledger again where the lens has changed."""
        everyone = {series.key: policies.of(*series) for series in await pages.all_series(store)}
        changed = {key for key, policy in everyone.items() if self._lenses.get(key) != _lens(policy)}
        first = summary.hours_touched(now - SIGNALS_KEPT, now)[0]
        for series in map(Series.from_key, changed):
            cells = await pages.read_history(store, series, first)
            await asyncio.to_thread(added.add, series, cells)
        lifetimes = {key: min(policy.ledger_retention, COUNTS_KEPT) for key, policy in everyone.items()}
        shortest = 0 if self._lenses.keys() - everyone.keys() else min(lifetimes.values(), default=0)
        self._lenses = {key: _lens(policy) for key, policy in everyone.items()}
        stored = map(int, await store.names(FOLDER))
        hours = [hour for hour in stored if hour + HOUR <= now - shortest or (changed and hour >= first)]
        return await _dropped(
            store,
            hours,
            lambda key, hour: hour + HOUR <= now - lifetimes.get(key, 0) or (hour >= first and key in changed),
        )


class _Additions:
    def __init__(self, policies: Policies) -> None:
        self._policies = policies
        self.rows: defaultdict[int, dict[str, defaultdict[Column, float]]] = defaultdict(dict)

    def add_entries(self, entries: Sequence[Entry]) -> list[Series]:
        by_series: defaultdict[Series, list[Entry]] = defaultdict(list)
        for entry in entries:
            by_series[entry.series].append(entry)
        for series, own in by_series.items():
            self.add(series, Cells.of(own))
        return list(by_series)

    def add(self, series: Series, cells: Cells) -> None:
        key, policy = series.key, self._policies.of(*series)
        # Summing pays for a day's cells, and not for the few of a round.
        for start, facet, tally, count in (cells.summed(HOUR) if len(cells) > 100 else cells).rows():
            rows = self.rows[start - start % HOUR]
            row = rows.get(key) or rows.setdefault(key, defaultdict(float))
            for column, value in _worth(facet, tally, policy):
                row[column] += count * value

    def merged(self, hour: int, content: bytes | None) -> bytes | None:
        return Table.sum([Table.decode(content), Table.of(self.rows[hour])]).encode()


def _worth(facet: Facet, tally: Tally, policy: Policy) -> Iterator[tuple[Column, float]]:
    """What one count adds to each column."""
    if facet.kind == Kind.TALLY:
        yield from _reading(Signal("score", facet.name), score_tally(tally, policy.temperature))
        if facet.name == FAITHFULNESS.name:
            yield from _reading(HALLUCINATED, tally.hallucinated(policy.hallucination))
    elif facet.kind == Kind.ANSWER:
        yield from _reading(REFUSED, facet.name == "refused")
    else:
        yield (facet.kind, facet.name, facet.reason), 1


def _reading(signal: Signal, value: float) -> tuple[tuple[Column, float], ...]:
    return ((ANSWERS, *signal), 1), ((TOTAL, *signal), value)


def _lens(policy: Policy) -> Lens:
    return policy.temperature, policy.hallucination.value


async def _dropped(store: Store, hours: Collection[int], goes: Callable[[str, int], bool]) -> Writes:
    """The writes that take rows out of these hours."""

    def without(hour: int, content: bytes | None) -> bytes | None:
        table = Table.decode(content)
        rest = table.only(lambda key: not goes(key, hour))
        return content if len(rest.series) == len(table.series) else rest.encode()

    writes: Writes = {}
    for hour, content in zip(hours, await summary.read_hours(store, hours), strict=True):
        if (rest := await asyncio.to_thread(without, hour, content)) != content:
            writes[FOLDER, str(hour)] = rest
    return writes
