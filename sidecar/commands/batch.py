"""Judges files through the service's evaluator and cache, with no inbox, budget or ledger."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path

from msgspec.structs import replace

from sidecar.config import Config
from sidecar.config.loading import validate_config
from sidecar.config.policy import Policies
from sidecar.config.rules import Rules
from sidecar.core.errors import UserError
from sidecar.core.records import Sample
from sidecar.core.results import Result
from sidecar.judging.cache import VerdictCache
from sidecar.judging.evaluator import Evaluator
from sidecar.judging.pool import JudgePool, Postponed
from sidecar.sources.files.reader import read_files
from sidecar.store import open_store
from sidecar.telemetry.metrics import Metrics
from sidecar.traces import TraceReader
from sidecar.traces.masking import Masker

_READ_AHEAD = 4
"""Exchanges in progress, as a multiple of the judges' capacity.

Results are emitted in order, so without reading ahead one slow call would stall the rest.
"""
_GIVE_UP_AFTER = 5


def with_options(
    config: Config, judge: str | None = None, temperature: str | None = None, criteria: str | None = None
) -> Config:
    """Applies the command line's options to every tenant and domain."""
    options: dict[str, object] = {}
    # Naming the configured model keeps its address and key.
    if judge is not None:
        options["judge"] = config.judge if config.judge and config.judge.model == judge else judge
    if temperature is not None:
        options["temperature"] = temperature
    if criteria is not None:
        options["criteria"] = [name.strip() for name in criteria.split(",") if name.strip()]
    checked = validate_config(options | {"checks": config.checks}, "the options")
    update = {key: getattr(checked, key) for key in options}

    def overridden(levels: Mapping[str, Rules]) -> dict[str, Rules]:
        return {name: rules.model_copy(update=update) for name, rules in levels.items()}

    tenants = {
        name: tenant.model_copy(update=update | {"domains": overridden(tenant.domains)})
        for name, tenant in config.tenants.items()
    }
    return config.model_copy(update=update | {"domains": overridden(config.domains), "tenants": tenants})


async def judge_files(
    paths: Sequence[Path],
    logs: Sequence[Path],
    config: Config,
    emit: Callable[[Result], None],
    only_labelled: bool = False,
) -> None:
    """Emits one result for each exchange, in input order. Raises UserError when the judge stays unavailable."""
    policies = Policies(config)
    async with open_store(config) as store, aclosing(JudgePool(Metrics())) as pool:
        reader = TraceReader(policies, Masker(await store.open()) if config.mask else None, sample=False)
        evaluator = Evaluator(pool, VerdictCache(store))
        pending: deque[asyncio.Task[Result]] = deque()
        try:
            for sample in read_files(paths, logs, reader):
                if only_labelled and sample.exchange and sample.human is None:
                    sample = replace(sample, exchange=None, skip="no_label")
                pending.append(asyncio.create_task(_evaluate(evaluator, sample, policies)))
                while pending and (pending[0].done() or len(pending) >= _READ_AHEAD * pool.capacity):
                    emit(await pending.popleft())
            while pending:
                emit(await pending.popleft())
        finally:
            for task in pending:
                task.cancel()
            await asyncio.gather(*pending, return_exceptions=True)
            await store.sweep(time.time())


async def _evaluate(evaluator: Evaluator, sample: Sample, policies: Policies) -> Result:
    failures = 0
    while True:
        try:
            return await evaluator.evaluate(sample, policies.of(sample.tenant, sample.domain))
        except Postponed as postponed:
            pooled = postponed.pooled
            failures += postponed.cause is not None
            if failures >= _GIVE_UP_AFTER or pooled.failures >= _GIVE_UP_AFTER:
                raise UserError(
                    f"the judge {pooled.judge.name} is not available: {pooled.last_error}\n"
                    "What was judged so far is cached, so a second run goes on from there."
                ) from None
            await asyncio.sleep(postponed.until - time.time())
