"""The network layer that kafka-python's clients are given, through their `kafka_client` option."""

import ssl
from collections import deque
from typing import Any

from kafka import errors
from kafka.net import KafkaConnectionManager, KafkaNetClient, NetworkSelector
from kafka.protocol.consumer import FetchRequest

from sidecar.core.errors import UserError
from sidecar.kafka.batches import limit_fetch

_VAGUE = (errors.KafkaConnectionError, errors.KafkaTimeoutError, errors.RequestTimedOutError)


class Network:
    """Serves one client. It limits fetched batches, and keeps the errors of connections."""

    def __init__(self) -> None:
        self._client: KafkaNetClient | None = None
        self._failures: deque[BaseException] = deque(maxlen=20)

    def __call__(self, **settings: Any) -> KafkaNetClient:
        selector = NetworkSelector(**settings)
        self._client = KafkaNetClient(selector, _Connections(selector, self._failures, settings), **settings)
        return self._client

    def close(self) -> None:
        if self._client:
            self._client.close()

    def topic_id(self, topic: str) -> str:
        """It changes when the topic is deleted and made again. Empty if it is not known, as before Kafka 2.8."""
        found = self._client and self._client.cluster.topic_id(topic)
        return found.hex if found else ""

    def cause_of(self, error: BaseException) -> BaseException:
        """A client that cannot connect raises only a time-out. This is the most telling error behind it."""
        return min(map(_unwrapped, list(self._failures)), key=lambda each: isinstance(each, _VAGUE), default=error)


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, selector: NetworkSelector, failures: deque[BaseException], settings: dict[str, Any]) -> None:
        self._failures = failures
        super().__init__(selector, **settings)

    def get_connection(self, *arguments: Any, **options: Any) -> Any:
        connection = super().get_connection(*arguments, **options)
        if not connection.init_future.is_done:
            connection.init_future.add_errback(self._failures.append)
        return connection

    def send(self, request: Any, *arguments: Any, **options: Any) -> Any:
        reply = super().send(request, *arguments, **options)
        if isinstance(request, FetchRequest):
            # This runs before the consumer's own callback.
            reply.add_callback(lambda got: limit_fetch([each for topic in got.responses for each in topic.partitions]))
        elif not self.bootstrapped:
            reply.add_errback(self._failures.append)
        return reply


def _unwrapped(error: BaseException) -> BaseException:
    inner = (error.__context__, *error.args) if isinstance(error, errors.KafkaConnectionError) else ()
    return next((each for each in inner if isinstance(each, ssl.SSLError | UserError)), error)
