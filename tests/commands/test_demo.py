import json
import os
import signal
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from threading import Thread

import pytest
from click.testing import CliRunner
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from sidecar.cli import main
from sidecar.commands.demo import traffic
from sidecar.commands.demo.bots import BOTS
from sidecar.commands.demo.spans import export_request
from sidecar.core.records import Format, Record
from sidecar.core.time import HOUR
from tests.support.kafka import unique
from tests.support.services import http_get
from tests.support.sidecar import Sidecar
from tests.traces.builders import NOW, assemble

DEMO = [sys.executable, "-m", "sidecar", "demo"]
INVENTIONS = {topic.invention for topic in BOTS["medical"].topics}


def demo(*options, **environment):
    return CliRunner().invoke(main, ["demo", *options], env=environment, catch_exceptions=False)


def test_it_tells_the_story_with_the_local_judge_and_leaves_nothing_behind(tmp_path, data_dir):
    (scratch := tmp_path / "scratch").mkdir()
    command, environment = [*DEMO, "--json", "--listen", "127.0.0.1:0"], os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        try:
            events = {event["event"]: event for event in map(json.loads, islice(process.stdout, 8))}
            assert list(events) == ["ready", "history", "scores", "incident", "alert", "canary", "comparison", "live"]
            rows = json.loads(http_get(events["ready"]["console"] + "/api/overview"))["series"]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert [(row["health"], row["hallucinated"] < 0.1) for row in events["scores"]["series"]] == [("healthy", True)] * 6
    assert {(row["tenant"], row["domain"]) for row in rows if row["alerts"]} == {traffic.BROKEN, traffic.CANARY}
    assert (events["comparison"]["verdict"], events["comparison"]["firing"]) == ("worse", True)
    alert = events["alert"]
    assert alert["prompt_version"] == "v2" and alert["present"] > 0.25
    assert alert["claims"] and {claim["text"] for claim in alert["claims"]} <= INVENTIONS
    assert alert["link"].startswith(events["ready"]["console"] + "/#/series?tenant=birchwood-clinic")
    assert not data_dir.exists() and not list(scratch.glob("tcva-demo-*"))


@pytest.mark.parametrize("way", ["http", "kafka"])
def test_it_tells_the_same_story_through_a_running_sidecar(way, request, started, tmp_path, monkeypatch):
    monkeypatch.setattr(traffic, "HISTORY", 3 * HOUR)
    monkeypatch.setattr(traffic, "CANARY_SHARE", 1 / 3)
    config = {"traces": {"settle": 0.2}, "console": {"url": "https://tcva.example"}}
    if way == "kafka":
        kafka = request.getfixturevalue("kafka")
        topic = kafka.create_topic()
        own = {"brokers": [kafka.address], "topics": {topic: "otlp_traces"}, "group": unique("demo"), "start": "oldest"}
        config["kafka"] = own
    sidecar = started(Sidecar(tmp_path / "sidecar", config, {"TCVA_TOKEN": "secret"})).ready()
    options = ["--to", sidecar.url]
    if way == "kafka":
        options = ["--kafka", kafka.address, "--topic", topic, "--watch", sidecar.url]
    else:
        assert "TCVA_TOKEN" in demo("--once", *options).stderr
    run = demo("--once", *options, TCVA_TOKEN="secret")
    assert run.exit_code == 0, run.stderr
    assert "HallucinationSpike for birchwood-clinic / medical" in run.stdout
    assert "https://tcva.example/#/series?" in run.stdout
    assert any(sentence in run.stdout for sentence in INVENTIONS)


def test_it_only_sends_to_a_receiver_that_is_no_sidecar(monkeypatch):
    monkeypatch.setattr(traffic, "HISTORY", HOUR)
    traces = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            traces.extend(TracesData.FromString(self.rfile.read(int(self.headers["Content-Length"]))).resource_spans)
            self.send_response(200 if self.path == "/v1/traces" else 404)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        run = demo("--once", "--json", "--to", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    events = list(map(json.loads, run.stdout.splitlines()))
    assert [event["event"] for event in events] == ["history", "incident", "canary"]
    assert len(traces) == sum(event["exchanges"] for event in events) > 300


def test_a_taken_port_and_other_mistakes_are_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        for options, cause in [
            (["--listen", address], "already in use"),
            (["--listen", "8642"], "write it like 127.0.0.1:8642"),
            (["--to", address], "write it like http://"),
            (["--kafka", f"kafka://{address}"], "with no scheme"),
            (["--watch", f"http://{address}"], "goes with --to or --kafka"),
        ]:
            run = demo(*options)
            assert run.exit_code and cause in run.stderr, run.stderr


def test_each_made_up_trace_reads_back_as_its_call():
    calls = {(call.topic, call.answer): call for call in traffic.history(NOW) + traffic.incident(NOW)}
    for call in calls.values():
        (sample,) = assemble(Record(export_request([call]), Format.OTLP_TRACES, NOW)).samples
        assert (sample.tenant, sample.domain, sample.prompt_version) == (*call.series, call.prompt_version)
        assert (sample.exchange.question, sample.exchange.answer) == (call.topic.question, call.answer)
        assert call.topic.facts in sample.exchange.evidence[sample.evidence_names.index(call.topic.source)]
