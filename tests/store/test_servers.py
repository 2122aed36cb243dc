"""Clusters, failovers behind one address, and servers that are too old."""

import asyncio
import sqlite3

import pytest

from sidecar.app.service import Service
from sidecar.config import Config
from sidecar.core.errors import StoreUnavailable, UserError
from sidecar.store import open_store
from sidecar.store.inbox import Job, Timing
from tests.support.kafka import unique
from tests.support.services import Redis, free_port

TIMING = Timing(1_800_000_000.0, 60)


async def queue(store, key):
    return await store.accept([Job(key, "queue", TIMING.now, b"body")], [], TIMING)


async def refusal(**config):
    with pytest.raises(UserError) as raised:
        await asyncio.wait_for(Service(Config(listen="127.0.0.1:0", **config)).run(), 30)
    return str(raised.value)


async def test_the_service_runs_on_a_cluster(serve, cluster):
    sidecar = await serve(redis={"url": cluster.url, "cluster": True, "prefix": unique("test")})
    await sidecar.post(*({"answer": f"Room {n} is blue."} for n in range(150)))
    assert await sidecar.ended(150) == {"judged": 150}


async def test_no_step_runs_on_a_slot_that_is_half_moved(cluster):
    prefix = unique("test")
    async with open_store(Config(redis={"url": cluster.url, "cluster": True, "prefix": prefix})) as store:
        await queue(store, "before")
        slot = cluster.nodes[0].client().execute_command("CLUSTER", "KEYSLOT", prefix)
        nodes = cluster.nodes if slot < 8192 else cluster.nodes[::-1]
        source, target = (node.client().execute_command for node in nodes)
        target("CLUSTER", "SETSLOT", slot, "IMPORTING", source("CLUSTER", "MYID"))
        source("CLUSTER", "SETSLOT", slot, "MIGRATING", target("CLUSTER", "MYID"))
        keys = sorted(source("CLUSTER", "GETKEYSINSLOT", slot, 10_000), key=lambda key: key.endswith(b"settings"))
        for some in (keys[:-1], keys[-1:]):
            source("MIGRATE", "127.0.0.1", nodes[1].port, "", 0, 5000, "KEYS", *some)
            with pytest.raises(StoreUnavailable):
                await queue(store, "during")
        for node in (target, source):
            node("CLUSTER", "SETSLOT", slot, "NODE", target("CLUSTER", "MYID"))
        assert (await queue(store, "after")).depth.jobs == 2


async def test_the_wrong_kind_of_server_is_named(cluster, redis):
    assert "set `redis.cluster: true`" in await refusal(redis=cluster.url)
    assert "remove `redis.cluster`" in await refusal(redis={"url": redis.url, "cluster": True})


async def test_a_server_that_is_too_old_is_refused_before_any_write(started, tmp_path, monkeypatch):
    redis = started(Redis(tmp_path / "redis", "--rename-command", "ZRANDMEMBER", ""))
    assert "older than 6.2" in await refusal(redis=redis.url)
    assert redis.client().dbsize() == 0
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "3.35 or newer" in await refusal()


async def test_writes_follow_an_address_that_moves_to_the_new_primary(started, tmp_path):
    old, new = started(Redis(tmp_path / "old")), started(Redis(tmp_path / "new"))
    address = old.port
    async with open_store(Config(redis=old.url)) as store:
        await asyncio.gather(*(queue(store, f"before{n}") for n in range(8)))
        # Open connections stay with the old server, as they do when a DNS name changes.
        admin = old.client(single_connection_client=True)
        admin.config_set("port", free_port())
        admin.replicaof("127.0.0.1", new.port)
        new.client().config_set("port", address)
        with pytest.raises(StoreUnavailable, match="read-only"):
            await queue(store, "during")
        assert (await queue(store, "after")).duplicates == 0
