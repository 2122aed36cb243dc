import base64
import json
import os
import re
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from sidecar.config.kafka import KafkaConfig
from sidecar.core.errors import UserError
from sidecar.kafka.clients import open_consumer
from sidecar.kafka.security import security_options
from sidecar.sinks.kafka import _Topic
from tests.support.kafka import Kafka
from tests.support.kafka_source import config_for
from tests.support.services import free_port, wait_for

PASSWORD = "correct-horse"
MODULES = "org.apache.kafka.common.security"


def unsigned_token(lifetime=3600):
    parts = ({"alg": "none"}, {"sub": "alice", "iat": time.time() - 7200, "exp": time.time() + lifetime})
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def pkcs8(certificate, password=None):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    encryption = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secrets"), trustme.CA()
    broker, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("client", common_name="alice")
    contents = {
        "ca": authority.cert_pem.bytes(),
        "broker": pkcs8(broker) + broker.cert_chain_pems[0].bytes(),
        "cert": client.cert_chain_pems[0].bytes(),
        "key": pkcs8(client, PASSWORD.encode()),
        "password": PASSWORD.encode(),
        "wrong": b"battery-staple",
        "token": unsigned_token().encode(),
        "expired": unsigned_token(-3600).encode(),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def secure(files):
    login = {
        "plain": f'{MODULES}.plain.PlainLoginModule required user_alice="{PASSWORD}";',
        "scram-sha-256": f"{MODULES}.scram.ScramLoginModule required;",
        "scram-sha-512": f"{MODULES}.scram.ScramLoginModule required;",
        "oauthbearer": f'{MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b";',
    }
    settings = {f"listener.name.sasl_ssl.{name}.sasl.jaas.config": line for name, line in login.items()} | {
        "listener.name.sasl_ssl.sasl.enabled.mechanisms": ",".join(login).upper(),
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": login["plain"],
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "broker",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "ca",
        "connections.max.reauth.ms": 2000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    broker = Kafka(files / "kafka", settings)
    broker.listeners |= {name: f"127.0.0.1:{free_port()}" for name in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    with broker, closing(broker.admin()) as admin:
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            admin.alter_user_scram_credentials([UserScramCredentialUpsertion("alice", mechanism, PASSWORD)])
        broker.create_topic("forbidden")
        places = [ResourcePattern(kind, "forbidden") for kind in (ResourceType.TOPIC, ResourceType.GROUP)]
        admin.create_acls([ACL("User:alice", "*", ACLOperation.ALL, ACLPermissionType.DENY, each) for each in places])
        broker.send(broker.create_topic("guarded"), [b"hello"])
        yield broker


@pytest.fixture(scope="module")
def token_url():
    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            known = self.headers["Authorization"] == "Basic " + base64.b64encode(f"alice:{PASSWORD}".encode()).decode()
            self.send_response(200 if known and form == b"grant_type=client_credentials" else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": unsigned_token(), "expires_in": 3600}).encode())

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Made-up credentials, with every other place where botocore looks turned off."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    places = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), str(tmp_path / "none"))
    keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": PASSWORD, "AWS_DEFAULT_REGION": "eu-west-1"}
    for name, value in (places | keys | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def configs(secure, files, token_url):
    def on(listener, **settings):
        return config_for(secure, "guarded", brokers=[secure.listeners[listener]], **settings)

    def login(mechanism, secret="password", **more):
        return {"mechanism": mechanism, "username": "alice", "password": {"file": files / secret}} | more

    def token(name):
        return {"mechanism": "OAUTHBEARER", "token": {"file": files / name}}

    trust = {"ca_file": files / "ca"}
    client = trust | {"cert_file": files / "cert", "key_file": files / "key"}
    return {
        "client certificate": on("SSL", tls=client | {"key_password": {"file": files / "password"}}),
        "PLAIN": on("SASL_SSL", tls=trust, sasl=login("PLAIN")),
        "PLAIN without TLS": on("SASL_PLAINTEXT", tls=False, sasl=login("PLAIN")),
        "SCRAM-SHA-256": on("SASL_SSL", tls=trust, sasl=login("SCRAM-SHA-256")),
        "SCRAM-SHA-512": on("SASL_SSL", tls=trust, sasl=login("SCRAM-SHA-512")),
        "token file": on("SASL_SSL", tls=trust, sasl=token("token")),
        "token endpoint": on("SASL_SSL", tls=trust, sasl=login("OAUTHBEARER", token_url=token_url)),
        "wrong password": on("SASL_SSL", tls=trust, sasl=login("PLAIN", "wrong")),
        "wrong SCRAM password": on("SASL_SSL", tls=trust, sasl=login("SCRAM-SHA-512", "wrong")),
        "expired token": on("SASL_SSL", tls=trust, sasl=token("expired")),
        "wrong client secret": on("SASL_SSL", tls=trust, sasl=login("OAUTHBEARER", "wrong", token_url=token_url)),
        "wrong mechanism": on("SASL_PLAINTEXT", tls=False, sasl=login("SCRAM-SHA-256")),
        "unknown authority": on("SASL_SSL", sasl=login("PLAIN")),
        "no client certificate": on("SSL", tls=trust),
        "no key password": on("SSL", tls=client),
        "TLS on a plain port": on("SASL_PLAINTEXT", sasl=login("PLAIN")),
        "no TLS": on("SSL"),
        "no login": on("SASL_PLAINTEXT"),
        "IAM on another cluster": on("SASL_SSL", tls=trust, sasl={"mechanism": "AWS_MSK_IAM"}),
        "no broker": config_for(secure, "guarded", brokers=[f"127.0.0.1:{free_port()}"]),
    }


def test_every_way_to_log_in_reads_and_outlasts_its_session(secure, configs, replica):
    ways = ["client certificate", "PLAIN", "PLAIN without TLS", "SCRAM-SHA-256", "SCRAM-SHA-512"]
    replicas = [replica(configs[way]) for way in [*ways, "token file", "token endpoint"]]
    for running in replicas:
        running.inbox.wait_for([b"hello"])
    time.sleep(2.5)  # The broker ends a login after 2 s.
    secure.send("guarded", [b"again"])
    for running in replicas:
        running.inbox.wait_for([b"again"])


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        ("wrong password", "credentials in kafka.sasl"),
        ("wrong SCRAM password", "credentials in kafka.sasl"),
        ("expired token", "credentials in kafka.sasl"),
        ("wrong client secret", "token_url answered 401"),
        ("wrong mechanism", "mechanism"),
        ("unknown authority", "not trusted.*kafka.tls.ca_file"),
        ("no client certificate", "kafka.tls"),
        ("no key password", "key_password"),
        ("TLS on a plain port", "TLS|kafka.tls"),
        ("no TLS", "kafka.tls"),
        ("no login", "kafka.sasl"),
        ("no broker", "cannot reach"),
        ("IAM on another cluster", "mechanism"),
    ],
)
def test_a_mistake_is_explained_without_secrets(configs, aws, monkeypatch, mistake, remedy):
    monkeypatch.setattr("sidecar.kafka.clients.CONNECT_TIMEOUT", 0.5)

    def explained():
        with pytest.raises(UserError) as raised:
            open_consumer(configs[mistake])
        assert PASSWORD not in str(raised.value) and "battery" not in str(raised.value)
        return re.search(remedy, str(raised.value))

    # A busy broker may need more than one such short attempt to get as far as refusing.
    wait_for(explained, f"a message with {remedy!r}", timeout=30)


def test_iam_names_what_the_environment_lacks(aws, monkeypatch):
    config = KafkaConfig(brokers=["b-1.logs.c2.kafka.eu-west-1.amazonaws.com:9098"], sasl={"mechanism": "AWS_MSK_IAM"})
    assert (
        security_options(config).items() >= {"sasl_mechanism": "AWS_MSK_IAM", "security_protocol": "SASL_SSL"}.items()
    )
    for name, remedy in [
        ("ACCESS_KEY_ID", "no AWS credentials"),
        ("DEFAULT_REGION", "AWS_DEFAULT_REGION to eu-west-1"),
    ]:
        monkeypatch.delenv(f"AWS_{name}")
        with pytest.raises(UserError, match=remedy):
            security_options(config)


def test_event_hubs_limits_are_ones_that_the_clients_take(configs, monkeypatch):
    assert KafkaConfig(brokers=["logs.servicebus.windows.net:9093"]).request_seconds == 60
    monkeypatch.setattr(KafkaConfig, "is_event_hubs", True)
    with closing(open_consumer(configs["PLAIN"])) as consumer:
        assert (consumer.config["request_timeout_ms"], consumer.config["connections_max_idle_ms"]) == (60_000, 180_000)
    topic = _Topic(configs["PLAIN"], "guarded")
    topic.connect()
    topic.close()


def test_denied_access_is_named_and_costs_no_other_topic(configs, replica, caplog):
    caplog.set_level("WARNING", "tcva")
    config = configs["PLAIN without TLS"]
    denied_group = replica(config.model_copy(update={"group": "forbidden"}))
    topics = config.topics | {"forbidden": config.topics["guarded"]}
    denied_topic = replica(config.model_copy(update={"topics": topics}))
    wait_for(lambda: "denies access to the group forbidden" in caplog.text)
    assert (denied_group.source.ready, denied_group.source.alive) == (False, True)
    denied_topic.inbox.wait_for([b"hello"])
    assert "The topic forbidden does not exist, or this user may not read it" in caplog.text
