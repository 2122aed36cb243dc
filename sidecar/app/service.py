"""Puts the parts together, runs them, and stops them in an order that loses nothing."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sidecar.alerts.exporter import AlertExporter
from sidecar.alerts.notify.notifier import Notifier
from sidecar.alerts.projection import AlertProjection
from sidecar.alerts.version_projection import VersionProjection
from sidecar.app.reloading import LiveConfig
from sidecar.app.store_health import StoreHealth
from sidecar.app.troubles import find_troubles
from sidecar.config import Config
from sidecar.console.rollup.projection import SummaryProjection
from sidecar.console.rollup.worst import series_behind
from sidecar.console.routes import api_routes, page_routes
from sidecar.core.errors import IncompatibleStore, StoreUnavailable, UserError
from sidecar.core.loops import RETRY_PAUSE, log, repeat, wait_for, warn
from sidecar.examples.pinning import Pinner
from sidecar.http.app import make_app
from sidecar.http.listener import Listener
from sidecar.http.refusals import Refusals
from sidecar.judging.cache import VerdictCache
from sidecar.judging.evaluator import Evaluator
from sidecar.judging.pool import JudgePool, Postponed
from sidecar.ledger.projection import Projection
from sidecar.ledger.writer import LedgerWriter
from sidecar.pipeline.assembler import Assembler
from sidecar.pipeline.feedback import Feedback
from sidecar.pipeline.intake import Intake
from sidecar.pipeline.label_caps import IDLE
from sidecar.pipeline.recorder import Recorder
from sidecar.pipeline.worker import Worker
from sidecar.sampling.budgets import Budgets
from sidecar.sampling.sampler import Sampler
from sidecar.sampling.screening import judges_in_use, stages
from sidecar.sampling.suspects import SuspicionProjection
from sidecar.sinks.base import Sink
from sidecar.sinks.factory import open_sinks
from sidecar.sources.feedback import feedback_routes
from sidecar.sources.grpc import GRPCSource
from sidecar.sources.http import HTTPSource
from sidecar.sources.receiver import RecordReceiver
from sidecar.store import Store, make_store
from sidecar.telemetry.metrics import Metrics
from sidecar.telemetry.troubles import Trouble, TroubleReporter
from sidecar.tenants.scoring_history import ScoringHistory
from sidecar.tenants.settings import SettingsFollower

if TYPE_CHECKING:
    from sidecar.sources.kafka.source import KafkaSource


class Service:
    def __init__(
        self, config: Config, path: Path | None = None, store: Store | None = None, sinks: Sequence[Sink] = ()
    ) -> None:
        """With a `path`, the config follows that file."""
        self.metrics = Metrics()
        self.live = LiveConfig(config, path, self.metrics)
        self.store = store or make_store(config)
        self.pool = JudgePool(self.metrics)
        self.stop = asyncio.Event()
        self.started = asyncio.Event()
        self.warm = asyncio.Event()
        """Set once the judges have loaded, or failed to."""
        self.url = ""
        self._sinks = list(sinks)
        self._budgets = Budgets(self.store)
        projections: list[Projection] = [
            AlertProjection(),
            VersionProjection(),
            SummaryProjection(),
            SuspicionProjection(),
            Pinner(series_behind),
            ScoringHistory(),
        ]
        self._ledger = LedgerWriter(self.store, projections, self.live.current)
        self._intake: Intake | None = None
        self._kafka: KafkaSource | None = None
        self._feedback = Feedback(self.store, self.live.current, self.metrics)
        self._settings = SettingsFollower(self.store, self.live.apply_stored)
        self._store_health = StoreHealth(self.store, self.live.current, self.metrics)

    def intake(self) -> Intake:
        if self._intake is None:
            raise StoreUnavailable("the store has not answered yet")
        return self._intake

    def why_not_alive(self) -> str | None:
        """Reports only problems that a restart would fix, so not an outage of the store, the brokers or a judge."""
        stuck = self._kafka and not self._kafka.alive and not self.stop.is_set()
        return "the Kafka consumer is stuck" if stuck else None

    def why_not_ready(self) -> str | None:
        if self.stop.is_set():
            return "shutting down"
        if not (self._store_health.up and self.started.is_set()):
            return "the store is not available"
        return "not in the Kafka consumer group" if self._kafka and not self._kafka.ready else None

    async def run(self) -> None:
        """Returns after `stop` is set and the work in hand is done. Raises UserError when it cannot start."""
        async with AsyncExitStack() as cleanup:
            cleanup.push_async_callback(self.store.aclose)
            cleanup.push_async_callback(self.pool.aclose)
            await self._listen(cleanup)
            if (salt := await self._open_store()) is not None:
                await self._work(salt)

    async def _listen(self, cleanup: AsyncExitStack) -> None:
        receiver, refusals = RecordReceiver(self.intake), Refusals(self.metrics)
        config = self.live.policies.config
        guarded = [
            *HTTPSource(receiver).routes(),
            *feedback_routes(self._feedback),
            *api_routes(self.store, self.live.current, self._settings.refresh),
        ]
        app = make_app(self, self.metrics.registry, lambda: self.live.access, guarded, page_routes())
        grpc = GRPCSource(receiver, lambda: self.live.access, refusals)
        listener = Listener(app, grpc.relay, refusals)
        cleanup.push_async_callback(grpc.aclose)
        cleanup.push_async_callback(listener.aclose)
        try:
            port = await listener.start(*config.address)
        except OSError as error:
            raise UserError(f"cannot listen on {config.listen}: {error.strerror}; change `listen`") from None
        self.url = f"http://{config.listen.rpartition(':')[0]}:{port}"
        log.info("listening on %s", self.url)
        if self.live.access.locked:
            log.warning("no token is set, so only /metrics and the probes answer on this address: set TCVA_TOKEN")

    async def _open_store(self) -> bytes | None:
        while not self.stop.is_set():
            try:
                salt = await self.store.open()
                await self._settings.refresh()
                for warning in await self.store.warnings():
                    log.warning(warning)
                return salt
            except StoreUnavailable as error:
                if isinstance(error, IncompatibleStore) or not self.live.policies.config.redis:
                    raise
                warn("store", str(error))
                await wait_for(self.stop, RETRY_PAUSE)
        return None

    async def _work(self, salt: bytes) -> None:
        store, policies, metrics, stop = self.store, self.live.current, self.metrics, self.stop
        configured = open_sinks(policies().config, metrics.registry)
        self._sinks += configured.results
        recorder = Recorder(store, policies, metrics, self._sinks)
        intake = self._intake = Intake(store, salt, policies, metrics, recorder)
        sampler = Sampler(
            store, policies, self.pool, Evaluator(self.pool, VerdictCache(store), from_inbox=True), metrics
        )
        worker = Worker(store, policies, self.pool, sampler, recorder, intake.queued)
        if kafka := policies().config.kafka:
            from sidecar.sources.kafka.source import KafkaSource

            self._kafka = KafkaSource(kafka, intake, metrics.registry, configured.rejects)
        drained = asyncio.Event()
        try:
            async with asyncio.TaskGroup() as tasks:
                if self._kafka:
                    tasks.create_task(self._kafka.run(stop))
                tasks.create_task(Assembler(store, intake, policies).run(stop))
                tasks.create_task(self._ledger.run(drained))
                tasks.create_task(Notifier(store, policies, metrics.notifications).run(stop))
                tasks.create_task(AlertExporter(store, metrics.registry, policies).run(stop))
                tasks.create_task(repeat(self._store_health.check, stop))
                tasks.create_task(repeat(self._share_counts, stop))
                tasks.create_task(sampler.run(stop))
                tasks.create_task(repeat(self._follow_config, stop))
                tasks.create_task(repeat(self._settings.refresh, stop))
                tasks.create_task(repeat(TroubleReporter(store, self._troubles).report, stop))
                tasks.create_task(repeat(self._feedback.retry, stop))
                warming = tasks.create_task(self._warm_judges())
                self._store_health.up = True
                self.started.set()
                await worker.run(stop)
                warming.cancel()
                drained.set()
        except* UserError as errors:
            raise errors.exceptions[0] from None
        with suppress(StoreUnavailable):
            await intake.arrivals.save()
        await asyncio.gather(*(asyncio.to_thread(sink.close) for sink in self._sinks))

    async def _warm_judges(self) -> None:
        for settings in judges_in_use(self.live.policies):
            with suppress(Postponed):
                await self.pool.get(settings).start()
        self.warm.set()

    def _troubles(self) -> Iterator[Trouble]:
        kafka_problem = self._kafka.problem if self._kafka else ""
        return find_troubles(self.live, self.pool, kafka_problem, self._store_health.up, self._ledger.health())

    async def _share_counts(self) -> float:
        await self.intake().arrivals.save()
        self.metrics.budget_used.set(await self._budgets.overall_used(self.live.policies.config.budget))
        return 1

    async def _follow_config(self) -> float:
        await asyncio.to_thread(self.live.reload)
        policies = self.live.policies
        if len(self.pool.members) > 1:
            await self.pool.close_unused(judges_in_use(policies))
        self.metrics.show_projections(self._ledger.health())
        self.metrics.judge_up.clear()
        for pooled in sorted(self.pool.members.values(), key=lambda pooled: pooled.down):
            self.metrics.judge_up.labels(pooled.judge.name).set(not pooled.down)
        self.metrics.show_policies(
            policies, lambda settings: self.pool.get(stages(settings)[1]).judge, time.time() - IDLE
        )
        return 1
