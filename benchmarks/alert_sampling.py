"""How much sooner alerts come when the budget follows suspicion than with even sampling at the same spend.

    uv run python -m benchmarks.alert_sampling [--seed N] [--series N] [--rises N] [--budget SHARE] [SHAPE...]

Series of one shape share a daily budget, under the service's own pacer, suspicion and detector. All are usually 3%
hallucinated. After a week, one a day in turn gets worse for three days, and a rise that is never found counts as three
days. Even sampling gets the same traffic, at the share that was really spent.
"""

import argparse
import math
from dataclasses import replace

import numpy as np

from benchmarks.alert_quality import AS_TALLIES, QUARTER, SHAPES, detector, pages
from benchmarks.alert_traffic import DAY, Traffic, simulate
from sidecar.alerts.conversations import mark
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.ledger.entries import Entry
from sidecar.ledger.signals import Scoring
from sidecar.sampling.pacing import BudgetPacer, slack_of
from sidecar.sampling.suspicion import Suspicion

USUAL, RISES = 0.03, (0.06, 0.10, 0.23)
WARM_UP, INCIDENT, SHORTEST_CYCLE = 7 * DAY, 3 * DAY, 10
STEP = 5
"""The minutes for which a calm series keeps its chance."""
NEWS_MINUTES = 10 / 60
"""The time from a draw until its verdict steers other draws. Nothing of the series is drawn meanwhile."""
SCORING = Scoring.of(Policies(Config()).of("", ""))


class Series:
    def __init__(self, name, traffic, minutes):
        self.name, self.suspicion, self.drawn = name, Suspicion(), []
        self.kind, self.conversation = traffic.kind.astype(np.int16), traffic.conversation
        self.edges = np.searchsorted(traffic.minute, np.arange(minutes + 1))
        self.steps, self._next, self._flaws = self.edges[::STEP].tolist(), 0, {}

    def judge(self, rng, step, chance_at):
        """Draws among one step's answers, and yields once for each that is judged."""
        first, end = self.steps[step : step + 2]
        index = max(first, self._next)
        while index < end:
            suspect = self.suspicion.suspect()
            if (chance := chance_at(suspect.strength if suspect else 0)) <= 0:
                return
            run = suspect.answers if suspect and chance == 1 else 1
            if (index := index + int(rng.geometric(chance)) - 1) >= end:
                return
            for each in range(index, min(index + run, end)):
                yield
                self.drawn.append(each)
                conversation = 0 if self.conversation is None else int(self.conversation[each])
                entry = Entry(step * STEP * 60, "", "", AS_TALLIES[self.kind[each]], conversation=conversation)
                self.suspicion.add(mark(entry, self._flaws, self._flaws), SCORING)
            index += run
            if index > end:
                return
            if self.suspicion.suspect():
                self._next = index = index + int((end - first) / STEP * NEWS_MINUTES + rng.random())

    def sample(self, chosen):
        conversation = None if self.conversation is None else self.conversation[chosen]
        return Traffic(np.searchsorted(self.edges, chosen, "right") - 1, self.kind[chosen].astype(int), conversation)


def follow_suspicion(rng, fleet, calls_a_day):
    pacer, spent, now, series = BudgetPacer(), 0, 0, None

    def chance_at(suspicion):
        return pacer.chance(series.name, slack_of(1 - spent / calls_a_day, now), now, suspicion)

    for step in range(len(fleet[0].steps) - 1):
        now, spent = step * STEP * 60, spent if step * STEP % DAY else 0
        for series in fleet:
            pacer.note_demand(series.name, 1 / calls_a_day, series.steps[step + 1] - series.steps[step])
            for _ in series.judge(rng, step, chance_at):
                if spent + 1 > calls_a_day:
                    break
                spent += 1
    return [series.sample(np.array(series.drawn, int)) for series in fleet]


def outcome(samples, incidents, config):
    """The delays for each rise, and the false pages."""
    delays, wrong = {rise: [] for rise in RISES}, 0
    for fired, own in zip(detector(samples, config), incidents, strict=True):
        for onset, rise in own:
            delays[rise].append(min([*(fired[fired > onset] - onset), INCIDENT]))
            fired = fired[(fired <= onset) | (fired > onset + INCIDENT + DAY)]
        wrong += pages(fired)
    return [np.median(each) for each in delays.values()], wrong


def compare(rng, shape, args):
    cycle, incidents = max(args.series, SHORTEST_CYCLE), [[] for _ in range(args.series)]
    days = [day for day in range(10**4) if day % cycle < args.series][: args.rises * len(RISES)]
    for day, rise in zip(days, rng.permutation(RISES * args.rises), strict=True):
        incidents[day % cycle].append((WARM_UP + day * DAY + rng.integers(DAY), rise))
    minutes, fleet = WARM_UP + (days[-1] + 1) * DAY + INCIDENT, []
    for name, own in enumerate(incidents):
        factors = np.ones(minutes)
        for onset, rise in own:
            factors[onset : onset + INCIDENT] = rise / USUAL
        fleet.append(Series(str(name), simulate(rng, shape, minutes, factors=factors), minutes))
    answers = sum(len(series.kind) for series in fleet)
    adaptive = follow_suspicion(rng, fleet, math.ceil(args.budget * answers / minutes * DAY))
    spent = sum(len(series.drawn) for series in fleet) / answers
    even = [series.sample(np.flatnonzero(rng.random(len(series.kind)) < spent)) for series in fleet]
    quarters = (args.series * minutes - len(days) * (INCIDENT + DAY)) / QUARTER
    return spent, quarters, outcome(even, incidents, Config()), outcome(adaptive, incidents, Config())


def main():
    shapes = {
        name.removesuffix(",3%"): replace(each, healthy=USUAL) for name, each in SHAPES.items() if "15%" not in name
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(shapes))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--series", type=int, default=12, help="how many share the budget")
    parser.add_argument("--rises", type=int, default=12, help="how many of each size")
    parser.add_argument("--budget", type=float, default=0.02, help="as a share of the traffic")
    args = parser.parse_args()
    print("Median minutes to the alert and false pages, even / following suspicion")
    gains, found, totals = [], [], np.zeros(3)
    for name in args.shapes or shapes:
        rng = np.random.default_rng([args.seed, list(shapes).index(name)])
        spent, quarters, (slow, even_wrong), (quick, wrong) = compare(rng, shapes[name], args)
        gains.append(np.log(np.divide(slow, quick)))
        found.append(np.minimum(slow, quick) < INCIDENT)
        totals += even_wrong, wrong, quarters
        times = "  ".join(f"to {rise:.0%} {a:4.0f}/{b:<4.0f}" for rise, a, b in zip(RISES, slow, quick, strict=True))
        print(
            f"{name:<22}{np.exp(gains[-1].mean()):4.1f}x  {times}  {even_wrong}/{wrong}  spent {spent:.2%}", flush=True
        )
    print(
        f"{np.exp(np.mean(gains)):.2f}x as quick, and {np.exp(np.array(gains)[np.array(found)].mean()):.2f}x on the "
        f"{np.sum(found)} of {np.size(found)} rises that either finds; "
        f"{totals[0] / totals[2]:.2f} / {totals[1] / totals[2]:.2f} false pages a series a quarter"
    )


if __name__ == "__main__":
    main()
