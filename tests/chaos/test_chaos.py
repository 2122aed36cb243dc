"""Whatever breaks, each exchange ends once. `make chaos` runs the full form."""

import os
import random
import time
from collections import Counter

import pytest

from tests.chaos.cluster import FAULTS, NO_REWRITES, Cluster
from tests.chaos.traffic import Exchange, make_traffic, with_long_traces
from tests.support.kafka import Kafka
from tests.support.services import Redis
from tests.support.sidecar import outcomes

EXCHANGES, ROUNDS, PATIENCE = (20_000, 3, 1500) if os.environ.get("TCVA_CHAOS") == "full" else (600, 1, 200)
SEED = int(os.environ.get("TCVA_CHAOS_SEED", 1))


@pytest.mark.timeout(3 * PATIENCE)
def test_the_ledger_equals_that_of_an_undisturbed_run(tmp_path, started):
    dice, began = random.Random(SEED), time.monotonic()
    cached, rest = make_traffic(EXCHANGES, dice)
    kafka = started(Kafka(tmp_path / "kafka"))
    redis = started(Redis(tmp_path / "redis", *NO_REWRITES))

    cluster = Cluster(tmp_path / "chaos", kafka, redis, started, dice, replicas=3)
    cluster.send(cached)
    cluster.settle(len(cached), PATIENCE)
    time.sleep(1)  # Past what a crash can take.
    bought_before = cluster.llm.graded.copy()

    usual, agents = with_long_traces(cached, rest)
    cluster.send(agents, Exchange.first_steps)
    faults = [fault for _ in range(ROUNDS) for fault in dice.sample(FAULTS, len(FAULTS))]
    slices = (usual[start :: 2 * len(faults)] for start in range(2 * len(faults)))
    cluster.judge_flakily()
    for fault in faults:
        print(f"{time.monotonic() - began:4.0f} s: {fault.__name__}")
        fault(cluster, lambda: cluster.send(next(slices)))
    cluster.llm.play()
    cluster.send(agents)
    ledger = cluster.settle(EXCHANGES, PATIENCE)
    bought = cluster.llm.graded
    print(f"{time.monotonic() - began:4.0f} s: {len(bought):,} verdicts, {bought.total() - len(bought)} bought again")

    assert outcomes(ledger) == {"judged": EXCHANGES}
    tallies = Counter({cell: count for cell, count in ledger.items() if cell[2:4] == ("tally", "faithfulness")})
    assert tallies == Counter(exchange.cell for exchange in cached + rest)
    assert set(tallies.values()) == {1}
    assert len(bought_before) == len(cached) and {answer: bought[answer] for answer in bought_before} == bought_before
    for replica in cluster.replicas:
        assert replica.ready().stop() == 0
        assert "Traceback" not in replica.log() and "unexpected" not in replica.log() and "Point 0" not in replica.log()

    calm = Cluster(tmp_path / "calm", kafka, cluster.redis, started, dice, replicas=1)
    calm.llm.play()
    calm.send(cached + rest)
    assert ledger == calm.settle(EXCHANGES, PATIENCE)
    assert set(calm.llm.graded.values()) == {1}
