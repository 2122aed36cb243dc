"""OTLP over gRPC, under the same tokens and limits as over HTTP.

grpcio cannot take over an open connection, so its server listens on a loopback port of its own, and connections to the
sidecar's port are relayed there. It is loaded when the first one comes.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from typing import Any

from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import warn, warn_of_bug
from sidecar.core.records import Format
from sidecar.http.access import Access, Refused
from sidecar.http.refusals import Refusals
from sidecar.sources.receiver import RecordReceiver, otlp_reply
from sidecar.traces import MAX_RECORD_BYTES

_METHODS = {
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export": Format.OTLP_TRACES,
    "/opentelemetry.proto.collector.logs.v1.LogsService/Export": Format.OTLP_LOGS,
}
# Senders try again after UNAVAILABLE and DEADLINE_EXCEEDED, and drop the batch after the others.
_CODES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "UNIMPLEMENTED",
    408: "DEADLINE_EXCEEDED",
    413: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
_OPTIONS = [("grpc.max_receive_message_length", MAX_RECORD_BYTES), ("grpc.so_reuseport", 0)]
_NO_MESSAGE = f"its message is over {MAX_RECORD_BYTES >> 20} MiB, is packed with another method than gzip, or broke off"
_GRACE = 2
# A message's size is not known until it has been read whole.
_MESSAGES_AT_ONCE = 8


class GRPCSource:
    def __init__(self, receiver: RecordReceiver, access: Callable[[], Access], refusals: Refusals) -> None:
        self._receiver, self._access, self._refusals = receiver, access, refusals
        self._starting = asyncio.Lock()
        self._reading = asyncio.Semaphore(_MESSAGES_AT_ONCE)
        self._grpc: Any = None
        self._server: Any = None
        self._port = 0

    async def relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serves one HTTP/2 connection until either side ends it."""
        with closing(writer), suppress(OSError):
            inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", await self._start())
            await asyncio.gather(_copy(reader, inner_writer), _copy(inner_reader, writer))

    async def aclose(self) -> None:
        async with self._starting:
            if self._server:
                await self._server.stop(_GRACE)

    def service(self, details: Any) -> Any:
        """What grpcio asks for each call. Taking a stream lets the token be checked before the message is read."""
        return self._grpc.stream_unary_rpc_method_handler(partial(self._export, _METHODS.get(details.method)))

    async def _start(self) -> int:
        async with self._starting:
            if self._server is None:
                self._grpc = await asyncio.to_thread(import_module, "grpc")
                self._grpc.GenericRpcHandler.register(GRPCSource)
                self._server = self._grpc.aio.server(handlers=[self], options=_OPTIONS)
                self._port = self._server.add_insecure_port("127.0.0.1:0")
                await self._server.start()
        return self._port

    async def _export(self, format: Format | None, messages: object, context: Any) -> bytes:
        try:
            if format is None:
                raise Refused(404, "only traces and logs are taken")
            token = dict(context.invocation_metadata() or ()).get("authorization", "")
            caller = self._access().caller({"Authorization": token})
            async with self._reading:
                reading = await self._receiver.receive(format, caller, self._message(context))
            return otlp_reply(format, reading).SerializeToString()
        except Refused as refusal:
            status, message = refusal.status, str(refusal)
        except StoreUnavailable as error:
            warn("store", str(error))
            status, message = 503, "the store is not available; try again"
        except Exception as error:
            warn_of_bug(error)
            status, message = 500, "internal error; the sidecar's log has the details"
        self._refusals.count("grpc", status, _NO_MESSAGE if message == _NO_MESSAGE else "")
        context.set_code(self._grpc.StatusCode[_CODES.get(status, "INTERNAL")])
        context.set_details(message)
        return b""

    async def _message(self, context: Any) -> AsyncIterator[bytes]:
        """grpcio itself refuses a message that it cannot take, and does not tell the server why."""
        message = await context.read()
        if not isinstance(message, bytes):
            raise Refused(413, _NO_MESSAGE)
        yield message


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**18):
            writer.write(data)
            await writer.drain()
