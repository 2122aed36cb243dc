"""What a destination for results has to implement."""

from typing import Protocol

from sidecar.core.results import Result


class Sink(Protocol):
    def publish(self, result: Result) -> None:
        """Never blocks or raises."""

    def close(self) -> None: ...
