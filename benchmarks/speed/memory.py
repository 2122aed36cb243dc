"""Whether memory stays flat: over a million exchanges, under a backlog, and with very many tenants."""

import time
from itertools import cycle

from benchmarks.speed import traffic
from benchmarks.speed.rig import Figure, check, megabytes
from sidecar.config import Config
from tests.support.services import wait_for

STEPS = 10
SENT_AT_ONCE = 10_000
FLAT_WITHIN = 1.1


def _watch(deployment, path, count, record, settle):
    """Sends `count` records in steps, and compares the memory after each with that after the first."""
    [replica], seen, step = deployment.replicas, [], count // STEPS
    for end in range(step, count + 1, step):
        for start in range(end - step, end, SENT_AT_ONCE):
            numbers = range(start, min(start + SENT_AT_ONCE, end))
            deployment.send(list(map(record, numbers)), compression_type="zstd")
            settle(numbers.stop)
        # As Prometheus would.
        replica.request("/metrics")
        seen.append((megabytes(replica), deployment.redis_megabytes()))
    replicas, redis = zip(*seen, strict=True)

    def course(sizes):
        return f"{sizes[0]:.0f}, {sizes[STEPS // 2 - 1]:.0f} and {sizes[-1]:.0f} MB"

    measured = f"after a tenth, half and all: replica **{course(replicas)}**; Redis {course(redis)}"
    return Figure(path, measured, "the replica grows by under a tenth", max(replicas) < FLAT_WITHIN * replicas[0])


def _redis_contents(deployment):
    def bytes_and_keys(*patterns):
        asking = deployment.client.pipeline(transaction=False)
        for pattern in patterns:
            for key in deployment.client.scan_iter(f"tcva:{pattern}", 10_000):
                asking.memory_usage(key, samples=0)
        sizes = asking.execute()
        return sum(filter(None, sizes)), len(sizes)

    once, _ = bytes_and_keys("once:*")
    verdicts, entries = bytes_and_keys("kept:*:verdicts*", "shelf:verdicts")
    answers, kept = bytes_and_keys("kept:*:answers:*")
    measured = (
        f"{once / deployment.ended():.0f} bytes for each once-only key, {verdicts / entries:.0f} for a cache entry "
        f"and {answers / kept:,.0f} for a kept answer"
    )
    return Figure("What Redis then holds", measured)


def million(rig):
    """One exchange in a hundred is new, and the others are cache hits."""
    count, known = rig.sized(1_000_000), cycle([traffic.exchange(-number) for number in range(1, 501)])

    def record(number):
        return traffic.plain(next(known) if number % 100 else traffic.exchange(number), number)

    with rig.deployment() as deployment:
        yield _watch(deployment, f"{count:,} exchanges", count, record, deployment.wait_until_ended)
        yield _redis_contents(deployment)
        check(deployment.metric("tcva_exchanges_total", outcome="judged") == deployment.ended(), "not all judged")


def backlog(rig):
    """The judge takes 30 s a call, and ten times what the inbox holds arrives."""
    exchanges = [traffic.exchange(number) for number in range(1000)]
    holds = Config().inbox.max_megabytes * 2**20 / len(traffic.plain(exchanges[0], 0))
    count = rig.sized(round(10 * holds, -4))

    def record(number):
        return traffic.plain(exchanges[number % 1000] | {"question": f"What about order {number}?"}, number)

    path = f"A backlog of {count:,}, {count / holds:.0f} times what the inbox holds"
    with rig.deployment(delay=30) as deployment:

        def settle(sent):
            wait_for(lambda: deployment.metric("tcva_kafka_records_total") >= sent, "the records", 900, 1)

        yield _watch(deployment, path, count, record, settle)
        time.sleep(2)
        waiting = deployment.metric("tcva_inbox_items", kind="exchanges")
        check(abs(deployment.ended() + waiting - count // STEPS * STEPS) < 1000, "exchanges went missing")


def tenants(rig):
    """Each exchange has a tenant of its own, so none is a cache hit. They are short, as they all go to the judge."""
    count, fact = rig.sized(100_000), "The Harbour Pool opens at 7 am."

    def record(number):
        answer = fact if number % 5 else "It never closes."
        exchange = {"tenant": f"tenant-{number}", "question": "When does it open?", "context": [fact], "answer": answer}
        return traffic.plain(exchange, number)

    with rig.deployment() as deployment:
        yield _watch(deployment, f"{count:,} tenant ids", count, record, deployment.wait_until_ended)
        check(deployment.metric("tcva_exchanges_total", outcome="judged") == deployment.ended(), "not all judged")
