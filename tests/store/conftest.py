import pytest

from sidecar.config import Config
from sidecar.store import open_store
from tests.support.kafka import unique
from tests.support.services import RedisCluster, Valkey


@pytest.fixture(scope="session")
def valkey(tmp_path_factory):
    with Valkey(tmp_path_factory.mktemp("valkey")) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as servers:
        yield servers


@pytest.fixture(params=["sqlite", "redis", "valkey", "cluster"])
async def store(request):
    """An empty store on each kind of server in turn."""
    section = None
    if request.param != "sqlite":
        url = request.getfixturevalue(request.param).url
        section = {"url": url, "prefix": unique("test"), "cluster": request.param == "cluster"}
    async with open_store(Config(redis=section)) as opened:
        yield opened
