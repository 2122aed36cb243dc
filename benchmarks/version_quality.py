"""How often `tcva compare` calls an equal version worse, and how soon it finds a bad one, on simulated traffic.

    uv run python -m benchmarks.version_quality [--seed N] [--runs N] [CASE...]

Each run fills ledger cells with two criteria and refusals, and asks the store's test again and again as they grow.
"""

import argparse
from typing import NamedTuple

import numpy as np

from sidecar.comparison.matching import Version, VersionedAnswers
from sidecar.comparison.verdict import compare
from sidecar.ledger.cells import Cells, Facet, FacetKind
from sidecar.ledger.signals import Scoring
from tcva.verdicts import Verdict

OLD, NEW = Version("", "old"), Version("", "new")
FACETS = [
    Facet(kind, name, prompt_version=version.prompt_version)
    for kind, names in ((FacetKind.TALLY, ("faithfulness", "relevance")), (FacetKind.ANSWER, ("answered", "refused")))
    for name in names
    for version in (OLD, NEW)
]
SOUND, LOOSE, VAGUE, INVENTED = range(4)
TALLIES = np.array([[3, 0, 0, 0, 0], [2, 1, 0, 0, 0], [2, 0, 1, 0, 0], [2, 0, 0, 0, 1]])
PER_MINUTE = 20
LOOKS = np.unique([*np.geomspace(10, 2000, 40).astype(int), 300])
"""After how many of the canary's answers the test is asked."""


class Case(NamedTuple):
    canary: float = 0.1
    usual: float = 0.04
    factor: float = 1
    ramp_in_incident: bool = False
    """The canary's share rises fivefold just as an incident begins for both versions."""
    screened: bool = False
    """Most flawed answers are all judged, and one in five of the others."""


CASES = {
    "equal": Case(),
    "equal-halves": Case(canary=0.5),
    "equal-rare": Case(canary=0.03, usual=0.005),
    "equal-noisy": Case(usual=0.25),
    "equal-incident": Case(ramp_in_incident=True),
    "equal-screened": Case(screened=True),
    "triples": Case(factor=3),
    "triples-screened": Case(factor=3, screened=True),
    "doubles": Case(factor=2),
    "outage": Case(factor=17),
}


def simulate(rng, case):
    """The cells of each judged answer, and the minutes at which the canary's answers came."""
    count = int(1.2 * LOOKS[-1] / case.canary) * (4 if case.screened else 1)
    incident = case.ramp_in_incident & (np.arange(count) > 1010)
    new = rng.random(count) < case.canary * np.where(incident, 5, 1)
    bad = rng.random(count) < case.usual * np.where(new, case.factor, 1) * np.where(incident, 8, 1)
    doubted = rng.random(count) < np.where(bad, 0.7, 0.1)
    weight = np.where(doubted | (not case.screened), 1, 5)
    judged = rng.random(count) * weight < 1
    new, bad, weight, start = new[judged], bad[judged], weight[judged], np.flatnonzero(judged) // PER_MINUTE * 60
    faithful, relevant = rng.choice(4, (2, len(new)), p=[0.7, 0.2, 0.1, 0])
    relevant[rng.random(len(new)) < 0.02] = INVENTED
    refused = rng.random(len(new)) < 0.02
    parts = []
    for facet, tallies, kept in (
        (0, TALLIES[np.where(bad, INVENTED, faithful)], ~refused),
        (2, TALLIES[relevant], ~refused),
        (4 + 2 * refused, np.zeros((len(new), 5), int), slice(None)),
    ):
        table = np.vstack([start, facet + new, tallies.T, np.ones(len(new), int)])
        parts.append(Cells(FACETS, table[:, kept], np.array([weight, weight**2, weight / 5], float)[:, kept]))
    return Cells.join(parts).summed(60), start[new]


def run(rng, case, looks=LOOKS):
    """The canary's answers when it was first called worse, and first called not worse. Infinite for never."""
    cells, minutes = simulate(rng, case)
    first = {}
    for answers in looks:
        found = VersionedAnswers(cells.where(cells.start < minutes[answers]), Scoring(0.5, Verdict.MINOR))
        first.setdefault(compare(found.sides([OLD], [NEW])).verdict, answers)
        if "worse" in first:
            break
    return first.get("worse", np.inf), first.get("not_worse", np.inf)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    for name in args.cases or CASES:
        rng = np.random.default_rng([args.seed, list(CASES).index(name)])
        worse, cleared = np.array([run(rng, CASES[name]) for _ in range(args.runs)]).T
        print(
            f"{name:<18} ever worse {np.isfinite(worse).mean():6.1%}, within 300 answers {(worse <= 300).mean():6.1%}, "
            f"cleared first {(cleared < worse).mean():6.1%}; "
            f"median answers to a verdict {np.median(np.minimum(worse, cleared)):.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
