"""A Redis that has lost keys."""

import pytest

from sidecar.config import Config
from sidecar.store import open_store
from sidecar.store.inbox import Depth, FinishedJob
from sidecar.store.traces import Closing
from tests.store.test_inbox import NOW, at, job, lease_keys
from tests.store.test_traces import piece
from tests.support.kafka import unique


async def fill(store):
    await store.accept([job("paused", "p")], [], at())
    await store.release(await lease_keys(store), paused_until=NOW + 5)
    await store.accept([job(f"{queue}{n}", queue, 500 * n) for queue in "ab" for n in range(3)], [piece("p")], at())
    await lease_keys(store, 3)


async def drain(store):
    """Returns the keys that ended."""
    keys = await lease_keys(store, seconds=60)
    await store.finish([FinishedJob(key, b"") for key in keys], at(60))
    await store.close_traces([Closing(trace) for trace in await store.lease_traces(9, at(60), NOW + 63)], at(60))
    return set(keys)


async def test_whichever_key_is_lost_every_job_still_ends_and_no_text_is_left(redis):
    client, lost = redis.client(), 0
    while True:
        prefix = unique("test")
        async with open_store(Config(redis={"url": redis.url, "prefix": prefix})) as store:
            await fill(store)
            assert not await store.repair(NOW)
            keys = sorted(client.keys(f"{prefix}:*"))
            if lost == len(keys):
                break
            client.delete(keys[lost])
            await store.accept([job("later", "a")], [], at())
            await store.repair(NOW)
            assert await drain(store) == {"paused", "later", "a0", "a1", "a2", "b0", "b1", "b2"}, keys[lost]
            await store.repair(NOW)
            assert await store.depth() == Depth(0, 0, 0, 0), keys[lost]
            assert not [key for kind in ("jobs", "lane", "trace") for key in client.keys(f"{prefix}:{kind}:*")]
        lost += 1
    assert lost > 10


@pytest.mark.parametrize("key", ["jobs:place", "jobs:body"])
async def test_the_service_goes_on_and_reports_the_loss(serve, llm, redis, redis_config, key, monkeypatch):
    monkeypatch.setattr("sidecar.app.store_health._REPAIR_EVERY", 0)
    monkeypatch.setattr("sidecar.pipeline.worker.LEASE", 1)
    llm.play(always=503)
    sidecar = await serve(redis=redis_config, judge=llm.judge | {"max_concurrency": 2})
    await sidecar.post(*({"answer": f"Room {n} is blue."} for n in range(20)))
    await sidecar.until(lambda: llm.calls)
    redis.client().delete(f"{redis_config['prefix']}:{key}")
    await sidecar.until(lambda: sidecar.metric("tcva_store_repairs_total"))
    llm.play()
    await sidecar.post({"tenant": "later"})
    ended = await sidecar.ended(21)
    assert ended.total() == 21
    assert ended.keys() == ({"judged"} if key == "jobs:place" else {"judged", "failed:unreadable"})
