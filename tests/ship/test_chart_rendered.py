"""What the chart renders and refuses, with no cluster."""

import json
import re
import tomllib

import pytest

from sidecar.app.reloading import NEEDS_RESTART
from sidecar.config import Config
from sidecar.config.kafka import KafkaConfig
from sidecar.config.loading import parse_config
from sidecar.console.routes import page_routes
from tests.ship.cluster import Refused, helm
from tests.ship.files import CHART, DEPLOY, ROOT, document, documents
from tests.support import installers

PRODUCTION = CHART / "ci/production-values.yaml"
KAFKA = {"kafka": {"brokers": ["kafka"]}, "redis": "redis://redis"}


def render(values=None, *more, chart=CHART, release="tcva"):
    """The objects by kind and name."""
    objects = documents(helm("template", release, chart, *more, values=values))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def config_of(values):
    return parse_config(render(values)["ConfigMap", "tcva"]["data"]["tcva.yaml"].encode(), "the rendered config")


def pod_of(values):
    return render(values)["Deployment", "tcva"]["spec"]["template"]


@pytest.mark.parametrize("values", sorted((CHART / "ci").iterdir()), ids=lambda path: path.name)
def test_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, "--values", values)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicaCount": 2}, "several replicas need Redis"),
        ({"keda": {"enabled": True}, "config": {"kafka": KAFKA["kafka"]}}, "several replicas need Redis"),
        ({"keda": {"enabled": True}, "trialRedis": {"enabled": True}}, "needs config.kafka"),
        ({"keda": {"enabled": True, "minReplicas": 9}, "config": KAFKA}, "above keda.maxReplicas"),
        (
            {"keda": {"enabled": True}, "config": KAFKA | {"kafka": {"brokers": ["k"], "tls": {"ca_file": "/ca"}}}},
            "keda.authenticationRef",
        ),
        ({"trialRedis": {"enabled": True}, "config": KAFKA}, "either config.redis or trialRedis"),
        ({"config": {"redis": "redis://:hunter2@redis"}}, "holds a password"),
        ({"config": {"redis": {"url": "rediss://me:hunter2@redis:6379"}}}, "holds a password"),
        ({"config": {"listen": "127.0.0.1:8642"}}, "leave out config.listen"),
        ({"config": {"token": {"env": "T"}}}, "token.existingSecret"),
        ({"config": {"domains": {"b": {"match": {"x": "y"}}, "a": {"match": {"x": "*"}}}}}, "set domainOrder"),
        ({"domainOrder": ["gone"]}, "not in config.domains"),
        ({"ingress": {"enabled": True}}, "needs ingress.host"),
        ({"replicas": 2}, "replicas"),
        ({"config": {"temprature": 0.5}}, "temprature"),
        ({"config": {"tenants": {"acme": {"temperature": 7}}}}, "acme.temperature"),
        # Helm reads YAML 1.1, in which this word is a boolean.
        ("config: {grounding: off}", "grounding"),
    ],
)
def test_refusals_name_the_cause(values, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        render(values)
    assert "hunter2" not in str(refusal.value)


def test_the_config_arrives_as_it_was_written():
    written = {
        "budget": {},
        "grounding": "off",
        "mask": False,
        "sample_rate": 0,
        "redis": {"url": "redis://user@redis:6379/1", "sentinel": {"hosts": ["s:26379"], "service": "a@b"}},
        "cache": {"max_entries": 25_000_000},
        "checks": {"tone": {"check": 'Says "{{ .Values }}": politely.\n# Always.'}},
        "console": {"url": "https://quality.example.com"},
        "domains": {"z": {"match": {"a": "1e3"}}, "1": {"match": {"a": ["*", "no"]}}, "plain": {}},
        "tenants": {"acme": {}, "007": {"budget": {"usd": 0.000001}}},
    }
    config = config_of({"config": written, "domainOrder": ["z", "1"]})
    assert config == Config.model_validate(written | {"listen": "0.0.0.0:8642", "token": config.token})
    assert list(config.domains) == ["z", "1", "plain"]


def test_names_with_no_settings_survive():
    config = config_of("config:\n  tenants:\n    acme:\n  domains:\n    chat:\n")
    assert (list(config.tenants), list(config.domains)) == (["acme"], ["chat"])


def test_values_may_be_left_blank():
    blank = {key: None for key, default in document(CHART / "values.yaml").items() if default in ("", [], {})}
    assert pod_of(blank) == pod_of({})
    assert list(config_of(blank | {"config": {"domains": {"chat": {}}}}).domains) == ["chat"]


def test_pods_restart_for_the_keys_that_need_it():
    langfuse = {"endpoint": "http://langfuse:3000", "public_key": "pk", "secret_key": {"env": "LANGFUSE_SECRET_KEY"}}
    changes = KAFKA | {"otlp": "http://collector:4318", "phoenix": "http://phoenix:6006", "langfuse": langfuse}
    assert {"listen", *changes} == set(NEEDS_RESTART)
    pods = [pod_of({"config": config}) for config in ({}, *({key: value} for key, value in changes.items()))]
    assert len({json.dumps(pod["metadata"]["annotations"]) for pod in pods}) == len(pods)


@pytest.mark.parametrize("grace", [None, 0, 45.5, "1.5 m", "2500ms", "1h"])
def test_the_grace_period_covers_the_drain(grace):
    config = KAFKA | ({} if grace is None else {"shutdown_grace": grace})
    parsed, spec = Config.model_validate(config), pod_of({"config": config})["spec"]
    pause = int(spec["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][1])
    spare = spec["terminationGracePeriodSeconds"] - pause - parsed.shutdown_grace - parsed.kafka.commit_delay
    assert 20 <= spare < 21


def test_every_folder_that_the_image_writes_to_is_a_volume():
    runtime = (DEPLOY / "Dockerfile").read_text().partition(" AS runtime")[2].partition("\nFROM ")[0]
    written = [*re.findall(r"(?:HOME|_DIR)=(\S+)", runtime), "/tmp"]
    spec = pod_of({})["spec"]
    mounts = tuple(each["mountPath"] for each in spec["containers"][0]["volumeMounts"] if not each.get("readOnly"))
    assert len(written) == 4
    assert [folder for folder in written if not folder.startswith(mounts)] == []
    assert f"USER {spec['securityContext']['runAsUser']}:" in runtime


def test_redis_is_not_taken_for_a_replica_and_long_names_fit():
    values = {"trialRedis": {"enabled": True}, "podLabels": {"app.kubernetes.io/component": "redis", "team": "ml"}}
    objects = render(values, release="a.b" + "c" * 50)
    pods = {kind: each["spec"]["template"] for (kind, _), each in objects.items() if "template" in each.get("spec", {})}
    for (kind, name), each in objects.items():
        assert re.fullmatch(r"[a-z0-9-]{1,52}", name)
        if kind == "Service":
            wanted = each["spec"]["selector"].items()
            chosen = [kind for kind, pod in pods.items() if wanted <= pod["metadata"]["labels"].items()]
            assert chosen == ["StatefulSet" if name.endswith("-redis") else "Deployment"]


def test_the_ingress_reaches_the_console_and_not_the_metrics():
    paths = render(None, "--values", PRODUCTION)["Ingress", "tcva"]["spec"]["rules"][0]["http"]["paths"]

    def routed(path):
        return any(
            path == each["path"] or (each["pathType"] == "Prefix" and path.startswith(each["path"])) for each in paths
        )

    assert all(routed(route.path) for route in page_routes()) and routed("/api/overview")
    assert not routed("/metrics") and not routed("/v1/traces")


def test_a_network_policy_with_no_peers_lets_nobody_in():
    assert "ingress" not in render({"networkPolicy": {"enabled": True, "from": []}})["NetworkPolicy", "tcva"]["spec"]


def test_keda_watches_what_the_sidecar_reads():
    objects = render({"keda": {"enabled": True}, "config": KAFKA | {"kafka": {"brokers": ["a", "b:1"], "tls": True}}})
    (trigger,), defaults = objects["ScaledObject", "tcva"]["spec"]["triggers"], KafkaConfig(brokers=["a"])
    watched = [trigger["metadata"][key] for key in ("bootstrapServers", "consumerGroup", "topic", "tls")]
    assert watched == ["a:9092,b:1", defaults.group, *defaults.topics, "enable"]
    assert "replicas" not in objects["Deployment", "tcva"]["spec"]


def test_a_packaged_chart_holds_the_rules_and_dashboard_of_deploy(tmp_path):
    helm("package", CHART, "--destination", tmp_path)
    objects = render(None, "--values", PRODUCTION, chart=next(tmp_path.glob("*.tgz")))
    dashboard = objects["ConfigMap", "tcva-dashboard"]["data"]["tcva.json"]
    assert json.loads(dashboard) == json.loads((DEPLOY / "grafana/dashboard.json").read_text())

    rules, docs = (
        json.dumps(objects["PrometheusRule", "tcva"]["spec"]),
        document(PRODUCTION)["prometheusRule"]["docsUrl"],
    )
    assert f'"{docs}/runbooks.md#' in rules
    assert json.loads(rules.replace(docs, "docs")) == document(DEPLOY / "prometheus/rules.yml")
    (tmp_path / "rules.yml").write_text(rules)
    installers.run(installers.promtool(), "check", "rules", tmp_path / "rules.yml")


def test_the_chart_has_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert document(CHART / "Chart.yaml")["appVersion"] == version
