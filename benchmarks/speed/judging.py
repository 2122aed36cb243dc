"""Judging and re-scoring, beside the peers."""

import time

import numpy as np

import tcva
from benchmarks.speed import peers, traffic
from benchmarks.speed.rig import Figure, check, peak_megabytes
from tcva.verdicts import WEIGHTS

WARM_UP = 100
CONCURRENCIES = (8, 32, 128)
_TOKENS = ("prompt", "schema", "completion")


def _is_invented(exchange):
    return traffic.sentences(exchange["answer"])[-1] not in " ".join(exchange["context"])


def _tokens(usage):
    return sum(usage[part] for part in _TOKENS) / WARM_UP


def _spending(usage):
    calls = f"{usage['calls'] / WARM_UP:g}"
    if usage["embedding_calls"]:
        calls += f" and {usage['embedding_calls'] / WARM_UP:g} for embeddings"
    parts = ", ".join(f"{part} {usage[part] / WARM_UP:,.0f}" for part in _TOKENS)
    return f"calls: {calls}; tokens: {_tokens(usage):,.0f} ({parts})"


def _rate(seconds):
    return f"{1 / seconds:,.0f} exchanges a CPU second ({seconds * 1e3:.3g} ms each)"


def _peer(rig, name, warm_up, exchanges):
    """CPU seconds an exchange at its best concurrency, and its usage for the warm-up."""
    rig.server.set_delay(0)
    with peers.running(name, rig.server) as ask:
        usage = rig.server.usage_of(lambda: ask(exchanges=warm_up, concurrency=max(CONCURRENCIES)))
        runs = [ask(exchanges=exchanges, concurrency=concurrency) for concurrency in CONCURRENCIES]
    for _, scores in runs:
        check([score < 1 for score, _ in scores] == list(map(_is_invented, exchanges)), f"{name} misjudged")
        check(all(relevance > 0.99 for _, relevance in scores), f"{name} gave no relevance")
    return min(cpu for cpu, _ in runs) / len(exchanges), usage


def llm_judge(rig):
    exchanges = [traffic.exchange(number) for number in range(WARM_UP + rig.sized(4000))]
    warm_up, fresh = exchanges[:WARM_UP], exchanges[WARM_UP:]
    rivals = {name: _peer(rig, name, warm_up, fresh[: rig.sized(400)]) for name in peers.PEERS}
    for name, (seconds, usage) in rivals.items():
        yield Figure(f"{peers.title(name)}, judging only", f"{_rate(seconds)}; {_spending(usage)}")
    best = min(rivals, key=lambda name: rivals[name][0])
    best_seconds, best_usage = rivals[best]
    fewest_tokens = min(_tokens(usage) for _, usage in rivals.values())

    records = [traffic.plain(exchange, number) for number, exchange in enumerate(exchanges)]
    repeats = [traffic.plain(exchange, f"{turn}-{n}") for turn in range(8) for n, exchange in enumerate(fresh)]
    with rig.deployment() as deployment:
        usage = rig.server.usage_of(lambda: deployment.work_off(records[:WARM_UP]))
        judged = deployment.work_off(records[WARM_UP:])
        memory, calls = peak_megabytes(deployment.replicas[0]), rig.server.calls()
        invented = deployment.metric("tcva_hallucinated_answers_total")
        check(invented == sum(map(_is_invented, exchanges)), "the sidecar misjudged")
        hits = deployment.work_off(repeats)
        check(rig.server.calls() == calls, "cached verdicts were bought again")
        check(deployment.metric("tcva_exchanges_total", outcome="judged") == len(records + repeats), "not all judged")

    def row(path, cost, count, target):
        times, redis = best_seconds * count / cost.cpu, cost.redis_cpu / count
        measured = f"{_rate(cost.cpu / count)}: **{times:.1f}x** {best}; Redis takes {redis * 1e3:.2f} ms more"
        return Figure(path, measured, f"{target}x the best peer", times >= target)

    yield row("LLM judge, from Kafka through Redis to metrics", judged, len(fresh), 2)
    share = _tokens(usage) / _tokens(best_usage)
    yield Figure(
        "Its calls and tokens",
        f"{_spending(usage)}: **{share:.0%}** of {best}'s, {_tokens(usage) / fewest_tokens:.0%} of the fewest",
        "one call; half the best peer's tokens",
        usage["calls"] == WARM_UP and share <= 0.5,
    )
    yield row("Cache hits, from Kafka", hits, len(repeats), 15)
    yield Figure("Memory of a replica, LLM judge", f"**{memory:.0f} MB** at its peak", "under 400 MB", memory < 400)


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
