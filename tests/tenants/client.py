import asyncio
import json

from tests.support.sidecar import read_ledger


class Client:
    """Calls a running service with one token."""

    def __init__(self, running, token=None):
        self.running, self.store = running, running.service.store
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def call(self, method, path, body=None, status=200, **parameters):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        url = self.running.service.url + path
        async with self.running.client.request(
            method, url, data=data, params=parameters, headers=self.headers
        ) as reply:
            assert reply.status == status, await reply.text()
            return await (reply.json() if reply.content_type == "application/json" else reply.text())

    async def get(self, name, **parameters):
        return await self.call("GET", f"/api/{name}", **parameters)

    async def refusal(self, method, path, body, status, **parameters):
        return (await self.call(method, path, body, status, **parameters))["message"]

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not (found := await condition()):
                await asyncio.sleep(0.05)
        return found

    async def settled(self):
        """Waits until the inbox and the journal are empty, and returns the ledger."""

        async def is_empty():
            return not (await self.store.depth()).jobs and not await self.store.journal_length()

        await self.until(is_empty)
        return await read_ledger(self.store)

    async def send(self, *exchanges):
        reply = await self.call("POST", "/v1/exchanges", list(exchanges))
        await self.settled()
        return reply
