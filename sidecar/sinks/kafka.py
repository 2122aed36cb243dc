"""The results topic and the dead-letter topic."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec
from kafka import KafkaProducer, errors
from prometheus_client import CollectorRegistry

from sidecar.config.kafka import KafkaConfig
from sidecar.core.errors import UserError
from sidecar.core.records import Origin, Reject
from sidecar.core.results import Outcome, Result
from sidecar.kafka.clients import explain, open_producer
from sidecar.sinks.outbox import Outbox

MAX_MESSAGE_BYTES = 900_000
"""Within what brokers take by default."""

Message = tuple[bytes | None, bytes]
"""A key and a value."""


class DeadLetter(msgspec.Struct, frozen=True):
    """The Kafka position of something that could not be judged. It holds no conversation text."""

    reason: str
    topic: str | None = None
    """None for an exchange that came over HTTP."""
    partition: int | None = None
    offset: int | None = None
    detail: str | None = None
    """Why a record was unreadable."""
    key: str | None = None
    """Which of the record's exchanges the judge failed on. None when the record was unreadable."""
    tenant: str | None = None
    trace_id: str | None = None

    @property
    def origin(self) -> Origin | None:
        if self.topic is None or self.partition is None or self.offset is None:
            return None
        return Origin(self.topic, self.partition, self.offset)


class ResultsTopic:
    def __init__(self, config: KafkaConfig, topic: str, registry: CollectorRegistry) -> None:
        self._outbox = Outbox("results_topic", _Topic(config, topic), registry)

    def publish(self, result: Result) -> None:
        value = msgspec.json.encode(result.to_json())
        if len(value) > MAX_MESSAGE_BYTES:
            value = msgspec.json.encode(result.to_json(text=False))
        self._outbox.put((f"{result.sample.tenant}/{result.sample.domain}".encode(), value), len(value))

    def close(self) -> None:
        self._outbox.close()


class DeadLetterTopic:
    def __init__(self, config: KafkaConfig, topic: str, registry: CollectorRegistry) -> None:
        self._outbox = Outbox("dead_letter_topic", _Topic(config, topic), registry)

    def publish(self, result: Result) -> None:
        if result.outcome is Outcome.FAILED:
            sample = result.sample
            labels = {"key": sample.key, "tenant": sample.tenant, "trace_id": sample.trace_id}
            self._put(result.reason or "", sample.origin, **labels)

    def publish_rejects(self, rejects: Iterable[Reject]) -> None:
        """One letter for each record and reason, however many of its lines are bad."""
        details: dict[tuple[str, Origin | None], str] = {}
        for reject in rejects:
            details.setdefault((reject.reason, reject.origin), reject.detail)
        for (reason, origin), detail in details.items():
            self._put(reason, origin, detail=detail)

    def close(self) -> None:
        self._outbox.close()

    def _put(self, reason: str, origin: Origin | None, **more: str | None) -> None:
        topic, partition, offset = msgspec.structs.astuple(origin) if origin else (None, None, None)
        value = msgspec.json.encode(DeadLetter(reason, topic, partition, offset, **more))
        self._outbox.put((None, value), len(value))


class _Topic:
    def __init__(self, config: KafkaConfig, name: str) -> None:
        self._config, self._name = config, name
        self._producer: KafkaProducer = None

    def connect(self) -> None:
        if self._producer is not None:
            return
        delivery_ms = int(max(60, self._config.request_seconds + 10) * 1000)
        self._producer = open_producer(
            self._config, max_block_ms=3000, delivery_timeout_ms=delivery_ms, linger_ms=5, batch_size=2**18
        )
        try:
            self._producer.partitions_for(self._name)
        except errors.KafkaError as error:
            self.close()
            missing = isinstance(error, errors.KafkaTimeoutError)
            raise UserError(f"create the topic {self._name}" if missing else explain(self._config, error)) from None

    def send(self, items: Sequence[Message]) -> int:
        futures, sent = [], 0
        with suppress(errors.KafkaError):
            for key, value in items:
                futures.append(self._producer.send(self._name, value, key))
        for future in futures:
            with suppress(errors.KafkaError):
                future.get()
                sent += 1
        if sent < len(items):
            # A new producer has the current credentials, and later messages wait in the outbox until it connects.
            self.close()
        return sent

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(errors.KafkaError):
                producer.close(timeout=1)
