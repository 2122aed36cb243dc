"""The pool of judges in use, each with a circuit breaker."""

import asyncio
import time
from collections.abc import Collection, Sequence

from sidecar.core.loops import warn
from sidecar.telemetry.metrics import Metrics
from tcva.criteria import Criterion
from tcva.exchange import Exchange
from tcva.judgement import Judgement
from tcva.judges import Judge, JudgeError, JudgeSettings, JudgeUnavailable, make_judge

QUEUE = 32
"""How many exchanges may wait at a judge beyond its concurrency. The rest wait in the inbox, in a fair order."""

_FAILURES_OF_AN_OUTAGE = 3
_SHORTEST_BACKOFF, _LONGEST_BACKOFF, _BUSY_BACKOFF = 0.25, 10.0, 0.25


class Postponed(Exception):
    """The judge cannot take the exchange before `until`. `cause` is set if it was called and did not answer."""

    def __init__(self, pooled: "PooledJudge", until: float, cause: JudgeUnavailable | None = None) -> None:
        self.pooled, self.until, self.cause = pooled, until, cause


class PooledJudge:
    """One judge behind a circuit breaker.

    After three failures in a row it backs off, and then lets one exchange through to test whether the outage is over.
    """

    def __init__(self, judge: Judge, metrics: Metrics) -> None:
        self.judge = judge
        self.successes = 0
        self.in_flight = 0
        self.last_error: JudgeUnavailable | None = None
        self._metrics = metrics
        self.failures = 0
        self._backoff_until = 0.0
        self._starting = asyncio.Lock()

    @property
    def down(self) -> bool:
        return self.failures >= _FAILURES_OF_AN_OUTAGE

    @property
    def capacity(self) -> int:
        return self.judge.concurrency + QUEUE

    async def start(self) -> None:
        """Raises Postponed unless the judge has loaded and has room."""
        # One at a time: each caller would hold a thread while the judge loads, and leave none for /metrics.
        async with self._starting:
            self._check_room()
            try:
                await self.judge.start()
            except JudgeUnavailable as error:
                raise self._unavailable(error) from None

    async def call(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Judgement:
        """Raises Postponed or JudgeFailed."""
        self._check_room()
        self.in_flight += 1
        began = time.monotonic()
        try:
            judgement = await self.judge.judge(exchange, criteria)
        except JudgeUnavailable as error:
            raise self._unavailable(error) from None
        except JudgeError as error:
            self.failures = 0
            self._metrics.count_judge_error(self.judge.name, error)
            warn(f"failed {error.reason}", f"an exchange failed as {error.reason}: {error}")
            raise
        finally:
            self.in_flight -= 1
        self.failures, self.successes = 0, self.successes + 1
        self._metrics.count_judgement(self.judge.name, judgement, time.monotonic() - began)
        return judgement

    def _check_room(self) -> None:
        now = time.time()
        if self.down and now < self._backoff_until:
            raise Postponed(self, self._backoff_until)
        if self.in_flight >= (1 if self.down else self.capacity):
            raise Postponed(self, now + _BUSY_BACKOFF)

    def _unavailable(self, error: JudgeUnavailable) -> Postponed:
        self._metrics.count_judge_error(self.judge.name, error)
        warn(f"judge {self.judge.name}", f"the judge {self.judge.name} is not available, so work waits: {error}")
        self.last_error, now = error, time.time()
        # Calls that were in flight together fail together, and count as one.
        if now >= self._backoff_until:
            self._backoff_until = now + min(_SHORTEST_BACKOFF * 2 ** min(self.failures, 10), _LONGEST_BACKOFF)
            self.failures += 1
        return Postponed(self, self._backoff_until, error)


class JudgePool:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self.members: dict[JudgeSettings, PooledJudge] = {}

    @property
    def capacity(self) -> int:
        """How many exchanges a worker should lease.

        Each judge has its own share, so a slow one cannot block the rest.
        """
        return max(QUEUE, sum(pooled.capacity for pooled in self.members.values()))

    def get(self, settings: JudgeSettings) -> PooledJudge:
        if (pooled := self.members.get(settings)) is None:
            pooled = self.members[settings] = PooledJudge(make_judge(settings), self._metrics)
        return pooled

    async def close_unused(self, wanted: Collection[JudgeSettings]) -> None:
        """Frees the judges that a reload has replaced, once they are idle."""
        unwanted = [
            settings for settings, pooled in self.members.items() if settings not in wanted and not pooled.in_flight
        ]
        await asyncio.gather(*(self.members.pop(settings).judge.aclose() for settings in unwanted))

    async def aclose(self) -> None:
        await asyncio.gather(*(pooled.judge.aclose() for pooled in self.members.values()))
