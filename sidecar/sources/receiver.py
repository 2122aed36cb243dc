"""What HTTP and gRPC share: the limits on requests, and the write to the inbox that comes before any reply."""

import asyncio
import io
import time
from collections.abc import AsyncIterator, Callable

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from sidecar.core.records import Format, Reading, Record
from sidecar.http.access import Caller, Refused
from sidecar.pipeline.intake import Intake
from sidecar.sources.bodies import BodyLimits, Grow
from sidecar.traces import MAX_RECORD_BYTES

_REASONS = {400: "malformed", 413: "too_large"}
_UPLOAD_TIMEOUT = 30
_READ_INLINE_BELOW = 32 * 1024


class RecordReceiver:
    def __init__(self, intake: Callable[[], Intake]) -> None:
        self.intake = intake
        self._bodies = BodyLimits()

    async def receive(self, format: Format, caller: Caller, chunks: AsyncIterator[bytes]) -> Reading:
        """Raises Refused or StoreUnavailable. `chunks` raises Refused for a body that cannot be unpacked."""
        intake = self.intake()
        if await intake.is_full():
            raise Refused(503, "the inbox is full; try again")
        async with self._bodies.hold() as grow:
            try:
                body = await _joined(chunks, grow)
            except TimeoutError:
                raise Refused(408, f"the body did not arrive within {_UPLOAD_TIMEOUT} s") from None
            except Refused as refusal:
                if reason := _REASONS.get(refusal.status):
                    intake.arrivals.count("rejected", 1, reason)
                raise
            records = [Record(body, format, time.time(), tenant=caller.tenant)]
            small = len(body) < _READ_INLINE_BELOW
            reading = intake.read(records) if small else await asyncio.to_thread(intake.read, records)
            await intake.write(reading)
        if reading.rejects and not (reading.samples or reading.pieces or reading.unsampled):
            raise Refused(413 if reading.rejects[0].reason == "too_large" else 400, reading.rejects[0].detail)
        return reading


async def _joined(chunks: AsyncIterator[bytes], grow: Grow) -> bytes:
    body, time_left = io.BytesIO(), float(_UPLOAD_TIMEOUT)
    while True:
        # The time that a body waits for room is not the sender's fault.
        began = time.monotonic()
        async with asyncio.timeout(time_left):
            chunk = await anext(chunks, None)
        if chunk is None:
            return body.getvalue()
        time_left -= time.monotonic() - began
        body.write(chunk)
        if body.tell() > MAX_RECORD_BYTES:
            raise Refused(413, f"the body is over {MAX_RECORD_BYTES >> 20} MiB when unpacked; send less at a time")
        await grow(body.tell())


def otlp_reply(format: Format, reading: Reading) -> Message:
    reply = ExportTraceServiceResponse() if format == Format.OTLP_TRACES else ExportLogsServiceResponse()
    if reading.rejects:
        reply.partial_success.error_message = reading.rejects[0].detail
    return reply
