"""Today's service starts on the stores that each release wrote, and finds everything in them."""

import gzip
import json
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.store.frozen.dumps import restore_redis
from tests.store.frozen.replica import (
    BUDGET_CALLS,
    INVENTED,
    MASKED,
    MINUTE,
    SOUND,
    TRACED,
    VAGUE,
    WAITING,
    WRITTEN_AT,
    Replica,
    exchange,
)
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Redis, wait_for

STORES = sorted((Path(__file__).parent / "frozen").glob("*/*.gz"))
NOW = WRITTEN_AT + 5 * MINUTE
OLD, BUSY = {"tenant": "old", "domain": "chat"}, {"tenant": "busy", "domain": "chat"}
FIRING, ACCEPTED = ({"tenant": name, "domain": name} for name in ("firing", "accepted"))


@pytest.fixture(scope="module", params=STORES, ids=lambda path: f"{path.parent.name}/{path.name}")
def replica(request, tmp_path_factory):
    """A replica that has finished the stored work. Only the tenants `busy` and `new` may get more traffic."""
    folder = tmp_path_factory.mktemp("frozen")
    with ExitStack() as stack:
        llm = stack.enter_context(ScriptedLLM())
        redis = stack.enter_context(Redis(folder / "redis")) if request.param.name.startswith("redis") else None
        replica = Replica(folder, NOW, llm, redis)
        if redis:
            restore_redis(redis.client(), request.param)
        else:
            replica.data_dir.mkdir()
            (replica.data_dir / request.param.stem).write_bytes(gzip.decompress(request.param.read_bytes()))
        stack.enter_context(replica).ready()

        def has_caught_up():
            assert "unexpected" not in replica.log(), replica.log()
            return replica.api("coverage", **BUSY)["totals"]["judged"] == len(WAITING) + 3

        wait_for(has_caught_up, "the stored jobs, the trace and two journal entries to reach the ledger", timeout=60)
        yield replica
        assert "unexpected" not in replica.log(), replica.log()


def test_waiting_jobs_and_trace_pieces_are_judged_once(replica):
    assert replica.llm.graded == dict.fromkeys([*WAITING, TRACED], 1)
    assert replica.metric("tcva_hallucinated_answers_total", **BUSY) == len(WAITING)


def test_ended_exchanges_and_cached_verdicts_are_remembered(replica):
    """The evidence holds an e-mail address, so the cache key also depends on the stored salt."""
    replica.post(exchange("busy", "ended-0", SOUND, WRITTEN_AT), exchange("busy", "another", SOUND, NOW))
    wait_for(lambda: replica.metric("tcva_exchanges_total", **BUSY) == len(WAITING) + 2, "the new exchange to end")
    assert replica.metric("tcva_arrivals_total", fate="duplicate") == 1
    assert replica.metric("tcva_cache_hits_total") == 1


@pytest.mark.parametrize(
    ("span", "answers", "hallucinated", "score"),
    [("1h", 3, 1, 1.95), ("30d", 7, 2, 5.2), ("1y", 14, 4, 10.7)],
    ids=["minutes", "hours", "days"],
)
def test_the_ledger_has_pages_of(replica, span, answers, hallucinated, score):
    signals = {
        (each["signal"], each["criterion"]): each for each in replica.api("series", range=span, **OLD)["signals"]
    }
    assert sum(signals["hallucinated", None]["answers"]) == answers
    assert signals["hallucinated", None]["mean"] == pytest.approx(hallucinated / answers, abs=1e-4)
    assert signals["score", "faithfulness"]["mean"] == pytest.approx(score / answers, abs=1e-4)
    assert signals["refused", None]["mean"] == pytest.approx(1 / (answers + 1), abs=1e-4)


def test_the_ledger_has_prompt_versions(replica):
    variants = replica.api("series", **FIRING)["variants"]
    assert {(each["model"], each["prompt_version"]): each["answers"] for each in variants} == {
        ("small", "v1"): 240,
        ("small", "v2"): 20,
    }


def test_the_summaries_have_scores_outcomes_and_arrivals(replica):
    (row,) = replica.api("overview", **FIRING)["series"]
    assert (row["answers"], row["hallucinated"]) == (260, pytest.approx(20 / 260, abs=1e-4))
    totals = replica.api("coverage", range="7d", **OLD)["totals"]
    assert {name: totals[name] for name in ("judged", "skipped", "calls")} == {"judged": 7, "skipped": 1, "calls": 5}
    assert replica.api("coverage", range="7d")["intake"]["queued"] >= 528


def test_the_firing_alert_goes_on_and_the_accepted_one_stays_ended(replica):
    def spikes(series):
        alerts = replica.api("series", **series)["alerts"]
        return [(each["fired_at"], each["ending"]) for each in alerts if each["alert"] == "HallucinationSpike"]

    assert spikes(FIRING) == [("2027-01-15T11:52:00Z", None)]
    assert spikes(ACCEPTED) == [("2027-01-15T11:52:00Z", "accepted")]
    assert replica.metric("tcva_alert_firing", alert="HallucinationSpike", **FIRING) == 1
    assert replica.metric("tcva_alert_firing", **ACCEPTED) == 0


def test_answers_are_kept_with_their_verdicts(replica):
    found = replica.api("answers", **OLD)
    assert found["grades"] == {"hallucinated": 2, "refused": 1, "flawed": 1, "sound": 2}
    assert VAGUE in [each["worst"]["text"] for each in found["answers"]]
    (example,) = replica.api("answers", alert="HallucinationSpike", **FIRING)["answers"]
    assert example["copies"] == 20
    claims = replica.api("answer", id=example["id"], **FIRING)["criteria"]["faithfulness"]["claims"]
    assert [(each["text"], each["verdict"], each["reason"]) for each in claims] == [
        (SOUND, "fully", None),
        ("Parking is free.", "none", "The script finds fault."),
    ]


def test_labels_are_kept(replica):
    labels = map(json.loads, replica.request("/api/labels")[1].splitlines())
    unmasked = {re.sub(r"\[email-\w+\]", "help@example.com", each["answer"]): each["human"] for each in labels}
    assert unmasked == {INVENTED: 0, MASKED: 1}


def test_the_days_spending_counts_against_the_budget(replica):
    """Eight calls had ended that day. Estimates for those in flight come on top."""
    calls = 8 + replica.llm.calls
    wait_for(lambda: replica.metric("tcva_budget_used_ratio") >= calls / BUDGET_CALLS, "the budget", timeout=10)


def test_the_stored_tenants_fill_the_label_cap(replica):
    replica.post(exchange("new", "first", "", NOW))
    assert replica.metric("tcva_label_overflow_total") == 1
