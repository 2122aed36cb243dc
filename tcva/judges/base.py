"""The interface that every judge has, and the two ways in which judging goes wrong."""

from collections.abc import Sequence
from typing import Protocol

from tcva.criteria import Criterion
from tcva.exchange import Exchange
from tcva.judgement import NO_USAGE, Judgement, Usage


class JudgeError(Exception):
    """The message holds no conversation text and no secret, so it may be logged. `reason` is fit for a label."""

    def __init__(self, reason: str, message: str, usage: Usage = NO_USAGE) -> None:
        super().__init__(message)
        self.reason = reason
        self.usage = usage


class JudgeUnavailable(JudgeError):
    """An outage, such as a rate limit, a time-out or a wrong key. The exchange can be judged later."""


class JudgeFailed(JudgeError):
    """This exchange cannot be judged, and trying again will not help."""


class Judge(Protocol):
    """Making a judge is cheap: libraries and models load in `start`."""

    @property
    def name(self) -> str:
        """`local`, or the model's name."""

    @property
    def version(self) -> str:
        """A short text that changes whenever the verdicts may: with the model, the prompt or the calibration."""

    @property
    def concurrency(self) -> int:
        """How many exchanges it can usefully work on at once, just now. Further calls wait their turn."""

    @property
    def price_known(self) -> bool:
        """Whether `Usage.usd` is the real cost. Ask after `start`."""

    async def start(self) -> None:
        """Loads what it needs without blocking the event loop. Safe to call again and concurrently.

        Raises JudgeUnavailable, with the remedy.
        """

    def estimate(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Usage:
        """A quick, generous guess at what `judge` will use, for budgets. Ask after `start`."""

    async def judge(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Judgement:
        """Grades criteria that have no `obstacle`. Never blocks the event loop; raises only JudgeError."""

    async def aclose(self) -> None: ...
