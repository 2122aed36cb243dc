"""How often an alert ends while its incident lasts, and how soon it ends afterwards.

uv run python -m benchmarks.alert_recovery [SEED]
"""

import sys

import numpy as np

from benchmarks.alert_quality import FIRST_MINUTE, SHAPES, alerts_of
from benchmarks.alert_traffic import DAY, simulate
from sidecar.config import Config

ONSET, END, REPEATS = 3 * DAY, 4 * DAY, 20


def main(seed=0):
    print(f"Of {REPEATS} incidents of a day: those found, alerts that ended early, and median minutes to the end")
    for index, name in enumerate(("0.5/min,15%", "5/min,3%", "noisy-judge", "daily-cycle", "wobbly", "conversations")):
        rng, cells = np.random.default_rng([int(seed), index]), []
        for incident in ("by_half", "doubles", "plus_20_points", "outage", "vaguer"):
            traffics = [simulate(rng, SHAPES[name], END + 2 * DAY, incident, ONSET, END) for _ in range(REPEATS)]
            wanted = "ScoreDrop" if incident == "vaguer" else "HallucinationSpike"
            alerts = [each for each in alerts_of(traffics, Config()) if each.watch.alert == wanted]
            alerts = [each for each in alerts if ONSET < each.fired - FIRST_MINUTE <= END]
            after = np.array([(each.end or np.inf) - FIRST_MINUTE - END for each in alerts])
            lasted = np.median(after[after > 0]) if (after > 0).any() else np.nan
            cells.append(f"{incident} {len({each.watch for each in alerts})}, {(after <= 0).sum()}, {lasted:.0f}")
        print(f"{name:<15}", *(f"{cell:<28}" for cell in cells), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
