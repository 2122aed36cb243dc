import time
from contextlib import AsyncExitStack
from uuid import uuid4

import pytest

from sidecar.config import Config
from sidecar.judging import pool
from sidecar.store import open_store
from tests.sampling.rig import MIDNIGHT, MarkerJudge, Rig


@pytest.fixture
async def rig(monkeypatch, data_dir):
    """`await rig(budget=...)` starts a `Rig` just after midnight UTC. Each has a store of its own."""
    clock = [MIDNIGHT + 360.0]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    monkeypatch.setattr(pool, "make_judge", MarkerJudge)
    async with AsyncExitStack() as stack:

        async def start(**config):
            clock[0] = MIDNIGHT + 360.0
            monkeypatch.setenv("TCVA_DATA_DIR", str(data_dir / uuid4().hex))
            checked = Config.model_validate({"judge": "paid", "retention": {"text": 0}} | config)
            return Rig(await stack.enter_async_context(open_store(checked)), checked, clock)

        yield start
