"""How quickly the detector finds incidents, and how often it fires for nothing, on simulated traffic.

    uv run python -m benchmarks.alert_quality [--seed N] [--effort X] [SHAPE...]

It is held against a threshold on a 15-minute average and against a bank of CUSUMs. Both are tuned with hindsight, for
each shape, to one false page a quarter, and the CUSUMs are also told the true healthy rate.
"""

import argparse
from functools import cache, partial

import numpy as np

from benchmarks.alert_traffic import DAY, TALLIES, Shape, simulate
from sidecar.alerts.backtest import replay
from sidecar.alerts.conversations import mark
from sidecar.alerts.detector.history import History
from sidecar.alerts.feed import TallySource, joined, source_counts
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.ledger.entries import Entry
from sidecar.ledger.signals import losses
from tcva.verdicts import Tally, Verdict

QUARTER = 91 * DAY
FIRST_MINUTE = 29_000_160
SPIKES = ("doubles", "plus_20_points", "outage")
SHAPES = {
    **{f"{rate}/min,{healthy:.0%}": Shape(rate, healthy) for rate in (0.5, 5, 30) for healthy in (0.03, 0.15)},
    "trickle": Shape(0.05, 0.08),
    "flood": Shape(200, 0.08),
    "noisy-judge": Shape(10, 0.21),
    "daily-cycle": Shape(10, 0.1, cycle=0.5),
    "wobbly": Shape(10, 0.1, wobble=0.25),
    "drifting": Shape(10, 0.1, wobble=0.15, wobble_minutes=DAY),
    "office-hours": Shape(5, 0.08, office_hours=True),
    "surges": Shape(3, 0.08, surges=True),
    "conversations": Shape(3, 0.08, turns=6),
    "unnamed-conversations": Shape(3, 0.08, turns=6, named=False),
}
loss_table = cache(partial(losses, TALLIES))
AS_TALLIES = [{"faithfulness": Tally(*row)} for row in TALLIES.tolist()]


def alerts_of(traffics, config):
    history, parts = History(Policies(config)), []
    for index, (minute, kind, conversation) in enumerate(traffics):
        answers = np.ones(len(minute))
        if conversation is not None:
            flaws, rows = {}, zip(minute.tolist(), kind.tolist(), conversation.tolist(), strict=True)
            entries = (Entry(60 * m, "", "", AS_TALLIES[k], conversation=c) for m, k, c in rows)
            answers -= [mark(entry, flaws, flaws).repeat for entry in entries]
        source = TallySource(str(index), str(index), "", "faithfulness")
        parts += source_counts(history, source, FIRST_MINUTE + minute, kind, answers, loss_table)
    return replay(history, joined(parts))


def detector(traffics, config):
    """The minutes at which alerts fire, for each traffic."""
    fired = [[] for _ in traffics]
    for alert in alerts_of(traffics, config):
        fired[int(alert.watch.domain)].append(alert.fired - FIRST_MINUTE)
    return list(map(np.array, fired))


def by_minute(traffic, setting):
    return np.bincount(traffic.minute), np.bincount(traffic.minute, loss_table(setting)[traffic.kind])


def moving_average(traffic, setting):
    answers, loss = (np.convolve(each, np.ones(15))[: len(each)] for each in by_minute(traffic, setting))
    return np.where(answers >= 5, loss / np.maximum(answers, 1), 0)


def cusums(traffic, healthy):
    answers, loss = by_minute(traffic, Verdict.MINOR)
    odds = np.array([[2.0], [4.0], [16.0]])
    walk = (loss * np.log(odds) - answers * np.log1p(healthy * (odds - 1))).cumsum(axis=1)
    return (walk - np.minimum.accumulate(np.minimum(walk, 0), axis=1)).max(axis=0)


def pages(minutes):
    """Firings less than an hour apart are one page."""
    return int((np.diff(minutes, prepend=-DAY) > 60).sum())


def tuned(statistic, quiet, quarters):
    """The statistic's firing minutes, at the lowest threshold that keeps to one false page a quarter."""
    values = statistic(quiet)
    candidates = np.unique(values)[::-1]
    count = next((i for i, each in enumerate(candidates) if pages(np.flatnonzero(values > each)) > quarters), 1)
    return lambda traffic: np.flatnonzero(statistic(traffic) > candidates[count - 1]) + 1


def median_delay(firings, onsets, limit):
    return np.median([min([*(fired[fired > at] - at), limit]) for fired, at in zip(firings, onsets, strict=True)])


def false_pages(rng, shape, config, effort):
    """Pages, and the series-quarters in which they came. Every series starts cold."""
    days = 10 if shape.rate > 50 else 30
    count = max(round(effort * min(90, 8e6 / (shape.rate * shape.turns**0.5 * days * DAY))), 1)
    firings = detector([simulate(rng, shape, days * DAY) for _ in range(count)], config)
    return sum(map(pages, firings)), count * days * DAY / QUARTER


def delays(rng, shape, config, effort):
    """By incident, the median minutes for the detector, the threshold and the CUSUMs."""
    quarters = 0.5 if shape.rate > 50 else 2
    quiet = simulate(rng, shape, int(quarters * QUARTER))
    threshold = {
        setting: tuned(partial(moving_average, setting=setting), quiet, quarters) for setting in (Verdict.MINOR, 0.5)
    }
    cusum = tuned(partial(cusums, healthy=shape.healthy), quiet, quarters)
    before, limit = (10 * DAY, 5 * DAY) if shape.rate < 0.1 else (3 * DAY, DAY) if shape.rate < 1 else (3 * DAY, 600)
    if shape.rate > 20:
        before, limit = DAY, 120
    found = {}
    for incident in (*SPIKES, "by_half", "vaguer"):
        onsets = before + 540 + rng.integers(120, size=max(round(effort * (7 if shape.rate > 50 else 25)), 3))
        traffics = [simulate(rng, shape, onset + limit, incident, onset) for onset in onsets]
        rivals = threshold[0.5 if incident == "vaguer" else Verdict.MINOR], cusum
        firings = detector(traffics, config), *(list(map(rival, traffics)) for rival in rivals)
        found[incident] = [median_delay(each, onsets, limit) for each in firings]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES).replace("%", "%%"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1, help="less is quicker and noisier")
    parser.add_argument("--false-alarm-every", default="91d")
    args = parser.parse_args()
    config = Config(alerts={"false_alarm_every": args.false_alarm_every})
    print("Median minutes to the alert, detector / threshold / CUSUMs, and false pages a series a quarter")
    speedups, totals = [], np.zeros(2)
    for name in args.shapes or SHAPES:
        rng = np.random.default_rng([args.seed, list(SHAPES).index(name)])
        found = delays(rng, SHAPES[name], config, args.effort)
        wrong, quarters = false_pages(rng, SHAPES[name], config, args.effort)
        totals += wrong, quarters
        speedups.append(np.mean([np.log(np.divide(found[each][1:], found[each][0])) for each in SPIKES], axis=0))
        times = "  ".join(f"{each} {'/'.join(f'{m:.0f}' for m in minutes)}" for each, minutes in found.items())
        print(f"{name:<22}{np.exp(speedups[-1][0]):4.1f}x  {wrong:>3} in {quarters:4.1f}  {times}", flush=True)
    on_threshold, on_cusums = np.exp(np.mean(speedups, axis=0))
    print(
        f"On spikes, {on_threshold:.2f}x as quick as the threshold and {on_cusums:.2f}x as quick as the CUSUMs; "
        f"{totals[0] / totals[1]:.2f} false pages a series a quarter"
    )


if __name__ == "__main__":
    main()
