"""The summary must always say what the ledger says."""

import random
import time
from uuid import uuid4

import numpy as np
import pytest
from msgspec import msgpack

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.console.api.coverage import coverage
from sidecar.console.api.overview import overview
from sidecar.console.api.series import series
from sidecar.console.api.strictness import strictness
from sidecar.console.api.troubles import troubles
from sidecar.console.request import RANGES, ApiRequest, Query
from sidecar.console.rollup import summary
from sidecar.console.rollup.projection import SummaryProjection
from sidecar.core.results import Outcome
from sidecar.core.time import DAY, HOUR
from sidecar.http.access import Caller
from sidecar.ledger.entries import Entry
from sidecar.ledger.writer import LedgerWriter
from sidecar.store.inbox import FinishedJob, Timing
from sidecar.telemetry.troubles import Trouble, TroubleReporter
from tcva.estimates import mean_of
from tcva.judgement import Usage
from tcva.scoring import score_tally
from tcva.verdicts import Tally, Verdict

NOW = 1_800_000_000 + 1234
TENANTS = ["acme", "acme2", 'a"b']


class World:
    def __init__(self, store):
        self.store, self.entries, self.rng = store, [], random.Random(3)
        self.configure()
        self.restart()

    def configure(self, **config):
        self.policies = Policies(Config.model_validate(config))

    def restart(self):
        self.writer = LedgerWriter(self.store, [SummaryProjection()], lambda: self.policies)

    def entry(self, within):
        rng = self.rng
        where = NOW - rng.uniform(0, within), rng.choice(TENANTS), rng.choice(["chat", "medical"])
        if rng.random() < 0.1:
            return Entry(*where, outcome=Outcome.SKIPPED, reason="budget")
        tally = Tally.of(rng.choices(list(Verdict), [9, 2, 1, 1, 1], k=rng.randint(1, 5)))
        return Entry(*where, {"faithfulness": tally}, usage=Usage(1, 90, 10, 0.001))

    async def add(self, entries, now=NOW):
        self.entries += entries
        await self.store.finish([FinishedJob(uuid4().hex, msgpack.encode(each)) for each in entries], Timing(now, DAY))
        await self.writer.fold(now)

    async def traffic(self, count=200, within=3 * DAY):
        await self.add([self.entry(within) for _ in range(count)])

    def request(self, now=NOW, **query):
        return ApiRequest(self.store, self.policies, Query(**query), now)

    async def check(self):
        page = await overview(self.request())
        assert {(row["tenant"], row["domain"]) for row in page["series"]} == {each.series for each in self.entries}
        for row in page["series"]:
            policy = self.policies.of(row["tenant"], row["domain"])
            own = [e for e in self.entries if e.series == (row["tenant"], row["domain"]) and e.time >= page["times"][0]]
            tallies = [each.tallies["faithfulness"] for each in own if each.tallies]
            assert (row["exchanges"], row["answers"]) == (len(own), len(tallies))
            assert row["score"] == pytest.approx(
                np.mean([score_tally(t, policy.temperature) for t in tallies]), abs=1e-4
            )
            share = np.mean([tally.hallucinated(policy.hallucination) for tally in tallies])
            assert row["hallucinated"] == pytest.approx(share, abs=1e-4)
        totals, judged = (
            (await coverage(self.request(range="7d")))["totals"],
            sum(bool(e.tallies) for e in self.entries),
        )
        assert (totals["judged"], totals["skipped"]) == (judged, len(self.entries) - judged)
        assert (totals["tokens"], totals["usd"]) == (100 * judged, pytest.approx(0.001 * judged))


@pytest.fixture
async def world(store):
    world = World(store)
    await world.traffic()
    return world


async def test_it_follows_traffic_temperatures_and_restarts(world):
    for _ in range(8):
        if world.rng.random() < 0.6:
            own = {
                "temperature": world.rng.choice([0.1, 0.45, 0.9]),
                "hallucination": world.rng.choice(["partial", "none"]),
            }
            world.configure(tenants={world.rng.choice(TENANTS): own})
        if world.rng.random() < 0.4:
            world.restart()
        await world.traffic(world.rng.choice([0, 50]))
        await world.check()


async def test_an_erased_tenant_leaves_no_trace(world):
    await LedgerWriter(world.store, [SummaryProjection()], lambda: world.policies).erase("acme2")
    world.entries = [each for each in world.entries if each.tenant != "acme2"]
    await world.writer.fold(NOW)
    await world.check()
    tables = map(summary.SummaryTable.decode, (await world.store.read_folder(summary.FOLDER)).values())
    assert "acme2" not in str([table.series for table in tables]) + str(await world.store.read_folder("console"))


async def test_old_hours_go_and_a_short_retention_holds(world):
    world.configure(tenants={"acme": {"retention": {"ledger": "1d"}}})
    await world.writer.fold(NOW)
    recent = sum(each.tenant == "acme" and each.time >= (NOW - DAY) // HOUR * HOUR for each in world.entries)
    totals = (await coverage(world.request(tenant="acme", range="7d")))["totals"]
    assert totals["judged"] + totals["skipped"] == recent
    await world.writer.fold(NOW + 8 * DAY)
    assert await world.store.names(summary.FOLDER) == []


async def test_a_round_writes_one_document_and_an_idle_one_none(world):
    projection = SummaryProjection()
    await projection.load(world.store)
    assert await projection.advance(world.store, [], world.policies, NOW, True) == {}
    writes = await projection.advance(world.store, [world.entry(60) for _ in range(50)], world.policies, NOW, True)
    assert list(writes) == [(summary.FOLDER, str(NOW // HOUR * HOUR))]


@pytest.mark.parametrize("name", RANGES)
async def test_a_series_points_add_up_in_every_range(world, name):
    await world.add([Entry(NOW - 5, "acme", "chat", {"faithfulness": Tally(fully=1)})])
    page = await series(world.request(tenant="acme", domain="chat", range=name))
    own = [e for e in world.entries if e.series == ("acme", "chat") and e.tallies]
    own = [each for each in own if each.time >= (NOW - RANGES[name]) // 60 * 60]
    signal = next(each for each in page["signals"] if each["signal"] == "score")
    assert sum(signal["answers"]) == len(own)
    assert signal["mean"] == pytest.approx(np.mean([score_tally(e.tallies["faithfulness"]) for e in own]), abs=1e-4)


async def test_a_period_that_has_just_begun_does_not_look_like_a_recovery(store):
    hour, world = NOW // HOUR * HOUR, World(store)
    bad = [Entry(hour - 1 - second, "t", "d", {"faithfulness": Tally(none=1)}) for second in range(99)]
    await world.add([*bad, Entry(hour + 5, "t", "d", {"faithfulness": Tally(fully=1)})], hour + 10)
    assert (await overview(world.request(hour + 10)))["series"][0]["trend"][-1] == 0.01
    for tenant in ("t", None):
        assert (await series(world.request(hour + 10, tenant=tenant, domain="d")))["signals"][0]["values"][-1] == 0.99


async def test_a_domain_is_its_tenants_each_at_its_own_temperature(world):
    world.configure(tenants={"acme": {"temperature": 0.1}})
    await world.writer.fold(NOW)
    page = await series(world.request(domain="chat"))
    own = [each for each in world.entries if each.domain == "chat" and each.tallies and each.time >= page["times"][0]]
    scores = [score_tally(each.tallies["faithfulness"], 0.1 if each.tenant == "acme" else 0.5) for each in own]
    assert page["signals"][1]["mean"] == pytest.approx(np.mean(scores), abs=1e-4)
    assert sorted(page["tenants"]) == sorted(TENANTS)


async def test_only_the_version_that_got_worse_has_moved_and_a_new_judge_is_marked(store):
    def answers(model, hours_ago, bad_in_100, judge="j1"):
        tallies = [Tally(none=1) if place < bad_in_100 else Tally(fully=1) for place in range(100)]
        return [Entry(NOW - hours_ago * HOUR, "t", "d", {"faithfulness": t}, model=model, judge=judge) for t in tallies]

    world = World(store)
    await world.add(answers("always-poor", 12, 40) + answers("steady", 12, 3) + answers("slipping", 12, 3))
    await world.add(answers("always-poor", 1, 42) + answers("steady", 1, 5) + answers("slipping", 1, 25, "j2"))
    page = await series(world.request(tenant="t", domain="d"))
    assert [each["model"] for each in page["variants"] if each["moved"]] == ["slipping"]
    assert [each["judge"] for each in page["judge_changes"]] == ["j2"]


async def test_a_few_bad_answers_blame_no_version_and_the_clearest_move_comes_first(store):
    def answers(model, hours_ago, bad, count):
        tallies = [Tally(none=1)] * bad + [Tally(fully=1)] * (count - bad)
        return [Entry(NOW - hours_ago * HOUR, "t", "d", {"faithfulness": t}, model=model) for t in tallies]

    world = World(store)
    await world.add(answers("unlucky", 12, 16, 600) + answers("busy", 12, 16, 600))
    await world.add(answers("unlucky", 1, 2, 10) + answers("busy", 1, 20, 150) + answers("broken", 1, 40, 55))
    page = await series(world.request(tenant="t", domain="d"))
    assert [each["model"] for each in page["variants"] if each["moved"]] == ["broken", "busy"]


def judged(tenant, bad, count, hours_ago=1, **more):
    tallies = [Tally(none=1)] * bad + [Tally(fully=1)] * (count - bad)
    return [Entry(NOW - hours_ago * HOUR, tenant, "d", {"faithfulness": each}, **more) for each in tallies]


async def test_every_page_gives_the_same_weighted_figures_for_the_same_day(store):
    world = World(store)
    day = judged("t", 2, 100, 20, weight=9.0) + judged("t", 50, 100)
    relevance_only = [Entry(NOW - HOUR, "t", "d", {"relevance": Tally(fully=1)})] * 300
    await world.add(judged("t", 30, 30, 24.1) + day + relevance_only)
    expected = mean_of([each.tallies["faithfulness"].none for each in day], [each.weight for each in day]).to_json()
    assert (expected["value"], expected["answers"]) == (0.068, 200)
    (row,) = (await overview(world.request()))["series"]
    assert row["estimates"]["hallucinated"] == expected
    for tenant in ("t", None):
        assert (await series(world.request(tenant=tenant, domain="d")))["signals"][0]["estimate"] == expected
    page = await strictness(world.request(tenant="t", domain="d"))
    assert page["estimates"]["below_half"][0] == expected
    assert page["estimates"]["mean"][40] == row["estimates"]["score"]
    assert {"none": 1} in [each["tally"] for each in page["tallies"]]


async def test_the_worst_series_comes_first_and_is_poor_in_every_range_while_it_warms_up(store):
    world = World(store)
    await world.add(
        judged("clean", 0, 3) + judged("unlucky", 1, 3) + judged("bad", 45, 100, 3) + judged("so-so", 20, 99)
    )
    rows = (await overview(world.request()))["series"]
    assert [row["tenant"] for row in rows] == ["bad", "so-so", "unlucky", "clean"]
    assert [row["health"] for row in rows] == ["poor"] + ["warming_up"] * 3
    for name in RANGES:
        assert (await series(world.request(tenant="bad", domain="d", range=name)))["health"] == "poor"


async def test_a_tenants_coverage_names_sampling_and_a_backfill(store):
    world = World(store)
    world.configure(tenants={"thin": {"sample_rate": 0.1}, "off": {"sample_rate": 0}})
    await world.add(judged("thin", 0, 5, weight=10.0) + judged("late", 0, 7, 50) + judged("whole", 0, 3))
    for tenant, expected in {
        "thin": [("unsampled", 45)],
        "off": [("unsampled", None)],
        "late": [("earlier", 7)],
        "whole": [],
    }.items():
        gaps = (await coverage(world.request(tenant=tenant)))["gaps"]
        assert [(each["gap"], each["count"]) for each in gaps] == expected


async def test_a_tenant_learns_that_a_judge_is_down_and_nothing_of_the_config(store):
    found = [Trouble("config", "tenants.birch: unknown key"), Trouble("judge", "the key for birch-model is wrong")]
    for _ in range(2):
        await TroubleReporter(store, lambda: found).report()
    request = World(store).request(time.time())
    shown = (await troubles(request))["troubles"]
    assert [(each["kind"], each["replicas"]) for each in shown] == [("judge", 2), ("config", 2)]
    shown = (await troubles(request._replace(caller=Caller("acme"))))["troubles"]
    assert [(each["kind"], each["detail"]) for each in shown] == [("judge", None)]
