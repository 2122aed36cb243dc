"""The inbox, the verdict cache, budgets and the ledger's documents, on Redis or on SQLite."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from platformdirs import user_data_path

from sidecar.config import Config
from sidecar.store.base import Store

__all__ = ["Store", "data_dir", "make_store", "open_store"]


def data_dir() -> Path:
    return Path(os.environ.get("TCVA_DATA_DIR") or user_data_path("tcva"))


def make_store(config: Config) -> Store:
    if config.redis:
        from sidecar.store.redis.store import RedisStore

        return RedisStore(config.redis)
    from sidecar.store.sqlite.store import SQLiteStore

    return SQLiteStore(data_dir())


@asynccontextmanager
async def open_store(config: Config) -> AsyncIterator[Store]:
    async with aclosing(make_store(config)) as store:
        await store.open()
        yield store
