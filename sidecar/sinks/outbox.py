"""A bounded queue in front of a destination that may be slow or down."""

import threading
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from typing import Generic, Protocol, TypeVar

from prometheus_client import CollectorRegistry, Counter

from sidecar.core.errors import UserError
from sidecar.core.loops import warn, warn_of_bug

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)

MAX_ITEMS = 20_000
MAX_BYTES = 32 * 2**20
CLOSE_TIMEOUT = 4.0
_BATCH_ITEMS, _BATCH_BYTES = 500, 2**20
_PAUSE = 0.2


class Destination(Protocol[T_contra]):
    """Called by one thread, which it may block."""

    def connect(self) -> None:
        """Returns once the destination is ready. If it raises UserError, it is called again later."""

    def send(self, items: Sequence[T_contra]) -> int:
        """Returns how many arrived. The others are not tried again."""

    def close(self) -> None: ...


class Outbox(Generic[T]):
    """Every item ends up counted, as sent or as missed."""

    def __init__(self, name: str, destination: Destination[T], registry: CollectorRegistry) -> None:
        self._name, self._destination = name, destination
        self._sent, self._missed = (counter.labels(name) for counter in _counters(registry))
        self._waiting: deque[tuple[T, int]] = deque()
        self._bytes = self._unaccounted = 0
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def put(self, item: T, size: int) -> None:
        with self._lock:
            if len(self._waiting) >= MAX_ITEMS or self._bytes + size > MAX_BYTES or self._closing.is_set():
                self._missed.inc()
                return
            self._waiting.append((item, size))
            self._bytes += size
            self._unaccounted += 1

    def close(self) -> None:
        """Sends what waits, for a few seconds at most."""
        self._closing.set()
        self._thread.join(CLOSE_TIMEOUT)
        with self._lock:
            self._waiting.clear()
            left = self._unaccounted
        self._account(left, 0)

    def _run(self) -> None:
        while self._waiting or not self._closing.is_set():
            try:
                if self._waiting:
                    self._destination.connect()
                    self._send(self._take())
                if not self._waiting:
                    self._closing.wait(_PAUSE)
                continue
            except UserError as error:
                warn(self._name, f"the {self._name} sink is down: {error}")
            except Exception as error:
                warn_of_bug(error)
            if self._closing.wait(1):
                break
        self._destination.close()

    def _take(self) -> list[T]:
        batch: list[T] = []
        with self._lock:
            rest = self._bytes - _BATCH_BYTES
            while self._waiting and len(batch) < _BATCH_ITEMS and self._bytes > rest:
                item, size = self._waiting.popleft()
                batch.append(item)
                self._bytes -= size
        return batch

    def _send(self, batch: list[T]) -> None:
        sent = 0
        try:
            sent = self._destination.send(batch)
        finally:
            self._account(len(batch), sent)

    def _account(self, items: int, sent: int) -> None:
        with self._lock:
            # A send that outlasts `close` was already counted as missed.
            items = min(items, self._unaccounted)
            self._unaccounted -= items
        self._sent.inc(min(sent, items))
        if items > sent:
            self._missed.inc(items - sent)
            warn(f"{self._name} missed", f"the {self._name} sink did not take {items - sent} messages")


@lru_cache(maxsize=16)
def _counters(registry: CollectorRegistry) -> tuple[Counter, Counter]:
    return (
        Counter("tcva_sink_sent", "Results and dead letters that a sink took.", ["sink"], registry=registry),
        Counter(
            "tcva_sink_missed",
            "Results and dead letters lost because a sink was down, too slow or refused them.",
            ["sink"],
            registry=registry,
        ),
    )
