import asyncio
import threading

from sidecar.judging.pool import PooledJudge
from sidecar.telemetry.metrics import Metrics


async def test_work_that_waits_for_a_judge_to_load_leaves_threads_free():
    loaded = threading.Event()

    class SlowToLoad:
        concurrency = 100

        async def start(self):
            await asyncio.to_thread(loaded.wait)

    pooled = PooledJudge(SlowToLoad(), Metrics())
    waiting = asyncio.gather(*(pooled.start() for _ in range(100)))
    try:
        await asyncio.sleep(0)
        assert await asyncio.wait_for(asyncio.to_thread(lambda: "free"), 30) == "free"
    finally:
        loaded.set()
        await waiting
