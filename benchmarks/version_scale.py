"""What a canary in each of 1,000 series costs the leader, and how quickly the API compares it.

uv run python -m benchmarks.version_scale
"""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from benchmarks.alert_scale import NOW, commit, traffic
from sidecar.alerts.version_projection import VersionProjection
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.console.api.versions import compare_versions, versions
from sidecar.console.request import ApiRequest, Query
from sidecar.core.series import Series
from sidecar.core.time import DAY, HOUR
from sidecar.http.access import Caller
from sidecar.ledger import pages
from sidecar.store import open_store
from tests.support.services import Redis

EVERYONE = [Series(f"tenant-{index}", f"domain-{index % 10}") for index in range(1000)]
ASKED = {"baseline": "v1", "candidate": "v2"}
REQUESTS = {
    "compare, one series": (compare_versions, ASKED | EVERYONE[0]._asdict()),
    "compare, a domain of 100": (compare_versions, ASKED | {"domain": "domain-0"}),
    "compare, all series": (compare_versions, ASKED),
    "compare, a version with no answers": (compare_versions, ASKED | {"candidate": "v3"}),
    "compare, a domain of 100 since 3h": (compare_versions, ASKED | {"domain": "domain-0", "since": "3h"}),
    "versions": (versions, {}),
}


async def measure(config):
    policies, model = Policies(config), EVERYONE[0]
    entries = [
        replace(entry, prompt_version="v2" if entry.time > NOW - 3 * HOUR and index % 10 == 0 else "v1")
        for index, entry in enumerate(traffic(model, NOW - 7 * DAY, 7 * DAY))
    ]
    async with open_store(config) as store:
        await commit(store, await pages.fold(store, entries))
        await commit(store, await pages.compact(store, model, 396 * DAY, NOW))
        ledger = await store.read_folder(pages.Page(0, 0).place(model)[0])
        for series in EVERYONE:
            copies = {pages.Page.from_name(name).place(series): page for name, page in ledger.items()}
            await commit(store, copies | {(pages.SERIES_FOLDER, series.key): b""})
        projection, began = VersionProjection(), time.process_time()
        news = [
            replace(entries[0], prompt_version=name, **each._asdict()) for each in EVERYONE for name in ASKED.values()
        ]
        for step in range(8):
            await commit(store, await projection.advance(store, [] if step else news, policies, NOW + 30 * step, True))
        print(f"Checking one series: {(time.process_time() - began) / len(EVERYONE) * 1e3:.0f} ms of CPU")
        for name, (endpoint, query) in REQUESTS.items():
            began = time.process_time()
            await endpoint(ApiRequest(store, policies, Query(**query), NOW, Caller(None)))
            print(f"{name}: {(time.process_time() - began) * 1e3:.0f} ms of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Redis(Path(folder)) as redis:
        os.environ["TCVA_DATA_DIR"] = folder
        asyncio.run(measure(Config(redis={"url": redis.url})))
