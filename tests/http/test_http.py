import gzip
import json

import pytest
from google.rpc.status_pb2 import Status

from sidecar.config import Config
from sidecar.core.errors import UserError
from sidecar.http.access import Access, Caller, Refused
from sidecar.traces import MAX_RECORD_BYTES

PROTOBUF = {"Content_Type": "application/x-protobuf"}


def otlp_json(trace_id):
    def messages(role, text):
        return {"stringValue": json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])}

    attributes = [
        {"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}},
        {"key": "gen_ai.input.messages", "value": messages("user", "When?")},
        {"key": "gen_ai.output.messages", "value": messages("assistant", "At 8 am.")},
    ]
    span = {"traceId": trace_id, "spanId": "ab" * 8, "name": "chat", "attributes": attributes}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()


async def test_gzipped_otlp_is_scored_with_its_trace_as_exemplar(serve):
    sidecar = await serve(traces={"settle": 0.1})
    reply = await sidecar.request("/v1/traces", gzip.compress(otlp_json("cd" * 16)), Content_Encoding="gzip")
    assert (reply.status, await reply.json()) == (200, {})
    assert await sidecar.ended(1) == {"judged": 1}
    metrics = await sidecar.request("/metrics", Accept="application/openmetrics-text; version=1.0.0")
    assert f'# {{trace_id="{"cd" * 16}"}} 1.0' in await metrics.text()


async def test_a_series_own_sample_rate_applies_to_traces(serve):
    sidecar = await serve(traces={"settle": 0.1}, domains={"default": {"sample_rate": 0.25}})
    for number in range(1, 121):
        await sidecar.request("/v1/traces", otlp_json(f"{number:032x}"))
    await sidecar.until(lambda: sidecar.metric("tcva_arrivals_total") == 120)
    assert 15 < sidecar.metric("tcva_arrivals_total", fate="queued") < 45


async def test_bad_bodies_are_refused_with_the_cause(serve):
    sidecar = await serve()
    garbage = await sidecar.request("/v1/traces", b"\x0a\xff\xff", **PROTOBUF)
    assert garbage.status == 400
    assert Status.FromString(garbage._body).message
    assert (await sidecar.request("/v1/exchanges", b"no gzip", Content_Encoding="gzip")).status == 400
    huge = await sidecar.request("/v1/exchanges", gzip.compress(b" " * (MAX_RECORD_BYTES + 1)), Content_Encoding="gzip")
    assert huge.status == 413
    assert "MiB" in (await huge.json())["message"]
    assert sidecar.metric("tcva_arrivals_total", fate="rejected") == 3


async def test_a_bad_line_does_not_cost_the_others(serve):
    sidecar = await serve()
    reply = await sidecar.request("/v1/exchanges", b'{"answer": "One."}\n{"answer": \n{"answer": "Two."}')
    counts = await reply.json()
    assert (reply.status, counts["accepted"], counts["rejected"]) == (200, 2, 1)


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://other.test"}, {"Origin": "null"}, {"Sec_Fetch_Site": "same-site"}, {"Host": "rebound.test"}],
)
async def test_pages_from_elsewhere_cannot_post_on_loopback(serve, headers):
    sidecar = await serve()
    assert (await sidecar.post({}, **headers)).status == 403
    assert (await sidecar.post({}, Origin=sidecar.service.url, Sec_Fetch_Site="same-origin")).status == 200
    assert (await sidecar.request("/metrics", Host="rebound.test")).status == 403


async def test_tokens_guard_input_but_not_scrapes_and_probes(serve, monkeypatch):
    monkeypatch.setenv("TCVA_TOKEN", "main-secret")
    monkeypatch.setenv("ACME", "acme-secret")
    sidecar = await serve(tenants={"acme": {"token": {"env": "ACME"}}})
    assert (await sidecar.post({})).status == 401
    assert (await sidecar.post({}, Authorization="Bearer wrong")).status == 401
    assert [(await sidecar.request(path)).status for path in ("/metrics", "/healthz", "/readyz")] == [200] * 3
    await sidecar.post({"id": 1, "tenant": "birch"}, Authorization="Bearer acme-secret")
    await sidecar.post({"id": 1, "tenant": "birch"}, Authorization="Bearer main-secret")
    await sidecar.ended(2)
    assert [sidecar.metric("tcva_exchanges_total", tenant=name) for name in ("acme", "birch")] == [1, 1]


def test_any_other_address_needs_a_token(monkeypatch):
    config = Config(listen="0.0.0.0:8642")
    with pytest.raises(Refused, match="set TCVA_TOKEN"):
        Access(config).caller({"Host": "localhost", "Authorization": "Bearer "})
    monkeypatch.setenv("TCVA_TOKEN", "secret")
    assert Access(config).caller({"Authorization": "bearer secret"}) == Caller()
    with pytest.raises(UserError, match="two tokens are the same"):
        Access(Config(tenants={"acme": {"token": {"env": "TCVA_TOKEN"}}}))
