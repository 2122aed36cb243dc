"""Daily limits on the paid judge, shared by the replicas and paced over the day."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from sidecar.config.policy import BudgetScope
from sidecar.config.rules import Budget
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import Batcher
from sidecar.core.series import digest
from sidecar.core.time import DAY
from sidecar.store.counters import Counters
from tcva.judgement import Usage

ASSUMED_USD_PER_MILLION_TOKENS = 2.0
"""What a limit in money counts for a model whose price is unknown."""

_LEAD_OF_A_FLOOD, _LEAD_OF_THE_QUIET = 0.1, 0.2


class SpendLimit(NamedTuple):
    unit: str
    amount: float
    spent: str
    """The name of the counter that it limits."""
    spent_by_tenant: str
    """The name of the counter of one tenant's part in that."""


class Purchase(NamedTuple):
    day: int
    limits: Sequence[SpendLimit]
    price_known: bool
    estimate: Usage

    def amounts(self, usage: Usage) -> Counter[str]:
        """What that usage adds to each counter."""
        money = usage.microdollars if self.price_known else round(usage.tokens * ASSUMED_USD_PER_MILLION_TOKENS)
        units = {"usd": money, "tokens": usage.tokens, "calls": usage.calls}
        return Counter(
            {name: units[limit.unit] for limit in self.limits for name in (limit.spent, limit.spent_by_tenant)}
        )


def allowance(elapsed: float, share: float) -> float:
    """The part of a day's limit that may be gone when this part of the day is, for a tenant with this share in it.

    Spending runs a little ahead of the clock and meets it at midnight. A tenant that has spent less may run further
    ahead, so there is always room for it after a flood has been stopped.
    """
    lead = _LEAD_OF_THE_QUIET + share * (_LEAD_OF_A_FLOOD - _LEAD_OF_THE_QUIET)
    return elapsed + (1 - elapsed) * lead


def is_affordable(purchase: Purchase, spent: Mapping[str, int], now: float) -> bool:
    """The pace ignores an exchange's size, so that what is left out does not depend on its content."""
    amounts = purchase.amounts(purchase.estimate)
    for limit in purchase.limits:
        total = spent[limit.spent]
        share = spent[limit.spent_by_tenant] / total if total > 0 else 0
        if total + amounts[limit.spent] > limit.amount or total >= limit.amount * allowance(now % DAY / DAY, share):
            return False
    return True


def limits_of(budgets: Sequence[tuple[BudgetScope, Budget]], tenant: str) -> Iterator[SpendLimit]:
    for (scope_tenant, domain), budget in budgets:
        money = None if budget.usd is None else budget.usd * 1_000_000
        for unit, amount in (("usd", money), ("tokens", budget.tokens), ("calls", budget.calls)):
            if amount is not None:
                own = digest(unit, tenant, domain or "")
                yield SpendLimit(unit, amount, own if scope_tenant else digest(unit, "", domain or ""), own)


class Budgets:
    """An estimate is counted before each call and corrected after it, so a crash can only leave less to spend."""

    def __init__(self, store: Counters) -> None:
        self._store = store
        self._reserve = Batcher(self._reserve_all)
        self._settle = Batcher(self._settle_all)

    async def reserve(self, limits: Sequence[SpendLimit], estimate: Usage, price_known: bool) -> Purchase | None:
        """None when a limit forbids it."""
        purchase = Purchase(int(time.time() // DAY), limits, price_known, estimate)
        return purchase if await self._reserve(purchase) else None

    async def settle(self, purchase: Purchase, usage: Usage) -> None:
        correction = purchase.amounts(usage)
        correction.subtract(purchase.amounts(purchase.estimate))
        if any(correction.values()):
            with suppress(StoreUnavailable):
                await self._settle((purchase.day, correction))

    async def overall_used(self, budget: Budget) -> float:
        """The part of today's overall budget that is gone."""
        limits = list(limits_of([((None, None), budget)], ""))
        spent = await self._add(int(time.time() // DAY), {limit.spent: 0 for limit in limits})
        return max((spent[limit.spent] / limit.amount if limit.amount else 1.0 for limit in limits), default=0.0)

    async def _reserve_all(self, purchases: list[Purchase]) -> list[bool]:
        granted = [False] * len(purchases)
        for day in {purchase.day for purchase in purchases}:
            amounts = {index: each.amounts(each.estimate) for index, each in enumerate(purchases) if each.day == day}
            asked: Counter[str] = Counter()
            for amount in amounts.values():
                asked.update(amount)
            # Adding first and handing back what was refused keeps the limit without a lock between replicas.
            spent, refused = Counter(await self._add(day, asked)), Counter[str]()
            spent.subtract(asked)
            for index, amount in amounts.items():
                granted[index] = is_affordable(purchases[index], spent, time.time())
                (spent if granted[index] else refused).update(amount)
            if refused:
                await self._add(day, {name: -amount for name, amount in refused.items()})
        return granted

    async def _settle_all(self, corrections: list[tuple[int, Counter[str]]]) -> list[None]:
        by_day: dict[int, Counter[str]] = {}
        for day, correction in corrections:
            by_day.setdefault(day, Counter()).update(correction)
        for day, correction in by_day.items():
            await self._add(day, correction)
        return [None] * len(corrections)

    async def _add(self, day: int, amounts: Mapping[str, int]) -> dict[str, int]:
        return await self._store.increment(f"budget:{day}", amounts, time.time(), (day + 2) * DAY)
