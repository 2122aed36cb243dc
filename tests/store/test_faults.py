"""Redis that is down, full, guarded or replaced."""

import asyncio

import pytest
import trustme

from sidecar.config import Config
from sidecar.core.errors import StoreUnavailable
from sidecar.store import make_store, open_store
from tests.support import installers
from tests.support.services import Redis, Service, free_port, wait_for


async def status_becomes(sidecar, path, status):
    async def reached():
        return (await sidecar.request(path)).status == status

    await sidecar.until(reached)


async def test_an_outage_is_waited_out_from_the_start_and_in_mid_run(serve, llm, started, tmp_path):
    redis = started(Redis(tmp_path / "redis", "--appendfsync", "always"))
    redis.kill()
    sidecar = await serve(wait=False, redis=redis.url)
    assert [(await sidecar.request(path)).status for path in ("/healthz", "/readyz")] == [200, 503]
    assert (await sidecar.post({})).status == 503
    await asyncio.to_thread(redis.start)
    await status_becomes(sidecar, "/readyz", 200)

    llm.play(delay=1)
    await sidecar.post({})
    await sidecar.until(lambda: llm.in_flight)
    redis.kill()
    await status_becomes(sidecar, "/readyz", 503)
    refused = await sidecar.post({})
    assert (refused.status, refused.headers["Retry-After"]) == (503, "2")
    await sidecar.until(lambda: llm.graded)
    await asyncio.to_thread(redis.start)
    assert await sidecar.ended(1) == {"judged": 1}
    assert llm.calls == 1


async def test_a_full_redis_refuses_new_work_and_drains_the_old(serve, llm, started, tmp_path):
    redis = started(Redis(tmp_path / "redis"))
    llm.play(always=401)
    sidecar = await serve(redis=redis.url)
    await sidecar.post(*({"answer": f"Room {n} is blue."} for n in range(5)))
    redis.client().config_set("maxmemory", 1)
    assert (await sidecar.post({})).status == 503
    await status_becomes(sidecar, "/readyz", 503)
    llm.play()
    assert await sidecar.ended(5) == {"judged": 5}


async def test_tls_client_certificate_and_password(started, tmp_path, monkeypatch):
    authority, port = trustme.CA(), free_port()
    ca, both = tmp_path / "ca.pem", tmp_path / "both.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    tls = ["--tls-port", port, "--tls-cert-file", both, "--tls-key-file", both, "--tls-ca-cert-file", ca]
    started(Redis(tmp_path / "redis", *tls, "--requirepass", "right-secret"))
    section = {"url": f"rediss://127.0.0.1:{port}", "ca_file": ca, "cert_file": both, "password": {"env": "PASSWORD"}}

    monkeypatch.setenv("PASSWORD", "right-secret")
    async with open_store(Config(redis=section)) as store:
        assert await store.warnings() == []
    with pytest.raises(StoreUnavailable, match="certificate verify failed"):
        await make_store(Config(redis=section | {"ca_file": None})).open()
    monkeypatch.setenv("PASSWORD", "wrong-secret")
    with pytest.raises(StoreUnavailable, match="refused the password"):
        await make_store(Config(redis=section)).open()


async def test_unsafe_settings_are_named(started, tmp_path):
    redis = started(Redis(tmp_path, "--appendonly", "no", "--maxmemory-policy", "allkeys-lru"))
    async with open_store(Config(redis=redis.url)) as store:
        persistence, eviction = await store.warnings()
    assert "appendonly yes" in persistence
    assert "noeviction" in eviction


class Sentinel(Service):
    def __init__(self, folder, primary):
        super().__init__(folder)
        rules = [f"monitor main 127.0.0.1 {primary.port} 1", "down-after-milliseconds main 1000"]
        rules += ["failover-timeout main 3000"]
        (self.folder / "sentinel.conf").write_text("".join(f"sentinel {rule}\n" for rule in rules))

    def command(self):
        return [installers.redis_server(), "sentinel.conf", "--sentinel", "--bind", "127.0.0.1", "--port", self.port]


async def test_sentinel_fails_over(serve, started, tmp_path):
    primary = started(Redis(tmp_path / "primary", "--repl-diskless-sync-delay", "0"))
    replica = started(Redis(tmp_path / "replica", "--replicaof", "127.0.0.1", primary.port))
    wait_for(lambda: replica.client().info()["master_link_status"] == "up")
    sentinel = started(Sentinel(tmp_path / "sentinel", primary))
    sidecar = await serve(redis={"sentinel": {"hosts": [sentinel.address], "service": "main"}})
    await sidecar.post({"id": "before"})
    await sidecar.ended(1)
    written = primary.client().info()["master_repl_offset"]
    wait_for(lambda: replica.client().info()["master_repl_offset"] >= written and "+slave" in sentinel.log())
    primary.kill()

    async def accepted():
        return (await sidecar.post({"id": "before"}, {"id": "after"})).status == 200

    await sidecar.until(accepted)
    assert await sidecar.ended(2) == {"judged": 2}
