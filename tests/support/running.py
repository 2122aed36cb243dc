import asyncio
import json

from prometheus_client import generate_latest

from sidecar.app.service import Service
from sidecar.config import load_config
from tests.support.sidecar import metric_sum, outcomes, read_ledger


class Running:
    """The service inside the test's own event loop."""

    def __init__(self, path, defaults, config, client):
        self.path, self.defaults, self.client = path, defaults, client
        self.write_config(**config)
        self.service = Service(load_config(path), path)
        self.task = asyncio.create_task(self.service.run())

    def write_config(self, **config):
        self.path.write_text(json.dumps(self.defaults | config))

    async def request(self, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        method = "GET" if body is None else "POST"
        async with self.client.request(method, self.service.url + path, data=body, headers=headers) as response:
            await response.read()
            return response

    async def post(self, *exchanges, **headers):
        defaults = {"question": "When?", "context": ["We open at 8 am."], "answer": "We open at 8 am."}
        body = "\n".join(json.dumps(defaults | each) for each in exchanges)
        return await self.request("/v1/exchanges", body, **headers)

    def metric(self, name, **labels):
        return metric_sum(generate_latest(self.service.metrics.registry).decode(), name, **labels)

    async def until(self, condition):
        async with asyncio.timeout(90):
            while not await condition() if asyncio.iscoroutinefunction(condition) else not condition():
                assert not self.task.done(), self.task.exception()
                await asyncio.sleep(0.02)

    async def ended(self, count):
        """The ledger's outcomes, once this replica has ended that many exchanges."""
        await self.until(lambda: self.metric("tcva_exchanges_total") >= count)
        return outcomes(await read_ledger(self.service.store))

    async def stop(self):
        self.service.stop.set()
        await self.task
