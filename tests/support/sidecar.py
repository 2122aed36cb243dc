"""`tcva serve` as a process, and ways to see what it did."""

import asyncio
import json
import os
import sys
import urllib.error
import urllib.request
from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from sidecar.config import Config
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells, FacetKind
from sidecar.ledger.entries import decode_entry
from sidecar.store import make_store
from sidecar.store.sqlite.store import SQLiteStore
from tests.support.services import Service, http_get, wait_for


class Sidecar(Service):
    """`config` is the config file's content, less `listen`. Starting waits for /healthz, and `ready` for /readyz."""

    def __init__(self, folder, config, environment=None):
        super().__init__(folder)
        self.url = f"http://{self.address}"
        self.config_path = self.folder / "tcva.yaml"
        self.data_dir = self.folder / "data"
        self._environment = environment or {}
        self.configure(config)

    def configure(self, config):
        self.config = {"listen": self.address} | config
        draft = self.folder / "draft.yaml"
        draft.write_text(json.dumps(self.config))
        draft.replace(self.config_path)

    def command(self):
        return [sys.executable, "-m", "sidecar", "serve", "--config", self.config_path]

    def environment(self):
        return os.environ | {"TCVA_DATA_DIR": str(self.data_dir)} | self._environment

    def answers(self):
        return http_get(f"{self.url}/healthz")

    def ready(self):
        wait_for(lambda: self.request("/readyz")[0] == 200, f"/readyz; see {self.folder}/server.log")
        return self

    def request(self, path, body=None, headers=None):
        """The status and body of a GET, or with `body` of a POST."""
        request = urllib.request.Request(self.url + path, body, headers or {})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def post(self, *exchanges, headers=None):
        status, body = self.request("/v1/exchanges", "\n".join(map(json.dumps, exchanges)).encode(), headers)
        assert status == 200, body
        return json.loads(body)

    def metric(self, name, **labels):
        return metric_sum(http_get(f"{self.url}/metrics").decode(), name, **labels)

    def ledger(self):
        async def read():
            config = Config.model_validate(self.config)
            store = make_store(config) if config.redis else SQLiteStore(self.data_dir)
            try:
                return await read_ledger(store)
            finally:
                await store.aclose()

        return asyncio.run(read())


def metric_sum(exposition, name, **labels):
    """The sum of the samples that have the name and the labels."""
    lines = "\n".join(line for line in exposition.splitlines() if line.startswith(name)) + "\n"
    samples = [sample for family in text_string_to_metric_families(lines) for sample in family.samples]
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


async def read_ledger(store):
    """Counts by (tenant, domain, kind, name, reason, tally), the journal included. Spending and flags are left out."""
    while True:
        journal = await store.read_journal(10**9)
        parts = [(series, await pages.read_history(store, series)) for series in await pages.all_series(store)]
        if (await store.read_journal(0)).revision == journal.revision:
            break
    parts += [(entry.series, Cells.of([entry])) for entry in map(decode_entry, journal.entries)]
    counts = Counter()
    for series, cells in parts:
        for _, facet, tally, count in cells.rows():
            if facet.kind in (FacetKind.TALLY, FacetKind.UNSCORED, FacetKind.OUTCOME):
                counts[*series, facet.kind.value, facet.name, facet.reason, tally] += count
    return counts


def outcomes(ledger):
    """A ledger's exchanges by outcome, as `judged` or `skipped:reason`."""
    counts = Counter()
    for (_, _, kind, name, reason, _), count in ledger.items():
        if kind == FacetKind.OUTCOME:
            counts[f"{name}:{reason}" if reason else name] += count
    return counts
