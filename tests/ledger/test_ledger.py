import random
from collections import Counter

import pytest
from msgspec import msgpack

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.series import OTHER, Series
from sidecar.core.time import DAY, HOUR, MINUTE
from sidecar.ledger import pages
from sidecar.ledger.cells import MAX_VARIANTS, FacetKind
from sidecar.ledger.entries import Entry
from sidecar.ledger.writer import LedgerWriter
from sidecar.store.inbox import FinishedJob, Timing
from tcva import Tally
from tcva.estimates import estimate, mean_of
from tcva.judgement import Usage

NOW = 1_800_000_000
ACME, BIRCH = Series("acme", "chat"), Series('acme"', "chat")
TIMING = Timing(NOW, DAY)


def writer(store, **config):
    policies = Policies(Config.model_validate(config))
    return LedgerWriter(store, [], lambda: policies)


async def journal(store, entries):
    await store.finish([FinishedJob(str(random.random()), msgpack.encode(entry)) for entry in entries], TIMING)


def entry(age=0, series=ACME, tally=(1, 0, 0, 0, 0), **fields):
    return Entry(NOW - age, *series, {"faithfulness": Tally(*tally)}, **fields)


async def tallies(store, series, step, **span):
    counts = Counter()
    for start, _, tally, count in (await pages.read_history(store, series, **span)).tallies_of("faithfulness").rows():
        counts[start // step * step, tally] += count
    return counts


@pytest.mark.parametrize("seed", range(3))
async def test_folding_and_rolling_up_keep_every_count(store, seed):
    rng, expected, own = random.Random(seed), Counter(), writer(store)
    for round in range(4):
        ages = [rng.random() * rng.choice([HOUR, 4 * DAY, 70 * DAY]) for _ in range(60)]
        entries = [entry(age, tally=[1, *(rng.choice([0, 0, 1, 300]) for _ in range(4))]) for age in ages]
        expected.update((each.time // DAY * DAY, each.tallies["faithfulness"]) for each in entries)
        await journal(store, entries)
        assert await own.fold(NOW)
        await own.compact([ACME], NOW + round * 9 * DAY)
        assert await tallies(store, ACME, DAY) == expected


async def test_minutes_become_hours_then_days_then_go(store):
    time, own = NOW - 3 * HOUR - 7 * MINUTE, writer(store, retention={"ledger": "100d"})
    await journal(store, [entry(NOW - time)])
    await own.fold(NOW)
    for days, step in ((1, MINUTE), (3, HOUR), (33, DAY), (99, DAY)):
        await own.compact([ACME], NOW + days * DAY)
        assert await tallies(store, ACME, 1) == {(time // step * step, Tally(1)): 1}
        assert await pages.all_series(store) == [ACME]
    await own.compact([ACME], NOW + 101 * DAY)
    assert await pages.all_series(store) == []
    assert not await tallies(store, ACME, 1)


async def test_history_is_cut_to_the_span(store):
    await journal(store, [entry(minutes * MINUTE) for minutes in range(200)])
    await writer(store).fold(NOW)
    assert (await tallies(store, ACME, MINUTE, since=NOW - 90 * MINUTE, until=NOW - 30 * MINUTE)).total() == 60


async def test_two_writers_fold_each_entry_once(store):
    await journal(store, [entry()] * 3)
    stale = await store.read_journal(9)
    writes = await pages.fold(store, [entry()] * 3)
    await writer(store).fold(NOW)
    await journal(store, [entry()])
    await writer(store).fold(NOW)
    assert await store.commit(stale, writes) is None
    assert (await tallies(store, ACME, DAY)).total() == 4


async def test_prompt_versions_are_capped_and_still_counted(store):
    await journal(store, [entry(prompt_version=f"v{n}") for n in range(100)])
    await writer(store).fold(NOW)
    cells = (await pages.read_history(store, ACME)).tallies_of("faithfulness")
    counts = {facet.prompt_version: count for _, facet, _, count in cells.rows()}
    assert counts == {f"v{n}": 1 for n in range(MAX_VARIANTS)} | {OTHER: 100 - MAX_VARIANTS}


async def test_spending_is_added_up(store):
    await journal(store, [entry(usage=Usage(1, 900, 100, 3000.25))] * 2)
    await writer(store).fold(NOW)
    cells = (await pages.read_history(store, ACME)).only(lambda facet: facet.kind == FacetKind.SPEND)
    spent = {facet.name: count for _, facet, _, count in cells.rows()}
    assert spent == {"calls": 2, "tokens": 2000, "microdollars": 6_000_500_000}


async def test_erasing_reaches_the_journal_and_spares_others(store):
    await journal(store, [entry(), entry(series=BIRCH)])
    await writer(store).fold(NOW)
    await journal(store, [entry(), entry(series=BIRCH)])
    assert await writer(store).erase("acme") == 1
    assert await pages.all_series(store) == [BIRCH]
    assert [(await tallies(store, series, DAY)).total() for series in (ACME, BIRCH)] == [0, 2]


async def test_weights_outlast_folding_and_rolling_up(store):
    rng, own, bad, weights = random.Random(0), writer(store), [], []
    for round in range(3):
        bad += [rng.random() < 0.3 for _ in range(100)]
        weights += [rng.choice([0, 1, 3.3, 700]) if round else 1 for _ in range(100)]
        new = zip(bad[-100:], weights[-100:], strict=True)
        await journal(store, [entry(rng.random() * 4 * DAY, tally=(1, 0, 0, 0, int(b)), weight=w) for b, w in new])
        await own.fold(NOW)
        await own.compact([ACME], NOW + round * 20 * DAY)
        history = await pages.read_history(store, ACME)
        cells = history.tallies_of("faithfulness")
        assert estimate(cells.sums(cells.tally[:, -1]).sum(axis=1)) == pytest.approx(mean_of(bad, weights))
        assert history.only(lambda facet: facet.kind == FacetKind.OUTCOME).count.sum() == len(bad)
