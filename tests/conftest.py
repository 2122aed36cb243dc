import logging
from contextlib import AsyncExitStack, ExitStack

import aiohttp
import pytest
from hypothesis import settings

from sidecar.config import Config
from sidecar.store import open_store
from tests.support import installers
from tests.support.kafka import Kafka, unique
from tests.support.kafka_source import Replica
from tests.support.running import Running
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Redis

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """Keeps every test away from the user's own data."""
    monkeypatch.setenv("TCVA_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture(autouse=True)
def log_level():
    """A command that runs inside the tests' process sets the level, which must not outlast its test."""
    yield
    logging.getLogger("tcva").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """Shared by the whole run: use topics and groups of your own. A test that stops a broker makes its own."""
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    """Shared by the whole run: use a prefix of your own, as `redis_config` does."""
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_config(redis):
    """The config's `redis` section for an empty store."""
    return {"url": redis.url, "prefix": unique("test")}


@pytest.fixture
def started():
    """`started(service)` starts a server for this test alone."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(scope="session")
def chromium():
    """The browser's path."""
    return installers.chromium()


@pytest.fixture(params=["sqlite", "redis"])
async def store(request):
    """An empty store on each back end in turn."""
    section = {"redis": request.getfixturevalue("redis_config")} if request.param == "redis" else {}
    async with open_store(Config.model_validate(section)) as opened:
        yield opened


@pytest.fixture
def llm(started):
    return started(ScriptedLLM())


@pytest.fixture
async def serve(tmp_path, llm):
    """`await serve(temperature=0.2)` starts a replica with the scripted judge."""
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(aiohttp.ClientSession())
        replicas = []

        async def start(wait=True, **config):
            defaults = {"listen": "127.0.0.1:0", "judge": llm.judge, "shutdown_grace": 0.2}
            running = Running(tmp_path / f"tcva{len(replicas)}.yaml", defaults, config, client)
            replicas.append(running)
            stack.push_async_callback(running.stop)
            await running.until(running.service.started.is_set if wait else lambda: running.service.url)
            return running

        yield start


@pytest.fixture
def replica():
    """`replica(config, inbox)` runs a source until the test ends."""
    replicas = []

    def start(*arguments, **options):
        replicas.append(Replica(*arguments, **options))
        return replicas[-1]

    yield start
    for each in replicas:
        each.ask_to_stop()
    for each in replicas:
        each.stop()
