"""Traces and plain exchanges over HTTP. The reply comes after the write to the inbox."""

import asyncio
import io
import time
from collections.abc import Callable
from functools import partial

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from sidecar.core.records import Format, Reading, Record
from sidecar.http.access import Refused
from sidecar.http.app import CALLER
from sidecar.http.replies import encoded_reply
from sidecar.pipeline.intake import Intake
from sidecar.sources.bodies import BodyLimits, Grow
from sidecar.traces import MAX_RECORD_BYTES

_PATHS = {"/v1/traces": Format.OTLP_TRACES, "/v1/logs": Format.OTLP_LOGS, "/v1/exchanges": Format.JSON}
_UPLOAD_TIMEOUT = 30
_READ_INLINE_BELOW = 32 * 1024
_REJECTS_SHOWN = 20


class HTTPSource:
    def __init__(self, intake: Callable[[], Intake]) -> None:
        self._intake = intake
        self._bodies = BodyLimits()

    def routes(self) -> list[web.RouteDef]:
        return [web.post(path, partial(self._receive, format)) for path, format in _PATHS.items()]

    async def _receive(self, format: Format, request: web.Request) -> web.Response:
        intake = self._intake()
        if await intake.is_full():
            raise Refused(503, "the inbox is full; try again")
        async with self._bodies.hold() as grow:
            body = await _body(request, intake, grow)
            records = [Record(body, format, time.time(), tenant=request[CALLER].tenant)]
            small = len(body) < _READ_INLINE_BELOW
            reading = intake.read(records) if small else await asyncio.to_thread(intake.read, records)
            await intake.write(reading)
        if reading.rejects and not (reading.samples or reading.pieces or reading.unsampled):
            raise Refused(413 if reading.rejects[0].reason == "too_large" else 400, reading.rejects[0].detail)
        return _plain_reply(reading, intake) if format == Format.JSON else _otlp_reply(request, format, reading)


async def _body(request: web.Request, intake: Intake, grow: Grow) -> bytes:
    body, time_left = io.BytesIO(), float(_UPLOAD_TIMEOUT)
    try:
        while not request.content.at_eof():
            # The time that a body waits for room is not the sender's fault.
            began = time.monotonic()
            async with asyncio.timeout(time_left):
                body.write(await request.content.readany())
            time_left -= time.monotonic() - began
            if body.tell() > MAX_RECORD_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_RECORD_BYTES)
            await grow(body.tell())
        return body.getvalue()
    except TimeoutError:
        raise Refused(408, f"the body did not arrive within {_UPLOAD_TIMEOUT} s") from None
    except web.HTTPRequestEntityTooLarge:
        intake.arrivals.count("rejected", 1, "too_large")
        raise Refused(
            413, f"the body is over {MAX_RECORD_BYTES // 2**20} MiB when unpacked; send less at a time"
        ) from None
    except (web.RequestPayloadError, HttpProcessingError):
        intake.arrivals.count("rejected", 1, "malformed")
        raise Refused(400, "the body cannot be unpacked as its Content-Encoding says") from None


def _plain_reply(reading: Reading, intake: Intake) -> web.Response:
    timing = intake.timing()
    too_old = sum(timing.is_too_old(sample.time) for sample in reading.samples)
    counts = {"accepted": len(reading.samples) - too_old, "unsampled": reading.unsampled, "too_old": too_old}
    errors = [{"reason": reject.reason, "detail": reject.detail} for reject in reading.rejects[:_REJECTS_SHOWN]]
    return web.json_response(counts | {"rejected": len(reading.rejects), "errors": errors})


def _otlp_reply(request: web.Request, format: Format, reading: Reading) -> web.Response:
    reply = ExportTraceServiceResponse() if format == Format.OTLP_TRACES else ExportLogsServiceResponse()
    if reading.rejects:
        reply.partial_success.error_message = reading.rejects[0].detail
    return encoded_reply(request, reply, 200)
