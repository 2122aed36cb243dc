"""What fires and what does not, through the backtest."""

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.alert_quality import SHAPES, false_pages
from sidecar.alerts.backtest import backtest_entries
from sidecar.config import Config
from sidecar.ledger.entries import Entry
from tcva.verdicts import Tally
from tests.support.traffic import DAY, HOUR, INVENTED, SOUND, START, VAGUE, answers, minute, named


def run(*parts, **config):
    entries = sorted((entry for part in parts for entry in part), key=lambda entry: entry.time)
    return backtest_entries(entries, Config.model_validate(config))


def test_an_outage_fires_once_with_its_figures_and_resolves():
    alerts = run(answers(0, DAY, 5, 0.05), answers(DAY, DAY + 90, 5, 0.7), answers(DAY + 90, DAY + 300, 5, 0.05))
    (spike,) = named(alerts)
    assert spike.watch.scope == ("acme", "chat")
    assert DAY < minute(spike.fired) <= DAY + 5
    assert minute(spike.start) == pytest.approx(DAY, abs=2)
    assert DAY + 90 < minute(spike.end) <= DAY + 110
    assert (spike.ending, spike.severity) == ("recovered", "page")
    assert spike.usual == pytest.approx(0.05, abs=0.01)
    assert spike.present == pytest.approx(0.7, abs=0.06)
    assert spike.answers == pytest.approx(450, abs=50)


@pytest.mark.parametrize(("usual", "risen"), [(0.03, 0.06), (0.21, 0.33)])
def test_a_small_rise_fires_and_does_not_flap(usual, risen):
    (spike,) = named(run(answers(0, 2 * DAY, 8, usual), answers(2 * DAY, 4 * DAY, 8, risen)))
    assert 2 * DAY < minute(spike.fired) < 2 * DAY + 8 * HOUR
    assert spike.end is None


def test_a_rise_under_the_smallest_worth_an_alert_is_left():
    traffic = answers(0, 2 * DAY, 8, 0.1), answers(2 * DAY, 2 * DAY + 300, 8, 0.2)
    assert named(run(*traffic))
    assert not run(*traffic, alerts={"smallest_rise": 2.5, "smallest_drop": 0.2})


def test_an_incident_outlasts_its_baseline_without_becoming_normal():
    (spike,) = named(run(answers(0, 2 * DAY, 0.5, 0.05), answers(2 * DAY, 20 * DAY, 0.5, 0.4)))
    assert spike.end is None
    assert spike.usual == pytest.approx(0.05, abs=0.02)


def test_a_past_incident_does_not_blunt_the_next_alert():
    shares = [(0, 2 * DAY, 0.05), (2 * DAY, 3 * DAY, 0.5), (3 * DAY, 4 * DAY, 0.05), (4 * DAY, 4 * DAY + 120, 0.2)]
    _, second = named(run(*(answers(first, end, 3, share) for first, end, share in shares)))
    assert 4 * DAY < minute(second.fired) < 4 * DAY + HOUR
    assert second.usual == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(("worse", "until"), [(0.2, 6 * DAY), (0.7, 5 * HOUR)])
def test_a_lasting_improvement_becomes_the_baseline(worse, until):
    relapse = until + (5 * DAY if until > DAY else 30 * HOUR)
    shares = [(0, until, worse), (until, relapse, 0.04), (relapse, relapse + 120, 0.2)]
    (spike,) = named(run(*(answers(first, end, 3, share) for first, end, share in shares)))
    assert relapse < minute(spike.fired) < relapse + HOUR
    assert spike.usual == pytest.approx(0.04, abs=0.01)


def test_a_good_weekend_does_not():
    shares = [(0, 5 * DAY, 0.1), (5 * DAY, 7 * DAY + 720, 0.04), (7 * DAY + 720, 9 * DAY, 0.1)]
    assert not run(*(answers(first, end, 3, share) for first, end, share in shares))


def test_an_alarm_that_rests_on_a_lucky_start_ends_by_itself():
    def one_in(every, first, end):
        entries = enumerate(answers(first, end, 0.1, 0))
        return [replace(each, tallies={"faithfulness": SOUND if i % every else INVENTED}) for i, each in entries]

    (spike,) = named(run(one_in(70, 0, 1400), one_in(3, 1400, 1800), one_in(24, 1800, 6 * DAY)))
    assert spike.ending == "recovered"


def test_a_partial_recovery_is_none():
    shares = [(0, DAY, 0.03), (DAY, DAY + 60, 0.9), (DAY + 60, DAY + 400, 0.3)]
    (spike,) = named(run(*(answers(first, end, 5, share) for first, end, share in shares)))
    assert spike.end is None


def test_vaguer_answers_drop_the_score_unless_they_are_moved_over_the_line():
    traffic = answers(0, DAY, 3, 0.05), answers(DAY, DAY + 60, 3, 0.9, bad=VAGUE)
    (drop,) = run(*traffic)
    assert (drop.watch.alert, drop.watch.criterion) == ("ScoreDrop", "faithfulness")
    assert (drop.usual, drop.present) == pytest.approx((0.97, 0.73), abs=0.02)
    assert named(run(*traffic, hallucination="partial"))


@pytest.mark.parametrize(
    "fields", [{"tallies": {}, "unscored": {"faithfulness": "refusal"}}, {"retrieval_empty": True}]
)
def test_a_retrieval_outage_fires_though_faithfulness_looks_better(fields):
    outage = [replace(entry, **fields) for entry in answers(DAY, DAY + 10, 5, 0)]
    assert [alert.watch.alert for alert in run(answers(0, DAY, 5, 0.1), outage)] == ["RefusalSpike"]


@pytest.mark.parametrize("bad", [INVENTED, VAGUE])
def test_one_conversation_does_not_page_but_several_do(bad):
    history, wrong = answers(0, 2 * DAY, 0.5, 0.02), answers(2 * DAY, 2 * DAY + 300, 1, 0.9, bad=bad)
    assert not run(history, [replace(entry, conversation=7) for entry in wrong])
    assert run(history, [replace(entry, conversation=1 + index // 5) for index, entry in enumerate(wrong)])


def test_a_new_judge_starts_a_new_baseline_and_a_new_prompt_does_not():
    history = answers(0, DAY, 5, 0.03, judge="old", prompt_version="1")
    assert not run(history, answers(DAY, 2 * DAY, 5, 0.3, judge="new", prompt_version="1"))
    assert named(run(history, answers(DAY, DAY + 30, 5, 0.3, judge="old", prompt_version="2", model="other")))


def test_an_alert_ends_after_a_day_with_no_answers():
    later = answers(4 * DAY, 4 * DAY + 180, 5, 0.03)
    (spike,) = named(run(answers(0, DAY, 5, 0.03), answers(DAY, DAY + 30, 5, 0.7), later))
    assert spike.ending == "no_answers"


@pytest.mark.parametrize("rate", [0.2, 5])
@pytest.mark.parametrize("judges", ["bb", "ba", "bc"])
def test_an_incident_stays_open_through_changes_of_judge_until_it_recovers(rate, judges):
    incident = answers(DAY, DAY + 300, rate, 0.4, judge="a") + answers(DAY + 300, 2 * DAY, rate, 0.4, judge=judges[0])
    incident += answers(2 * DAY, 4 * DAY, rate, 0.4, judge=judges[1])
    history = answers(0, DAY, rate, 0.03, judge="a")
    (spike,) = named(run(history, incident))
    assert spike.end is None
    assert (spike.usual, spike.present) == pytest.approx((0.03, 0.4), abs=0.04)
    assert spike.answers == pytest.approx(len(incident), rel=0.05)
    (over,) = named(run(history, incident, answers(4 * DAY, 5 * DAY, rate, 0.03, judge=judges[1])))
    assert (over.id, over.ending) == (spike.id, "recovered")
    assert 4 * DAY < minute(over.end) < 4 * DAY + 100 / rate + 5


def test_a_fix_that_comes_with_a_new_judge_ends_the_alert():
    later = answers(DAY + 30, DAY + 200, 5, 0.03, judge="new")
    (spike,) = named(run(answers(0, DAY, 5, 0.03), answers(DAY, DAY + 30, 5, 0.7), later))
    assert spike.ending == "recovered"


def test_a_domain_and_a_ceiling_follow_the_judge_of_their_own_tenants():
    spans = (0, DAY, 0.03, "old"), (DAY, DAY + 60, 0.5, "old"), (DAY + 60, DAY + 300, 0.5, "new")
    traffic = [answers(*span, 2, share, tenant, judge=judge) for *span, share, judge in spans for tenant in "abc"]
    traffic += [answers(0, DAY + 300, 5, 0.03, tenant, judge="their own") for tenant in "yz"]
    alerts = run(*traffic, alerts={"hallucination_ceiling": {"share": 0.3}})
    assert {(alert.watch.judge, alert.end) for alert in alerts} == {("new", None)}
    assert (len(named(alerts)), len(named(alerts, "HallucinationAboveCeiling"))) == (4, 3)


def test_a_new_judge_does_not_make_a_poor_tenant_new():
    shares = {"poor": 0.45, "a": 0.03, "b": 0.03, "c": 0.03}
    before = [answers(0 if name == "poor" else 300, DAY, 1, share, name) for name, share in shares.items()]
    assert not run(*before, *(answers(DAY, 2 * DAY, 1, share, name, judge="new") for name, share in shares.items()))


def test_a_new_tenant_is_held_against_its_domain():
    others = answers(0, DAY + 60, 5, 0.04, tenant="birch")
    (spike,) = named(run(others, answers(DAY, DAY + 60, 1, 0.8)))
    assert (spike.watch.tenant, spike.severity) == ("acme", "warning")
    assert not run(answers(DAY, DAY + 60, 1, 0.8))
    assert not run(others, answers(DAY, DAY + 600, 1, 0.1))


def fleet(first, end, share, rate=0.05):
    return [entry for index in range(60) for entry in answers(first, end, rate, share, tenant=f"t{index}")]


def test_a_drop_over_many_small_tenants_fires_for_their_domain():
    alerts = run(fleet(0, 3 * DAY, 0.05), fleet(3 * DAY, 3 * DAY + 120, 0.2))
    (spike,) = [alert for alert in named(alerts) if minute(alert.fired) > 3 * DAY]
    assert (spike.watch.scope, spike.severity) == ((None, "chat"), "page")


def test_an_outage_for_all_fires_for_the_domain_as_soon_as_for_its_tenants():
    shares = (0, DAY, 0.05), (DAY, DAY + 10, 0.8)
    spikes = named(run(*(answers(first, end, 5, share, tenant) for first, end, share in shares for tenant in "abcd")))
    fired = {alert.watch.tenant: alert.fired for alert in spikes}
    assert fired.keys() == {None, *"abcd"}
    assert fired[None] == min(fired.values())


def test_one_tenant_fires_for_itself_and_pages_only_if_configured():
    traffic = fleet(0, 2 * DAY + 240, 0.05), answers(0, 2 * DAY, 2, 0.05), answers(2 * DAY, 2 * DAY + 240, 2, 0.9)
    assert {(alert.watch.tenant, alert.severity) for alert in run(*traffic)} == {("acme", "warning")}
    assert {alert.severity for alert in run(*traffic, tenants={"acme": {}})} == {"page"}
    assert not run(*traffic, tenants={"acme": {"alerts": {"enabled": False}}})


def test_staging_does_not_page():
    traffic = (answers(first, first + 60, 5, share, domain="chat@staging") for first, share in ((0, 0.05), (60, 0.9)))
    assert {alert.severity for alert in run(*traffic, tenants={"acme": {}})} == {"warning"}


def test_a_surge_from_a_poor_tenant_is_no_drop_for_the_domain():
    poor = answers(0, 3 * DAY, 0.3, 0.4), answers(3 * DAY, 3 * DAY + 120, 20, 0.4)
    also_poor = answers(0, 3 * DAY, 0.3, 0.4, "birch"), answers(3 * DAY, 3 * DAY + 120, 20, 0.4, "birch")
    alerts = run(fleet(0, 3 * DAY + 120, 0.03), *poor, *also_poor)
    assert not [alert for alert in alerts if minute(alert.fired) > 2 * DAY]


def test_floors_have_their_own_temperature_and_need_no_baseline():
    # One `none` in three claims scores about 0 when strict, and 0.75 when lenient.
    traffic = answers(0, 60, 5, 0.5), answers(60, 180, 5, 0)
    floors = [{"score": 0.7, "temperature": name} for name in ("strict", "lenient")]
    alerts = run(*traffic, temperature=1, alerts={"floors": floors, "hallucination_ceiling": {"share": 0.2}})
    (floor,), (ceiling,) = named(alerts, "ScoreBelowFloor"), named(alerts, "HallucinationAboveCeiling")
    assert floor.watch.rule.startswith("0.7 at 0.2")
    assert (floor.usual, ceiling.usual) == pytest.approx((0.7, 0.2))
    assert minute(floor.fired) <= 6
    assert 75 <= minute(ceiling.end) <= 90


def test_a_floor_under_an_unknown_criterion_is_refused():
    with pytest.raises(ValueError, match="floors: 'faithfullness' is unknown"):
        Config(alerts={"floors": [{"criterion": "faithfullness", "score": 0.5}]})


def test_far_off_times_change_nothing():
    traffic = answers(0, DAY, 5, 0.05), answers(DAY, DAY + 30, 5, 0.7), answers(DAY + 30, DAY + 90, 5, 0.05)
    strays = [Entry(time, "acme", "chat", {"faithfulness": INVENTED}) for time in (1, START + 2e9)]
    assert run(*traffic, strays) == run(*traffic)


def test_the_extremes_of_a_baseline_are_no_trouble():
    spotless = answers(0, DAY, 20, 0), answers(DAY, DAY + 1, 3, 1)
    assert not run(*spotless)
    assert not run(answers(0, DAY, 2, 1, bad=Tally(none=1)))
    assert not run([Entry(START, "acme", "chat", {"faithfulness": SOUND})])


@pytest.mark.parametrize("shape", ["0.5/min,3%", "5/min,15%", "daily-cycle", "wobbly"])
def test_healthy_traffic_seldom_fires(shape):
    pages, quarters = false_pages(np.random.default_rng(3), SHAPES[shape], Config(), effort=0.2)
    assert pages <= quarters + 1


@pytest.mark.parametrize("before_the_hour", range(9))
def test_an_incident_that_begins_at_the_end_of_an_hour_does_not_hide_itself(before_the_hour):
    onset = 5 * HOUR - before_the_hour

    def one_a_minute(first, tally):
        times = (START + 60 * each + 5 for each in range(first, onset + 30))
        return [Entry(time, "acme", "chat", {"faithfulness": tally}) for time in times]

    alerts = run(one_a_minute(0, Tally(fully=1)), one_a_minute(onset, Tally(fully=1, none=1)))
    assert {alert.watch.alert for alert in alerts} == {"HallucinationSpike", "ScoreDrop"}
    assert max(minute(alert.fired) for alert in alerts) <= onset + 10
