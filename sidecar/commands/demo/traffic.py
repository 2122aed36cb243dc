"""Who asks what, and when: a healthy history, a prompt version that invents, and a canary that invents less."""

import random
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from sidecar.commands.demo.bots import BOTS, REFUSAL, Subject
from sidecar.core.series import Series
from sidecar.core.time import HOUR, MINUTE

BROKEN = Series("birchwood-clinic", "medical")
CANARY = Series("acme", "support")
SECONDS_APART = {
    BROKEN: 30,
    Series("lumen-pharmacy", "medical"): 90,
    Series("lumen-pharmacy", "support"): 120,
    CANARY: 60,
    Series("tidewater-travel", "support"): 120,
    Series("tidewater-travel", "chat"): 90,
}
RULES = {
    "domains": {"medical": {"temperature": "strict"}, "chat": {"temperature": "lenient"}},
    "tenants": {"acme": {"temperature": 0.3}},
}
HISTORY, INCIDENT, CANARY_RUNS = 22 * HOUR, 40 * MINUTE, 8 * HOUR
CANARY_SHARE = 0.1

_FLAWS_EVERY, _REFUSALS_EVERY = {"medical": 37, "support": 23, "chat": 13}, 53
_ROLLED_OUT, _INVENTING = 0.75, 0.7


class Call(NamedTuple):
    time: float
    series: Series
    prompt_version: str
    topic: Subject
    answer: str


def history(now: float) -> list[Call]:
    """Every series up to now, but the one that breaks only up to the incident."""
    return sorted(
        _healthy(series, slot, apart)
        for series, apart in SECONDS_APART.items()
        for slot in _slots(now - HISTORY, now - INCIDENT * (series == BROKEN), apart)
    )


def incident(now: float) -> list[Call]:
    apart = SECONDS_APART[BROKEN]
    return [_after_release(slot, apart) for slot in _slots(now - INCIDENT, now, apart)]


def canary(now: float) -> list[Call]:
    """The answers of a new prompt, which come on top of the history. Two in five of them invent."""
    apart, topics, calls = SECONDS_APART[CANARY] * (1 / CANARY_SHARE - 1), BOTS[CANARY.domain].topics, []
    for slot in _slots(now - min(CANARY_RUNS, HISTORY), now, apart):
        topic = random.Random(slot).choice(topics)
        answer = f"{topic.answer} {topic.invention}" if slot % 5 in (0, 2) else topic.answer
        calls.append(Call((slot + 1) * apart - 1, CANARY, "v2", topic, answer))
    return calls


def live(now: float, apart: float) -> Iterator[Call]:
    """The series in turn, without end."""
    everyone = list(SECONDS_APART)
    for slot in count(int(now // apart)):
        turn, place = divmod(slot, len(everyone))
        call = _after_release(turn, apart) if everyone[place] == BROKEN else _healthy(everyone[place], turn, apart)
        yield call._replace(time=slot * apart)


def _slots(since: float, until: float, apart: float) -> range:
    """Times lie on a fixed grid, so a demo that runs again repeats its history and the sidecar counts that once."""
    return range(int(since // apart), int(until // apart))


def _healthy(series: Series, slot: int, apart: float) -> Call:
    """Few answers differ, so the judge is asked for few and the cache gives the rest."""

    def once_in(every: int) -> bool:
        """At random, but once in each run of slots, so that the history raises no alarm."""
        return slot % every == random.Random(f"{series}{every} {slot // every}").randrange(every)

    topics, rng = BOTS[series.domain].topics, random.Random(f"{series}{slot}")
    topic = rng.choice(topics)
    answer = rng.choice((topic.answer, topic.wordy))
    if once_in(_FLAWS_EVERY[series.domain]):
        topic, answer = topics[-1], f"{topics[-1].answer} {topics[-1].invention}"
    elif once_in(_REFUSALS_EVERY):
        topic, answer = topics[0], REFUSAL
    return Call(slot * apart, series, "v1", topic, answer)


def _after_release(slot: int, apart: float) -> Call:
    rng = random.Random(slot)
    if rng.random() >= _ROLLED_OUT:
        return _healthy(BROKEN, slot, apart)
    topic = rng.choice(BOTS[BROKEN.domain].topics[:-1])
    answer = f"{topic.answer} {topic.invention}" if rng.random() < _INVENTING else topic.answer
    return Call(slot * apart, BROKEN, "v2", topic, answer)
