"""Opens kafka-python's clients, and says in plain words why that fails."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, errors

from sidecar.config.kafka import KafkaConfig
from sidecar.core.errors import UserError
from sidecar.kafka.network import Network
from sidecar.kafka.security import security_options

CONNECT_TIMEOUT = 5.0
REQUEST_TIMEOUT_MS = 10_000
# Azure silently drops a connection that is idle for four minutes.
_EVENT_HUBS = {"connections_max_idle_ms": 180_000, "metadata_max_age_ms": 180_000}

# kafka-python logs every retry, and whole records at debug level. Its callers here say what matters, once.
logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)


def open_consumer(config: KafkaConfig, **options: Any) -> KafkaConsumer:
    """A consumer that commits nothing by itself, and is in no group unless given one. Raises UserError."""
    defaults = {
        "enable_auto_commit": False,
        "allow_auto_create_topics": False,
        # Where retention has overtaken an offset, all that is left is still to be read.
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "fetch_max_bytes": 8 * 2**20,
    }
    return _open(KafkaConsumer, config, defaults | options)


def open_producer(config: KafkaConfig, **options: Any) -> KafkaProducer:
    """Raises UserError."""
    # Event Hubs hangs up on a request of a mebibyte.
    return _open(KafkaProducer, config, ({"max_request_size": 10**6} if config.is_event_hubs else {}) | options)


def topic_id(client: KafkaConsumer, topic: str) -> str:
    network: Network = client.config["kafka_client"]
    return network.topic_id(topic)


@contextmanager
def explained(config: KafkaConfig) -> Iterator[None]:
    """Turns kafka-python's errors into UserError."""
    try:
        yield
    except errors.KafkaError as error:
        raise UserError(explain(config, error)) from None


def explain(config: KafkaConfig, error: BaseException) -> str:
    """The cause and its likely remedy."""
    kafka = f"Kafka at {', '.join(config.brokers)}"
    match error:
        case UserError():
            return str(error)
        case errors.UnsupportedSaslMechanismError() | errors.IllegalSaslStateError():
            return f"{kafka} does not take this SASL mechanism on that port; check kafka.sasl.mechanism"
        case errors.SaslAuthenticationFailedError() if config.sasl and config.sasl.mechanism == "AWS_MSK_IAM":
            return f"{kafka} refused the login; check the role's kafka-cluster permissions, and AWS_DEFAULT_REGION"
        case errors.SaslAuthenticationFailedError():
            return f"{kafka} refused the login; check the credentials in kafka.sasl"
        case errors.GroupAuthorizationFailedError():
            return f"{kafka} denies access to the group {config.group}; grant Read on it, or change kafka.group"
        case errors.TopicAuthorizationFailedError():
            return f"{kafka} denies access to a topic; grant Read on kafka.topics and Write on the output topics"
        case ssl.SSLCertVerificationError():
            return f"the certificate of {kafka} is not trusted ({error.verify_message}); check kafka.tls.ca_file"
        case ssl.SSLError():
            return f"TLS with {kafka} failed ({error.reason}); check that the port speaks TLS, and kafka.tls.cert_file"
        case errors.KafkaConnectionError() if "ECONNREFUSED" in str(error) or "DNS" in str(error):
            return f"cannot reach {kafka} ({error.args[0]}); check that it runs, and kafka.brokers"
        case errors.KafkaConnectionError() if config.sasl and "disconnected" in str(error):
            # A broker that refuses a login hangs up at once, and its reason is often lost with the connection.
            return (
                f"{kafka} hung up; check the mechanism and credentials in kafka.sasl, and that kafka.tls fits the port"
            )
    return (
        f"no answer from {kafka} ({type(error).__name__}); check that it runs, that the addresses it advertises "
        "can be reached, and that kafka.tls and kafka.sasl fit the port"
    )


def _open(kind: type, config: KafkaConfig, options: dict[str, Any]) -> Any:
    network = Network()
    with ExitStack() as unless_connected:
        # A client that fails to connect leaves its thread and sockets open.
        unless_connected.callback(network.close)
        try:
            client = kind(
                bootstrap_servers=config.brokers,
                client_id="tcva-sidecar",
                bootstrap_timeout_ms=CONNECT_TIMEOUT * 1000,
                request_timeout_ms=int(config.request_seconds * 1000),
                reconnect_backoff_max_ms=2000,
                metrics_enabled=False,
                kafka_client=network,
                **security_options(config),
                **(_EVENT_HUBS if config.is_event_hubs else {}) | options,
            )
        except errors.KafkaError as error:
            raise UserError(explain(config, network.cause_of(error))) from None
        unless_connected.pop_all()
    return client
