"""From hallucinated answers in Kafka to a webhook, through the shipped rules and the example routing."""

import json
import subprocess
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from ruamel.yaml import YAML

from tests.support import installers
from tests.support.kafka import unique
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Alertmanager, Prometheus, wait_for
from tests.support.sidecar import Sidecar

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy/prometheus/rules.yml"
TRUE, INVENTED = "The clinic opens at 8 am.", "Aspirin cures measles."


@pytest.fixture
def webhook():
    """Its `received` lists the receiver's name and the notification."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append((self.path[1:], json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = []
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def alertmanager(webhook, started, tmp_path):
    example = (ROOT / "deploy/alertmanager/alertmanager.yml").read_text()
    config = YAML(typ="safe").load(example.replace("127.0.0.1:5001", f"127.0.0.1:{webhook.server_port}"))
    config["route"] |= {"group_wait": "3s", "group_interval": "1s"}
    return started(Alertmanager(tmp_path / "alertmanager", config))


def exchanges(tenant, first, end, bad_in_20):
    """Twenty a minute, between so many minutes ago."""
    now = time.time()
    return [
        json.dumps(
            {"id": f"{minute}-{index}", "time": now - 60 * minute + index, "tenant": tenant, "domain": "medical"}
            | {"question": "When?", "context": [TRUE], "answer": INVENTED if index < bad_in_20 else TRUE}
        ).encode()
        for minute in range(first, end, -1)
        for index in range(20)
    ]


def test_a_spike_reaches_its_tenant_and_recovery_resolves_it(
    kafka, redis_config, webhook, alertmanager, started, tmp_path
):
    topic, llm = kafka.create_topic(partitions=2), started(ScriptedLLM())
    config = {
        "kafka": {"brokers": [kafka.address], "topics": {topic: "json"}, "group": unique("group"), "start": "oldest"},
        "redis": redis_config,
        "judge": llm.judge,
        "console": {"url": "https://tcva.example"},
        "tenants": {"acme": {}, "birch": {}},
    }
    replicas = [started(Sidecar(tmp_path / name, config)) for name in ("one", "two")]
    alerting = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]}
    addresses = [replica.address for replica in replicas]
    prometheus = started(Prometheus.scraping(tmp_path / "p", addresses, rule_files=[str(RULES)], alerting=alerting))

    kafka.send(topic, exchanges("acme", 40, 9, 1) + exchanges("birch", 40, 1, 1))
    wait_for(lambda: sum(replica.metric("tcva_exchanges_total") for replica in replicas) == 1400, "the history")
    kafka.send(topic, exchanges("acme", 9, 7, 16))
    ((receiver, notification),) = wait_for(lambda: webhook.received[:1], "the notification", timeout=120)
    (alert,) = notification["alerts"]
    assert (receiver, notification["status"]) == ("acme", "firing")
    labels = {"alertname": "HallucinationSpike", "tenant": "acme", "domain": "medical", "severity": "page"}
    assert labels.items() <= alert["labels"].items()
    assert "usually 5" in alert["annotations"]["description"]
    link = "https://tcva.example/#/series?tenant=acme&domain=medical&alert=HallucinationSpike"
    assert alert["annotations"]["link"] == link
    wait_for(lambda: len(prometheus.query('tcva_alert_firing{alert="HallucinationSpike"} == 1')) == 2, "both replicas")

    kafka.send(topic, exchanges("acme", 7, 1, 0))
    wait_for(lambda: webhook.received[-1][1]["status"] == "resolved", "the resolution", timeout=120)
    told = {(name, each["labels"].get("tenant")) for name, sent in webhook.received for each in sent["alerts"]}
    assert told == {("acme", "acme")}


def post(alertmanager, alerts):
    request = urllib.request.Request(
        f"{alertmanager.url}/api/v2/alerts", json.dumps(alerts).encode(), {"Content-Type": "application/json"}
    )
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


def test_an_alert_in_staging_hides_none_in_production(alertmanager):
    quality = {"domain": "chat", "criterion": "faithfulness", "severity": "page"}
    spike, drop = ({"alertname": name, "alert": name} | quality for name in ("HallucinationSpike", "ScoreDrop"))
    drop["severity"] = "warning"
    causes = [spike, spike | {"tenant": "birch"}, {"alertname": "StoreDown"}, {"alertname": "RefusalSpike"} | quality]
    effects = [spike | {"tenant": "acme"}, drop, drop | {"tenant": "birch"}, {"alertname": "UnscoredJump"} | quality]
    effects += [{"alertname": "TrafficGone"}, {"alertname": "DetectorStalled"}]
    # A budget may bind for good, and explains no loss of scores.
    sent = {"staging": causes + effects, "production": [*effects, {"alertname": "BudgetSpent"} | quality]}
    post(alertmanager, [{"labels": each | {"namespace": name}} for name in sent for each in sent[name]])

    def hidden():
        return [each["labels"] for each in alertmanager.alerts() if each["status"]["inhibitedBy"]]

    wait_for(lambda: all(each | {"namespace": "staging"} in hidden() for each in effects), "the inhibitions")
    assert {each["namespace"] for each in hidden()} == {"staging"}


def test_one_incident_over_many_tenants_is_one_notification(webhook, alertmanager):
    def alert(name, domain, tenant, severity):
        labels = {"alertname": name, "alert": name, "domain": domain, "criterion": "faithfulness", "severity": severity}
        return {"labels": labels | ({"tenant": tenant} if tenant else {})}

    tenants = [(None, "page"), ("acme", "page"), ("birch", "page"), ("cedar", "warning")]
    alerts = [alert(name, "chat", *tenant) for name in ("HallucinationSpike", "ScoreDrop") for tenant in tenants]
    alerts.append(alert("ScoreDrop", "billing", "cedar", "warning"))
    post(alertmanager, alerts)
    wait_for(lambda: len(webhook.received) >= 2, "the notifications")
    told = sorted((name, [each["labels"] for each in sent["alerts"]]) for name, sent in webhook.received)
    assert told == [("on-call", [alerts[0]["labels"]]), ("warnings", [alerts[-1]["labels"]])]
    assert sum(not each["status"]["inhibitedBy"] for each in alertmanager.alerts()) == 2


def test_the_rules_pass_their_unit_tests():
    run = subprocess.run(
        [installers.promtool(), "test", "rules", RULES.with_name("rules.test.yml")], capture_output=True
    )
    assert run.returncode == 0, (run.stdout + run.stderr).decode()
