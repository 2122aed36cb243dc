"""Each interface on a usual input and on one ten times as large, to show what grows faster than its input."""

import json
import os
import subprocess
import time
from itertools import count

import psutil

import tcva
from benchmarks.speed import traffic
from benchmarks.speed.footprint import TCVA
from benchmarks.speed.rig import MEGABYTE, Figure, check, cpu_seconds

TOLERANCE = 1.5
_numbers = count(10**6)


def _growth(path, measure):
    """`measure(size)` gives CPU seconds and the size of its input, and may add a remark."""
    (small, usual, *before), (large, tenfold, *after) = measure(1), measure(10)
    measured = f"{small * 1e3:,.1f} ms, then {large * 1e3:,.1f} ms: **{large / small:.1f}x** for {tenfold / usual:.0f}x"
    remarks = [f"; {first}, then {second}" for first, second in zip(before, after, strict=True)]
    return Figure(path, "".join([measured, *remarks]), "linear", large / small <= TOLERANCE * tenfold / usual)


def _new(how_many, **options):
    return [traffic.exchange(next(_numbers), **options) for _ in range(how_many)]


def _plain(exchanges):
    return [traffic.plain(exchange, next(_numbers)) for exchange in exchanges]


def _agent_traces(how_many, rounds):
    return [traffic.otlp(traffic.trace(each, next(_numbers), time.time(), rounds)) for each in _new(how_many)]


def library(rig):
    def evaluating(judge, how_many, long_answer=False):
        def measure(size):
            exchanges, began = _new(how_many, size=1 if long_answer else size), time.process_time()
            for each in exchanges:
                answer = " ".join(
                    [each["answer"].replace(" the ", f" that {n} ") for n in range(size if long_answer else 1)]
                )
                exchange = tcva.Exchange(question=each["question"], answer=answer, evidence=tuple(each["context"]))
                check(tcva.evaluate(exchange, judge).score() is not None, "no score")
            return (time.process_time() - began) / how_many, size

        measure(1)
        return measure

    rig.server.set_delay(0)
    llm = tcva.JudgeSettings(**rig.server.judge)
    yield _growth("Library, LLM judge: long evidence", evaluating(llm, rig.sized(50)))
    yield _growth("Library, LLM judge: a long answer", evaluating(llm, rig.sized(50), long_answer=True))
    yield _growth("Library, local judge: long evidence", evaluating("local", rig.sized(4)))
    yield _growth("Library, local judge: a long answer", evaluating("local", rig.sized(2), long_answer=True))


def commands(rig):
    def run(words, name, content):
        (file := rig.folder() / name).write_bytes(content)
        (config := file.with_name("tcva.yaml")).write_text(json.dumps({"judge": rig.server.judge}))
        command, before, peak = [TCVA, *words, file, "--json", "--config", config], os.times(), 0
        environment = os.environ | {"TCVA_DATA_DIR": str(file.parent)}
        with psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.status() != psutil.STATUS_ZOMBIE:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
        check(process.returncode == 0, f"tcva {words[0]} failed")
        return sum(os.times()[2:4]) - sum(before[2:4]), f"{peak / MEGABYTE:.0f} MB"

    def on_files(words, name, content):
        def measure(size):
            seconds, memory = run(words, name, made := content(size))
            return seconds, len(made), memory

        return measure

    def exchanges(size):
        rows = _new(rig.sized(300) * size)
        return b"\n".join(_plain([row | {"human": number % 2} for number, row in enumerate(rows)]))

    def results(size):
        tallies = [{"faithfulness": {"tally": tally}} for tally in [{"fully": 5, "none": 1}, *[{"fully": 6}] * 18]]
        start = time.time() - 30 * 86400
        rows = (
            {"time": start + 4 * n, "tenant": f"tenant-{n % 20}", "domain": "support", "criteria": tallies[n % 19]}
            for n in range(rig.sized(20_000) * size)
        )
        return "\n".join(map(json.dumps, rows)).encode()

    rig.server.set_delay(0)
    for name in ("eval", "calibrate"):
        yield _growth(f"`tcva {name}`: {rig.sized(300):,} exchanges", on_files([name], "exchanges.jsonl", exchanges))
    agents = on_files(["inspect"], "traces.pb", lambda size: b"".join(_agent_traces(rig.sized(20), 10 * size)))
    yield _growth("`tcva inspect`: agent traces of 10 tool calls, then 100", agents)
    yield _growth(f"`tcva backtest`: {rig.sized(20_000):,} results", on_files(["backtest"], "results.jsonl", results))


def service(rig):
    rig.server.set_delay(0)
    with rig.deployment(traces={"settle": 0.5}) as deployment:
        [replica] = deployment.replicas

        def kafka(records):
            return deployment.work_off(records).cpu / len(records), sum(map(len, records))

        def http(path, bodies, exchanges, headers=None):
            goal, before = deployment.ended() + exchanges, cpu_seconds(replica)
            for body in bodies:
                check(replica.request(path, body, headers)[0] == 200, f"{path} refused")
            deployment.wait_until_ended(goal)
            return (cpu_seconds(replica) - before) / len(bodies), sum(map(len, bodies))

        def traces(size):
            bodies = _agent_traces(rig.sized(20), 10 * size)
            return http("/v1/traces", bodies, len(bodies), {"Content-Type": "application/x-protobuf"})

        def batches(size):
            lines = _plain(known * size)
            return http("/v1/exchanges", [b"\n".join(lines)], len(lines))

        known = _new(rig.sized(500))
        kafka(_plain(known))
        yield _growth("Kafka: long evidence", lambda size: kafka(_plain(_new(rig.sized(200), size=size))))
        yield _growth(f"HTTP: a batch of {len(known):,} cache hits", batches)
        yield _growth("HTTP: agent traces of 10 tool calls, then 100", traces)

        pages = {"/metrics": [], "/api/overview": [], "/api/series?tenant=tenant-1&domain=support": []}

        def many_tenants(size):
            cost, _ = kafka(_plain(_new(1000, tenants=100 * size)))
            for path, costs in pages.items():
                before = cpu_seconds(replica)
                for _ in range(10):
                    check(replica.request(path)[0] == 200, f"{path} refused")
                costs.append((max(cpu_seconds(replica) - before, 0.01) / 10, size))
            return cost, size

        yield _growth("Kafka: an exchange among 100 tenants", many_tenants)
        for path, costs in pages.items():
            yield _growth(f"`GET {path.partition('?')[0]}`: 100 tenants", lambda size, costs=costs: costs[size > 1])
