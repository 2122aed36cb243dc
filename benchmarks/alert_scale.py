"""The cost of watching 1,000 series of five answers a minute and two criteria, with a month of ledger in Redis.

uv run python -m benchmarks.alert_scale [SERIES]
"""

import asyncio
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import numpy as np
from msgspec import msgpack

from benchmarks.alert_traffic import TALLIES, draw_kinds
from sidecar.alerts import repository
from sidecar.alerts.projection import AlertProjection
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.series import Series
from sidecar.core.time import DAY, HOUR, MINUTE
from sidecar.ledger import pages
from sidecar.ledger.entries import Entry
from sidecar.ledger.writer import LedgerWriter
from sidecar.store import open_store
from sidecar.store.inbox import FinishedJob, Timing
from tcva.judgement import Usage
from tcva.verdicts import Tally
from tests.support.services import Redis

RATE, MODELS, ROUND, MINUTES = 5, 4, 30, 10
NOW = 1_767_225_600 + 40 * DAY + 10 * HOUR + 25 * MINUTE
_TALLIES = [Tally(*row) for row in TALLIES.tolist()]
rng = np.random.default_rng(0)


def traffic(series, start, seconds, rate=RATE):
    count = rng.poisson(rate * seconds / MINUTE)
    kinds = draw_kinds(rng, rng.random((count, 2)) < (0.08, 0.05)).tolist()
    times, conversations = (start + seconds * rng.random(count)).tolist(), rng.integers(1, 2**32, count).tolist()
    labels = {
        "judge": "0123456789ab",
        "model": "gpt-4.1-mini",
        "prompt_version": "v12",
        "usage": Usage(1, 900, 60, 5e-4),
    }
    return [
        Entry(at, *series, {"faithfulness": _TALLIES[one], "relevance": _TALLIES[two]}, conversation=number, **labels)
        for at, (one, two), number in zip(times, kinds, conversations, strict=True)
    ]


async def commit(store, writes):
    await store.commit(await store.read_journal(0), writes)


async def fill(store, everyone):
    """A few series are folded and rolled up for real. The others get copies, which cost Redis as much."""
    for series in everyone[:MODELS]:
        await commit(store, await pages.fold(store, traffic(series, NOW - 31 * DAY, 31 * DAY)))
        await commit(store, await pages.compact(store, series, 396 * DAY, NOW))
    models = [await store.read_folder(pages.Page(0, 0).place(series)[0]) for series in everyone[:MODELS]]
    for index, series in enumerate(everyone):
        copies = {pages.Page.from_name(name).place(series): page for name, page in models[index % MODELS].items()}
        await commit(store, copies | {(pages.SERIES_FOLDER, series.key): b""})


class Measured(AlertProjection):
    written = 0

    async def advance(self, *arguments):
        writes = await super().advance(*arguments)
        self.written += sum(len(content or b"") for content in writes.values())
        return writes


async def measure(server, count):
    client, config = server.client(), Config(redis={"url": server.url})
    everyone = [Series(f"tenant-{index}", f"domain-{index % 10}") for index in range(count)]
    spent = {}

    @contextmanager
    def timed(name):
        def clocks():
            cpu = client.info("cpu")
            return np.array([time.process_time(), cpu["used_cpu_user"] + cpu["used_cpu_sys"]])

        before = clocks()
        yield
        spent[name] = spent.get(name, 0) + clocks() - before

    async with open_store(config) as store:
        await fill(store, everyone)
        print(f"A month of ledger: {client.info('memory')['used_memory'] / 1e6:.0f} MB of Redis", flush=True)
        projection, policies = Measured(), Policies(config)
        writer = LedgerWriter(store, [projection], lambda: policies)

        async def rounds(name, first, minutes, more=lambda series, now: []):
            for now in range(first + ROUND, first + minutes * MINUTE + 1, ROUND):
                entries = [each for one in everyone for each in traffic(one, now - ROUND, ROUND) + more(one, now)]
                await store.finish(
                    [FinishedJob(uuid4().hex, msgpack.encode(each)) for each in entries], Timing(now, DAY)
                )
                with timed(name):
                    await writer.fold(now)

        with timed("takeover"):
            await writer.fold(NOW)
        projection.written = 0
        await rounds("steady", NOW, MINUTES)
        written = projection.written / MINUTES
        await rounds("late", NOW + MINUTES * MINUTE, 2, lambda series, now: traffic(series, now - 23 * HOUR, ROUND))
        with timed("compact"):
            await writer.compact(everyone, NOW + HOUR)
        firing = len(await repository.read_firing(store))

    own, redis = spent["steady"] / (MINUTES * MINUTE) + spent["compact"] / HOUR
    print(f"Fold, roll-up and detector: {own:.1%} of a core, and {redis:.1%} in Redis")
    print(f"The detector writes {written / 1e6:.2f} MB a minute; {firing} alerts fire")
    print(f"While every series is also backfilled from 23 hours ago: {spent['late'][0] / (2 * MINUTE):.1%} of a core")
    print(f"Taking over the lease: {spent['takeover'][0]:.1f} s of CPU")
    print(f"Peak memory of this process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Redis(Path(folder)) as redis:
        asyncio.run(measure(redis, int(sys.argv[1]) if sys.argv[1:] else 1000))
