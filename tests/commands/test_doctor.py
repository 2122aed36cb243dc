import json
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from sidecar.cli import main
from tests.support.kafka_source import plain, service_config
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Redis, free_port

REFERENCE = Path(__file__).parents[1] / "data/reference-exchange.jsonl"


@pytest.fixture
def llm(started):
    return started(ScriptedLLM())


@pytest.fixture
def tcva(tmp_path):
    def run(config, *arguments):
        path = tmp_path / "tcva.yaml"
        path.write_text(json.dumps(config))
        return CliRunner().invoke(main, [*arguments, "--config", path], catch_exceptions=False)

    return run


def findings(done, status):
    lines = map(json.loads, done.stdout.splitlines())
    return {line["check"]: line for line in lines if line["status"] == status}


def test_a_sound_set_up_passes_and_its_cost_is_near_the_real_one(kafka, redis_config, llm, tcva):
    topic = kafka.create_topic(partitions=2)
    kafka.send(topic, [plain("yesterday")], time=time.time() - 7200)
    kafka.send(topic, [REFERENCE.read_bytes()] * 400, time=time.time() - 60)
    config = service_config(kafka, {topic: "json"}, redis_config, llm) | {"sample_rate": 0.5, "budget": {"calls": 480}}
    config["judge"] = llm.judge | {"price": {"input": 1, "output": 1}}
    done = tcva(config, "doctor", "--json")
    assert done.exit_code == 0
    assert list(findings(done, "ok")) == ["config", "kafka", "topic", "traffic", "store", "judge", "cost"]
    assert "about 10% of them" in findings(done, "warning")["cost"]["message"]
    assert (llm.calls, kafka.committed(config["kafka"]["group"])) == (1, {})

    day = findings(done, "ok")["cost"]["figures"]
    tcva(config, "eval", str(REFERENCE))
    request = llm.requests[-1]
    tokens = (sum(len(message["content"]) for message in request["messages"]) + len(llm.respond(request))) / 4
    assert day["exchanges"] == day["calls"] == pytest.approx(400 * 24 / 2)
    assert day["usd"] == pytest.approx(day["calls"] * tokens / 1e6, rel=0.3)


def test_each_fault_gets_its_remedy(kafka, llm, tcva, started, tmp_path):
    redis = started(Redis(tmp_path / "redis", "--appendonly", "no", "--maxmemory-policy", "allkeys-lru"))
    topic = kafka.create_topic()
    kafka.send(topic, [plain("a")])
    llm.play(always=401)
    done = tcva(service_config(kafka, {topic: "otlp_traces", "absent": "json"}, redis.url, llm), "doctor")
    assert done.exit_code == 1
    for line in ("failed  topic    the topic absent does not exist", "wrong_format", "failed  judge", "noeviction"):
        assert line in done.stdout


def test_parts_that_are_down_fail_one_by_one(llm, tcva, monkeypatch):
    monkeypatch.setattr("sidecar.kafka.clients.CONNECT_TIMEOUT", 0.3)
    nowhere = f"127.0.0.1:{free_port()}"
    done = tcva(
        {"kafka": {"brokers": [nowhere]}, "redis": f"redis://{nowhere}", "judge": llm.judge}, "doctor", "--json"
    )
    assert (list(findings(done, "failed")), list(findings(done, "ok"))) == (["kafka", "store"], ["config", "judge"])


@pytest.mark.parametrize(
    ("section", "remedy"),
    [
        ({"broker": ["a:1"]}, "did you mean brokers?"),
        ({"brokers": ["a:1,b:2"]}, "an entry of its own"),
        ({"brokers": ["a:1"], "start": "earliest"}, "use newest, oldest"),
        ({"brokers": ["a:1"], "results_topic": "otlp_spans"}, "would read its own output"),
        ({"brokers": ["a:1"], "tls": {"cafile": "x"}}, "did you mean ca_file?"),
        ({"brokers": ["a:1"], "sasl": {"mechanism": "PLAIN", "username": "u"}}, "give username and password"),
        ({"brokers": ["a:1"], "sasl": {"mechanism": "PLAIN", "password": "hunter2"}}, "secrets stay out"),
    ],
)
def test_a_config_mistake_is_the_only_finding(tcva, section, remedy):
    done = tcva({"kafka": section}, "doctor", "--json")
    assert len(done.stdout.splitlines()) == done.exit_code == 1
    assert remedy in findings(done, "failed")["config"]["message"] and "hunter2" not in done.stdout
