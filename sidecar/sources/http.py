"""Traces and plain exchanges over HTTP."""

from collections.abc import AsyncIterator
from functools import partial

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from sidecar.core.records import Format, Reading
from sidecar.http.access import Refused
from sidecar.http.app import CALLER
from sidecar.http.replies import encoded_reply
from sidecar.pipeline.intake import Intake
from sidecar.sources.receiver import RecordReceiver, otlp_reply

_PATHS = {"/v1/traces": Format.OTLP_TRACES, "/v1/logs": Format.OTLP_LOGS, "/v1/exchanges": Format.JSON}
_REJECTS_SHOWN = 20


class HTTPSource:
    def __init__(self, receiver: RecordReceiver) -> None:
        self._receiver = receiver

    def routes(self) -> list[web.RouteDef]:
        return [web.post(path, partial(self._receive, format)) for path, format in _PATHS.items()]

    async def _receive(self, format: Format, request: web.Request) -> web.Response:
        reading = await self._receiver.receive(format, request[CALLER], _chunks(request))
        if format == Format.JSON:
            return _plain_reply(reading, self._receiver.intake())
        return encoded_reply(request, otlp_reply(format, reading), 200)


async def _chunks(request: web.Request) -> AsyncIterator[bytes]:
    try:
        async for chunk in request.content.iter_any():
            yield chunk
    except (web.RequestPayloadError, HttpProcessingError):
        raise Refused(400, "the body cannot be unpacked as its Content-Encoding says") from None


def _plain_reply(reading: Reading, intake: Intake) -> web.Response:
    timing = intake.timing()
    too_old = sum(timing.is_too_old(sample.time) for sample in reading.samples)
    counts = {"accepted": len(reading.samples) - too_old, "unsampled": reading.unsampled, "too_old": too_old}
    errors = [{"reason": reject.reason, "detail": reject.detail} for reject in reading.rejects[:_REJECTS_SHOWN]]
    return web.json_response(counts | {"rejected": len(reading.rejects), "errors": errors})
