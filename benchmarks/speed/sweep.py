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


def _duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def _growth(path, measure):
    """`measure(size)` gives CPU seconds and the size of its input, and may add a remark."""
    (small, usual, *before), (large, tenfold, *after) = measure(1), measure(10)
    measured = f"{_duration(small)}, then {_duration(large)}: **{large / small:.1f}x**"
    target = "flat" if tenfold == usual else f"linear: {tenfold / usual:.0f}x"
    remarks = [f"; {first}, then {second}" for first, second in zip(before, after, strict=True)]
    return Figure(path, "".join([measured, *remarks]), target, large / small <= TOLERANCE * tenfold / usual)


def _new(how_many, **options):
    return [traffic.exchange(next(_numbers), **options) for _ in range(how_many)]


def _plain(exchanges):
    return [traffic.plain(exchange, next(_numbers)) for exchange in exchanges]


def _agent_traces(how_many, rounds):
    return [traffic.otlp(traffic.trace(each, next(_numbers), time.time(), rounds)) for each in _new(how_many)]


def library(rig):
    def reworded(row, numbers):
        """A copy of the answer for each number, changed so that the local judge cannot settle it as a quotation."""
        answer = " ".join(row["answer"].replace(" the ", f" that {number} ") for number in numbers)
        return tcva.Exchange(question=row["question"], answer=answer, evidence=tuple(row["context"]))

    def evaluating(judge, how_many, long_answer=False):
        def measure(size):
            if long_answer:
                # The local judge's cost differs much between sentences, so both sizes have the very same ones.
                exchanges = [reworded(row, range(n, n + size)) for row in answered for n in range(0, 10, size)]
            else:
                exchanges = [reworded(row, [0]) for row in _new(how_many, size=size)]
            began = time.process_time()
            for exchange in exchanges:
                check(tcva.evaluate(exchange, judge).score() is not None, "no score")
            return (time.process_time() - began) / len(exchanges), size

        answered = _new(how_many)
        measure(1)
        return measure

    rig.server.set_delay(0)
    llm = tcva.JudgeSettings(**rig.server.judge)
    yield _growth("Library, LLM judge: long evidence", evaluating(llm, rig.sized(50)))
    yield _growth("Library, LLM judge: a long answer", evaluating(llm, rig.sized(50), long_answer=True))
    yield _growth("Library, local judge: long evidence", evaluating("local", rig.sized(6)))
    yield _growth("Library, local judge: a long answer", evaluating("local", rig.sized(3), long_answer=True))


def commands(rig):
    def run(word, name, content):
        (file := rig.folder() / name).write_bytes(content)
        (config := file.with_name("tcva.yaml")).write_text(json.dumps({"judge": rig.server.judge}))
        command, before, peak = [TCVA, word, file, "--json", "--config", config], os.times(), 0
        environment = os.environ | {"TCVA_DATA_DIR": str(file.parent)}
        log = file.with_name("errors.log")
        with (
            log.open("w") as errors,
            psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=errors) as process,
        ):
            while process.status() != psutil.STATUS_ZOMBIE:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
        check(process.returncode == 0, f"tcva {word} failed: {log.read_text()[-1000:]}")
        return sum(os.times()[2:4]) - sum(before[2:4]), f"{peak / MEGABYTE:.0f} MB"

    def on_files(command, name, usual, content):
        """`content(count, size)` is the file. What a file of one item takes is start-up, and is taken off."""
        start_up, _ = run(command, name, content(1, 1))

        def measure(size):
            seconds, memory = run(command, name, made := content(usual, size))
            return max(seconds - start_up, 0.01), len(made), memory

        return measure

    def exchanges(how_many, size):
        # Calibrating needs some of each label.
        rows = _new(max(how_many * size, 20))
        return b"\n".join(_plain([row | {"human": number % 2} for number, row in enumerate(rows)]))

    def agents(how_many, size):
        # Framed as the Collector's file exporter does.
        return b"".join(len(record).to_bytes(4) + record for record in _agent_traces(how_many, 10 * size))

    def results(how_many, size):
        tallies = [{"faithfulness": {"tally": tally}} for tally in [{"fully": 5, "none": 1}, *[{"fully": 6}] * 18]]
        start = time.time() - 30 * 86400
        rows = (
            {"time": start + 4 * n, "tenant": f"tenant-{n % 20}", "domain": "support", "criteria": tallies[n % 19]}
            for n in range(how_many * size)
        )
        return "\n".join(map(json.dumps, rows)).encode()

    rig.server.set_delay(0)
    for command, name, usual, content, what in (
        ("eval", "exchanges.jsonl", 400, exchanges, "exchanges"),
        ("calibrate", "exchanges.jsonl", 400, exchanges, "exchanges"),
        ("inspect", "traces.pb", 100, agents, "agent traces of 10 tool calls, then of 100"),
        ("backtest", "results.jsonl", 50_000, results, "results"),
    ):
        path = f"`tcva {command}`: {rig.sized(usual):,} {what}"
        yield _growth(path, on_files(command, name, rig.sized(usual), content))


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
            kafka(_plain(_new(100 * size, tenants=100 * size)))
            cost, _ = kafka(_plain(_new(rig.sized(1000), tenants=100 * size)))
            for path, costs in pages.items():
                before = cpu_seconds(replica)
                for _ in range(10):
                    check(replica.request(path)[0] == 200, f"{path} refused")
                costs.append((max(cpu_seconds(replica) - before, 0.01) / 10, size))
            return cost, 1

        yield _growth("Kafka: the same exchange among 100 tenants, then 1,000", many_tenants)
        for path, costs in pages.items():
            yield _growth(
                f"`GET {path.partition('?')[0]}`: 100 tenants, then 1,000", lambda size, costs=costs: costs[size > 1]
            )
