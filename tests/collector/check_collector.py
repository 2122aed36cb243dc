"""`make check-collector`: the real Collector, with the config that ships, between an application and the sidecar."""

import os
import time
import urllib.request
from pathlib import Path

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from tcva import Tally
from tests.support import installers
from tests.support.kafka_source import service_config
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Service, free_port, wait_for
from tests.support.sidecar import Sidecar, outcomes
from tests.traces import builders

SOURCE = Path(__file__).with_name("build")
CONFIG = Path(__file__).parents[2] / "deploy/otel-collector.yaml"
FACT = "The pool opens at 7 am."


def collector_program():
    def fill(folder):
        go = installers.on_path("go") or installers.conda("go", "go-nocgo")
        installers.run(go, "build", "-buildvcs=false", "-o", folder / "otelcol", cwd=SOURCE, env={"CGO_ENABLED": "0"})

    recipe = "".join(path.read_text() for path in sorted(SOURCE.iterdir()))
    return installers.install_once("otelcol", fill, recipe) / "otelcol"


class Collector(Service):
    def __init__(self, folder, kafka):
        super().__init__(folder)
        self.kafka = kafka

    def command(self):
        quiet = self.folder / "quiet.yaml"
        quiet.write_text("service: {telemetry: {metrics: {level: none}}}")
        return [collector_program(), "--config", CONFIG, "--config", quiet]

    def environment(self):
        ports = {"OTLP_HTTP_PORT": str(self.port), "OTLP_GRPC_PORT": str(free_port())}
        return os.environ | ports | {"KAFKA_BROKERS": self.kafka.address}

    def post(self, signal, *items):
        headers = {"Content-Type": "application/x-protobuf"}
        request = urllib.request.Request(f"http://{self.address}/v1/{signal}", builders.otlp(*items).value, headers)
        urllib.request.urlopen(request).close()


@pytest.mark.timeout(1800)
def test_the_collector_feeds_the_sidecar_and_takes_its_events(kafka, redis_config, started, tmp_path):
    topics = {kafka.create_topic("otlp_spans", 3): "otlp_traces", kafka.create_topic("otlp_logs", 3): "otlp_logs"}
    collector, llm = started(Collector(tmp_path / "collector", kafka)), started(ScriptedLLM())
    config = service_config(kafka, topics, redis_config, llm) | {"otlp": f"http://{collector.address}"}
    sidecar = started(Sidecar(tmp_path / "sidecar", config)).ready()
    at = time.time() - builders.NOW

    # One request of 3 MB, which is more than a Kafka message holds.
    spans = []
    for number in range(100):
        trace = (number + 1).to_bytes(16)
        spans += [
            builders.retrieval(FACT + " Towels cost extra." * 1600, trace=trace, at=at),
            builders.chat(answer=f"{FACT} It has {number} slides.", system=None, trace=trace, at=at + 1),
            builders.root(trace=trace, at=at, lasts=2),
        ]
    collector.post("traces", *spans)
    # A trace whose text comes as log events.
    call = builders.span({"gen_ai.operation.name": "chat"}, id=7, parent=None, at=at)
    collector.post("traces", call)
    collector.post(
        "logs",
        builders.event("gen_ai.user.message", {"content": "When does the pool open?"}, 7, at),
        builders.event("gen_ai.choice", {"index": 0, "message": {"content": FACT}}, 7, at + 0.1),
    )

    def evaluations():
        batches = [LogsData.FromString(record.value) for record in kafka.read("otlp_logs")]
        scopes = [scope for batch in batches for group in batch.resource_logs for scope in group.scope_logs]
        return [each for scope in scopes for each in scope.log_records if each.event_name == "gen_ai.evaluation.result"]

    wait_for(lambda: len(evaluations()) >= 201, "an event for each score", timeout=300, interval=1)
    ledger = sidecar.ledger()
    assert outcomes(ledger) == {"judged": 101}
    assert ledger["default", "pool", "tally", "faithfulness", "", Tally(fully=1, none=1)] == 100
    assert {each.span_id for each in evaluations()} == {each.span_id for each in [*spans[1::3], call]}
    assert len(kafka.read("otlp_spans")) > 3
