"""Judging and re-scoring, beside the peers."""

import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

import numpy as np

import tcva
from benchmarks.speed import peers, traffic
from benchmarks.speed.rig import Figure, check, peak_megabytes
from tcva.verdicts import WEIGHTS

WARM_UP = 100
CONCURRENCIES = (8, 32, 128)
ROUNDS = 3
TENANTS = 1000
OUTPUT_PRICE = 5
"""What a token of the reply costs, in tokens of the prompt."""
_TOKENS = ("prompt", "schema", "completion")


def _is_invented(exchange):
    return traffic.sentences(exchange["answer"])[-1] not in " ".join(exchange["context"])


def _tokens(usage):
    return sum(usage[part] for part in _TOKENS) / WARM_UP


def _dollars(usage):
    """For 1,000 exchanges, at $1 for a million tokens of the prompt."""
    return (usage["prompt"] + usage["schema"] + OUTPUT_PRICE * usage["completion"]) / WARM_UP / 1000


def _spending(usage):
    calls = f"{usage['calls'] / WARM_UP:g}"
    if usage["embedding_calls"]:
        calls += f" and {usage['embedding_calls'] / WARM_UP:g} for embeddings"
    parts = ", ".join(f"{part} {usage[part] / WARM_UP:,.0f}" for part in _TOKENS)
    return f"calls: {calls}; tokens: {_tokens(usage):,.0f} ({parts}); ${_dollars(usage):.2f} for 1,000"


def _rate(seconds):
    return f"{1 / seconds:,.0f} exchanges a CPU second ({seconds * 1e3:.3g} ms each)"


def _peer_seconds(name, ask, exchanges, concurrency):
    cpu, scores = ask(exchanges=exchanges, concurrency=concurrency)
    check([score < 1 for score, _ in scores] == list(map(_is_invented, exchanges)), f"{name} misjudged")
    check(all(relevance > 0.99 for _, relevance in scores), f"{name} gave no relevance")
    return cpu / len(exchanges)


def llm_judge(rig):
    """All take turns, so that they meet the same noise, for as many rounds of one size. Each one's best counts."""
    count = rig.sized(600)
    exchanges = [traffic.exchange(number) for number in range(WARM_UP + ROUNDS * count)]
    records = [traffic.plain(exchange, number) for number, exchange in enumerate(exchanges)]
    seconds, costs = defaultdict(list), []
    with rig.deployment() as deployment, ExitStack() as stack:
        asks = {name: stack.enter_context(peers.running(name, rig.server)) for name in peers.PEERS}
        usages = {
            name: rig.server.usage_of(partial(ask, exchanges=exchanges[:WARM_UP], concurrency=max(CONCURRENCIES)))
            for name, ask in asks.items()
        }
        usage = rig.server.usage_of(lambda: deployment.work_off(records[:WARM_UP]))
        trial = exchanges[: max(CONCURRENCIES)]
        chosen = {name: min(CONCURRENCIES, key=partial(_peer_seconds, name, ask, trial)) for name, ask in asks.items()}
        for start in range(WARM_UP, len(records), count):
            for name, ask in asks.items():
                seconds[name].append(_peer_seconds(name, ask, exchanges[start : start + count], chosen[name]))
            costs.append(deployment.work_off(records[start : start + count]))
        invented, calls = deployment.metric("tcva_hallucinated_answers_total"), rig.server.calls()
        check(invented == sum(map(_is_invented, exchanges)), "the sidecar misjudged")
        repeats = [traffic.plain(exchange, f"{turn}-{n}") for turn in range(5) for n, exchange in enumerate(exchanges)]
        hits, memory = deployment.work_off(repeats), peak_megabytes(deployment.replicas[0])
        check(rig.server.calls() == calls, "cached verdicts were bought again")
        check(deployment.metric("tcva_exchanges_total", outcome="judged") == len(records + repeats), "not all judged")
        crowd = [traffic.plain(exchanges[0] | {"tenant": f"tenant-{n}"}, f"crowd-{n}") for n in range(TENANTS)]
        deployment.work_off(crowd)
        deployment.replicas[0].request("/metrics")
        crowded = peak_megabytes(deployment.replicas[0])

    for name in peers.PEERS:
        yield Figure(f"{peers.title(name)}, judging only", f"{_rate(min(seconds[name]))}; {_spending(usages[name])}")
    best_seconds, best = min((min(rounds), name) for name, rounds in seconds.items())
    best_usage, fewest_tokens = usages[best], min(map(_tokens, usages.values()))

    def row(path, cost, done, target):
        times, redis = best_seconds * done / cost.cpu, cost.redis_cpu / done
        measured = f"{_rate(cost.cpu / done)}: **{times:.1f}x** {best}; Redis takes {redis * 1e3:.2f} ms more"
        return Figure(path, measured, f"{target}x the best peer", times >= target)

    yield row("LLM judge, from Kafka through Redis to metrics", min(costs), count, 2)
    share = _tokens(usage) / _tokens(best_usage)
    yield Figure(
        "Its calls and tokens",
        f"{_spending(usage)}: **{share:.0%}** of {best}'s, {_tokens(usage) / fewest_tokens:.0%} of the fewest",
        "one call; half the best peer's tokens",
        usage["calls"] == WARM_UP and share <= 0.5,
    )
    share = _dollars(usage) / min(map(_dollars, usages.values()))
    yield Figure("Its cost", f"**{share:.0%}** of the cheapest peer's", "40% at most", share <= 0.4)
    yield row("Cache hits, from Kafka", hits, len(repeats), 15)
    yield Figure("Memory of a replica, LLM judge", f"**{memory:.0f} MB** at its peak", "under 400 MB", memory < 400)
    yield Figure(f"The same with {TENANTS:,} tenants", f"**{crowded:.0f} MB**", "under 400 MB", crowded < 400)


def rescoring(rig):
    rng, count, temperature = np.random.default_rng(0), rig.sized(1_000_000), 0.7
    tallies = rng.multinomial(rng.integers(3, 10, count), [0.7, 0.12, 0.08, 0.05, 0.05])
    with peers.running("eval-ai-library", rig.server) as ask:
        theirs, their_scores = ask(tallies=tallies.tolist(), weights=WEIGHTS, temperature=temperature)
    began, runs = time.process_time(), 10
    for _ in range(runs):
        scores = tcva.score_tallies(tallies, temperature)
    ours = (time.process_time() - began) / runs
    # It rounds to four places, and softens the penalty below five claims.
    alike = tallies.sum(axis=1) >= 5
    check(np.allclose(scores[alike], np.array(their_scores)[alike], atol=1e-4), "the scores differ")
    measured = f"{ours * 1e3:.1f} ms against {theirs * 1e3:,.0f} ms: **{theirs / ours:.0f}x**"
    yield Figure(f"Re-scoring {count:,} tallies", measured, "100x eval-ai-library's function", theirs >= 100 * ours)
