"""Keeps the hourly totals up to date, on the replica that writes the ledger."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np
from msgspec import msgpack

from sidecar.config.policy import Policies
from sidecar.console.rollup import summary
from sidecar.console.rollup.summary import COUNTS_KEPT, FOLDER, SIGNAL_COLUMNS, SIGNALS_KEPT, Column, SummaryTable
from sidecar.core.series import Series, tenant_prefix
from sidecar.core.time import HOUR
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells, Facet
from sidecar.ledger.entries import Entry
from sidecar.ledger.projection import Projection
from sidecar.ledger.signals import (
    REFUSALS,
    Scoring,
    Signal,
    criterion_of,
    refusal_tally,
    signals_of,
    value,
)
from sidecar.store.journal import Documents, Writes
from tcva.verdicts import Tally

_SCORINGS = ("console", "lenses")
"""The document that holds, for each series, the `Scoring` under which it was summed."""


class SummaryProjection(Projection):
    """A round writes only the hours that its entries fall in: as a rule, one document."""

    def __init__(self) -> None:
        self._scorings: dict[str, Scoring] = {}
        self._reviewed: tuple[Policies, int] | None = None

    async def load(self, store: Documents) -> None:
        (content,) = await store.read([_SCORINGS])
        self._scorings = msgpack.decode(content, type=dict[str, Scoring]) if content else {}
        self._reviewed = None

    async def advance(
        self, store: Documents, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        before, added = dict(self._scorings), _Additions(policies)
        writes: Writes = {}
        if self._reviewed != (this_hour := (policies, int(now // HOUR))):
            writes = await self._review(store, added, policies, now)
            self._reviewed = this_hour
        if entries:
            seen = await asyncio.to_thread(added.add_entries, entries)
            self._scorings |= {series.key: Scoring.of(policies.of(*series)) for series in seen}
        if hours := [hour for hour in added.rows if hour + HOUR > now - COUNTS_KEPT]:
            for hour, content in zip(hours, await summary.read_hours(store, hours), strict=True):
                place = FOLDER, str(hour)
                writes[place] = await asyncio.to_thread(added.merged, hour, writes.get(place, content))
        return writes if before == self._scorings else writes | {_SCORINGS: msgpack.encode(self._scorings)}

    async def forget(self, store: Documents, tenant: str) -> Writes:
        prefix = tenant_prefix(tenant)
        self._scorings = {key: scoring for key, scoring in self._scorings.items() if not key.startswith(prefix)}
        hours = list(map(int, await store.names(FOLDER)))
        writes = await _dropped(store, hours, lambda key, hour: key.startswith(prefix))
        return writes | {_SCORINGS: msgpack.encode(self._scorings)}

    async def _review(self, store: Documents, added: "_Additions", policies: Policies, now: float) -> Writes:
        """Deletes expired totals, and recomputes the last day for each series whose scoring has changed."""
        everyone = {series.key: policies.of(*series) for series in await pages.all_series(store)}
        changed = {key for key, policy in everyone.items() if self._scorings.get(key) != Scoring.of(policy)}
        first = summary.hours_touched(now - SIGNALS_KEPT, now)[0]
        for series in map(Series.from_key, changed):
            cells = await pages.read_history(store, series, first)
            await asyncio.to_thread(added.add, series, cells)
        lifetimes = {key: min(policy.ledger_retention, COUNTS_KEPT) for key, policy in everyone.items()}
        shortest = 0 if self._scorings.keys() - everyone.keys() else min(lifetimes.values(), default=0)
        self._scorings = {key: Scoring.of(policy) for key, policy in everyone.items()}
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
        key, scoring = series.key, Scoring.of(self._policies.of(*series))
        # Summing first is faster for a day's cells, but not for the few cells of one round.
        cells = cells.summed(HOUR) if len(cells) > 100 else cells
        places, targets, values = [], [], []
        for place, (start, facet, tally, count) in enumerate(cells.rows()):
            rows = self.rows[start - start % HOUR]
            row = rows[key] if key in rows else rows.setdefault(key, defaultdict(float))
            if not (found := _signal_values(facet, tally, scoring)):
                row[facet.kind, facet.name, facet.reason] += count
            for signal, amount in found:
                places.append(place)
                targets.append((row, signal))
                values.append(amount)
        sums = summary.stored_sums(cells.where(np.array(places, np.int64)).sums(np.array(values)))
        for (row, signal), amounts in zip(targets, sums.T.tolist(), strict=True):
            for kind, amount in zip(SIGNAL_COLUMNS, amounts, strict=True):
                if amount:
                    row[kind, *signal] += amount

    def merged(self, hour: int, content: bytes | None) -> bytes | None:
        return SummaryTable.sum([SummaryTable.decode(content), SummaryTable.of(self.rows[hour])]).encode()


def _signal_values(facet: Facet, tally: Tally, scoring: Scoring) -> list[tuple[Signal, float]]:
    """The value of an answer with this facet and tally, in each signal that it counts for."""
    if (criterion := criterion_of(facet)) is None:
        return []
    own = refusal_tally(facet) if criterion == REFUSALS else tally
    return [(signal, value(own, signal.setting(scoring))) for signal in signals_of(criterion)]


async def _dropped(store: Documents, hours: Collection[int], goes: Callable[[str, int], bool]) -> Writes:
    """The writes that take rows out of these hours."""

    def without(hour: int, content: bytes | None) -> bytes | None:
        table = SummaryTable.decode(content)
        rest = table.only(lambda key: not goes(key, hour))
        return content if len(rest.series) == len(table.series) else rest.encode()

    writes: Writes = {}
    for hour, content in zip(hours, await summary.read_hours(store, hours), strict=True):
        if (rest := await asyncio.to_thread(without, hour, content)) != content:
            writes[FOLDER, str(hour)] = rest
    return writes
