"""Results and dead letters, from a real service to a real broker and an OTLP receiver."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from prometheus_client import CollectorRegistry

from sidecar.cli import main
from sidecar.config import Config
from sidecar.core.records import Format, Record, Sample
from sidecar.core.results import Outcome, Result
from sidecar.sinks import outbox
from sidecar.sinks.factory import open_sinks
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Span
from tcva.verdicts import Verdict
from tests.support.kafka import unique
from tests.support.kafka_source import plain, service_config
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import free_port, wait_for
from tests.support.sidecar import Sidecar, outcomes
from tests.traces import builders

FLAWED = Result(
    sample=Sample(key="k", time=1.5, exchange=Exchange(answer="Pigs fly."), trace_id="ab" * 16, span_id="cd" * 8),
    outcome=Outcome.JUDGED,
    temperature=0.5,
    assessments={"faithfulness": Assessment((Claim(Span(0, 9), Verdict.MINOR, reason="No pig has wings."),))},
)


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.path, self.headers["Authorization"], body))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.reply)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        server.reply = b""
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def events(receiver):
    batches = [LogsData.FromString(body) for _, _, body in receiver.requests]
    records = [each for batch in batches for each in batch.resource_logs[0].scope_logs[0].log_records]
    return [
        (record, {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in record.attributes})
        for record in records
    ]


def publish(results, **config):
    """Returns the sink's counts once it has closed."""
    registry = CollectorRegistry()
    [sink], _ = open_sinks(Config.model_validate(config), registry)
    for result in results:
        sink.publish(result)
    sink.close()
    totals = {each.name: each.value for family in registry.collect() for each in family.samples}
    return totals["tcva_sink_sent_total"], totals["tcva_sink_missed_total"]


def test_an_event_is_tied_to_the_judged_span_and_quotes_nothing(receiver, monkeypatch):
    monkeypatch.setenv("OTLP_KEY", "Bearer k")
    assert publish([FLAWED], otlp={"endpoint": receiver.url, "headers": {"Authorization": {"env": "OTLP_KEY"}}}) == (
        1,
        0,
    )
    [(path, authorization, body)], [(record, attributes)] = receiver.requests, events(receiver)
    assert (path, authorization, record.event_name) == ("/v1/logs", "Bearer k", "gen_ai.evaluation.result")
    assert (record.trace_id.hex(), record.span_id.hex()) == ("ab" * 16, "cd" * 8)
    assert record.time_unix_nano == 1_499_000_000, "just inside the judged span"
    assert attributes == {
        "gen_ai.evaluation.name": "faithfulness",
        "gen_ai.evaluation.score.value": pytest.approx(0.3),
        "gen_ai.evaluation.score.label": "fail",
        "gen_ai.evaluation.explanation": "1 minor",
        "tcva.tenant": "default",
        "tcva.domain": "default",
        "tcva.temperature": 0.5,
    }
    fed_back = builders.reader().read([Record(body, Format.OTLP_LOGS, time.time())])
    assert (fed_back.pieces, fed_back.samples, fed_back.rejects) == ([], [], [])


def test_events_quote_flawed_claims_when_asked_and_name_failures(receiver):
    failure = Result(sample=Sample(key="f", time=1, trace_id="x"), outcome=Outcome.FAILED, reason="bad", temperature=1)
    publish([FLAWED, failure], otlp={"endpoint": receiver.url, "text": True})
    (_, flawed), (record, failed) = events(receiver)
    assert flawed["gen_ai.evaluation.explanation"] == '1 minor\nminor: "Pigs fly." No pig has wings.'
    assert (failed["error.type"], record.trace_id) == ("bad", b"")


def test_what_a_sink_misses_is_counted(receiver, kafka, monkeypatch):
    monkeypatch.setattr(outbox, "CLOSE_TIMEOUT", 0.5)
    monkeypatch.setattr(outbox, "MAX_ITEMS", 5)
    receiver.status = 401
    assert publish([FLAWED] * 8, otlp=receiver.url) == (0, 8)
    assert publish([FLAWED] * 8, kafka={"brokers": [f"127.0.0.1:{free_port()}"], "results_topic": "r"}) == (0, 8)


def test_events_that_a_partial_success_refuses_are_missed(receiver):
    receiver.reply = ExportLogsServiceResponse(partial_success={"rejected_log_records": 2}).SerializeToString()
    assert publish([FLAWED] * 3, otlp=receiver.url) == (1, 2)


def test_results_wait_for_their_topic(kafka):
    topic, registry = unique("results"), CollectorRegistry()
    [sink], _ = open_sinks(
        Config.model_validate({"kafka": {"brokers": [kafka.address], "results_topic": topic}}), registry
    )
    sink.publish(FLAWED)
    kafka.create_topic(topic)
    [record] = wait_for(lambda: kafka.read(topic))
    sink.close()
    assert (record.key, json.loads(record.value)) == (b"default/default", FLAWED.to_json())


def test_results_dead_letters_and_replay(kafka, redis_config, started, tmp_path):
    llm = started(ScriptedLLM(always="filtered"))
    spans, chats, mislabelled, results, dead = (kafka.create_topic(partitions=2) for _ in range(5))
    topics = {spans: "otlp_traces", chats: "json", mislabelled: "otlp_traces"}
    config = service_config(kafka, topics, redis_config, llm, results_topic=results, dead_letter_topic=dead)
    config |= {"tenants": {"private": {"retention": {"text": 0}}}, "traces": {"settle": 0.5}}
    now = time.time() - builders.NOW
    trace = [
        builders.root(at=now, lasts=2),
        builders.retrieval("Parking is free.", at=now + 0.1),
        builders.chat(answer="Parking is free.", system=None, at=now + 1, attributes={"gen_ai.response.id": "r1"}),
    ]
    kafka.send(spans, [builders.otlp(span).value for span in trace])
    kafka.send(chats, [plain("secret", tenant="private") + b"\n" + plain("skipped", answer=""), b"{Parking"])
    kafka.send(mislabelled, [plain("astray")])
    sidecar = started(Sidecar(tmp_path / "sidecar", config))

    wait_for(lambda: len(kafka.read(dead)) >= 4, "the dead letters", interval=0.3)
    letters = [json.loads(record.value) for record in kafka.read(dead)]
    assert "Parking" not in str(letters)
    assert {(each["topic"], each["reason"]) for each in letters if not each["key"]} == {
        (chats, "malformed"),
        (mislabelled, "wrong_format"),
    }
    assert {(each["topic"], each["partition"], each["offset"], each["reason"]) for each in letters if each["key"]} == {
        (spans, 0, 1, "judge_refused"),
        (chats, 0, 0, "judge_refused"),
    }

    llm.play()
    mended = tmp_path / "mended.yaml"
    mended.write_text(json.dumps(config | {"kafka": config["kafka"] | {"topics": topics | {mislabelled: "json"}}}))

    def replay(*options):
        done = CliRunner().invoke(main, ["replay", "--config", mended, "--json", *options], catch_exceptions=False)
        return {name: count for name, count in json.loads(done.stdout).items() if count}

    assert replay("--dry-run", "--reason", "judge_refused") == {"letters": 2, "found": 2}
    assert replay() == {"letters": 4, "found": 3, "queued": 3, "unreadable": 1}
    assert replay() == {"letters": 4, "found": 3, "duplicate": 3, "unreadable": 1}
    wait_for(lambda: sidecar.metric("tcva_exchanges_total", outcome="judged") == 3)
    assert outcomes(sidecar.ledger()) == {"judged": 3, "failed:judge_refused": 2, "skipped:no_answer": 1}

    assert sidecar.stop() == 0
    published = [json.loads(record.value) for record in kafka.read(results)]
    judged = {each["tenant"] if "trace_id" not in each else "trace": each for each in published if each["criteria"]}
    assert len(published) == 6
    assert judged["trace"]["criteria"]["faithfulness"]["tally"] == {"fully": 1}, "replayed with its evidence"
    assert judged["default"]["criteria"]["faithfulness"]["claims"][0]["text"] == "Parking is free."
    assert judged["private"]["criteria"]["faithfulness"]["tally"] and "Parking" not in str(judged["private"])
    assert "Parking" not in sidecar.log() and "Traceback" not in sidecar.log()
