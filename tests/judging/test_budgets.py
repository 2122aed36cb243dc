import random
from collections import Counter

import pytest

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.time import DAY, HOUR
from sidecar.judging import budgets
from sidecar.judging.budgets import Purchase, is_affordable, limits_of
from tcva.judgement import Usage


def spend_a_day(config, rates, estimate, price_known=True):
    """Granted calls by tenant and hour, for tenants that each ask so many times an hour."""
    rng, policies, spent, granted = random.Random(0), Policies(Config.model_validate(config)), Counter(), Counter()
    purchases = {
        name: Purchase(0, list(limits_of(policies.of(name, "d").budgets, name)), price_known, estimate)
        for name in rates
    }
    for now, tenant in sorted((rng.random() * DAY, name) for name, rate in rates.items() for _ in range(24 * rate)):
        if is_affordable(purchases[tenant], spent, now):
            spent.update(purchases[tenant].amounts(estimate))
            granted[tenant, int(now // HOUR)] += 1
    return granted


def test_the_evening_is_watched_as_well_as_the_morning():
    granted = spend_a_day({"budget": {"calls": 2400}}, {"a": 500}, Usage(1))
    assert 2395 <= granted.total() <= 2400
    assert all(80 <= granted["a", hour] <= 100 for hour in range(1, 24))


def test_floods_leave_room_for_a_quiet_tenant():
    granted = spend_a_day({"budget": {"calls": 2400}}, {"a": 500, "b": 500, "c": 500, "quiet": 5}, Usage(1))
    assert sum(granted["quiet", hour] for hour in range(24)) >= 24 * 5 - 2
    assert granted.total() <= 2400


@pytest.mark.parametrize(("usd", "price_known", "calls"), [(0.05, True, 200), (0, False, 500)])
def test_the_default_budget_holds_whether_or_not_the_price_is_known(usd, price_known, calls):
    assert calls - 2 <= spend_a_day({}, {"a": 200}, Usage(1, 9000, 1000, usd), price_known).total() <= calls


def test_tenants_and_domains_have_limits_of_their_own():
    config = {"budget": {}, "tenant_budget": {"tokens": 1000}, "tenants": {"big": {"budget": {"calls": 50}}}}
    granted = spend_a_day(config, {"big": 100, "small": 100}, Usage(1, 100))
    assert [sum(granted[name, hour] for hour in range(24)) for name in ("big", "small")] == [50, 10]
    assert spend_a_day({"domains": {"d": {"budget": {"calls": 7}}}}, {"a": 50, "b": 50}, Usage(1)).total() == 7


async def test_a_budget_holds_across_replicas_and_restarts(serve, llm, redis_config, monkeypatch):
    monkeypatch.setattr(budgets, "allowance", lambda elapsed, share: 1)
    config = {"redis": redis_config, "budget": {"calls": 25}}
    one, two = await serve(**config), await serve(**config)
    for number, replica in enumerate((one, two)):
        await replica.post(*({"answer": f"Room {number} {n} is blue."} for n in range(200)))
    await one.until(lambda: one.metric("tcva_exchanges_total") + two.metric("tcva_exchanges_total") == 400)
    await one.stop()
    await two.stop()
    three = await serve(**config)
    await three.post({"answer": "Something new."}, {"answer": next(iter(llm.graded))})
    assert await three.ended(2) == {"judged": 26, "skipped:budget": 376}
    assert llm.calls == 25
    await three.until(lambda: three.metric("tcva_budget_used_ratio") == 1)
