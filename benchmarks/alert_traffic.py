"""Simulated traffic of many shapes, with incidents that begin at a known minute."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

DAY = 1440
HEALTHY_MIX, VAGUE_MIX = (0.80, 0.13, 0.07), (0.15, 0.15, 0.70)
_POOL = 4096


@dataclass(frozen=True)
class Shape:
    rate: float
    """Answers a minute."""
    healthy: float
    """The usual share of hallucinated answers."""
    wobble: float = 0.1
    """The relative standard deviation of that share."""
    wobble_minutes: int = 60
    cycle: float = 0
    """The relative swing of that share over a day."""
    office_hours: bool = False
    """No traffic at night or at weekends."""
    surges: bool = False
    """Ten times the traffic for ten minutes, a few times a day."""
    turns: float = 1
    """The mean length of a conversation. Half of the turns repeat whether its first was hallucinated."""
    named: bool = True
    """Whether conversations carry an id."""


class Traffic(NamedTuple):
    minute: np.ndarray
    kind: np.ndarray
    """Each answer's row of TALLIES."""
    conversation: np.ndarray | None


def _tallies():
    """Four pools of tallies: sound, hallucinated, and both again with vaguer claims."""
    rng = np.random.default_rng(0)
    pools = []
    for mix in (HEALTHY_MIX, VAGUE_MIX):
        for hallucinated in (0, 1):
            claims = 1 + rng.poisson(3, _POOL)
            unsupported = hallucinated * (1 + rng.binomial(claims - 1, 0.2))
            none = rng.binomial(unsupported, 0.7)
            pools.append(np.column_stack([rng.multinomial(claims - unsupported, mix), unsupported - none, none]))
    return np.vstack(pools)


TALLIES = _tallies()


def draw_kinds(rng, hallucinated, vague=False):
    return (hallucinated + 2 * vague) * _POOL + rng.integers(_POOL, size=hallucinated.shape)


def simulate(rng, shape, minutes, incident="", onset=0, end=10**9, factors=1):
    """`factors` multiplies the share of each minute, for traffic with several incidents."""
    clock = np.arange(minutes)
    daily = np.sin(2 * np.pi * (clock / DAY + rng.random((2, 1))))
    rate = shape.rate * (1 + 0.7 * daily[0])
    if shape.office_hours:
        rate = shape.rate * (abs(clock % DAY - 780) < 300) * (clock // DAY % 7 < 5)
    if shape.surges:
        rate = rate * np.where(rng.random(minutes // 10 + 1) < 0.03, 10, 1)[clock // 10]
    memory = np.exp(-np.arange(6 * shape.wobble_minutes) / shape.wobble_minutes)
    noise = rng.normal(size=minutes + len(memory))
    wobble = np.fft.irfft(np.fft.rfft(noise) * np.fft.rfft(memory / np.linalg.norm(memory), len(noise)), len(noise))
    share = shape.healthy * np.exp(shape.wobble * wobble[-minutes:]) * (1 + shape.cycle * daily[1])
    calm = shape.healthy * (1 + shape.cycle * daily[1, onset:end])
    broken = {"doubles": 2 * calm, "by_half": calm * 33 / 21, "plus_20_points": calm + 0.2, "outage": 0.7}
    share[onset:end] = broken.get(incident, share[onset:end])

    minute = np.repeat(clock, rng.poisson(rate / shape.turns))
    luck, conversation = rng.random(len(minute)), None
    if shape.turns > 1:
        lengths = rng.geometric(1 / shape.turns, len(minute))
        conversation = np.repeat(np.arange(len(minute)), lengths)
        turn = np.arange(len(conversation)) - (lengths.cumsum() - lengths)[conversation]
        minute = minute[conversation] + turn
        luck = np.where(rng.random(len(turn)) < 0.5, luck[conversation], rng.random(len(turn)))
        order = np.argsort(minute, kind="stable")[: np.count_nonzero(minute < minutes)]
        minute, luck, conversation = minute[order], luck[order], conversation[order] + 1 if shape.named else None
    vague = (incident == "vaguer") & (minute >= onset) & (minute < end)
    return Traffic(minute, draw_kinds(rng, luck < (share * factors)[minute], vague), conversation)
