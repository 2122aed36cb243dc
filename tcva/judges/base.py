"""The interface that every judge has, and the two ways in which judging goes wrong."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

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


@runtime_checkable
class Judge(Protocol):
    """Grades answers. A subclass needs only `judge`; every other member has a default.

    Making a judge should be cheap: load libraries and models in `start`.
    """

    name: str = "custom"
    """How metrics and results name it."""
    version: str = "1"
    """A short text that must change whenever the verdicts may, since cached verdicts and baselines go by it."""

    @abstractmethod
    async def judge(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Judgement:
        """Grades criteria that have no `obstacle`. Never blocks the event loop; raises only JudgeError."""

    @property
    def concurrency(self) -> int:
        """How many exchanges it can usefully work on at once, just now. Further calls wait their turn."""
        return 4

    @property
    def price_known(self) -> bool:
        """Whether `Usage.usd` is the real cost. Ask after `start`."""
        return True

    async def start(self) -> None:
        """Loads what it needs without blocking the event loop. Safe to call again and concurrently.

        Raises JudgeUnavailable, with the remedy.
        """
        return

    def estimate(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Usage:
        """A quick, generous guess at what `judge` will use, for budgets. Ask after `start`."""
        return NO_USAGE

    async def aclose(self) -> None:
        """Frees what `start` loaded."""
        return
