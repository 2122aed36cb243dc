"""One port for HTTP/1.1 and gRPC. A connection's first bytes show which it speaks."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import cast

from aiohttp import web

from sidecar.core.loops import log
from sidecar.http.refusals import Refusals

_HTTP2, _TLS = b"PRI * HTTP/2", b"\x16\x03"
_SILENT_FOR = 75

StreamHandler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Listener:
    def __init__(self, app: web.Application, http2: StreamHandler, refusals: Refusals) -> None:
        self._http2, self._refusals = http2, refusals
        self._runner = web.AppRunner(app, access_log=log, access_log_class=refusals.access_logger(), shutdown_timeout=2)
        self._server: asyncio.Server | None = None

    async def start(self, host: str, port: int) -> int:
        """Returns the port. Raises OSError."""
        await self._runner.setup()
        self._server = await asyncio.get_running_loop().create_server(lambda: _Opening(self._choose), host, port)
        return int(self._server.sockets[0].getsockname()[1])

    async def aclose(self) -> None:
        if self._server:
            self._server.close()
        await self._runner.cleanup()

    def _choose(self, opening: bytes) -> asyncio.Protocol | None:
        if opening.startswith(_HTTP2):
            return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._http2)
        if opening.startswith(_TLS):
            self._refusals.count("tls", 400, "this port has no TLS; use http:// or `insecure`, or put a proxy in front")
            return None
        return self._runner.server() if self._runner.server else None


class _Opening(asyncio.Protocol):
    """Reads a connection's first bytes, and hands it over with them."""

    def __init__(self, choose: Callable[[bytes], asyncio.Protocol | None]) -> None:
        self._choose, self._data = choose, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = asyncio.get_running_loop().call_later(_SILENT_FOR, transport.close)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._data += data
        if len(self._data) < len(_HTTP2) and _HTTP2.startswith(self._data):
            return
        self._timer.cancel()
        if (protocol := self._choose(self._data)) is None:
            self._transport.close()
            return
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(self._data)
