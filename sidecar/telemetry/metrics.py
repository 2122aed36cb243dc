"""The service's metrics. Their help texts are the reference in the docs."""

import random
from collections.abc import Callable, Mapping
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics

from sidecar.config.policy import Policies
from sidecar.core.results import Result
from sidecar.core.series import Series
from sidecar.core.thumbs import Thumb
from sidecar.ledger.entries import Entry
from sidecar.store.inbox import Depth
from tcva.criteria import FAITHFULNESS
from tcva.judgement import Judgement, Usage
from tcva.judges import Judge, JudgeError, JudgeSettings
from tcva.scoring import score_tally
from tcva.verdicts import Verdict

_SERIES = ("tenant", "domain")
_SCORE_BUCKETS = (0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 0.99)
_LATENCY_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_DELAY_BUCKETS = (0.1, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 150, 300, 900, 3600, 21600)
# Forgetting one series walks them all, so a thousand at once would hold the service up for seconds.
_FORGOTTEN_AT_ONCE = 3

disable_created_metrics()  # type: ignore[no-untyped-call]


class _OfCriterion(NamedTuple):
    scores: Histogram
    claims: list[Counter]
    weighted_answers: Counter
    weighted_score: Counter


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._last_seen: dict[Series, float] = {}
        self._policies_shown: Policies | None = None
        self._unshown: set[Series] = set()
        self._of_criterion: dict[tuple[Series, str], _OfCriterion] = {}
        counter, gauge, histogram = self._counter, self._gauge, self._histogram

        self.score = histogram(
            "score", "Scores of answers, at the series' temperature.", _SCORE_BUCKETS, *_SERIES, "criterion"
        )
        self.claims = counter("claims", "Claims, by verdict.", *_SERIES, "criterion", "verdict")
        self.hallucinated = counter("hallucinated_answers", "Answers with a claim that is not supported.", *_SERIES)
        self.weighted_answers = counter(
            "weighted_answers", "The answers in all the traffic that the scored ones stand for.", *_SERIES, "criterion"
        )
        self.weighted_score = counter("weighted_score", "The sum of scores times their weights.", *_SERIES, "criterion")
        self.weighted_hallucinated = counter(
            "weighted_hallucinated_answers", "The answers that the hallucinated ones stand for.", *_SERIES
        )
        self.weighted_exchanges = counter(
            "weighted_exchanges", "The exchanges in all the traffic that those which ended stand for.", "domain"
        )
        self.draws = counter(
            "draws", "Exchanges with an answer to judge: drawn for the rates, or left_out of them.", "domain", "draw"
        )
        self.exchanges = counter(
            "exchanges",
            "Exchanges that ended: judged, or skipped or failed with a reason.",
            *_SERIES,
            "outcome",
            "reason",
        )
        self.unscored = counter("unscored", "Answers with no score for a criterion.", *_SERIES, "criterion", "reason")
        self.feedback = counter(
            "feedback", "End users' thumbs, up or down. Each counts once an answer.", *_SERIES, "thumb"
        )
        self.feedback_unmatched = counter("feedback_unmatched", "Thumbs whose exchange was not found within an hour.")
        self.temperature = gauge("temperature", "The temperature in force.", *_SERIES)
        self.judge_info = gauge("judge_info", "The judge in force. Always 1.", *_SERIES, "judge", "version")
        self.delay = histogram("delay_seconds", "Time from an answer to its score.", _DELAY_BUCKETS)
        self.cache_hits = counter("cache_hits", "Exchanges whose verdicts needed no judge call.")

        self.judge_seconds = histogram(
            "judge_duration_seconds",
            "Time that a judge took for an exchange, with its queue.",
            _LATENCY_BUCKETS,
            "judge",
        )
        self.judge_calls = counter("judge_calls", "Calls to a paid judge.", "judge")
        self.judge_tokens = counter("judge_tokens", "Tokens of a paid judge: prompt or completion.", "judge", "kind")
        self.judge_cost = counter("judge_cost_usd", "Cost of a paid judge, where its price is known.", "judge")
        self.judge_errors = counter("judge_errors", "Attempts at judging that gave no verdicts.", "judge", "reason")
        self.judge_up = gauge("judge_up", "0 while a judge is in an outage and work waits for it.", "judge")
        self.screen_routes = counter("screen_decisions", "How a screened judge decided exchanges.", "judge", "route")
        self.budget_used = gauge("budget_used_ratio", "The part of today's overall budget that is spent. Take the max.")

        self.arrivals = counter(
            "arrivals",
            "What was read, by fate: queued, duplicate, unsampled, too_old, no_model_call, late_piece, "
            "or rejected with a reason.",
            "fate",
            "reason",
        )
        self.refused = counter(
            "refused_requests", "Senders' requests that were refused, over http, grpc or tls.", "transport", "status"
        )
        self.overflowed = counter(
            "label_overflow", "Exchanges whose tenant or domain was past the caps and became _other."
        )
        self.inbox_size = gauge(
            "inbox_items", "Exchanges, and traces still in pieces, in the inbox. Take the max.", "kind"
        )
        self.inbox_bytes = gauge("inbox_bytes", "The size of what is in the inbox. Take the max.", "kind")
        self.notifications = counter("notifications", "Messages to a receiver: sent or failed.", "receiver", "outcome")
        self.store_up = gauge("store_up", "1 while the store answers.")
        self.store_repairs = counter("store_repairs", "Times that Redis had lost keys and the inbox was rebuilt.")
        self.journal_length = gauge("journal_entries", "Results that wait to be added to the ledger. Take the max.")
        self.projection_up = gauge(
            "projection_up", "0 while something that is derived from the ledger, such as alerts, fails.", "projection"
        )
        self.config_ok = gauge("config_last_reload_successful", "0 while the config file is bad and an older one runs.")
        self.restart_needed = gauge(
            "config_restart_needed", "1 when the config file changes a key that needs a restart."
        )

    def count_thumb(self, entry: Entry) -> None:
        for thumb in Thumb:
            self.feedback.labels(*entry.series, thumb).inc(thumb == entry.thumb)

    def count_ending(self, entry: Entry, result: Result, now: float) -> None:
        if entry.follow_up:
            return
        series = entry.series
        if series not in self._last_seen:
            # Starting at zero lets rate() see the first hallucination.
            self.hallucinated.labels(*series)
            self.weighted_hallucinated.labels(*series)
            self.temperature.labels(*series).set(result.temperature)
            self._unshown.add(series)
        self._last_seen[series] = now
        self.exchanges.labels(*series, entry.outcome, entry.reason).inc()
        self.weighted_exchanges.labels(series.domain).inc(entry.weight)
        if result.sample.exchange:
            self.draws.labels(series.domain, "drawn" if entry.weight else "left_out").inc()
        if entry.tallies:
            self.delay.observe(max(now - entry.time, 0))
        if entry.cached:
            self.cache_hits.inc()
        if entry.assessed:
            self._count_verdicts(entry, result)

    def _count_verdicts(self, entry: Entry, result: Result) -> None:
        series = entry.series
        exemplar = {"trace_id": result.sample.trace_id[:32]} if result.sample.trace_id else None
        # The unweighted metrics leave out the screen's extra draws, so they stay an even sample of their series.
        even = random.random() * entry.oversampling < 1
        for criterion, tally in entry.tallies.items():
            own = self._of_criterion.get((series, criterion)) or self._add_criterion(series, criterion)
            score = score_tally(tally, result.temperature)
            own.weighted_answers.inc(entry.weight)
            own.weighted_score.inc(entry.weight * score)
            if criterion == FAITHFULNESS.name and tally.hallucinated(result.hallucination):
                self.weighted_hallucinated.labels(*series).inc(entry.weight)
                self.hallucinated.labels(*series).inc(even)
            if even:
                own.scores.observe(score, exemplar)
                for counter, count in zip(own.claims, tally, strict=True):
                    if count:
                        counter.inc(count)
        for criterion, reason in entry.unscored.items():
            self.unscored.labels(*series, criterion, reason).inc(even)

    def count_judgement(self, judge: str, judgement: Judgement, seconds: float) -> None:
        self.judge_seconds.labels(judge).observe(seconds)
        self._count_usage(judge, judgement.usage)
        if judgement.route:
            self.screen_routes.labels(judge, judgement.route).inc()

    def count_judge_error(self, judge: str, error: JudgeError) -> None:
        self.judge_errors.labels(judge, error.reason).inc()
        self._count_usage(judge, error.usage)

    def show_inbox(self, depth: Depth) -> None:
        for kind, count, size in (
            ("exchanges", depth.jobs, depth.job_bytes),
            ("traces", depth.traces, depth.trace_bytes),
        ):
            self.inbox_size.labels(kind).set(count)
            self.inbox_bytes.labels(kind).set(size)

    def show_projections(self, health: Mapping[str, bool]) -> None:
        if not health:
            self.projection_up.clear()
        for name, up in health.items():
            self.projection_up.labels(name).set(up)

    def show_policies(self, policies: Policies, judge_of: Callable[[JudgeSettings], Judge], idle_before: float) -> None:
        """Also stops exporting idle series, so that tenants which come and go do not add up."""
        for series in [series for series, seen in self._last_seen.items() if seen < idle_before][:_FORGOTTEN_AT_ONCE]:
            self._forget(series)
        if policies is not self._policies_shown:
            self._policies_shown, self._unshown = policies, set(self._last_seen)
            self.judge_info.clear()
        for series in self._unshown:
            policy = policies.of(*series)
            judge = judge_of(policy.judge)
            self.temperature.labels(*series).set(policy.temperature)
            self.judge_info.labels(*series, judge.name, policy.judge_version(judge)).set(1)
        self._unshown.clear()

    def _forget(self, series: Series) -> None:
        del self._last_seen[series]
        if all(each.domain != series.domain for each in self._last_seen):
            for of_domain in (self.weighted_exchanges, self.draws):
                of_domain.remove_by_labels({"domain": series.domain})
        self._of_criterion = {key: value for key, value in self._of_criterion.items() if key[0] != series}
        counts = self.score, self.claims, self.hallucinated, self.exchanges, self.unscored, self.feedback
        weighted = self.weighted_answers, self.weighted_score, self.weighted_hallucinated
        for metric in (*counts, *weighted, self.temperature, self.judge_info):
            metric.remove_by_labels(series._asdict())

    def _count_usage(self, judge: str, usage: Usage) -> None:
        if usage.calls:
            self.judge_calls.labels(judge).inc(usage.calls)
            self.judge_tokens.labels(judge, "prompt").inc(usage.prompt_tokens)
            self.judge_tokens.labels(judge, "completion").inc(usage.completion_tokens)
            self.judge_cost.labels(judge).inc(usage.usd)

    def _add_criterion(self, series: Series, criterion: str) -> _OfCriterion:
        claims = [self.claims.labels(*series, criterion, verdict) for verdict in Verdict]
        weighted = (counter.labels(*series, criterion) for counter in (self.weighted_answers, self.weighted_score))
        self._of_criterion[series, criterion] = _OfCriterion(self.score.labels(*series, criterion), claims, *weighted)
        return self._of_criterion[series, criterion]

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, namespace="tcva", registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="tcva", registry=self.registry)

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
        return Histogram(name, meaning, labels, namespace="tcva", registry=self.registry, buckets=buckets)
