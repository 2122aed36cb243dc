"""How often the review queue's 95% interval holds the true rate.

uv run python -m benchmarks.review

Each run makes up a period's traffic, lets an imperfect judge see a sample of it, and labels the start of a real
`ReviewDraw`.
"""

import random
import sys
from itertools import product
from typing import NamedTuple

import numpy as np

from sidecar.examples.review.draw import Drawn, ReviewDraw
from sidecar.examples.review.pool import MOST
from tcva.estimates import sums

RATES, LABELS, RUNS, LEAST = (0.01, 0.03, 0.1, 0.3), (50, 150, 500), 400, 0.93


class Setting(NamedTuple):
    catches: float
    false_flags: float
    judged: int
    """How many answers the judge sees."""
    uneven: bool = False
    """An incident in a tenth of the traffic holds a third of the wrong answers, and is sampled ten times as densely."""


SETTINGS = {
    "Good judge": Setting(0.9, 0.02, 5000),
    "Poor judge": Setting(0.6, 0.2, 5000),
    "Few judged": Setting(0.8, 0.1, 600),
    "Uneven sample": Setting(0.8, 0.1, 5000, uneven=True),
}


def reviewed(rate, setting, rng):
    """A draw, and the true label of each of its answers."""
    in_incident = rng.random(setting.judged) < (10 / 19 if setting.uneven else 0)
    weight = np.where(in_incident | (not setting.uneven), 1.0, 10.0)
    chance = rate * np.where(in_incident, 10 / 3, 20 / 27 if setting.uneven else 1)
    wrong = rng.random(setting.judged) < chance
    flagged = rng.random(setting.judged) < np.where(wrong, setting.catches, setting.false_flags)
    priority = rng.random(setting.judged) / weight
    order = np.argsort(priority)
    pool = np.concatenate([order[flagged[order] == kind][: 2 * MOST] for kind in (True, False)])
    columns = (each[pool].tolist() for each in (flagged, weight, priority))
    answers = [Drawn(id, id, *row) for id, *row in zip(map(str, pool.tolist()), *columns, strict=True)]
    draw = ReviewDraw.of(
        0, 1, sums(flagged, weight).sum(axis=1).tolist(), answers, random.Random(int(rng.integers(2**32)))
    )
    return draw, [(each.content, "wrong" if wrong[int(each.id)] else "right") for each in draw.answers]


def simulate(rate, setting, runs=RUNS, labels=LABELS, seed=0):
    """For each number of labels: how often the interval held the rate, its mean width, and the mean estimate."""
    rng, found = np.random.default_rng([seed, round(rate * 1000)]), []
    for _ in range(runs):
        draw, truth = reviewed(rate, setting, rng)
        rates = [draw.findings(dict(truth[:count]))["true_rate"] for count in labels]
        found.append(
            [(each["low"] <= rate <= each["high"], each["high"] - each["low"], each["value"]) for each in rates]
        )
    return np.mean(found, axis=0)


if __name__ == "__main__":
    print(f"| Setting | True rate | {' | '.join(f'{count} labels: held, width, mean' for count in LABELS)} |")
    print("|---" * (2 + len(LABELS)) + "|")
    least = 1
    for (name, setting), rate in product(SETTINGS.items(), RATES):
        figures = simulate(rate, setting)
        cells = (f"{held:.1%}, {width * 100:.1f} points, {mean:.1%}" for held, width, mean in figures)
        print(f"| {name} | {rate:.0%} | {' | '.join(cells)} |", flush=True)
        least = min(least, figures[:, 0].min())
    sys.exit(f"An interval held the rate in only {least:.1%} of the runs" if least < LEAST else 0)
