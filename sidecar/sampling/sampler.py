"""Draws each exchange once, by the product of the chances that load, the screen and the budget allow its series."""

import asyncio
import time
from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from sidecar.config.policy import Policies, Policy
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import repeat
from sidecar.core.records import Sample
from sidecar.core.results import Outcome, Result
from sidecar.core.time import DAY
from sidecar.judging.evaluator import Evaluator, prepare, unjudged
from sidecar.judging.pool import JudgePool, Postponed
from sidecar.sampling.budgets import Bid, Budgets, Purchase, limits_of
from sidecar.sampling.draw import Draw
from sidecar.sampling.overload import Overload
from sidecar.sampling.screening import Screening, stages
from sidecar.sampling.suspects import Suspects
from sidecar.store.base import Store
from sidecar.telemetry.metrics import Metrics
from tcva.judgement import NO_USAGE
from tcva.judges import JudgeSettings
from tcva.judges.screened import Route, is_doubted, route_of

_REFRESH_EVERY = 1.0
_MOST_SCREENINGS = 10_000


class Sampler:
    def __init__(
        self, store: Store, policies: Callable[[], Policies], pool: JudgePool, evaluator: Evaluator, metrics: Metrics
    ) -> None:
        self._store, self._policies, self._pool = store, policies, pool
        self._evaluator, self._metrics = evaluator, metrics
        self._budgets, self._suspects, self._overload = Budgets(store), Suspects(), Overload()
        self._screening = lru_cache(_MOST_SCREENINGS)(lambda series: Screening())
        self._paid: set[JudgeSettings] = set()

    async def run(self, stop: asyncio.Event) -> None:
        await repeat(self.refresh, stop)

    async def refresh(self) -> float:
        inbox, judges_up = self._policies().config.inbox, not any(each.down for each in self._pool.members.values())
        if self._overload.observe(await self._store.depth(), inbox, judges_up, time.time()):
            self._overload.update(await self._store.queue_sizes(), inbox, time.time())
        await self._suspects.refresh(self._store)
        return _REFRESH_EVERY

    async def evaluate(self, draw: Draw, series: str, policy: Policy) -> Result:
        """Judges the exchange if it is drawn. Raises as `Evaluator.evaluate` does; keep `draw.sample` for the retry."""
        if draw.sample.exchange is None:
            return await self._evaluator.evaluate(draw.sample, policy)
        screen, judge = stages(policy.judge)
        policy = replace(policy, judge=judge) if screen else policy
        # In an outage cached answers wait too, or they alone would be counted.
        await self._pool.get(judge).start()
        if draw.sample.weight:
            result = await self._draw(draw, series, policy, screen)
            if result.weight or not draw.sample.always_judge:
                return result
        return await self._within_budget(draw, series, policy)

    async def _draw(self, draw: Draw, series: str, policy: Policy, screen: JudgeSettings | None) -> Result:
        if not draw.passes(chance := self._overload.chance(series)):
            return unjudged(draw.sample, policy, Outcome.SKIPPED, "overload")
        if screen is None:
            return await self._within_budget(draw, series, policy, chance, self._suspects.take(series))
        first = await self._evaluator.evaluate(draw.sample, replace(policy, judge=screen, guidance=""))
        graded = {each.name: first.assessments.get(each.name) for each in prepare(draw.sample, policy).gradable}
        doubted = first.outcome == Outcome.FAILED or is_doubted({name: each for name, each in graded.items() if each})
        suspicion = self._suspects.take(series)
        shares = self._screening(series).shares(doubted, policy.judge.audit_rate, suspicion)
        if draw.passes(chance := chance * shares[doubted]):
            result = await self._within_budget(draw, series, policy, chance, suspicion)
            result = replace(result, oversampling=shares[doubted] / shares.passed)
            route = route_of(doubted, result.assessments) if result.assessments else None
        elif doubted:
            result, route = unjudged(draw.sample, policy, Outcome.SKIPPED, "not_drawn"), None
        else:
            result, route = replace(first, sample=draw.sample), Route.SCREENED
        if route and graded:
            self._metrics.screen_routes.labels(policy.judge.model, route).inc()
        return replace(result, doubted=doubted)

    async def _within_budget(
        self, draw: Draw, series: str, policy: Policy, chance: float = 1, suspicion: float = 0
    ) -> Result:
        """The cache has no say in the draw: a cached answer that is left out gets its verdicts, but weight 0."""
        if (purchase := self._purchase(draw.sample, series, policy)) is None:
            return await self._evaluator.evaluate(draw.sample, policy)
        if purchase.is_too_costly:
            return unjudged(draw.sample, policy, Outcome.SKIPPED, "too_costly")
        bid = Bid(purchase, draw.number if draw.sample.weight else None, chance, suspicion)
        chance = await self._budgets.bid(bid)
        if not (draw.passes(chance) if draw.sample.weight else chance):
            cached = await self._evaluator.recall(draw.sample, policy)
            return cached or unjudged(draw.sample, policy, Outcome.SKIPPED, "budget")
        try:
            result = await self._evaluator.evaluate(draw.sample, policy)
        except Postponed as postponed:
            await self._budgets.settle(purchase, postponed.cause.usage if postponed.cause else NO_USAGE)
            raise
        except StoreUnavailable:
            await self._budgets.settle(purchase, NO_USAGE)
            raise
        self._budgets.learn(purchase, result.usage)
        await self._budgets.settle(purchase, result.usage)
        return result

    def _purchase(self, sample: Sample, series: str, policy: Policy) -> Purchase | None:
        """None where no budget applies."""
        if not policy.budgets:
            return None
        judge, prepared = self._pool.get(policy.judge).judge, prepare(sample, policy)
        estimate = judge.estimate(prepared.exchange, prepared.gradable) if prepared.gradable else NO_USAGE
        if estimate.calls:
            self._paid.add(policy.judge)
        # An exchange with nothing to grade is free, but is drawn like the rest, since it counts among the refusals.
        if policy.judge not in self._paid:
            return None
        limits = list(limits_of(policy.budgets, policy.tenant or ""))
        return Purchase(series, limits, judge.price_known, estimate, int(time.time() // DAY))
