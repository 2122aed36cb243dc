"""The chart on a real API server, and the sidecar on what the chart gave it."""

import pytest

from sidecar.config import Config
from tests.ship.cluster import Cluster, Etcd, Refused
from tests.ship.files import CHART, DEPLOY, documents
from tests.ship.pod import RedisPod, SidecarPod
from tests.support.kafka import unique
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Redis, wait_for

SCENARIOS = {path.name.removesuffix("-values.yaml"): path for path in sorted((CHART / "ci").glob("*.yaml"))}
EXCHANGE = {"question": "When do you open?", "context": ["We open at 9."], "answer": "We open at 7."}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with Etcd(folder / "etcd") as etcd, Cluster(folder / "api", etcd) as server:
        server.define_custom_kinds()
        yield server


@pytest.fixture
def namespace(cluster):
    """With the Secrets that the values files expect."""
    made = cluster.namespace()
    made.create_secret("tcva-access", token="existing-token")
    made.create_secret("tcva-credentials", OPENAI_API_KEY="key", TCVA_REDIS_PASSWORD="redis-password")
    made.create_secret("kafka-login", password="kafka-password")
    return made


@pytest.fixture
def run_sidecar(namespace, started, tmp_path, request):
    """Starts a Deployment's sidecar, with a local server in place of each one that its config names."""

    def local_redis():
        if trial := namespace.all("StatefulSet"):
            return started(RedisPod(tmp_path / "redis", namespace, namespace.admit_pod(trial[0])))
        return started(Redis(tmp_path / "redis", "--requirepass", "redis-password"))

    def stand_ins(config):
        local = {}
        if config.redis:
            local["redis"] = local_redis().url
        if config.judge:
            local["judge"] = {"model": config.judge.model, "api_base": started(ScriptedLLM()).judge["api_base"]}
        if config.kafka:
            # The shared broker asks for no login, so the mounted password is only read.
            assert config.kafka.sasl.password.read() == "kafka-password"
            broker = request.getfixturevalue("kafka")
            topics = {broker.create_topic(): format for format in config.kafka.topics.values()}
            local["kafka"] = {"brokers": [broker.address], "topics": topics, "group": unique("g"), "commit_delay": 0}
        return local

    def run(name):
        local = {}

        def adapt(config):
            local.update(local or stand_ins(Config.model_validate(config)))
            return config | local

        pod = namespace.admit_pod(namespace.get("Deployment", name))
        return started(SidecarPod(tmp_path / "pod", namespace, pod, adapt)).ready()

    return run


def first_score(sidecar, token):
    assert sidecar.request("/v1/exchanges", b"{}")[0] == 401
    sidecar.post(EXCHANGE, headers={"Authorization": f"Bearer {token}"})
    wait_for(lambda: sidecar.metric("tcva_hallucinated_answers_total") == 1, "the first score")


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_from_install_to_a_score_and_through_an_upgrade(scenario, namespace, run_sidecar):
    namespace.release("install", SCENARIOS[scenario])
    sidecar = run_sidecar("tcva")
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert sidecar.request(sidecar.container[probe]["httpGet"]["path"]) == (200, b"ok\n")
    first_score(sidecar, namespace.secret("tcva-access" if scenario == "production" else "tcva-token")["token"])

    def lasting():
        secrets = {
            each["metadata"]["name"]: each["data"] for each in namespace.all("Secret") if each["type"] == "Opaque"
        }
        return secrets, namespace.get("Deployment", "tcva")["spec"]

    before = lasting()
    namespace.release("upgrade", SCENARIOS[scenario], {"config": {"temperature": 0.85}})
    assert lasting() == before, "a change of temperature must neither restart a pod nor replace a secret"
    sidecar.sync_volumes()
    wait_for(lambda: sidecar.metric("tcva_temperature") == 0.85, "the reload")
    assert sidecar.metric("tcva_config_restart_needed") == 0
    assert sidecar.stop() == 0
    warnings = [line.partition("WARNING ")[2] for line in sidecar.log().splitlines() if "WARNING" in line]
    assert warnings == ["refused a sender's http request: its token is missing or unknown"]


def test_one_release_can_move_between_all_scenarios(namespace):
    namespace.release("install", SCENARIOS["default"])
    token = namespace.secret("tcva-token")
    for name in ("trial", "closed-network", "default"):
        namespace.release("upgrade", SCENARIOS[name])
        assert namespace.secret("tcva-token") == token
    for name in ("production", "default"):
        namespace.release("upgrade", SCENARIOS[name])
    assert namespace.get("Deployment", "tcva")["spec"]["strategy"] == {"type": "Recreate"}

    namespace.helm("uninstall", "tcva")
    assert namespace.all("Deployment") == []
    assert "deletionTimestamp" not in namespace.get("PersistentVolumeClaim", "tcva")["metadata"]


def test_the_namespace_refuses_a_pod_that_is_not_restricted(namespace):
    namespace.release("install", SCENARIOS["default"], {"securityContext": {"allowPrivilegeEscalation": True}})
    with pytest.raises(Refused, match="violates PodSecurity"):
        namespace.admit_pod(namespace.get("Deployment", "tcva"))


def test_beside_an_application(namespace, run_sidecar):
    namespace.create_secret("tcva", **{"token": "a-token", "redis-password": "redis-password"})
    for manifest in documents(DEPLOY / "kubernetes/beside-an-app.yaml"):
        namespace.create(manifest)
    sidecar = run_sidecar("chatbot")
    first_score(sidecar, "a-token")
    assert "readinessProbe" not in sidecar.container
