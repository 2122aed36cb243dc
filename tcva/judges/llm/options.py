"""Finds which optional parts of a request a server accepts, by trying them: each words its errors differently."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from enum import StrEnum

from tcva.judges.llm.faults import ProviderRefused

log = logging.getLogger("tcva")

SHORT_REPLY = 4096
"""Tokens. Every model in use allows a reply this long."""
TRY_AGAIN_AFTER = 3600.0
"""Seconds until an option that was refused is sent again, since servers change and may have erred."""


class Option(StrEnum):
    """In the order in which they are put back into a bare request."""

    LIMIT_NAME = "the usual name of the token limit"
    LONG_REPLY = f"a token limit above {SHORT_REPLY}"
    SCHEMA = "the reply's schema"
    BOUNDS = "bounds in the schema"
    EFFORT = "reasoning_effort"
    TEMPERATURE = "temperature 0"


Options = frozenset[Option]
Probe = Callable[[Options], Awaitable[object]]
"""Sends a harmless request with these options. Raises ProviderRefused."""


class Negotiator:
    def __init__(self, judge: str, wanted: set[Option]) -> None:
        self.wanted = wanted
        self._judge = judge
        self._refused: Options = frozenset()
        self._refused_until = 0.0
        self._probing = asyncio.Lock()

    @property
    def options(self) -> Options:
        """What to send now."""
        return frozenset(self.wanted - self._refused if time.monotonic() < self._refused_until else self.wanted)

    async def after_refusal(self, sent: Options, probe: Probe) -> None:
        """Returns once `options` are known to work. Raises ProviderRefused if even a harmless request fails."""
        async with self._probing:
            if sent != self.options or not (refusal := await _refusal(probe, sent)):
                return
            # Only these statuses speak of the request's form. The others are about the account or the server.
            if refusal.status not in (400, 422):
                raise refusal
            for accepted in (frozenset({Option.LIMIT_NAME}), frozenset[Option]()):
                if not await _refusal(probe, accepted):
                    break
            else:
                raise refusal
            # An option is given up only if it is refused after a request without it has passed, so a server that
            # refused everything for a moment costs none.
            wanted = frozenset(self.wanted)
            for option in Option:
                if option in wanted - accepted and not await _refusal(probe, accepted | {option}):
                    accepted |= {option}
            for option in wanted - accepted - self._refused:
                log.warning("%s refuses %s, so the judge does without it, and tries again hourly", self._judge, option)
            self._refused, self._refused_until = wanted - accepted, time.monotonic() + TRY_AGAIN_AFTER


async def _refusal(probe: Probe, options: Options) -> ProviderRefused | None:
    try:
        await probe(options)
    except ProviderRefused as refused:
        return refused
    return None
