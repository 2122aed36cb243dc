"""The compose stack and the dashboard. There is no Docker engine, so the stack's commands run as local processes."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.request import Request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from scripts.generate.metrics_reference import metrics_by_part
from sidecar.commands.demo.traffic import BROKEN, RULES
from sidecar.config import load_config
from tests.ship.files import DEPLOY, ROOT, document
from tests.ship.manual import Page
from tests.support import installers
from tests.support.kafka import unique
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Prometheus, Service, http_get, wait_for

DASHBOARD = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


class Script(Service):
    """A shell script that finds this environment's `tcva` and `python`. `{address}` in it is its own."""

    def __init__(self, folder, text, probe=None):
        super().__init__(folder)
        self._text, self._probe = text, probe

    def command(self):
        return ["sh", "-ec", self._text.replace("{address}", self.address)]

    def environment(self):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return os.environ | {"PATH": path, "TCVA_CONFIG": str(self.folder / "tcva.yaml")}

    def configured(self, config):
        (self.folder / "tcva.yaml").write_text(json.dumps(config))
        return self

    def answers(self):
        return not self._probe or http_get(f"http://{self.address}{self._probe}")


@pytest.fixture(scope="module")
def services():
    command = [installers.docker_compose(), "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def running(services, kafka, redis, tmp_path_factory):
    """One Prometheus on two namespaces: `tcva demo`, and the stack's sidecar and demo with a paid judge."""
    folder = tmp_path_factory.mktemp("stack")

    def local(text):
        return text.replace("/var/lib/tcva", str(folder)).replace("kafka:19092", kafka.address).replace("$$", "$")

    with ExitStack() as stack:
        start = stack.enter_context
        # The demo's own store is a temporary folder, which a killed demo would leave behind.
        demo = Script(folder / "demo", f"TMPDIR={folder} exec tcva demo --listen {{address}}", "/readyz")
        start(demo.configured({}))
        llm = start(ScriptedLLM())
        llm.play(next=[401])

        sidecar = Script(folder / "sidecar", local(services["sidecar"]["command"][0]), "/readyz")
        config, topic = document(local((DEPLOY / "sidecar/tcva.yaml").read_text())), kafka.create_topic()
        config["kafka"] |= {"topics": {topic: "otlp_traces"}, "group": unique("group")}
        config |= {"listen": sidecar.address, "redis": {"url": redis.url, "prefix": unique("stack")}}
        config |= {"judge": llm.judge | {"price": {"input": 1, "output": 1}}, "traces": {"settle": 0.2}}
        start(sidecar.configured(config | {"sample_rate": 0.2}))
        traffic = local(services["demo"]["command"][0]).replace("sidecar:8642", sidecar.address)
        start(Script(folder / "traffic", f"{traffic} --topic {topic}").configured({}))
        kafka.send(topic, [b"not a trace"])

        scraping = document(DEPLOY / "prometheus/prometheus.yml")["scrape_configs"][0]
        targets = {"demo": demo.address, "compose": sidecar.address}
        scraping["static_configs"] = [{"targets": [targets[name]], "labels": {"namespace": name}} for name in targets]
        settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [scraping]}
        prometheus = start(Prometheus(folder / "prometheus", settings))
        wait_for(lambda: prometheus.query('tcva_alert_firing{namespace="demo"} == 1'), "the alert", 240, interval=0.5)
        # The demo's answers may all be cached before the first scrape, and a rate needs one that is judged after it.
        row = BROKEN._asdict() | {"question": "When?", "context": ["We open at 9."], "answer": "We open at 9."}
        http_get(Request(f"http://{demo.address}/v1/exchanges", json.dumps(row).encode()))
        yield SimpleNamespace(prometheus=prometheus, addresses=targets.values())


def filled(query, **chosen):
    """As Grafana fills in its variables."""
    variables = {each["name"]: each.get("allValue") for each in DASHBOARD["templating"]["list"]}
    variables |= {"window": "15m", "__range": "3h", "__rate_interval": "1m"} | chosen
    return re.sub(r"\$(\w+)", lambda found: variables[found[1]], query)


def wait_for_data(prometheus, queries):
    missing = set(queries)

    def none_missing():
        missing.difference_update(
            [query for query in missing if any(value >= 0 for _, value in prometheus.query(query))]
        )
        return not missing

    try:
        wait_for(none_missing, timeout=60, interval=0.5)
    except TimeoutError:
        pytest.fail("no data from:\n" + "\n".join(missing))


def test_ports_are_on_loopback_and_mounted_files_exist(services):
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    mounted = [volume for each in services.values() for volume in each.get("volumes", []) if volume["type"] == "bind"]
    assert mounted and all(Path(volume["source"]).exists() and volume["read_only"] for volume in mounted)


def test_the_parts_agree(services):
    config = load_config(DEPLOY / "sidecar/tcva.yaml")
    exporter = document(DEPLOY / "otel-collector.yaml")["exporters"]["kafka"]
    created = re.search(r"for topic in (.*);", services["topics"]["command"][0])[1].split()
    assert list(config.kafka.topics) == created == [exporter["traces"]["topic"], exporter["logs"]["topic"]]
    assert config.kafka.brokers == [services["collector"]["environment"]["KAFKA_BROKERS"]]
    assert f"://{config.kafka.brokers[0]}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert document(DEPLOY / "sidecar/tcva.yaml")["domains"] == RULES["domains"]


def test_promtool_accepts_the_config_and_its_rules():
    assert "rules found" in installers.run(
        installers.promtool(), "check", "config", DEPLOY / "prometheus/prometheus.yml"
    )


def test_every_query_has_data_from_the_demo(running):
    chosen = {"namespace": "demo", "tenant": f"(acme|{BROKEN.tenant})", "domain": BROKEN.domain}
    wait_for_data(
        running.prometheus, [filled(query, **each) for query in QUERIES for each in ({"namespace": "demo"}, chosen)]
    )


def test_no_query_has_data_only_through_its_fallback(running):
    """The demo alone has no Kafka and no paid judge."""
    wait_for_data(running.prometheus, [filled(part) for query in QUERIES for part in query.split(" or ")])


def test_variables_offer_the_demos_names(running):
    offered = {}
    for variable in DASHBOARD["templating"]["list"]:
        if found := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
            offered[variable["name"]] = {labels[found[2]] for labels, _ in running.prometheus.query(filled(found[1]))}
    assert offered["namespace"] == {"demo", "compose"} and "acme" in offered["tenant"]
    assert offered["domain"] == {"medical", "support", "chat"}


def test_the_metrics_pages_queries_have_data(running):
    wait_for_data(running.prometheus, [block.text for block in Page(ROOT / "docs/metrics.md").blocks("promql")])


def test_metrics_pass_promtool_and_match_the_reference(running):
    described = {metric.name: set(metric.labels) for part in metrics_by_part().values() for metric in part}
    for address in running.addresses:
        text = http_get(f"http://{address}/metrics").decode()
        done = subprocess.run([installers.promtool(), "check", "metrics"], input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        for family in text_string_to_metric_families(text):
            if not family.name.startswith("process_"):
                labels = described[family.name + "_total" * (family.type == "counter")]
                assert all(sample.labels.keys() - {"le"} == labels for sample in family.samples), family.name
