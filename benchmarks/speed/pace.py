"""A slow judge: the delay that one replica adds, and what more replicas give."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from benchmarks.speed import traffic
from benchmarks.speed.rig import Figure, check, cpu_seconds, megabytes
from sidecar.config import Config
from sidecar.ledger.entries import decode_entry

RATE, JUDGE_SECONDS = 100, 1
RAMP_SECONDS = 15
"""The judge's concurrency starts low and doubles each round, so traces sent until it has caught up are left out."""
SLOW_JUDGE_SECONDS, CALLS_A_REPLICA = 2, 64


def send_steadily(deployment, exchanges):
    with closing(deployment.kafka.producer()) as producer:
        began = time.monotonic()
        for number, exchange in enumerate(exchanges):
            time.sleep(max(0, began + number / RATE - time.monotonic()))
            producer.send(deployment.topic, traffic.otlp(traffic.trace(exchange, number, time.time())))
        producer.flush()
        return len(exchanges) / (time.monotonic() - began)


def _follow_journal(deployment, count):
    """Each exchange's own time, and when it ended."""
    times, position = [], "0"
    while True:
        done = deployment.ended() >= count
        for _, entries in deployment.client.xread({deployment.JOURNAL: position}, block=1000):
            position = entries[-1][0]
            times += [(decode_entry(entry[b"e"]).time, int(id.split(b"-")[0]) / 1000) for id, entry in entries]
        if done:
            return np.array(times).T
        check(all(replica.running for replica in deployment.replicas), "the replica ended")


def steady(rig):
    exchanges = [traffic.exchange(number) for number in range(RATE * RAMP_SECONDS + rig.sized(3000))]
    with rig.deployment("otlp_traces", delay=JUDGE_SECONDS) as deployment, ThreadPoolExecutor() as pool:
        [replica] = deployment.replicas
        deployment.work_off([traffic.otlp(traffic.trace(traffic.exchange(-1), -1, time.time()))])
        idle, began = cpu_seconds(replica), time.monotonic()
        time.sleep(3)
        cpu, redis_cpu = cpu_seconds(replica), cpu_seconds(deployment.redis)
        idle = (cpu - idle) / (time.monotonic() - began)
        sending = pool.submit(send_steadily, deployment, exchanges)
        sent, ended = _follow_journal(deployment, len(exchanges) + 1)
        cpu, redis_cpu = cpu_seconds(replica) - cpu, cpu_seconds(deployment.redis) - redis_cpu
        memory = megabytes(replica)
        check(deployment.metric("tcva_exchanges_total", outcome="judged") == len(exchanges) + 1, "not all judged")
    check(sending.result() > 0.99 * RATE and len(sent) > 0.99 * len(exchanges), "the load generator fell behind")
    added = (ended - sent - Config().traces.settle - JUDGE_SECONDS)[sent > sent.min() + RAMP_SECONDS] * 1000
    median, p99 = np.percentile(added, [50, 99])
    measured = f"adds **{p99:.0f} ms** at the 99th percentile, {median:.0f} ms at the median"
    yield Figure(f"OTLP traces at {RATE} a second, judge of {JUDGE_SECONDS} s", measured, "under 100 ms", p99 < 100)
    each = f"{cpu / len(exchanges) * 1e3:.1f} ms an exchange and {memory:.0f} MB"
    yield Figure("Its cost", f"{each}; Redis {redis_cpu / len(exchanges) * 1e3:.2f} ms; idle, {idle:.1%} of a core")


def replicas(rig):
    judge, first_rate = rig.server.judge | {"max_concurrency": CALLS_A_REPLICA}, None
    for count in (1, 2, 4):
        ramp, timed = 4 * CALLS_A_REPLICA * count, rig.sized(10) * CALLS_A_REPLICA * count
        records = [traffic.plain(traffic.exchange(number), number) for number in range(ramp + timed)]
        with rig.deployment(replicas=count, judge=judge) as deployment:
            deployment.work_off(records[:ramp])
            rig.server.set_delay(SLOW_JUDGE_SECONDS)
            cost = deployment.work_off(records[ramp:])
            check(deployment.metric("tcva_exchanges_total", outcome="judged") == len(records), "not all judged")
        rate = timed / cost.wall
        first_rate = first_rate or rate
        yield Figure(
            f"Replicas: {count}, each with {CALLS_A_REPLICA} calls of {SLOW_JUDGE_SECONDS} s in flight",
            f"{rate:.0f} exchanges a second, **{rate / first_rate:.1f}x** one replica; "
            f"Redis {cost.redis_cpu / timed * 1e3:.2f} ms an exchange",
        )
