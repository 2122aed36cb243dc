"""Whether an answer counts depends on its draw, and not on the cache, its timestamp, its size or its neighbours."""

import random

import numpy as np
import pytest

from sidecar.core.time import HOUR, MINUTE
from sidecar.pipeline.shedding import merge_weights
from tcva.estimates import mean_of


def is_near(found, truth):
    """Within four standard errors, so that the store's own random choices cannot fail a test."""
    return abs(found.value - truth) < 4 * (truth * (1 - truth) / found.effective) ** 0.5


def counted(results):
    return [result for result in results if result.weight and result.assessments]


async def test_cached_answers_are_drawn_like_new_ones_when_the_budget_binds(rig):
    sidecar = await rig(budget={"calls": 1000})

    def traffic(count, bad_every):
        new = [sidecar.sample("sound" if n % bad_every else "bad") for n in range(count * 7 // 10)]
        return new + [sidecar.sample(repeated=True) for _ in range(count * 3 // 10)]

    await sidecar.run(traffic(300, 10))
    spike = [result for _ in range(10) for result in await sidecar.run(traffic(100, 2))]
    assert 60 < len(drawn := counted(spike)) < 500
    assert is_near(mean_of([result.hallucinated for result in drawn]), 0.35)
    assert sum(result.cached for result in spike) == 300


async def test_a_host_whose_clock_is_behind_is_judged_like_the_others_under_overload(rig):
    sidecar = await rig(budget={})
    for _ in range(40):
        hosts = [sidecar.sample("bad", late=5), *(sidecar.sample() for _ in range(3))]
        await sidecar.run(
            [*hosts, *(sidecar.sample("bad", late=900) if n < 3 else sidecar.sample() for n in range(12))], 2, 1
        )
    assert len(sidecar.results) < 200
    assert is_near(await sidecar.hallucinated(), 0.25)


async def test_one_huge_exchange_does_not_take_the_budget(rig):
    sidecar = await rig(budget={"calls": 300})
    await sidecar.run([sidecar.sample(tenant="research", evidence=("Report.",) * size) for size in (1000, 250)])
    await sidecar.run([sidecar.sample(tenant=f"quiet{n}") for n in range(8)])
    assert sidecar.reasons == {"too_costly": 1, "judged": 9}


async def test_a_flood_starves_neither_a_quiet_domain_nor_a_quiet_tenant(rig):
    sidecar, quiet = await rig(budget={"calls": 1000}), []
    await sidecar.run([sidecar.sample(domain="chat") for _ in range(300)])
    for _ in range(10):
        await sidecar.run([sidecar.sample(domain="chat") for _ in range(50)])
        quiet += await sidecar.run([sidecar.sample(domain="medical"), sidecar.sample(domain="chat", tenant="quiet")])
    assert len(counted(quiet)) >= 19
    assert sidecar.calls < 200


async def test_an_inbox_that_is_full_by_size_thins_the_tenant_that_fills_it(rig):
    sidecar = await rig(inbox={"max_megabytes": 1}, budget={})
    await sidecar.send([sidecar.sample(tenant="small") for _ in range(200)])
    for _ in range(20):
        await sidecar.send([sidecar.sample(tenant="big", evidence=("x" * 100_000,))])
    assert (await sidecar.store.depth()).job_bytes <= 2**20
    await sidecar.work()
    small, big = await sidecar.cells("small"), await sidecar.cells("big")
    assert (small.count.sum(), big.weight.sum()) == (200, pytest.approx(20))
    assert big.count.sum() <= 10


def test_shedding_keeps_each_weight_on_average_and_their_sum_exactly():
    random.seed(0)
    weights, totals = [1, 1, 1, 2, 5, 0, 1.5], np.zeros(7)
    for _ in range(4000):
        kept = merge_weights(weights, 4)
        assert (len(kept), sum(kept.values())) == (3, 11.5)
        totals[list(kept)] += list(kept.values())
    assert totals / 4000 == pytest.approx(weights, abs=0.15)


async def test_a_lasting_overload_is_sampled_and_weighted_but_a_burst_only_waits(rig):
    sidecar = await rig(budget={})
    await sidecar.send([sidecar.sample(tenant="burst") for _ in range(300)])
    for _ in range(6):
        await sidecar.work(50, MINUTE)
    assert sidecar.reasons == {"judged": 300}
    since = sidecar.clock[0]
    for _ in range(16):
        flood = [sidecar.sample("sound" if n % 2 else "bad", tenant="flood") for n in range(90)]
        await sidecar.run([*flood, *(sidecar.sample(tenant="quiet") for _ in range(10))], 30, MINUTE / 2)
    assert sidecar.reasons["overload"] > 200
    assert (await sidecar.store.depth()).jobs < 700
    assert (await sidecar.cells("quiet")).count.sum() == 160
    assert (await sidecar.cells("flood", since)).weight.sum() > 1.5 * (await sidecar.cells("flood", since)).count.sum()


async def test_an_exchange_can_be_judged_outside_the_rates(rig):
    sidecar = await rig(budget={"calls": 1000})
    await sidecar.run([sidecar.sample() for _ in range(300)])
    before = await sidecar.hallucinated()
    (apart,) = await sidecar.run([sidecar.sample("bad", weight=0.0)])
    assert apart.hallucinated and await sidecar.hallucinated() == before
    wanted = await sidecar.run([sidecar.sample("bad", always_judge=True) for _ in range(30)])
    assert all(result.hallucinated for result in wanted)
    assert len(counted(wanted)) < 15 and all(result.weight > 2 for result in counted(wanted))


async def run_a_mix(rig, seed):
    """Bad answers are tied to everything that could skew a sample: tenant, time, cache, lateness, size and screen."""
    rng = random.Random(seed)
    sidecar = await rig(
        budget={"calls": rng.choice([1500, 4000])} if seed % 4 else {},
        judge={"model": "paid", "screen": "local", "audit_rate": 0.3} if seed % 3 == 1 else "paid",
        inbox={"max_exchanges": 100_000 if seed % 2 else 150},
        tenants={"flood": {"sample_rate": rng.choice([0.5, 1])}},
    )
    capacity, bad = rng.choice([25, 40, 1000]), []
    for round in range(12):
        samples = []
        for tenant, count, share in (("flood", 90, 0.7 if round > 7 else 0.4), ("quiet", 10, 0.02)):
            for _ in range(count):
                bad.append(rng.random() < share)
                words = ("bad" if bad[-1] else "sound") + " doubted" * (rng.random() < (0.5 if bad[-1] else 0.05))
                traits = {"late": rng.choice([5, HOUR]), "evidence": ("Fact.",) * 12} if bad[-1] else {}
                repeated = not bad[-1] and rng.random() < 0.6
                samples.append(sidecar.sample(words, repeated=repeated, tenant=tenant, key=f"{seed} ", **traits))
        await sidecar.run(samples, capacity, MINUTE)
    await sidecar.work()
    return bad, await sidecar.hallucinated(), await sidecar.cells()


async def test_estimates_are_unbiased_under_any_mix_of_budget_cache_overload_and_lateness(rig):
    """Errors are in standard errors. Each run's must be small, and together they must lean to neither side."""
    errors = []
    for seed in range(8):
        bad, found, cells = await run_a_mix(rig, seed)
        truth, spread = np.mean(bad), cells.sums(np.ones(len(cells)))[3].sum() ** 0.5
        errors.append(
            (
                (found.value - truth) / (truth * (1 - truth) / found.effective) ** 0.5,
                (cells.weight.sum() - len(bad)) / spread,
                (np.average(cells.tally[:, -1], weights=cells.count) - truth)
                / (truth * (1 - truth) / found.answers) ** 0.5,
            )
        )
    weighted, traffic, unweighted = np.array(errors).T
    for each in (weighted, traffic):
        assert np.abs(each).max() < 4.5 and abs(each.sum()) < 4 * len(each) ** 0.5
    assert np.abs(unweighted).max() > 4.5
