"""The tables of docs/metrics.md, from the metrics' own help texts."""

from collections.abc import Callable
from typing import NamedTuple

from prometheus_client import CollectorRegistry
from prometheus_client.metrics import MetricWrapperBase

from scripts.generate.markdown import table
from sidecar.alerts.exporter import AlertExporter
from sidecar.config import Config
from sidecar.config.kafka import KafkaConfig
from sidecar.config.policy import Policies
from sidecar.sinks.outbox import _counters
from sidecar.sources.kafka.status import Status
from sidecar.store import make_store
from sidecar.telemetry.metrics import Metrics


class Metric(NamedTuple):
    name: str
    type: str
    labels: tuple[str, ...]
    meaning: str


def metrics_by_part() -> dict[str, list[Metric]]:
    """The labels of a metric with no samples yet are only in the client library's private attributes."""
    config = Config()
    return {
        "The service": _metrics_in(Metrics().registry),
        "Alerts": _registered_by(
            lambda registry: AlertExporter(make_store(config), registry, lambda: Policies(config))
        ),
        "With Kafka": _registered_by(lambda registry: Status(KafkaConfig(brokers=["localhost"]), registry)),
        "With other outputs": _registered_by(_counters),
    }


def metrics_reference() -> str:
    def row(metric: Metric) -> tuple[str, ...]:
        return f"`{metric.name}`", metric.type, ", ".join(f"`{label}`" for label in metric.labels), metric.meaning

    header = "Metric", "Type", "Labels", "Meaning"
    return "\n".join(f"## {part}\n\n{table(header, map(row, metrics))}" for part, metrics in metrics_by_part().items())


def _registered_by(make: Callable[[CollectorRegistry], object]) -> list[Metric]:
    make(registry := CollectorRegistry())
    return _metrics_in(registry)


def _metrics_in(registry: CollectorRegistry) -> list[Metric]:
    return [
        Metric(
            family.name + "_total" * (family.type == "counter"),
            family.type,
            tuple(vars(collector if isinstance(collector, MetricWrapperBase) else family)["_labelnames"]),
            family.documentation,
        )
        for collector in registry._collector_to_names
        for family in collector.collect()
        if family.name.startswith("tcva_")
    ]
