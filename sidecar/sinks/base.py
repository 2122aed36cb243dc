"""What a destination for results has to implement."""

from collections.abc import Iterable
from typing import Protocol

from sidecar.core.records import Reject
from sidecar.core.results import Result


class Sink(Protocol):
    def publish(self, result: Result) -> None:
        """Never blocks or raises."""

    def close(self) -> None: ...


class RejectSink(Protocol):
    def publish_rejects(self, rejects: Iterable[Reject]) -> None:
        """Takes records that could not be read. Any thread may call it, and it never blocks or raises."""
