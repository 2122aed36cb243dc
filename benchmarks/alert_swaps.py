"""Replays swaps of the answering model through the screen, the service's draw and the detector.

    uv run python -m benchmarks.alert_swaps FILE [--stand-in FLAGGED CAUGHT] [--runs N] [--rate N] [--seed N]

FILE has a JSON line for each answer, with `model`, `question`, `context`, `answer` and `faithful` (1 or 0). The labels
stand in for the LLM. The local judge is the screen, and its verdicts are cached as `tcva eval` caches them. With
`--stand-in`, the screen is a coin that flags those shares of the faithful and the hallucinated answers.

Each series draws its answers at random from one model's for a week, and then from another's for three days. A swap is
`equal` if the rate moves by under 1.5 points, and `worse` if it at least doubles and adds five points.
"""

import argparse
import asyncio
import itertools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.alert_quality import FIRST_MINUTE
from benchmarks.alert_traffic import DAY
from sidecar.alerts.backtest import backtest_entries
from sidecar.commands.batch import judge_files
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.ledger.entries import Entry
from sidecar.ledger.signals import Scoring
from sidecar.sampling.screening import Screening
from sidecar.sampling.suspicion import Suspicion
from tcva.estimates import mean_of
from tcva.judges import JudgeSettings
from tcva.judges.screened import is_doubted
from tcva.verdicts import Tally

BEFORE, AFTER = 7 * DAY, 3 * DAY
TALLIES = {"faithfulness": Tally(fully=4)}, {"faithfulness": Tally(fully=3, none=1)}
SCORING, AUDIT_RATE = Scoring.of(Policies(Config()).of("", "")), JudgeSettings().audit_rate


def screen(path):
    doubted = []
    config = Config(mask=False, criteria=["faithfulness"])
    asyncio.run(judge_files([path], [], config, lambda result: doubted.append(is_doubted(result.assessments))))
    return doubted


def run(rng, name, swap, pools, rate):
    """The entries of the answers that went to the LLM, and how many answers there were."""
    screening, suspicion, sent, answers = Screening(), Suspicion(), [], 0
    for model, first, length in zip(swap, (0, BEFORE), (BEFORE, AFTER), strict=True):
        times = 60 * (FIRST_MINUTE + first + length * np.sort(rng.random(rng.poisson(rate * length))))
        chosen = rng.choice(pools[model], len(times)).tolist()
        answers += len(times)
        for time, (bad, doubted), number in zip(times.tolist(), chosen, rng.random(len(times)).tolist(), strict=True):
            suspect = suspicion.suspect()
            shares = screening.shares(doubted, AUDIT_RATE, suspect.strength if suspect else 0)
            if number < (chance := shares[doubted]):
                drawn = {"weight": 1 / chance, "oversampling": chance / shares.passed}
                sent.append(Entry(time, name, name, TALLIES[bad], model=model, doubted=doubted, **drawn))
            suspicion.add(sent[-1] if number < chance else Entry(time, "", "", model=model, doubted=doubted), SCORING)
    return sent, answers


def replay(rng, swaps, pools, rates, rate):
    """For each swap: minutes to the page or NaN, earlier pages, the share sent, and whether the interval was right."""
    runs = [run(rng, str(index), swap, pools, rate) for index, swap in enumerate(swaps)]
    fired = defaultdict(list)
    for alert in backtest_entries((entry for sent, _ in runs for entry in sent), Config()):
        fired[int(alert.watch.domain)].append(alert.fired - FIRST_MINUTE - BEFORE)
    for index, ((_, new), (sent, answers)) in enumerate(zip(swaps, runs, strict=True)):
        after = [entry for entry in sent if entry.model == new]
        shown = mean_of([entry.tallies is TALLIES[1] for entry in after], [entry.weight for entry in after])
        delay = min((each for each in fired[index] if each > 0), default=np.nan)
        yield delay, min(fired[index], default=1) <= 0, len(sent) / answers, shown.low <= rates[new] <= shown.high


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--stand-in", nargs=2, type=float, metavar=("FLAGGED", "CAUGHT"))
    parser.add_argument("--rate", type=float, default=2, help="answers a minute")
    parser.add_argument("--runs", type=int, default=1, help="of each swap")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, rows = np.random.default_rng(args.seed), list(map(json.loads, args.file.read_bytes().splitlines()))
    bad = np.array([not row["faithful"] for row in rows])
    doubted = rng.random(len(bad)) < np.take(args.stand_in, bad) if args.stand_in else np.array(screen(args.file))
    models = np.array([row["model"] for row in rows])
    pools = {model: np.column_stack([bad, doubted])[models == model] for model in dict.fromkeys(models.tolist())}
    rates = {model: pool[:, 0].mean() for model, pool in pools.items()}
    print(f"The screen doubts {doubted[~bad].mean():.0%} of faithful answers, and {doubted[bad].mean():.0%} of others")
    kinds = {
        "equal": lambda old, new: abs(new - old) < 0.015,
        "worse": lambda old, new: new >= max(2 * old, old + 0.05) - 1e-9,
    }
    for kind, fits in kinds.items():
        swaps = [
            (old, new) for old, new in itertools.permutations(pools, 2) if fits(rates[old], rates[new])
        ] * args.runs
        delay, early, sent, covered = np.array(list(replay(rng, swaps, pools, rates, args.rate))).T
        paged = ~np.isnan(delay)
        print(
            f"{kind}: {paged.sum()} of {len(swaps)} paged"
            + (f", after a median of {np.nanmedian(delay):.0f} minutes" if paged.any() else "")
            + f"; {early.sum():.0f} paged before the swap; {sent.mean():.1%} sent to the LLM "
            f"(at most {sent.max():.1%}); the interval held the new rate in {covered.mean():.0%}"
        )
        for old, new in itertools.compress(swaps, paged == (kind == "equal")):
            print(f"  wrong: {old} ({rates[old]:.1%}) to {new} ({rates[new]:.1%})")


if __name__ == "__main__":
    main()
