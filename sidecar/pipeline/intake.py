"""The entry point for all sources: reads records, samples and labels them, and writes them to the inbox."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec import msgpack

from sidecar.config.policy import Policies
from sidecar.core.errors import StoreUnavailable
from sidecar.core.records import Reading, Record, Sample
from sidecar.core.series import Series
from sidecar.pipeline.jobs import make_job, within_horizon
from sidecar.pipeline.label_caps import LabelCaps, is_overflow
from sidecar.pipeline.recorder import Recorder
from sidecar.pipeline.shedding import Shedder, is_over_limits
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
        self._feedback = recorder.feedback
        self._extra_parts: Counter[str] = Counter()
        self._own_read_up_to = math.inf
        self.reading_since = time.time()
        """When this replica started, or when the store's last outage ended.

        Kafka partitions could not catch up before that.
        """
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
        """Parses and samples records. It uses CPU but does no I/O, and any thread may call it."""
        timing, records = self.timing(), list(records)
        recent = [record for record in records if not timing.is_too_old(record.time)]
        reading = self.reader.read(recent)
        reading.too_old = len(records) - len(recent)
        policies, samples, reading.samples = self._policies(), reading.samples, []
        for sample in samples:
            (reading.samples if sample.always_judge or policies.is_sampled(sample) else reading.left_out).append(sample)
        reading.unsampled += len(reading.left_out)
        return reading

    async def write(self, reading: Reading, writer: str = "") -> int:
        """Writes to the inbox and returns this writer's serial number.

        The number rises by one with each call. Any other step means that the store has lost writes.
        """
        samples, pieces = reading.samples, reading.pieces
        thumbed = [sample for sample in (*samples, *reading.left_out) if sample.thumb]
        # Large batches go in parts, so that no single step holds the store up.
        receipts = []
        for start in range(0, max(len(samples), len(pieces), 1), _WRITTEN_AT_ONCE):
            part = slice(start, start + _WRITTEN_AT_ONCE)
            jobs = [job for job in await self.jobs(samples[part]) if job]
            receipts.append(await self._store.accept(jobs, pieces[part], self.timing(), writer))
            await self.note(receipts[-1], len(jobs))
        for start in range(0, len(reading.left_out), _WRITTEN_AT_ONCE):
            await self.hold(reading.left_out[start : start + _WRITTEN_AT_ONCE])
        for start in range(0, len(thumbed), _WRITTEN_AT_ONCE):
            await self._feedback.receive_with_exchanges(await self._labelled(thumbed[start : start + _WRITTEN_AT_ONCE]))
        self.arrivals.count("unsampled", reading.unsampled)
        self.arrivals.count("too_old", reading.too_old)
        for reject in reading.rejects:
            self.arrivals.count("rejected", 1, reject.reason)
        # The store numbers each part, so the loss of any part shows. The caller sees one step for the whole call.
        self._extra_parts[writer] += len(receipts) - 1
        return receipts[-1].serial - self._extra_parts[writer]

    async def jobs(self, samples: Sequence[Sample]) -> list[Job | None]:
        """A job for each sample. None for one older than `inbox.horizon`, since it could be an unnoticed duplicate."""
        timing, pairs = self.timing(), [Series(sample.tenant, sample.domain) for sample in samples]
        labelled = await self._labels.resolve(dict.fromkeys(pairs), self._policies(), timing.now)
        queues = {pair: series.key for pair, series in labelled.items()}
        weighted = map(self._policies().weighted, samples)
        jobs = [make_job(sample, queues[pair], timing) for sample, pair in zip(weighted, pairs, strict=True)]
        self.arrivals.count("too_old", jobs.count(None))
        self._metrics.overflowed.inc(sum(is_overflow(labelled[pair]) for pair in pairs))
        return jobs

    async def hold(self, left_out: Sequence[Sample]) -> None:
        """Holds what `sample_rate` has left out, where the config asks for that."""
        policies = self._policies()
        if wanted := [sample for sample in left_out if policies.of(sample.tenant, sample.domain).hold_unsampled]:
            await self._feedback.hold(await self._labelled(wanted))

    async def _labelled(self, samples: Sequence[Sample]) -> list[tuple[Sample, Series]]:
        """Those that are not too old, each with its series."""
        timing = self.timing()
        dated = [each for sample in samples if (each := within_horizon(sample, timing))]
        pairs = [Series(sample.tenant, sample.domain) for sample in dated]
        labelled = await self._labels.resolve(dict.fromkeys(pairs), self._policies(), timing.now)
        return [(sample, labelled[pair]) for sample, pair in zip(dated, pairs, strict=True)]

    async def note(self, receipt: Receipt, jobs: int) -> None:
        """Counts the jobs that the store queued or dropped, and sheds load if the inbox is now too full."""
        self.arrivals.count("queued", jobs - receipt.duplicates)
        self.arrivals.count("duplicate", receipt.duplicates)
        self._depth, self._depth_time = receipt.depth, time.monotonic()
        if jobs > receipt.duplicates:
            self.queued.set()
        inbox = self._policies().config.inbox
        if inbox.when_full == "thin" and is_over_limits(receipt.depth, inbox):
            await self._shedder.shed(inbox)

    async def depth(self) -> Depth:
        """The size of the inbox, cached for `DEPTH_LASTS` seconds."""
        if time.monotonic() > self._depth_time + DEPTH_LASTS:
            self._depth, self._depth_time = await self._store.depth(), time.monotonic()
        return self._depth

    async def is_full(self) -> bool:
        """Whether the sources must wait.

        Pieces of traces cannot be shed, so too many of them always make sources wait.
        """
        inbox, depth = self._policies().config.inbox, await self.depth()
        at_bounds = depth.jobs >= inbox.max_exchanges or depth.job_bytes >= inbox.max_megabytes * 2**20
        too_many_pieces = depth.traces >= inbox.max_exchanges or depth.trace_bytes >= inbox.max_megabytes * 2**20
        return too_many_pieces or (at_bounds and inbox.when_full == "pause")

    async def report_lag(self, writer: str, read_up_to: float, lasts: float) -> None:
        """Tells all replicas that this one may have unread spans newer than `read_up_to`.

        It expires after `lasts` seconds.
        """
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
        # Include this replica's own position, since the reports in the store expire during an outage.
        return min([self._own_read_up_to, *(msgpack.decode(value, type=float) for _, value in reports)])
