"""Daily limits on the paid judge, shared by the replicas."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from sidecar.config.policy import BudgetScope
from sidecar.config.rules import Budget
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import Batcher
from sidecar.core.series import digest
from sidecar.core.time import DAY, MINUTE
from sidecar.sampling.pacing import BudgetPacer, allows_extra, slack_of
from sidecar.store.counters import Counters
from tcva.judgement import Usage

ASSUMED_USD_PER_MILLION_TOKENS = 2.0
"""What a limit in money counts for a model whose price is unknown."""

_COSTLIEST = 0.1
_MOST_PACERS = 10_000
_DRAWS, _DRAWS_MEMORY = "draws", 5 * MINUTE


class SpendLimit(NamedTuple):
    unit: str
    amount: float
    spent: str
    """The name of the counter that it limits."""


class Purchase(NamedTuple):
    """What judging one exchange would take from its limits."""

    series: str
    limits: Sequence[SpendLimit]
    price_known: bool
    estimate: Usage
    day: int

    @property
    def is_too_costly(self) -> bool:
        """Whether it is so large that it would starve other exchanges. One that fits in a single call never is."""
        amounts = self.amounts(self.estimate)
        return self.estimate.calls > 1 and any(
            0 < limit.amount * _COSTLIEST < amounts[limit.spent] for limit in self.limits
        )

    def amounts(self, usage: Usage) -> dict[str, int]:
        """What that usage adds to each counter."""
        priced = self.price_known or usage.usd > 0
        money = usage.microdollars if priced else round(usage.tokens * ASSUMED_USD_PER_MILLION_TOKENS)
        units = {"usd": money, "tokens": usage.tokens, "calls": usage.calls}
        return {limit.spent: units[limit.unit] for limit in self.limits}

    def fits(self, spent: Mapping[str, int]) -> bool:
        amounts = self.amounts(self.estimate)
        return all(spent[limit.spent] + max(amounts[limit.spent], 1) <= limit.amount for limit in self.limits)


class Bid(NamedTuple):
    purchase: Purchase
    number: float | None
    """Its random number. None for an exchange that is judged outside the rates if there is money to spare."""
    chance: float = 1
    """Its chance before the budget."""
    suspicion: float = 0


def limits_of(budgets: Sequence[tuple[BudgetScope, Budget]], tenant: str) -> Iterator[SpendLimit]:
    for (scope_tenant, domain), budget in budgets:
        money = None if budget.usd is None else budget.usd * 1_000_000
        for unit, amount in (("usd", money), ("tokens", budget.tokens), ("calls", budget.calls)):
            if amount is not None:
                yield SpendLimit(unit, amount, digest(unit, tenant if scope_tenant else "", domain or ""))


class Budgets:
    """An estimate is counted before each call and corrected after it, so a crash can only leave less to spend."""

    def __init__(self, store: Counters) -> None:
        self._store = store
        self._pacer = lru_cache(_MOST_PACERS)(lambda limit: BudgetPacer())
        self._replicas = _ReplicaCount()
        self.bid = Batcher(self._bid_all)
        """Gives a bid's final chance. If its number is below that, the estimate has been reserved."""
        self._settle = Batcher(self._settle_all)

    async def settle(self, purchase: Purchase, usage: Usage) -> None:
        """Replaces a reserved estimate with the real cost."""
        real, estimated = purchase.amounts(usage), purchase.amounts(purchase.estimate)
        if real != estimated:
            with suppress(StoreUnavailable):
                await self._settle((purchase.day, {name: real[name] - estimated[name] for name in real}))

    def learn(self, purchase: Purchase, usage: Usage) -> None:
        """Tells the pacers what a judged exchange really cost."""
        real, estimated = purchase.amounts(usage), purchase.amounts(purchase.estimate)
        for limit in purchase.limits:
            if estimated[limit.spent]:
                self._pacer(limit).note_cost(purchase.series, real[limit.spent] / estimated[limit.spent])

    async def overall_used(self, budget: Budget) -> float:
        """The part of today's overall budget that is gone."""
        limits = list(limits_of([((None, None), budget)], ""))
        spent = await self._add(int(time.time() // DAY), {limit.spent: 0 for limit in limits})
        return max((spent[limit.spent] / limit.amount if limit.amount else 1.0 for limit in limits), default=0.0)

    async def _bid_all(self, bids: list[Bid]) -> list[float]:
        chances: dict[int, float] = {}
        for day in {bid.purchase.day for bid in bids}:
            own = {index: bid for index, bid in enumerate(bids) if bid.purchase.day == day}
            chances.update(zip(own, await self._bid_on_day(day, list(own.values())), strict=True))
        return [chances[index] for index in range(len(bids))]

    async def _bid_on_day(self, day: int, bids: list[Bid]) -> list[float]:
        names = {limit.spent: 0 for bid in bids for limit in bid.purchase.limits}
        spent, now = Counter(await self._add(day, names | {_DRAWS: len(bids)})), min(time.time(), (day + 1) * DAY - 1)
        replicas = self._replicas.update(len(bids), spent[_DRAWS], now)
        chances, drawn, reserved = [], {}, Counter[str]()
        for index, bid in enumerate(bids):
            chances.append(self._chance(bid, spent, now, replicas))
            if (bid.number or 0) < chances[-1]:
                drawn[index] = bid.purchase.amounts(bid.purchase.estimate)
                spent.update(drawn[index])
                reserved.update(drawn[index])
        if not drawn:
            return chances
        # Adding first and handing back what another replica got to keeps the limit without a lock.
        spent, refused = Counter(await self._add(day, reserved)), Counter[str]()
        spent.subtract(reserved)
        for index, amounts in drawn.items():
            if bids[index].purchase.fits(spent):
                spent.update(amounts)
            else:
                chances[index] = 0
                refused.subtract(amounts)
        if refused:
            await self._add(day, refused)
        return chances

    def _chance(self, bid: Bid, spent: Mapping[str, int], now: float, replicas: float) -> float:
        purchase, chance = bid.purchase, bid.chance
        if not purchase.fits(spent):
            return 0.0
        amounts = purchase.amounts(purchase.estimate)
        # Narrow limits come first, so that a wide one is asked only for what they let through.
        for limit in reversed(purchase.limits):
            slack, pacer = slack_of(1 - spent[limit.spent] / limit.amount, now), self._pacer(limit)
            if bid.number is None:
                chance *= allows_extra(slack)
            else:
                part = pacer.chance(purchase.series, slack, now, bid.suspicion, replicas)
                pacer.note_demand(purchase.series, amounts[limit.spent] / limit.amount, chance)
                chance *= part
        return chance

    async def _settle_all(self, corrections: list[tuple[int, dict[str, int]]]) -> list[None]:
        by_day: dict[int, Counter[str]] = {}
        for day, correction in corrections:
            by_day.setdefault(day, Counter()).update(correction)
        for day, correction in by_day.items():
            await self._add(day, correction)
        return [None] * len(corrections)

    async def _add(self, day: int, amounts: Mapping[str, int]) -> dict[str, int]:
        return await self._store.increment(f"budget:{day}", amounts, time.time(), (day + 2) * DAY)


class _ReplicaCount:
    """Estimates how many replicas like this one share the traffic, from a counter of draws that they all add to."""

    def __init__(self) -> None:
        self._own = self._all = self._time = 0.0
        self._counter = math.inf

    def update(self, own: int, counter: int, now: float) -> float:
        decay = math.exp(-max(now - self._time, 0) / _DRAWS_MEMORY)
        self._own = self._own * decay + own
        self._all = self._all * decay + max(counter - self._counter, own)
        self._counter, self._time = counter, now
        return self._all / self._own
