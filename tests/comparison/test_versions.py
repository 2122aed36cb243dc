"""Versions on the store: the comparison, and the alert."""

import pytest
from msgspec.structs import replace

from sidecar.alerts import acceptances
from sidecar.alerts.projection import AlertProjection
from sidecar.alerts.version_projection import VersionProjection
from sidecar.commands.erasure import erase_tenant
from sidecar.comparison.stored import Question, compare_stored
from sidecar.config import Config
from sidecar.ledger.pages import all_series
from sidecar.ledger.writer import LedgerWriter
from sidecar.store import open_store
from tcva.verdicts import Tally
from tests.support.ledger_replica import Replica
from tests.support.traffic import START, VAGUE, answers

NOW = 300


@pytest.fixture
async def replica():
    async with open_store(Config()) as store:
        yield Replica(store, VersionProjection)


def version(name, first, end, rate, share, tenant="acme", **fields):
    return answers(first, end, rate, share, tenant, seed=name, model="m", prompt_version=name, **fields)


def canary(share=0.18, first=0, end=NOW, rate=2, tenant="acme", **fields):
    return version("v1", first, end, rate, 0.044, tenant) + version("v2", first, end, rate, share, tenant, **fields)


async def settled(replica, at, entries=()):
    """The alerts that fire, once the entries are in the ledger and have been looked at."""
    await replica.fold(at, entries)
    return await replica.fold(at + 1)


async def compared(replica, baseline="v1", candidate="v2", at=NOW + 1, **more):
    series, question = await all_series(replica.store), Question(baseline, candidate, **more)
    return await compare_stored(replica.store, replica.policies, series, question, START + at * 60)


async def test_a_worse_canary_is_found_and_fires_until_it_is_withdrawn(store):
    replica = Replica(store, VersionProjection)
    (alert,) = await settled(replica, NOW, canary())
    assert (alert.watch.scope, alert.severity, alert.versions[:2]) == (("acme", "chat"), "page", ("m v1", "m v2"))
    assert (alert.usual, alert.present, alert.answers) == pytest.approx((0.044, 0.18, 600), abs=0.03)
    found = (await compared(replica)).to_json()
    change = found["signals"][0]["difference"]
    assert (found["verdict"], found["note"]) == ("worse", None)
    assert 0 < change["low"] < 0.136 < change["high"] < 0.25
    assert (await compared(replica, "v2", "m v1")).verdict == "not_worse"
    replica.restart()
    assert [each.id for each in await settled(replica, NOW + 10, version("v1", NOW, NOW + 10, 4, 0.04))] == [alert.id]
    assert not await settled(replica, NOW + 20, version("v1", NOW + 10, NOW + 20, 4, 0.04))
    assert [each.ending for each in await replica.past()] == ["withdrawn"]


async def test_it_goes_on_when_the_worse_version_gets_all_the_traffic_until_it_is_accepted(replica):
    await settled(replica, NOW, canary())
    assert await settled(replica, 3 * NOW, version("v2", NOW, 3 * NOW, 4, 0.18))
    assert await acceptances.accept(replica.store, "acme", "chat", "VersionWorse")
    assert not await replica.fold(3 * NOW + 2)
    replica.restart()
    assert not await settled(replica, 4 * NOW, canary(first=3 * NOW, end=4 * NOW))


async def test_the_order_of_arrival_does_not_matter(replica):
    old, new = version("v1", 0, NOW, 2, 0.044), version("v2", 0, NOW, 2, 0.18)
    for step, part in enumerate([new, old[:20], old[20:]]):
        firing = await settled(replica, NOW + 2 * step, part)
    assert [alert.answers for alert in firing] == [600]


async def test_vaguer_answers_and_refusals_are_worse_too(replica):
    refusing = [
        replace(each, tallies={}, unscored={"faithfulness": "refusal"}) if each.prompt_version == "v2" else each
        for each in canary(tenant="birch")
    ]
    firing = await settled(replica, NOW, canary(0.6, bad=VAGUE) + refusing)
    found = {alert.watch.tenant: alert.signal.name for alert in firing if alert.versions.candidate == "m v2"}
    assert found == {"acme": "score", "birch": "refused"}


async def test_an_old_version_is_not_blamed_when_a_better_one_arrives(replica):
    assert not await settled(replica, NOW, version("v1", 0, NOW, 3, 0.3) + version("v2", 120, NOW, 3, 0.03))
    assert (await compared(replica)).verdict == "not_worse"


@pytest.mark.parametrize("cause", ["tenants", "incident", "judge", "conversation"])
async def test_what_the_canary_did_not_cause_is_not_held_against_it(replica, cause):
    calm = version("v1", 0, 200, 9, 0.04) + version("v2", 0, 200, 1, 0.04)
    more = {
        "tenants": version("v1", 0, NOW, 1, 0.4, "poor") + version("v2", 0, NOW, 5, 0.4, "poor"),
        "incident": version("v1", 200, NOW, 3, 0.4) + version("v2", 200, NOW, 7, 0.4),
        "judge": version("v1", 0, NOW, 1, 0.4, judge="harsh") + version("v2", 0, NOW, 5, 0.4, judge="harsh"),
        "conversation": version("v2", 100, 200, 1, 1, conversation=7, repeat=True),
    }
    assert not await settled(replica, NOW, calm + more[cause])
    assert (await compared(replica)).verdict != "worse"


async def test_weights_undo_a_draw_that_prefers_bad_answers(replica):
    drawn = [
        each if each.tallies["faithfulness"].none else replace(each, weight=5)
        for index, each in enumerate(version("v2", 0, NOW, 10, 0.044))
        if each.tallies["faithfulness"].none or index % 5 == 0
    ]
    assert not await settled(replica, NOW, version("v1", 0, NOW, 10, 0.044) + drawn)
    assert (await compared(replica)).signals[0].candidate.value == pytest.approx(0.044, abs=0.015)


async def test_a_canary_over_many_small_tenants_fires_for_the_domain(replica):
    fleet = [each for index in range(40) for each in canary(rate=0.05, tenant=f"t{index}")]
    (alert,) = await settled(replica, NOW, fleet)
    assert (alert.watch.scope, alert.severity) == ((None, "chat"), "page")
    from_sums, from_ledger = await compared(replica), await compared(replica, since=START)
    assert from_sums.verdict == "worse"
    assert from_sums.to_json() == from_ledger.to_json()


async def test_one_tenant_does_not_fire_for_its_domain(replica):
    fleet = [each for index in range(5) for each in canary(0.044, rate=1, tenant=f"t{index}")]
    (alert,) = await settled(replica, NOW, fleet + canary(0.5, rate=1))
    assert (alert.watch.scope, alert.severity) == (("acme", "chat"), "warning")


async def test_versions_that_ran_in_turn_are_compared_with_a_warning_and_fire_nothing(replica):
    assert not await settled(replica, NOW, version("v1", 0, 150, 4, 0.044) + version("v2", 150, NOW, 4, 0.18))
    found = await compared(replica)
    assert (found.verdict, found.signals[0].candidate.answers) == ("worse", 600)
    assert "different times" in found.note


async def test_too_few_answers_or_none_are_undecided(replica):
    await settled(replica, NOW, canary(0.044, rate=0.2))
    few, unknown = await compared(replica), await compared(replica, candidate="v3")
    assert (few.verdict, unknown.verdict, unknown.answers_needed) == ("undecided", "undecided", None)
    assert few.answers_needed > 100
    assert unknown.note == "No judged answer has the version v3. The versions there are: m v1, m v2."


async def test_a_change_of_temperature_fires_nothing_by_itself(replica):
    def traffic(first, end):
        return version("v1", first, end, 2, 0) + version("v2", first, end, 2, 0.5, bad=Tally(fully=19, partial=1))

    replica.configure(temperature=1)
    assert not await settled(replica, NOW, traffic(0, NOW))
    replica.configure(temperature=0.1)
    replica.restart()
    assert not await settled(replica, NOW + 2)
    assert (await compared(replica)).verdict == "worse"
    assert await settled(replica, 2 * NOW, traffic(NOW + 2, 2 * NOW))


async def test_turning_alerts_off_ends_it(replica):
    assert await settled(replica, NOW, canary())
    replica.configure(alerts={"enabled": False})
    assert not await replica.fold(NOW + 3)


async def test_erasing_a_tenant_removes_its_versions_and_their_alerts(replica):
    assert len(await settled(replica, NOW, canary() + canary(tenant="birch"))) == 3
    await erase_tenant(replica.store, Config(), "acme")
    stored = repr([await replica.store.read_folder(folder) for folder in ("versions", "version-alerts", "detector")])
    assert "birch" in stored
    assert "acme" not in stored


@pytest.mark.parametrize(("name", "later"), [(None, []), ("HallucinationSpike", ["ScoreDrop", "VersionWorse"])])
async def test_accepting_an_incident_covers_the_version_that_is_found_a_round_later(replica, name, later):
    replica.writer = LedgerWriter(replica.store, [AlertProjection(), VersionProjection()], lambda: replica.policies)
    traffic = version("v1", 0, NOW, 2, 0.02) + version("v2", NOW - 30, NOW, 4, 0.9)
    assert {alert.watch.alert for alert in await replica.fold(NOW, traffic)} == {"HallucinationSpike", "ScoreDrop"}
    await acceptances.accept(replica.store, "acme", "chat", name)
    for at in (NOW + 0.1, NOW + 0.2, NOW + 5):
        assert sorted(alert.watch.alert for alert in await replica.fold(at)) == later
    assert "VersionWorse" in {alert.watch.alert for alert in await replica.past()}
