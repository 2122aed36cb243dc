"""Judged answers for the detector's tests."""

import random

from sidecar.ledger.entries import Entry
from tcva.verdicts import Tally

START = 1_767_225_600
HOUR, DAY = 60, 1440
SOUND, INVENTED, VAGUE = Tally(fully=3), Tally(fully=2, none=1), Tally(partial=3)


def answers(first, end, rate, share, tenant="acme", domain="chat", bad=INVENTED, seed=0, **fields):
    """`rate` answers a minute from minute `first` to `end` after START, each `bad` with the chance `share`."""
    rng = random.Random(f"{seed} {first} {tenant} {domain}")
    times = sorted(START + 60 * rng.uniform(first, end) for _ in range(round((end - first) * rate)))
    tallies = ({"faithfulness": bad if rng.random() < share else SOUND} for _ in times)
    return [Entry(time, tenant, domain, tally, **fields) for time, tally in zip(times, tallies, strict=True)]


def minute(since_epoch):
    return since_epoch - START // 60


def named(alerts, name="HallucinationSpike"):
    return [alert for alert in alerts if alert.watch.alert == name]
