"""Bounds the memory that request bodies take together."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

_TIERS = ((0, 64), (2**19, 8), (4 * 2**20, 1))
"""For each size, how many bodies may be larger at once. Reading a body takes several times its size."""

Grow = Callable[[int], Awaitable[None]]
"""Waits until the body may have this size."""


class BodyLimits:
    def __init__(self) -> None:
        self._tiers = [(size, asyncio.Semaphore(count)) for size, count in _TIERS]

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[Grow]:
        """Holds room for one body. All take the tiers in the same order, so that none can deadlock."""
        ahead = list(self._tiers)
        async with AsyncExitStack() as held:

            async def grow(size: int) -> None:
                while ahead and size >= ahead[0][0]:
                    await held.enter_async_context(ahead.pop(0)[1])

            await grow(0)
            yield grow
