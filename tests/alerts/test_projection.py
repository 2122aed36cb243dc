"""The detector in the service: over the journal and the ledger, with restarts, lateness and changes of config."""

import random

import pytest
from msgspec.structs import replace
from prometheus_client import CollectorRegistry

from sidecar.alerts import acceptances, repository
from sidecar.alerts.backtest import backtest_entries, backtest_store
from sidecar.alerts.exporter import AlertExporter
from sidecar.alerts.projection import AlertProjection
from sidecar.config import Config
from sidecar.store import open_store
from tcva.verdicts import Tally
from tests.support.ledger_replica import Replica
from tests.support.traffic import DAY, HOUR, START, VAGUE, answers, minute, named

NOW = 10 * HOUR
HISTORY = answers(0, NOW, 2, 0.05)
OUTAGE = answers(NOW, NOW + 20, 3, 0.8)
TENANTS = ["acme", "birch", "cedar"]


@pytest.fixture
async def replica():
    async with open_store(Config()) as store:
        yield Replica(store)


def timeline(alerts):
    return sorted((each.watch, each.start, each.fired, each.end, round(each.usual, 4), each.answers) for each in alerts)


async def test_the_service_through_restarts_finds_what_the_backtests_do(store):
    replica, traffic = Replica(store), OUTAGE + answers(NOW + 20, NOW + 70, 3, 0.05)
    traffic = [replace(each, conversation=1 + index // 2) for index, each in enumerate(traffic)]
    await replica.fold(NOW, HISTORY)
    for first in range(NOW, NOW + 70, 7):
        await replica.live(first, first + 7, traffic)
        replica.restart()
    found = await replica.past()
    assert [each.ending for each in named(found)] == ["recovered"]
    assert timeline(found) == timeline(backtest_entries(HISTORY + traffic, Config()))
    assert timeline(found) == timeline(await backtest_store(store, Config(), START + (NOW + 70) * 60))


@pytest.mark.parametrize("order", ["oldest first", "newest first", 1, 2, 3])
async def test_a_backlog_in_any_order_gives_one_alert(replica, order):
    entries = HISTORY + OUTAGE
    if order == "newest first":
        entries.reverse()
    elif order != "oldest first":
        random.Random(order).shuffle(entries)
    for batch in range(0, len(entries), 130):
        replica.restart()
        await replica.fold(NOW + 20, entries[batch : batch + 130])
    (spike,) = named(await replica.fold(NOW + 21))
    assert named(await replica.past()) == [spike]
    assert minute(spike.start) == pytest.approx(NOW, abs=8)


async def test_a_backfilled_incident_that_is_over_is_recorded_and_never_fires(replica):
    traffic = HISTORY + OUTAGE + answers(NOW + 20, NOW + 300, 2, 0.05)
    for batch in range(0, len(traffic), 30):
        replica.restart()
        assert not await replica.fold(NOW + 300, traffic[batch : batch + 30])
    (spike,) = named(await replica.past())
    assert spike.ending == "recovered"


async def test_a_journal_that_never_empties_holds_alerts_up_for_only_a_minute(replica):
    projection, now = AlertProjection(), START + (NOW + 20) * 60
    await projection.load(replica.store)
    first = await projection.advance(replica.store, HISTORY + OUTAGE, replica.policies, now, caught_up=False)
    later = await projection.advance(replica.store, [], replica.policies, now + 60, caught_up=False)
    assert not repository.decode_alerts(first[repository.FIRING])
    assert named(repository.decode_alerts(later[repository.FIRING]))


async def test_a_healthy_backfill_does_not_hide_an_alert(replica):
    assert named(await replica.fold(NOW + 20, HISTORY + OUTAGE))
    assert named(await replica.fold(NOW + 21, answers(0, NOW, 10, 0.05, seed=1)))


async def test_an_incident_seen_with_a_steady_lag_fires(replica):
    assert not await replica.fold(NOW + 60, HISTORY + OUTAGE)
    assert named(await replica.fold(NOW + 63))


async def test_a_bad_conversation_is_remembered_across_restarts(replica):
    await replica.fold(NOW, HISTORY)
    for at in range(NOW, NOW + 15):
        replica.restart()
        assert not await replica.fold(at + 1, answers(at, at + 1, 4, 1, conversation=9))
    await replica.fold(NOW + 200)
    assert await replica.store.names("conversations") == []


async def test_a_change_of_temperature_fires_nothing_and_rescores(replica):
    # A lenient score hardly sees these, and a strict one would.
    replica.configure(temperature=1)
    weak = Tally(fully=9, partial=1)
    assert not await replica.fold(NOW + 60, HISTORY + answers(NOW, NOW + 60, 10, 1, bad=weak))
    before = await usual_score(replica)
    replica.configure(temperature=0.1)
    assert not await replica.live(NOW + 60, NOW + 65, answers(NOW + 60, NOW + 65, 5, 0.05))
    replica.restart()
    assert not await replica.live(NOW + 65, NOW + 70, answers(NOW + 65, NOW + 70, 5, 0.05))
    assert await usual_score(replica) < before - 0.03
    assert not await replica.past()


@pytest.mark.parametrize(
    "edited",
    [
        {"domains": {"chat": {"temperature": 1}, "chat@staging": {"sample_rate": 0.5}}},
        {"domains": {"chat": {"temperature": 1}, "chat@staging": {"temperature": 0.1}}},
        {"domains": {"chat": {"temperature": 1}}, "tenants": {"acme": {"temperature": 0.1}}},
        {},
    ],
)
async def test_no_edit_of_the_config_fires_on_unchanged_traffic(replica, edited):
    replica.configure(domains={"chat": {"temperature": 1}})
    await replica.fold(NOW, answers(0, NOW, 2, 0.4, domain="chat@staging"))
    replica.configure(**edited)
    assert not await replica.fold(NOW + 60, answers(NOW, NOW + 60, 5, 0.4, domain="chat@staging"))
    assert not await replica.fold(NOW + 120, answers(NOW + 60, NOW + 120, 5, 0.4, domain="chat@staging"))


async def test_turning_alerts_on_finds_the_history(replica):
    replica.configure(alerts={"enabled": False})
    await replica.fold(NOW, HISTORY)
    replica.configure()
    assert named(await replica.fold(NOW + 20, OUTAGE))


async def test_a_change_of_temperature_does_not_hide_hallucinations(replica):
    await replica.fold(NOW + 20, HISTORY)
    replica.configure(temperature=0.9)
    assert named(await replica.fold(NOW + 20, OUTAGE))


async def test_one_batch_of_good_answers_resolves(replica):
    assert await replica.fold(NOW + 20, HISTORY + OUTAGE)
    assert not await replica.live(NOW + 20, NOW + 23, answers(NOW + 20, NOW + 21, 200, 0.03))


async def usual_score(replica):
    (status,) = await repository.read_statuses(replica.store)
    return next(signal.usual for signal in status.signals if signal.alert == "ScoreDrop")


async def test_a_firing_drop_lasts_through_a_change_of_temperature(replica):
    (drop,) = await replica.fold(NOW + 30, HISTORY + answers(NOW, NOW + 30, 5, 1, bad=VAGUE))
    replica.configure(temperature=0.9)
    (still,) = await replica.live(NOW + 30, NOW + 35, answers(NOW + 30, NOW + 35, 5, 1, bad=VAGUE))
    assert still.id == drop.id
    assert still.usual > drop.usual + 0.005


async def test_an_accepted_level_is_the_new_baseline(replica):
    await replica.fold(NOW + 240, HISTORY + answers(NOW, NOW + 240, 3, 0.3))
    assert not await acceptances.accept(replica.store, "birch", "chat")
    assert named(await acceptances.accept(replica.store, "acme", "chat"))
    assert not await replica.fold(NOW + 240)
    replica.restart()
    assert not await replica.fold(NOW + 500, answers(NOW + 240, NOW + 500, 3, 0.3))
    (again,) = named(await replica.fold(NOW + 530, answers(NOW + 500, NOW + 530, 3, 0.95)))
    assert again.usual == pytest.approx(0.3, abs=0.05)
    assert [each.ending for each in named(await replica.past())] == ["accepted", None]


async def usual_share(replica, tenant="acme"):
    (status,) = [each for each in await repository.read_statuses(replica.store) if each.tenant == tenant]
    return next(signal.usual for signal in status.signals if signal.alert == "HallucinationSpike")


def neighbours(end=NOW + 300):
    return [each for tenant in ("birch", "cedar") for each in answers(0, end, 0.85, 0.03, tenant)]


@pytest.mark.parametrize("own_history", [0, 0.85])
@pytest.mark.parametrize("scope", ["acme", None])
async def test_an_accepted_level_holds_among_better_neighbours(replica, own_history, scope):
    incident = answers(NOW, NOW + 20, 3, 0.5)
    await replica.fold(NOW + 20, neighbours(NOW + 20) + answers(0, NOW, own_history, 0.03) + incident)
    assert named(await replica.fold(NOW + 21))
    await acceptances.accept(replica.store, scope, "chat")
    assert not await replica.live(NOW + 21, NOW + 30, answers(NOW + 21, NOW + 30, 3, 0.5))
    assert await usual_share(replica) == pytest.approx(0.5, abs=0.12)
    for first in range(NOW + 30, NOW + 300, 30):
        assert not await replica.fold(first + 30, answers(first, first + 30, 3, 0.5))
    assert {each.ending for each in await replica.past()} == {"accepted"}


async def test_what_is_accepted_is_the_last_step_of_an_incident(replica):
    await replica.fold(NOW + 330, HISTORY + answers(NOW, NOW + 300, 5, 0.2) + answers(NOW + 300, NOW + 330, 5, 0.6))
    assert await acceptances.accept(replica.store, "acme", "chat")
    await replica.fold(NOW + 330)
    assert not await replica.fold(NOW + 400, answers(NOW + 330, NOW + 400, 5, 0.6))
    assert await usual_share(replica) == pytest.approx(0.6, abs=0.07)


async def test_an_alert_can_be_accepted_after_a_change_of_judge(replica):
    before = await replica.fold(NOW + 20, HISTORY + OUTAGE)
    after = await replica.live(NOW + 20, NOW + 60, answers(NOW + 20, NOW + 60, 3, 0.4, judge="new"))
    assert {each.id for each in after} == {each.id for each in before} == {each.id for each in await replica.past()}
    await acceptances.accept(replica.store, "acme", "chat")
    assert not await replica.fold(NOW + 200, answers(NOW + 60, NOW + 200, 3, 0.4, judge="new"))


@pytest.mark.parametrize("poor", [["acme"], ["acme", "dale", "elm"]])
@pytest.mark.parametrize("order", ["oldest first", "newest first", "at once", 1, 2])
async def test_a_steadily_poor_series_that_is_backfilled_sends_nothing(replica, order, poor):
    await replica.fold(NOW, neighbours(NOW))
    entries = sorted((each for name in poor for each in answers(0, NOW, 1, 0.45, name)), key=lambda each: each.time)
    if order == "newest first":
        entries.reverse()
    elif isinstance(order, int):
        random.Random(order).shuffle(entries)
    size = len(entries) if order == "at once" else 40 * len(poor)
    for number, first in enumerate(range(0, len(entries), size)):
        assert not await replica.fold(NOW + number / 3, entries[first : first + size])
    assert not await replica.fold(NOW + 6)
    assert not await replica.fold(NOW + 9)
    assert not await replica.past()
    assert await usual_share(replica) == pytest.approx(0.45, abs=0.05)


async def test_a_new_small_tenant_is_still_held_against_its_neighbours(replica):
    await replica.fold(NOW, neighbours(NOW))
    assert not await replica.fold(NOW + 1, answers(NOW - 60, NOW, 1, 0.45))
    (spike,) = named(await replica.fold(NOW + 1.5))
    assert spike.usual < 0.15
    assert named(await replica.fold(NOW + 200, answers(NOW, NOW + 200, 2, 0.45)))[0].id == spike.id


async def test_turning_alerts_off_ends_them(replica):
    assert await replica.fold(NOW + 20, HISTORY + OUTAGE)
    replica.configure(tenants={"acme": {"alerts": {"enabled": False}}})
    assert not await replica.fold(NOW + 21)
    assert {each.ending for each in await replica.past()} == {"config_changed"}


async def test_a_series_that_was_always_bad_is_poor_and_one_that_recovered_is_not(replica):
    traffic = answers(0, DAY, 1, 0.62, "bad", "a") + answers(DAY - 60, DAY, 1, 0.62, "young", "b")
    traffic += answers(0, DAY - HOUR, 1, 0.62, "mended", "c") + answers(DAY - HOUR, DAY, 1, 0.02, "mended", "c")
    await replica.fold(DAY, traffic + answers(0, DAY, 1, 0.15, "fair", "d"))
    found = {status.tenant: status.health for status in await repository.read_statuses(replica.store)}
    assert found == {"bad": "poor", "young": "poor", "mended": "healthy", "fair": "healthy"}


async def test_the_smallest_detectable_rise_is_about_what_an_hour_shows(replica):
    await replica.fold(2 * DAY, answers(0, 2 * DAY, 2, 0.05) + answers(2 * DAY - 30, 2 * DAY, 1, 0.05, "new"))
    statuses = {status.tenant: status for status in await repository.read_statuses(replica.store)}
    assert {tenant: each.health for tenant, each in statuses.items()} == {
        "acme": "healthy",
        None: "healthy",
        "new": "warming_up",
    }
    signal = statuses["acme"].signals[0]
    assert signal.usual == pytest.approx(0.05, abs=0.01)

    def share_found(rise):
        hours = (answers(2 * DAY, 2 * DAY + HOUR, 2, signal.usual + rise, seed=seed) for seed in range(10))
        return sum(bool(named(backtest_entries(answers(0, 2 * DAY, 2, 0.05) + hour, Config()))) for hour in hours) / 10

    assert share_found(signal.detectable / 2) <= 0.3
    assert share_found(signal.detectable * 1.5) >= 0.8


async def test_erasing_a_tenant_leaves_no_word_of_it(replica):
    await replica.fold(NOW + 20, HISTORY + OUTAGE + answers(0, NOW, 1, 0.05, "birch"))
    projection = AlertProjection()
    await projection.load(replica.store)
    await replica.store.commit(await replica.store.read_journal(0), await projection.forget(replica.store, "acme"))
    stored = repr([await replica.store.read_folder(folder) for folder in ("alerts", "detector")])
    assert "birch" in stored
    assert "acme" not in stored


async def test_any_replica_exports_the_alert_and_then_a_zero(replica):
    tenant, registry = "a&b c/é", CollectorRegistry()
    replica.configure(console={"url": "https://tcva.example/"})
    exporter = AlertExporter(replica.store, registry, lambda: replica.policies)
    await replica.fold(NOW + 20, [replace(each, tenant=tenant) for each in HISTORY + OUTAGE])
    await exporter.refresh(0)
    labels = {"alert": "HallucinationSpike", "tenant": tenant, "domain": "chat", "criterion": "faithfulness"}
    link = "https://tcva.example/#/series?tenant=a%26b%20c%2F%C3%A9&domain=chat&alert=HallucinationSpike"
    assert registry.get_sample_value("tcva_alert_firing", labels) == 1
    assert registry.get_sample_value("tcva_alert_info", labels | {"severity": "page", "link": link}) == 1
    assert registry.get_sample_value("tcva_alert_present_ratio", labels) == pytest.approx(0.8, abs=0.15)
    assert registry.get_sample_value("tcva_series_warming_up", {"tenant": tenant, "domain": "chat"}) == 0
    await replica.fold(NOW + 60, answers(NOW + 20, NOW + 60, 3, 0.03, tenant))
    for now, value in (1, 0), (3600, None):
        await exporter.refresh(now)
        assert registry.get_sample_value("tcva_alert_firing", labels) == value


@pytest.mark.parametrize("seed", range(3))
async def test_alerts_stay_in_order_whatever_happens(replica, seed):
    rng, at, tenants = random.Random(seed), 2 * DAY, ["acme", "birch", "cedar"]
    limits = {"floors": [{"score": 0.8, "window": "1m", "min_answers": 1}], "refusal_ceiling": {"share": 0.1}}
    configs = [{}, {"temperature": 0.1, "alerts": limits}, {"hallucination": "partial", "alerts": limits}]
    configs.append({"tenants": {"birch": {"alerts": {"enabled": False}}}, "retention": {"ledger": "1h"}})
    await replica.fold(at, [each for tenant in tenants for each in answers(0, at, 0.1, 0.05, tenant)])
    for _ in range(40):
        at += rng.choice([0, 1, 1, 7, 45, 200, 2 * DAY])
        first = at - rng.choice([-3, 1, 5, 30, 300, DAY])
        fields = {"judge": rng.choice(["", "", "", "new"]), "retrieval_empty": rng.random() < 0.1}
        share, end = rng.choice([0, 0.05, 0.05, 0.5, 1]), min(first + rng.choice([1, 20, 100]), at + 5)
        entries = [each for one in rng.sample(tenants, 2) for each in answers(first, end, 2, share, one, **fields)]
        if rng.random() < 0.15:
            replica.configure(**rng.choice(configs))
        if rng.random() < 0.15:
            replica.restart()
        if rng.random() < 0.05:
            await acceptances.accept(replica.store, rng.choice([None, *tenants]), "chat")
        await replica.fold(at, entries)
        alerts = [alert for tenant in [None, *tenants] for alert in await replica.past(tenant)]
        for alert in alerts:
            assert alert.start < alert.fired <= (alert.end or START // 60 + at)
            assert 0 <= min(alert.usual, alert.present) <= max(alert.usual, alert.present) <= 1
        firing = [alert.watch for alert in alerts if alert.end is None]
        assert len(firing) == len(set(firing))
    assert alerts or replica.policies.of("acme", "chat").ledger_retention < 86400


def shared_incident():
    """Three tenants that are too young for baselines of their own, so that their alerts wait before they are sent."""
    spans = (NOW - 300, NOW, 0.2, 0), (NOW, NOW + 30, 1, 0.9)
    return [each for tenant in TENANTS for span in spans for each in answers(*span, tenant)]


async def test_accepting_a_domains_level_ends_the_alerts_that_wait_to_be_sent(replica):
    firing = await replica.fold(NOW + 30, shared_incident())
    assert {alert.watch.tenant for alert in firing} == {None}
    assert all([await replica.past(tenant) for tenant in TENANTS])
    await acceptances.accept(replica.store, None, "chat")
    assert not await replica.fold(NOW + 30.1)
    replica.restart()
    assert not await replica.fold(NOW + 32, answers(NOW - 400, NOW - 300, 0.1, 0))
    assert {each.ending for tenant in TENANTS for each in await replica.past(tenant)} == {"accepted"}


async def test_an_alert_that_waits_to_be_sent_can_be_accepted_by_itself(replica):
    await replica.fold(NOW + 30, shared_incident())
    assert await acceptances.accept(replica.store, "birch", "chat")
    assert {alert.watch.tenant for alert in await replica.fold(NOW + 31)} == {None, "acme", "cedar"}


async def test_accepting_hides_neither_another_signal_nor_a_later_incident(replica):
    refusals = [replace(each, tallies={}, unscored={"faithfulness": "refusal"}) for each in OUTAGE]
    await replica.fold(NOW + 20, HISTORY + OUTAGE + answers(0, NOW + 20, 2, 0.05, "birch"))
    await acceptances.accept(replica.store, None, "chat")
    firing = await replica.fold(NOW + 21, refusals + answers(NOW + 20, NOW + 21, 60, 1, "birch"))
    assert [each.watch.tenant for each in named(firing, "RefusalSpike")] == ["acme"]
    assert {each.watch.tenant for each in named(firing)} - {None} == {"birch"}
