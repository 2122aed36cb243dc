"""The sinks that the config asks for."""

from prometheus_client import CollectorRegistry

from sidecar.config import Config
from sidecar.sinks.base import Sink


def open_sinks(config: Config, registry: CollectorRegistry) -> list[Sink]:
    """Raises UserError for a missing secret. A destination that is down is no error."""
    sinks: list[Sink] = []
    if config.otlp:
        from sidecar.sinks.otlp import EvaluationEvents

        sinks.append(EvaluationEvents(config.otlp, registry))
    if kafka := config.kafka:
        from sidecar.sinks.kafka import DeadLetterTopic, ResultsTopic

        if kafka.results_topic:
            sinks.append(ResultsTopic(kafka, kafka.results_topic, registry))
        if kafka.dead_letter_topic:
            sinks.append(DeadLetterTopic(kafka, kafka.dead_letter_topic, registry))
    return sinks
