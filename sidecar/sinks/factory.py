"""Builds the sinks that the config asks for."""

from typing import NamedTuple

from prometheus_client import CollectorRegistry

from sidecar.config import Config
from sidecar.sinks.base import RejectSink, Sink


class ConfiguredSinks(NamedTuple):
    results: list[Sink]
    """The caller closes these."""
    rejects: RejectSink | None
    """The dead-letter topic, if there is one. It is also in `results`, for the exchanges that the judge fails on."""


def open_sinks(config: Config, registry: CollectorRegistry) -> ConfiguredSinks:
    """Raises UserError for a missing secret, but not for a destination that is down."""
    sinks: list[Sink] = []
    dead_letters = None
    if config.otlp:
        from sidecar.sinks.otlp import EvaluationEvents

        sinks.append(EvaluationEvents(config.otlp, registry))
    if config.langfuse:
        from sidecar.sinks.langfuse import LangfuseScores

        sinks.append(LangfuseScores(config.langfuse, registry))
    if config.phoenix:
        from sidecar.sinks.phoenix import PhoenixAnnotations

        sinks.append(PhoenixAnnotations(config.phoenix, registry))
    if kafka := config.kafka:
        from sidecar.sinks.kafka import DeadLetterTopic, ResultsTopic

        if kafka.results_topic:
            sinks.append(ResultsTopic(kafka, kafka.results_topic, registry))
        if kafka.dead_letter_topic:
            dead_letters = DeadLetterTopic(kafka, kafka.dead_letter_topic, registry)
            sinks.append(dead_letters)
    return ConfiguredSinks(sinks, dead_letters)
