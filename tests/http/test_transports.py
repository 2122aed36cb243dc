"""gRPC and zstd on the sidecar's one port, and the count of what it refuses."""

import asyncio
import json
import subprocess
import sys

import grpc
import pytest
import zstandard
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from sidecar.core.records import Format, Record
from sidecar.traces import MAX_RECORD_BYTES
from tests.traces.builders import ANSWER, FACT, QUESTION, chat, event, otlp, plain, reader, says

TRACES = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
LOGS = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"


def send_with_the_sdk(url, token):
    provider = TracerProvider()
    exporter = OTLPSpanExporter(url, headers={"authorization": f"Bearer {token}"}, compression=grpc.Compression.Gzip)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps([says("system", FACT), says("user", QUESTION)]),
        "gen_ai.output.messages": json.dumps([says("assistant", ANSWER)]),
        "tenant.id": "birch",
        "padding": "x" * 5_000_001,  # Past gRPC's own default limit.
    }
    provider.get_tracer("app").start_span("chat", attributes=attributes).end()
    provider.shutdown()


@pytest.fixture
async def guarded(serve, monkeypatch):
    monkeypatch.setenv("ACME", "acme-secret")
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    return await serve(tenants={"acme": {"token": {"env": "ACME"}}}, traces={"settle": 0.1})


async def test_the_sdks_grpc_exporter_feeds_its_tokens_tenant(guarded):
    await asyncio.to_thread(send_with_the_sdk, guarded.service.url, "acme-secret")
    assert await guarded.ended(1) == {"judged": 1}
    assert guarded.metric("tcva_exchanges_total", tenant="acme") == 1


async def test_grpc_has_the_same_limits_and_each_refusal_is_counted(guarded):
    async with grpc.aio.insecure_channel(guarded.service.url.removeprefix("http://")) as channel:

        async def status(method, message, token="acme-secret", **options):
            call = channel.unary_unary(method)(message, metadata=[("authorization", f"Bearer {token}")], **options)
            return (await call.code()).name

        assert await status(LOGS, otlp(event("gen_ai.user.message", {"content": QUESTION}, 7)).value) == "OK"
        assert await status(TRACES, otlp(chat()).value, "wrong") == "UNAUTHENTICATED"
        assert await status(TRACES, b"\x0a\xff\xff") == "INVALID_ARGUMENT"
        assert await status(TRACES.replace("trace.v1.Trace", "metrics.v1.Metrics"), b"") == "UNIMPLEMENTED"
        for packing in (grpc.Compression.Gzip, grpc.Compression.NoCompression):
            assert await status(TRACES, bytes(MAX_RECORD_BYTES + 1), compression=packing) == "RESOURCE_EXHAUSTED"
    await guarded.until(lambda: guarded.metric("tcva_refused_requests_total", transport="grpc") == 5)
    assert [guarded.metric("tcva_refused_requests_total", status=code) for code in ("400", "401", "404")] == [1, 1, 1]


async def test_http_takes_zstd_and_counts_what_it_refuses(serve, caplog):
    caplog.set_level("WARNING", "tcva")
    sidecar = await serve()
    packed = zstandard.compress(otlp(chat()).value)
    assert (await sidecar.request("/v1/traces", packed, Content_Encoding="zstd")).status == 200
    huge = zstandard.compress(bytes(MAX_RECORD_BYTES + 1))
    assert (await sidecar.request("/v1/traces", huge, Content_Encoding="zstd")).status == 413
    assert (await sidecar.request("/v1/metrics", packed)).status == 404
    assert (await sidecar.post({}, Origin="http://other.test")).status == 403
    for opening in (b"not HTTP at all\r\n\r\n", b"\x16\x03\x01\x02\x00"):
        replies, connection = await asyncio.open_connection(*sidecar.service.url.removeprefix("http://").split(":"))
        connection.write(opening)
        await replies.read()
        connection.close()
    await sidecar.until(lambda: sidecar.metric("tcva_refused_requests_total") == 5)
    assert "this port has no TLS" in caplog.text


def test_grpc_and_the_table_libraries_are_not_loaded_until_needed():
    modules = "import sys, sidecar.app.service, sidecar.commands.batch; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", modules], capture_output=True, text=True, check=True).stdout.split()
    assert {"grpc", "pyarrow", "python_calamine", "botocore"}.isdisjoint(loaded)


def test_a_schema_registrys_header_is_skipped():
    header, spans = b"\0\0\0\0\x07", otlp(chat())
    assert len(reader().read([plain(header + b'{"answer": "a"}')]).samples) == 1
    assert len(reader().read([Record(header + b"\0" + spans.value, Format.OTLP_TRACES, spans.time)]).pieces) == 1
    [avro] = reader().read([plain(header + b"\x02a")]).rejects
    assert "schema header" in avro.detail
