import random

from sidecar.core.time import HOUR, MINUTE
from sidecar.ledger.entries import Entry
from sidecar.ledger.signals import Scoring
from sidecar.sampling.suspicion import Suspicion
from tcva import Tally, Verdict

SCORING = Scoring(0.5, Verdict.MINOR)
SOUND, BAD, VAGUE = ({"faithfulness": each} for each in (Tally(fully=3), Tally(fully=2, none=1), Tally(partial=3)))


def add(suspicion, count, tallies=SOUND, time=2 * HOUR, **fields):
    for _ in range(count):
        suspicion.add(Entry(time, "acme", "chat", tallies, **fields), SCORING)
    return suspicion.suspect()


def calm():
    suspicion = Suspicion()
    for _ in range(20):
        add(suspicion, 1, BAD)
        add(suspicion, 32)
    assert suspicion.suspect() is None
    return suspicion


def test_a_bad_answer_asks_for_as_many_as_would_clear_it():
    suspicion = calm()
    wanted = add(suspicion, 1, BAD).answers
    assert 15 < wanted < 25
    assert add(suspicion, wanted - 2) and not add(suspicion, 3)


def test_vaguer_answers_refusals_and_the_screens_doubts_raise_suspicion_too():
    assert add(calm(), 10, VAGUE)
    assert add(calm(), 3, {}, unscored={"faithfulness": "refusal"})
    assert add(calm(), 10, {}, doubted=True, weight=0)
    assert not add(calm(), 10, BAD, weight=0)


def test_a_new_version_is_looked_at_but_ever_new_ones_only_once_an_hour():
    suspicion = calm()
    wanted = add(suspicion, 1, {}, prompt_version="v2", weight=0).answers
    assert wanted > 50 and not add(suspicion, 2 * wanted, prompt_version="v2")
    assert not add(suspicion, 1, prompt_version="v3")
    assert add(suspicion, 1, time=4 * HOUR, model="other")


def test_a_long_incident_is_settled_and_the_next_one_is_suspected_again():
    suspicion = calm()
    assert add(suspicion, 5, BAD) and not add(suspicion, 30, BAD)
    add(suspicion, 400)
    assert add(suspicion, 2, BAD)


async def test_an_incident_gets_the_budget_until_it_is_settled_and_blinds_nobody(rig):
    sidecar, rng = await rig(budget={"calls": 2400}), random.Random(0)

    async def minutes(count, share):
        judged = []
        for _ in range(count):
            own = [sidecar.sample("bad" if rng.random() < share else "sound", tenant="a") for _ in range(30)]
            results = await sidecar.run([*own, *(sidecar.sample(tenant="b") for _ in range(30))], seconds=MINUTE)
            judged.append([sum(r.sample.tenant == name and bool(r.assessments) for r in results) for name in "ab"])
        return [sum(each) for each in zip(*judged, strict=True)]

    await minutes(12, 0)
    broken, other = await minutes(20, 0.5)
    assert broken > 40 and broken > 2 * other
    broken, other = await minutes(30, 0.5)
    assert broken < 40 and other > 5


async def test_an_erased_tenant_leaves_no_suspicion(rig):
    sidecar = await rig()
    await sidecar.run([sidecar.sample("bad", tenant=name) for name in ("gone", "stays")])
    await sidecar.writer.erase("gone")
    documents = (await sidecar.store.read_folder("sampling")).values()
    assert [(b"gone" in each, b"stays" in each) for each in documents] == [(False, True)] * 2
