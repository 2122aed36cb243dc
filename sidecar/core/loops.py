"""Helpers for background loops, batched calls and rate-limited warnings."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from sidecar.core.errors import StoreUnavailable

log = logging.getLogger("tcva")
T = TypeVar("T")
R = TypeVar("R")

RETRY_PAUSE = 0.5
_QUIET_FOR = 60.0
_last_warned: dict[str, float] = {}


def warn(topic: str, message: str) -> None:
    """Logs once a minute at most for each topic. Frequent events are counted in metrics."""
    if time.monotonic() >= _last_warned.get(topic, -_QUIET_FOR) + _QUIET_FOR:
        _last_warned[topic] = time.monotonic()
        log.warning(message)


def warn_of_bug(error: BaseException) -> None:
    """Leaves the error's message out, as it may quote a conversation."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    warn(type(error).__name__, f"unexpected {type(error).__name__}; please report it\n{frames}")


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    """Sleeps, but no longer than until the event is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def repeat(step: Callable[[], Awaitable[float]], stop: asyncio.Event) -> None:
    """Runs a step until stopped, pausing for the seconds that it returns. An error only delays it."""
    while not stop.is_set():
        try:
            pause = await step()
        except StoreUnavailable as error:
            warn("store", str(error))
            pause = RETRY_PAUSE
        except Exception as error:
            warn_of_bug(error)
            pause = RETRY_PAUSE
        await (wait_for(stop, pause) if pause else asyncio.sleep(0))


async def despite_outage(step: Callable[[], Awaitable[R]]) -> R:
    """Repeats a step until the store is back."""
    while True:
        try:
            return await step()
        except StoreUnavailable as error:
            warn("store", str(error))
            await asyncio.sleep(RETRY_PAUSE)


class Batcher(Generic[T, R]):
    """Turns concurrent calls for one item each into one call for all. Nothing waits for a batch to fill."""

    def __init__(self, call: Callable[[list[T]], Awaitable[Sequence[R]]]) -> None:
        self._call = call
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._task: asyncio.Task[None] | None = None

    def __call__(self, item: T) -> asyncio.Future[R]:
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._task is None:
            self._task = asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while batch := [(item, future) for item, future in self._waiting if not future.cancelled()]:
            self._waiting = []
            try:
                for (_, future), result in zip(batch, await self._call([item for item, _ in batch]), strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
        self._task = None
