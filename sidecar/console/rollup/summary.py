"""Totals of every series by hour, for the pages that show all series at once. Each hour is one document."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import zstandard
from msgspec import msgpack

from sidecar.core.arrays import Floats
from sidecar.core.series import Series
from sidecar.core.time import DAY, HOUR
from sidecar.ledger.signals import Signal
from sidecar.store.journal import Documents

FOLDER = "summary"
COUNTS_KEPT = 7 * DAY
SIGNALS_KEPT = DAY
"""A change of temperature re-scores this much. The signals of earlier hours must not be read."""

SIGNAL_COLUMNS = ANSWERS, *_ = ("answers", "extra_weight", "total", "extra_squared_weight", "extra_cross", "spread")
"""How a signal's `tcva.estimates.SUMS` are stored: see `stored_sums`."""
Column = tuple[str, str, str]
"""A facet's kind, name and reason, or else one of `SIGNAL_COLUMNS` and a signal."""

_decode = msgpack.Decoder(tuple[list[str], list[Column], bytes]).decode


class SummaryTable(NamedTuple):
    series: Sequence[str]
    """Their keys."""
    columns: Sequence[Column]
    values: Floats
    """By column, then by series."""

    @classmethod
    def of(cls, rows: Mapping[str, Mapping[Column, float]]) -> Self:
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        values = np.array([[row.get(column, 0) for row in rows.values()] for column in columns], np.float64)
        return cls(list(rows), columns, values.reshape(len(columns), len(rows)))

    @classmethod
    def decode(cls, content: bytes | None) -> Self:
        if not content:
            return cls.of({})
        series, columns, values = _decode(zstandard.decompress(content))
        return cls(series, columns, np.frombuffer(values, "<f8").reshape(len(columns), len(series)))

    @classmethod
    def sum(cls, tables: Iterable["SummaryTable"]) -> Self:
        series: dict[str, int] = {}
        columns: dict[Column, int] = {}
        values = np.zeros((0, 0))
        for table in tables:
            across = [series.setdefault(key, len(series)) for key in table.series]
            down = [columns.setdefault(column, len(columns)) for column in table.columns]
            if values.shape != (len(columns), len(series)):
                values = np.pad(values, [(0, len(columns) - values.shape[0]), (0, len(series) - values.shape[1])])
            values[np.ix_(down, across)] += table.values
        return cls(list(series), list(columns), values)

    @classmethod
    def of_hours(cls, contents: Iterable[bytes | None]) -> Self:
        return cls.sum(map(cls.decode, contents))

    def encode(self) -> bytes | None:
        used = np.flatnonzero(self.values.any(axis=1))
        columns = [self.columns[place] for place in used.tolist()]
        content = self.series, columns, self.values[used].astype("<f8").tobytes()
        return zstandard.compress(msgpack.encode(content)) if columns else None

    def only(self, wanted: Callable[[str], bool]) -> Self:
        places = [place for place, key in enumerate(self.series) if wanted(key)]
        return type(self)([self.series[place] for place in places], self.columns, self.values[:, places])

    def pick(self, columns: Sequence[Column], series: Sequence[str]) -> Floats:
        """Zeros for what the table does not hold."""
        down, across = ({name: place for place, name in enumerate(names)} for names in (self.columns, self.series))
        padded = np.pad(self.values, (0, 1))
        return padded[[down.get(column, -1) for column in columns]][:, [across.get(key, -1) for key in series]]


class Trends(NamedTuple):
    signals: list[Signal]
    series: Sequence[Series]
    hours: range
    sums: Floats
    """By each of `tcva.estimates.SUMS`, then by signal, then by series, then by hour."""

    def of(self, signal: Signal) -> Floats:
        """One signal's sums. Zeros if no series has it."""
        return np.asarray(self.sums[:, [each == signal for each in self.signals]].sum(axis=1))

    def worst(self, signal: Signal, since: float, count: int) -> list[Series]:
        """The series that add most to the signal's loss."""
        _, weight, total, *_ = self.of(signal)
        loss = signal.loss(weight, total)[:, np.array(self.hours) + HOUR > since].sum(axis=1)
        return [self.series[place] for place in np.argsort(-loss, kind="stable")[:count]]


def stored_sums(sums: Floats) -> Floats:
    """All but `answers` and `total` are stored as differences, which are zero for unweighted yes-or-no answers.

    So they mostly take no room, and an hour from format 1, which has only those two, is read as unweighted.
    """
    answers, weight, total, squared_weight, cross, squared_total = sums
    return np.array([answers, weight - answers, total, squared_weight - answers, cross - total, cross - squared_total])


def _restored_sums(stored: Floats) -> Floats:
    answers, extra_weight, total, extra_squared_weight, extra_cross, spread = stored
    cross = total + extra_cross
    return np.array([answers, answers + extra_weight, total, answers + extra_squared_weight, cross, cross - spread])


def range_start(length: float, now: float) -> float:
    """A range of a day or more starts at a whole hour, so that pages which read these totals agree with the others."""
    return now - length if length < DAY else ((now - length) // HOUR + 1) * HOUR


def hours_touched(since: float, until: float) -> range:
    return range(int(since // HOUR) * HOUR, int(until) + 1, HOUR)


async def read_hours(store: Documents, hours: Iterable[int]) -> list[bytes | None]:
    return await store.read([(FOLDER, str(hour)) for hour in hours])


async def read_trends(store: Documents, series: Sequence[Series], now: float) -> tuple[Trends, SummaryTable]:
    """The last day's signals by hour, and its sum."""
    hours = hours_touched(range_start(SIGNALS_KEPT, now), now)
    return await asyncio.to_thread(_trends, await read_hours(store, hours), series, hours)


def _trends(contents: Iterable[bytes | None], series: Sequence[Series], hours: range) -> tuple[Trends, SummaryTable]:
    tables, keys = list(map(SummaryTable.decode, contents)), [each.key for each in series]
    whole = SummaryTable.sum(tables).only(set(keys).__contains__)
    used = (column for column, values in zip(whole.columns, whole.values, strict=True) if values.any())
    signals = sorted((Signal._make(column[1:]) for column in used if column[0] == ANSWERS), key=Signal.order)
    columns = [(kind, *signal) for kind in SIGNAL_COLUMNS for signal in signals]
    stored = np.stack([table.pick(columns, keys) for table in tables], axis=2)
    sums = _restored_sums(stored.reshape(len(SIGNAL_COLUMNS), len(signals), len(keys), len(hours)))
    return Trends(signals, series, hours, sums), whole
