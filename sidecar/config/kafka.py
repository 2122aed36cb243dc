"""The `kafka` section."""

from pydantic import Field

from sidecar.config.base import Section
from sidecar.records import Format


class KafkaConfig(Section):
    """Where traces come from."""

    brokers: list[str] = Field(min_length=1)
    """Bootstrap servers, as `host:port`."""
    topics: dict[str, Format] = Field({"otlp_spans": Format.OTLP_TRACES}, min_length=1)
    """Each topic, and what it holds."""
    group: str = "tcva-sidecar"
    """The consumer group that the replicas share."""
