"""Turns a sample into a result: tries the cache, then calls the judge. The service and commands share it."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sidecar.config.policy import Policy
from sidecar.core.loops import despite_outage
from sidecar.core.records import Sample
from sidecar.core.results import Outcome, Result
from sidecar.judging.cache import VerdictCache, cache_keys
from sidecar.judging.pool import JudgePool, PooledJudge
from tcva.criteria import Criterion, triage
from tcva.exchange import Exchange
from tcva.judgement import NO_USAGE, Assessment, Unscored, Usage
from tcva.judges import JudgeFailed


class _Verdicts(NamedTuple):
    assessments: dict[str, Assessment]
    cached: bool
    usage: Usage = NO_USAGE


def unjudged(sample: Sample, policy: Policy, outcome: Outcome, reason: str, usage: Usage = NO_USAGE) -> Result:
    return Result(sample=sample, outcome=outcome, reason=reason, temperature=policy.temperature, usage=usage)


class Prepared(NamedTuple):
    exchange: Exchange
    """As the judge will see it."""
    settled: dict[str, Assessment]
    gradable: Sequence[Criterion]


def prepare(sample: Sample, policy: Policy) -> Prepared:
    """For a sample that has an exchange."""
    assert sample.exchange
    exchange = replace(sample.exchange, guidance=policy.guidance)
    return Prepared(exchange, *triage(exchange, policy.criteria))


class Evaluator:
    def __init__(self, pool: JudgePool, cache: VerdictCache, from_inbox: bool = False) -> None:
        """With `from_inbox`, nothing is cached for a sample whose job was erased during the judge's call."""
        self._pool, self._cache, self._from_inbox = pool, cache, from_inbox
        self._in_flight: dict[tuple[str, ...], asyncio.Future[_Verdicts | None]] = {}

    async def evaluate(self, sample: Sample, policy: Policy) -> Result:
        """Raises Postponed or StoreUnavailable when the sample has to be tried again later."""
        if sample.exchange is None:
            return unjudged(sample, policy, Outcome.SKIPPED, sample.skip or "no_answer")
        pooled = self._pool.get(policy.judge)
        exchange, settled, gradable = prepare(sample, policy)
        verdicts = _Verdicts({}, cached=False)
        try:
            if gradable:
                verdicts = await self._verdicts(pooled, sample, exchange, gradable, policy)
        except JudgeFailed as error:
            return unjudged(sample, policy, Outcome.FAILED, error.reason, error.usage)
        return self._result(sample, policy, settled, verdicts)

    async def recall(self, sample: Sample, policy: Policy) -> Result | None:
        """The result for a sample that has an exchange, if that needs no judge call."""
        exchange, settled, gradable = prepare(sample, policy)
        keys = cache_keys(sample.tenant, exchange, gradable, self._pool.get(policy.judge).judge.version)
        known = await self._look_up(dict(zip(gradable, keys, strict=True)))
        return self._result(sample, policy, settled, _Verdicts(known, bool(known))) if len(known) == len(keys) else None

    def _result(self, sample: Sample, policy: Policy, settled: dict[str, Assessment], verdicts: _Verdicts) -> Result:
        pooled = self._pool.get(policy.judge)
        found = settled | verdicts.assessments
        assessments = {criterion.name: found[criterion.name] for criterion in policy.criteria}
        scored = any(assessment.claims for assessment in assessments.values())
        return Result(
            sample=sample,
            outcome=Outcome.JUDGED if scored else Outcome.SKIPPED,
            reason=None if scored else next(iter(assessments.values())).unscored or Unscored.NO_CLAIMS,
            temperature=policy.temperature,
            hallucination=policy.hallucination,
            judge=pooled.judge.name,
            judge_version=policy.judge_version(pooled.judge),
            cached=verdicts.cached,
            assessments=assessments,
            usage=verdicts.usage,
        )

    async def _verdicts(
        self, pooled: PooledJudge, sample: Sample, exchange: Exchange, criteria: Sequence[Criterion], policy: Policy
    ) -> _Verdicts:
        keys = cache_keys(sample.tenant, exchange, criteria, pooled.judge.version)
        # Equal exchanges share one look-up and one judge call. If that comes to nothing, the next tries for itself.
        while (other := self._in_flight.get(keys)) is not None:
            if shared := await asyncio.shield(other):
                return _Verdicts(shared.assessments, cached=True)
        self._in_flight[keys] = asyncio.get_running_loop().create_future()
        verdicts, job = None, sample.job_key if self._from_inbox else ""
        try:
            verdicts = await self._look_up_or_buy(pooled, exchange, dict(zip(criteria, keys, strict=True)), policy, job)
        finally:
            self._in_flight.pop(keys).set_result(verdicts)
        return verdicts

    async def _look_up_or_buy(
        self, pooled: PooledJudge, exchange: Exchange, keys: dict[Criterion, str], policy: Policy, job: str
    ) -> _Verdicts:
        known = await self._look_up(keys)
        if not (missing := [each for each in keys if each.name not in known]):
            return _Verdicts(known, cached=True)
        await pooled.start()
        judgement = await pooled.call(exchange, missing)
        bought = {keys[each]: judgement.assessments[each.name] for each in missing}
        await despite_outage(lambda: self._cache.put(bought, policy.cache, policy.text_retention, job))
        return _Verdicts(known | judgement.assessments, cached=False, usage=judgement.usage)

    async def _look_up(self, keys: dict[Criterion, str]) -> dict[str, Assessment]:
        found = await self._cache.get(list(keys.values()))
        return {each.name: assessment for each, assessment in zip(keys, found, strict=True) if assessment}
