"""An older replica during a rolling upgrade, after a newer one has migrated the store."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from sidecar.app.service import Service
from sidecar.config import Config
from sidecar.core import loops
from sidecar.core.errors import UserError
from sidecar.store.base import FORMAT_VERSION

NEWER = FORMAT_VERSION + 1


class SQLiteBackEnd:
    section = {}

    def __init__(self, request):
        self.path = request.getfixturevalue("data_dir") / "tcva.sqlite3"

    def set_format(self, version):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("UPDATE settings SET value = ? WHERE name = 'format'", (version,))

    def contents(self):
        with closing(sqlite3.connect(self.path)) as db:
            return list(db.iterdump())


class RedisBackEnd:
    def __init__(self, request):
        self.section = {"redis": request.getfixturevalue("redis_config")}
        self.client, self.prefix = request.getfixturevalue("redis").client(), self.section["redis"]["prefix"]

    def set_format(self, version):
        self.client.hset(f"{self.prefix}:settings", "format", version)

    def contents(self):
        return {key: self.client.dump(key) for key in self.client.keys(f"{self.prefix}:*")}


@pytest.mark.parametrize("back_end", [SQLiteBackEnd, RedisBackEnd])
async def test_an_older_replica_writes_nothing_and_loses_nothing(back_end, request, serve, llm, caplog, monkeypatch):
    monkeypatch.setattr(loops, "_last_warned", {})
    store = back_end(request)
    replica = await serve(**store.section)
    llm.play(delay=0.5)
    await replica.post({"id": "in flight"})
    await replica.until(lambda: llm.in_flight)

    store.set_format(NEWER)
    migrated = store.contents()
    assert (await replica.post({"id": "refused"})).status == 503
    await replica.until(lambda: llm.graded and replica.metric("tcva_store_up") == 0)
    await asyncio.sleep(1)
    assert (await replica.request("/readyz")).status == 503
    assert (await replica.request("/healthz")).status == 200
    with pytest.raises(UserError, match=f"format {NEWER}"):
        await asyncio.wait_for(Service(Config(listen="127.0.0.1:0", **store.section)).run(), 10)
    assert store.contents() == migrated
    assert "upgrade the sidecar" in caplog.text
    assert "unexpected" not in caplog.text

    store.set_format(FORMAT_VERSION)
    assert await replica.ended(1) == {"judged": 1}
