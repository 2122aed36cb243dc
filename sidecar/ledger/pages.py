"""How counts are stored: each series has pages of minutes, which are compacted into hours and then into days.

Every count is in exactly one page, so the pages of a series add up to its whole history.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from sidecar.core.series import Series
from sidecar.core.time import DAY, HOUR, MINUTE
from sidecar.ledger.cells import MAX_VARIANTS, Cells
from sidecar.ledger.entries import Entry
from sidecar.store.damage import intact
from sidecar.store.journal import Documents, Writes

SERIES_FOLDER = "series"
MINUTES_KEPT, HOURS_KEPT = 2 * DAY, 31 * DAY
_PAGE_LENGTH = {MINUTE: HOUR, HOUR: DAY, DAY: 32 * DAY}


class Page(NamedTuple):
    step: int
    start: int

    @classmethod
    def at(cls, time: float, step: int) -> Self:
        return cls(step, int(time // _PAGE_LENGTH[step]) * _PAGE_LENGTH[step])

    @classmethod
    def from_name(cls, name: str) -> Self:
        return cls(*map(int, name.split(":")))

    @property
    def end(self) -> int:
        return self.start + _PAGE_LENGTH[self.step]

    def place(self, series: Series) -> tuple[str, str]:
        return _folder(series), f"{self.step}:{self.start}"

    def decode(self, content: bytes | None) -> Cells:
        return intact(lambda page: Cells.decode(page, self.start, self.step), content, "ledger page") or Cells()

    def encode(self, parts: Sequence[Cells]) -> bytes | None:
        cells = Cells.join(parts, MAX_VARIANTS).summed(self.step)
        return cells.encode(self.start, self.step) if len(cells) else None

    def home(self, now: float) -> "Page":
        """The page that these counts should be compacted into, given their age. Itself if they are still recent."""
        step = DAY if self.end <= now - HOURS_KEPT else HOUR if self.end <= now - MINUTES_KEPT else MINUTE
        return Page.at(self.start, step) if step > self.step else self


async def all_series(store: Documents) -> list[Series]:
    return sorted(map(Series.from_key, await store.names(SERIES_FOLDER)))


async def read_history(store: Documents, series: Series, since: float = 0, until: float = float("inf")) -> Cells:
    """The cells whose periods overlap the span, at the finest resolution that is still kept."""
    stored = [page for page in await _pages(store, series) if page.end > since and page.start < until]
    # Compaction may move counts between the two reads, so the coarser pages are read too.
    pages = sorted({Page.at(page.start, step) for page in stored for step in _PAGE_LENGTH if step >= page.step})
    parts = []
    for page, content in zip(pages, await store.read([page.place(series) for page in pages]), strict=True):
        cells = page.decode(content)
        parts.append(cells.where((cells.start + page.step > since) & (cells.start < until)))
    return Cells.join(parts)


async def fold(store: Documents, entries: Sequence[Entry]) -> Writes:
    """The writes that add entries to their pages."""
    groups: defaultdict[tuple[Series, Page], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.series, Page.at(entry.time, MINUTE)].append(entry)
    contents = await store.read([page.place(series) for series, page in groups])

    def merge() -> Writes:
        writes: Writes = {}
        for ((series, page), group), content in zip(groups.items(), contents, strict=True):
            writes[page.place(series)] = page.encode([page.decode(content), Cells.of(group)])
            if content is None:
                writes[SERIES_FOLDER, series.key] = b""
        return writes

    return await asyncio.to_thread(merge)


async def compact(store: Documents, series: Series, retention: float, now: float) -> Writes:
    """The writes that merge a series' old pages into coarser ones, and delete counts past the retention."""
    stored, cutoff = await _pages(store, series), now - retention
    stale = [page for page in stored if page.home(now) != page or page.start + page.step <= cutoff]
    pages = sorted({*stale, *(page.home(now) for page in stale)})
    contents = dict(zip(pages, await store.read([page.place(series) for page in pages]), strict=True))
    compacted = await asyncio.to_thread(_compacted, contents, cutoff, now) if pages else {}
    writes: Writes = {page.place(series): content for page, content in compacted.items() if content != contents[page]}
    if not any(compacted.values()) and set(stored) <= set(pages):
        writes[SERIES_FOLDER, series.key] = None
    return writes


async def erase(store: Documents, series: Series) -> Writes:
    return dict.fromkeys([(SERIES_FOLDER, series.key), *(page.place(series) for page in await _pages(store, series))])


def _compacted(contents: Mapping[Page, bytes | None], cutoff: float, now: float) -> dict[Page, bytes | None]:
    parts: dict[Page, list[Cells]] = {page: [] for page in contents}
    # Coarse pages come first, so that the variants which they already hold keep their names.
    for page in sorted(contents, key=lambda page: (-page.step, page.start)):
        cells = page.decode(contents[page])
        parts[page.home(now)].append(cells.where(cells.start + page.step > cutoff))
    return {page: page.encode(cells) for page, cells in parts.items()}


def _folder(series: Series) -> str:
    return f"ledger:{series.key}"


async def _pages(store: Documents, series: Series) -> list[Page]:
    return list(map(Page.from_name, await store.names(_folder(series))))
