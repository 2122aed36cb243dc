"""Where the demo sends its traces, and the sidecar that it watches."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from typing import Any

import aiohttp
from google.rpc.status_pb2 import Status

from sidecar.config.kafka import KafkaConfig
from sidecar.core.errors import UserError

Send = Callable[[bytes], Awaitable[object]]
"""Takes an OTLP export request. Raises UserError."""

_PROTOBUF = "application/x-protobuf"
_RETRYABLE = (429, 502, 503, 504)
_PATIENCE = 30
"""Seconds for a server that is starting, restarting or busy."""


class _Refusal(UserError):
    """The server is there, and will not do that."""


class Server:
    """A sidecar, or any receiver of OTLP over HTTP."""

    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session, self.url = session, url.rstrip("/")

    async def send(self, request: bytes) -> None:
        await self._call("POST", "/v1/traces", {"Content-Type": _PROTOBUF}, data=request)

    async def api(self, name: str, **parameters: str) -> Any:
        reply = await self._call("GET", f"/api/{name}", {}, params=parameters)
        if reply.content_type != "application/json":
            raise _Refusal(f"{self.url} is not a sidecar: its API answered with {reply.content_type}")
        return await reply.json()

    async def is_sidecar(self) -> bool:
        try:
            await self.api("overview")
        except _Refusal:
            return False
        return True

    async def _call(self, method: str, path: str, headers: dict[str, str], **more: Any) -> aiohttp.ClientResponse:
        if token := os.environ.get("TCVA_TOKEN", "").strip():
            headers = headers | {"Authorization": f"Bearer {token}"}
        give_up = time.monotonic() + _PATIENCE
        while True:
            try:
                reply = await self._session.request(
                    method, self.url + path, headers=headers, allow_redirects=False, **more
                )
                body = await reply.read()
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = f"cannot reach {self.url}: {error or 'it does not answer'}"
            else:
                if reply.status < 300:
                    return reply
                said = (
                    Status.FromString(body).message
                    if reply.content_type == _PROTOBUF
                    else body[:200].decode(errors="replace")
                )
                problem = f"{self.url}{path} answered {reply.status}: {said}"
                if reply.status not in _RETRYABLE:
                    raise _Refusal(problem + ". The demo sends the token in TCVA_TOKEN" * (reply.status == 401))
            if time.monotonic() > give_up:
                raise UserError(problem)
            await asyncio.sleep(1)


@asynccontextmanager
async def kafka_sender(config: KafkaConfig, topic: str) -> AsyncIterator[Send]:
    from sidecar.kafka.clients import explained, open_producer

    def send(request: bytes) -> None:
        with explained(config):
            producer.send(topic, request).get(_PATIENCE)

    with closing(await asyncio.to_thread(open_producer, config, compression_type="zstd")) as producer:
        yield lambda request: asyncio.to_thread(send, request)
