"""Finds how many calls in flight the provider bears, as TCP does: grow while all is well, halve when it is not."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

FIRST_LIMIT = 16


class Pacer:
    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(min(FIRST_LIMIT, most))
        self._doubling = True
        self._cuts = 0
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @property
    def limit(self) -> int:
        return int(self._limit)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[int]:
        """Waits its turn, and gives a ticket for `strained`."""
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
            yield self._cuts
        finally:
            # `cancel` is true only of a turn that was still waiting, and so holds no slot.
            if not turn.cancel() and not turn.cancelled():
                self._in_flight -= 1
                self._admit()

    def eased(self) -> None:
        """A call came back in good time. A limit that is not in use proves nothing, and stays."""
        if 2 * self._in_flight >= self.limit:
            # Each round of calls doubles the limit until the first strain, and then adds a tenth, or one.
            self._limit = min(self._most, self._limit + (1 if self._doubling else max(0.1, 1 / self._limit)))

    def strained(self, ticket: int) -> None:
        """A call was turned away or slow. Calls that set out under the same limit cut it only once."""
        if ticket == self._cuts:
            self._cuts += 1
            self._doubling = False
            self._limit = max(1.0, self._limit / 2)

    def _admit(self) -> None:
        while self._waiting and self._in_flight < self.limit:
            if not (turn := self._waiting.popleft()).cancelled():
                self._in_flight += 1
                turn.set_result(None)
