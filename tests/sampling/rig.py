"""The service's path from intake to ledger on a real store, moved step by step under a clock that the test sets."""

import asyncio
import itertools
from collections import Counter

from sidecar.config.policy import Policies
from sidecar.core.records import Reading, Sample
from sidecar.judging.cache import VerdictCache
from sidecar.judging.evaluator import Evaluator
from sidecar.judging.pool import JudgePool
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells
from sidecar.ledger.writer import LedgerWriter
from sidecar.pipeline.intake import Intake
from sidecar.pipeline.jobs import sample_of
from sidecar.pipeline.recorder import Recorder
from sidecar.sampling.draw import Draw
from sidecar.sampling.sampler import Sampler
from sidecar.sampling.suspects import SuspicionProjection
from sidecar.telemetry.metrics import Metrics
from tcva import Exchange, Verdict
from tcva.estimates import estimate
from tcva.judgement import NO_USAGE, Assessment, Claim, Judgement, Span, Usage
from tcva.judges import Judge

MIDNIGHT = 1_800_057_600


class MarkerJudge(Judge):
    """The paid judge flags answers that say `bad`, and the local one those that say `doubted`."""

    concurrency = 1000

    def __init__(self, settings):
        self.name = self.version = settings.model
        self.calls = 0

    def estimate(self, exchange, criteria):
        return NO_USAGE if self.name == "local" else Usage(1 + len(exchange.evidence or ()) // 10, 1000)

    async def judge(self, exchange, criteria):
        self.calls += 1
        flagged = ("doubted" if self.name == "local" else "bad") in exchange.answer
        claims = (Claim(Span(0, 1), Verdict.NONE if flagged else Verdict.FULLY),)
        return Judgement({each.name: Assessment(claims) for each in criteria}, self.estimate(exchange, criteria))


class Rig:
    def __init__(self, store, config, clock):
        self.store, self.clock, self.policies, self.metrics = store, clock, Policies(config), Metrics()
        self.pool, self.results, self._numbers = JudgePool(self.metrics), [], itertools.count()

        def policies():
            return self.policies

        self._recorder = Recorder(store, policies, self.metrics, [])
        self._intake = Intake(store, b"salt", policies, self.metrics, self._recorder)
        self._sampler = Sampler(store, policies, self.pool, Evaluator(self.pool, VerdictCache(store)), self.metrics)
        self.writer = LedgerWriter(store, [SuspicionProjection()], policies)

    def sample(self, answer="sound", *, repeated=False, late=0, evidence=("Fact.",), key="", **fields):
        number = next(self._numbers)
        exchange = Exchange(question="Why?", evidence=evidence, answer=answer if repeated else f"{answer} {number}")
        return Sample(key=f"{key}{number}", time=self.clock[0] - late, exchange=exchange, **fields)

    async def send(self, samples):
        await self._intake.write(Reading(samples=list(filter(self.policies.is_sampled, samples))))

    async def work(self, capacity=10**9, seconds=0):
        """Works until the paid judge has made so many calls or the inbox is empty, and then lets time pass."""
        stop, now, results = self.calls + capacity, self.clock[0], []
        await self._sampler.refresh()
        while self.calls < stop and (jobs := await self.store.lease(min(stop - self.calls + 2, 100), now, now + 15)):
            results += await asyncio.gather(*map(self._evaluate, jobs))
            await self._recorder.end_all(list(zip(jobs, results[-len(jobs) :], strict=True)))
        await self.writer.fold(now)
        self.clock[0] += seconds
        self.results += results
        return results

    async def run(self, samples, capacity=10**9, seconds=0):
        await self.send(samples)
        return await self.work(capacity, seconds)

    @property
    def calls(self):
        return sum(each.judge.calls for settings, each in self.pool.members.items() if settings.model != "local")

    @property
    def reasons(self):
        return Counter(result.reason or "judged" for result in self.results)

    async def cells(self, tenant=None, since=0):
        chosen = [each for each in await pages.all_series(self.store) if tenant in (None, each.tenant)]
        parts = [await pages.read_history(self.store, each, since) for each in chosen]
        return Cells.join(parts).tallies_of("faithfulness")

    async def hallucinated(self, tenant=None, since=0):
        cells = await self.cells(tenant, since)
        return estimate(cells.sums(cells.tally[:, -1]).sum(axis=1))

    def _evaluate(self, job):
        sample = sample_of(job)
        return self._sampler.evaluate(Draw(sample), job.queue, self.policies.of(sample.tenant, sample.domain))
