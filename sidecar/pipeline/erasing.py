"""Deletes a tenant's conversations from the inbox, wherever they wait."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from sidecar.config.policy import Policies
from sidecar.core.series import OTHER, Series, short_label, tenant_prefix
from sidecar.pipeline import trace_memory
from sidecar.pipeline.jobs import sample_of
from sidecar.store.base import Store
from sidecar.store.inbox import Job, Timing
from sidecar.store.traces import Checkpoint, Closing
from sidecar.traces import TraceReader
from sidecar.traces.assembly.pieces import sender_prefix

T = TypeVar("T")


async def erase_waiting(store: Store, policies: Policies, tenant: str, timing: Timing) -> int:
    """Returns how many traces and exchanges it deleted. Traces go first, because they become exchanges."""
    count = await _erase_traces(store, TraceReader(policies), tenant, timing)
    count += await store.drop_queues(tenant_prefix(short_label(tenant)), timing)
    # Past the label caps, tenants share queues, and only a job's body says whose it is.
    shared = Series(OTHER, OTHER).key
    async for bodies in _pages(lambda cursor: store.scan_jobs(tenant_prefix(OTHER), cursor)):
        own = [key for key, body in bodies.items() if sample_of(Job(key, shared, 0, body)).tenant == tenant]
        count += await store.drop_jobs(own, timing)
    return count


async def _erase_traces(store: Store, reader: TraceReader, tenant: str, timing: Timing) -> int:
    count = 0
    async for traces in _pages(lambda cursor: store.scan_traces(cursor, timing)):
        memories = await trace_memory.recall(store, [trace.id for trace in traces], timing.now)
        # Unlike a whole closing, a checkpoint takes effect even if another piece has just arrived.
        closings = [
            Closing(trace, checkpoint=Checkpoint(list(trace.pieces), timing.now))
            for trace, earlier in zip(traces, memories, strict=True)
            if trace.id.startswith(sender_prefix(tenant)) or tenant in reader.tenants_of(trace.pieces.values(), earlier)
        ]
        _, applied = await store.close_traces(closings, timing)
        if not all(applied):
            # A replica took a checkpoint of its own in between.
            return count + sum(applied) + await _erase_traces(store, reader, tenant, timing)
        count += len(applied)
    return count


async def _pages(scan: Callable[[str], Awaitable[tuple[str, T]]]) -> AsyncIterator[T]:
    cursor = ""
    while True:
        cursor, page = await scan(cursor)
        yield page
        if not cursor:
            return
