"""The sources' way into the inbox: read, sample, label, queue, and keep the inbox within its bounds."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec import msgpack

from sidecar.config.policy import Policies
from sidecar.core.errors import StoreUnavailable
from sidecar.core.records import Reading, Record, Sample
from sidecar.core.series import OTHER, Series
from sidecar.pipeline.jobs import make_job
from sidecar.pipeline.label_caps import LabelCaps
from sidecar.pipeline.recorder import Recorder
from sidecar.pipeline.shedding import Shedder, surplus
from sidecar.store.base import Store
from sidecar.store.expiring import ExpiringValue
from sidecar.store.inbox import Depth, Job, Receipt, Timing
from sidecar.telemetry.arrivals import Arrivals
from sidecar.telemetry.metrics import Metrics
from sidecar.traces import TraceReader
from sidecar.traces.masking import Masker

DEPTH_LASTS = 0.25

_WRITTEN_AT_ONCE = 1000
_LAG_COLLECTION, _MOST_REPLICAS = "lag", 1000


class Intake:
    def __init__(
        self, store: Store, salt: bytes, policies: Callable[[], Policies], metrics: Metrics, recorder: Recorder
    ) -> None:
        self._store, self._policies, self._metrics = store, policies, metrics
        self._mask = Masker(salt)
        self._labels = LabelCaps(store)
        self._reader: tuple[Policies, TraceReader] | None = None
        self._depth, self._depth_time = Depth(0, 0, 0, 0), -math.inf
        self._shedder = Shedder(store, policies, recorder)
        self._extra_parts: Counter[str] = Counter()
        self._own_read_up_to = math.inf
        self.reading_since = time.time()
        """The start, or the end of the store's last outage. Before it no partition could catch up."""
        self.arrivals = Arrivals(store, metrics)
        self.queued = asyncio.Event()
        """Set when this replica has queued jobs."""

    @property
    def reader(self) -> TraceReader:
        policies, current = self._policies(), self._reader
        if current is None or current[0] is not policies:
            current = self._reader = policies, TraceReader(policies, self._mask if policies.config.mask else None)
        return current[1]

    def timing(self) -> Timing:
        config = self._policies().config
        return Timing(time.time(), config.inbox.horizon, config.traces.settle, config.traces.max_wait)

    def read(self, records: Iterable[Record]) -> Reading:
        """Takes CPU and does no I/O. Any thread may call it."""
        timing, records = self.timing(), list(records)
        recent = [record for record in records if not timing.is_too_old(record.time)]
        reading = self.reader.read(recent)
        reading.too_old = len(records) - len(recent)
        return reading

    async def write(self, reading: Reading, writer: str = "") -> int:
        """Returns the writer's serial, which rises by one with each call unless the store has lost writes."""
        samples, pieces = reading.samples, reading.pieces
        # Large batches go in parts, so that no single step holds the store up.
        receipts = []
        for start in range(0, max(len(samples), len(pieces), 1), _WRITTEN_AT_ONCE):
            part = slice(start, start + _WRITTEN_AT_ONCE)
            jobs = [job for job in await self.jobs(samples[part]) if job]
            receipts.append(await self._store.accept(jobs, pieces[part], self.timing(), writer))
            await self.note(receipts[-1], len(jobs))
        self.arrivals.count("unsampled", reading.unsampled)
        self.arrivals.count("too_old", reading.too_old)
        for reject in reading.rejects:
            self.arrivals.count("rejected", 1, reject.reason)
        # Every part takes a serial, so that the loss of any shows.
        self._extra_parts[writer] += len(receipts) - 1
        return receipts[-1].serial - self._extra_parts[writer]

    async def jobs(self, samples: Sequence[Sample]) -> list[Job | None]:
        """None for a sample that is past the horizon, where a repeat could no longer be recognised."""
        timing, pairs = self.timing(), [Series(sample.tenant, sample.domain) for sample in samples]
        labelled = await self._labels.resolve(dict.fromkeys(pairs), self._policies().config, timing.now)
        queues = {pair: series.key for pair, series in labelled.items()}
        jobs = [make_job(sample, queues[pair], timing) for sample, pair in zip(samples, pairs, strict=True)]
        self.arrivals.count("too_old", jobs.count(None))
        self._metrics.overflowed.inc(sum(OTHER in labelled[pair] for pair in pairs))
        return jobs

    async def note(self, receipt: Receipt, jobs: int) -> None:
        """Counts what the store made of some jobs, and thins the inbox if they overfilled it."""
        self.arrivals.count("queued", jobs - receipt.duplicates)
        self.arrivals.count("duplicate", receipt.duplicates)
        self.arrivals.count("late_piece", receipt.late)
        self._depth, self._depth_time = receipt.depth, time.monotonic()
        if jobs > receipt.duplicates:
            self.queued.set()
        inbox = self._policies().config.inbox
        if inbox.when_full == "thin" and surplus(receipt.depth, inbox):
            await self._shedder.shed(inbox)

    async def depth(self) -> Depth:
        """As it was up to `DEPTH_LASTS` seconds ago."""
        if time.monotonic() > self._depth_time + DEPTH_LASTS:
            self._depth, self._depth_time = await self._store.depth(), time.monotonic()
        return self._depth

    async def is_full(self) -> bool:
        """Whether the sources must wait. Pieces of traces cannot be thinned, so too many of them always mean yes."""
        inbox, depth = self._policies().config.inbox, await self.depth()
        at_bounds = depth.jobs >= inbox.max_exchanges or depth.job_bytes >= inbox.max_megabytes * 2**20
        too_many_pieces = depth.traces >= inbox.max_exchanges or depth.trace_bytes >= inbox.max_megabytes * 2**20
        return too_many_pieces or (at_bounds and inbox.when_full == "pause")

    async def report_lag(self, writer: str, read_up_to: float, lasts: float) -> None:
        """Tells all replicas, for `lasts` seconds, that this one may have unread pieces from that time on."""
        now = time.time()
        self._own_read_up_to = float(read_up_to)
        report = ExpiringValue(
            _LAG_COLLECTION, writer, msgpack.encode(self._own_read_up_to), now + lasts, _MOST_REPLICAS
        )
        try:
            await self._store.put([report], now)
        except StoreUnavailable:
            self.reading_since = time.time()
            raise

    async def read_up_to(self) -> float:
        """The record time before which every replica has read its partitions."""
        reports = await self._store.list_latest(_LAG_COLLECTION, _MOST_REPLICAS, time.time())
        # Its own too: after an outage the reports in the store have expired.
        return min([self._own_read_up_to, *(msgpack.decode(value, type=float) for _, value in reports)])
