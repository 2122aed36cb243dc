"""`tcva doctor`: tries each part as the service would use it, and says how to fix what fails."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from pathlib import Path

from sidecar.commands.doctor.findings import CheckResult, failed, ok, warning
from sidecar.commands.doctor.judges import Trial, check_cost, check_retirement, try_judge
from sidecar.commands.doctor.kafka import KafkaCheck
from sidecar.commands.doctor.receivers import check_receivers
from sidecar.config import Config, load_config
from sidecar.config.policy import Policies
from sidecar.core.errors import StoreUnavailable, UserError
from sidecar.http.access import Access
from sidecar.judging.pool import JudgePool
from sidecar.store import data_dir, open_store
from sidecar.telemetry.metrics import Metrics
from tcva.judges import JudgeError, JudgeSettings


async def examine(path: Path | None, notify: bool = False) -> AsyncIterator[CheckResult]:
    """One failure does not stop the other checks, unless it is the config's. `notify` sends test alerts."""
    try:
        config = load_config(path)
    except UserError as error:
        yield failed("config", str(error))
        return
    yield _check_secrets(config, path)
    policies = Policies(config)
    kafka = config.kafka and KafkaCheck(config.kafka, policies)
    for finding in kafka.run() if kafka else [ok("kafka", "not configured, so traces come over HTTP only")]:
        yield finding
    for finding in await _check_store(config) + await check_receivers(config, notify):
        yield finding
    trials: dict[JudgeSettings, Trial] = {}
    async with aclosing(JudgePool(Metrics())) as pool:
        for settings in sorted(policies.judges(), key=lambda settings: settings.model):
            try:
                trials[settings], finding = await try_judge(pool.get(settings).judge)
            except JudgeError as error:
                finding = failed("judge", f"{settings.model}: {error}")
            yield finding
            if retiring := check_retirement(settings):
                yield retiring
        if kafka and kafka.traffic is not None and len(trials) == len(policies.judges()):
            for finding in check_cost(kafka.traffic, policies, trials):
                yield finding


def _check_secrets(config: Config, path: Path | None) -> CheckResult:
    try:
        locked = Access(config).locked
        for output in filter(None, (config.otlp, config.langfuse, config.phoenix)):
            output.check_secrets()
    except UserError as error:
        return failed("config", str(error))
    if locked:
        return warning(
            "config", f"{config.listen} is not loopback, so the console and OTLP need a token: set TCVA_TOKEN"
        )
    return ok("config", f"{path} is valid" if path else "no file was given, so the defaults apply")


async def _check_store(config: Config) -> list[CheckResult]:
    try:
        async with open_store(config) as store:
            warnings, depth = await store.warnings(), await store.depth()
    except (UserError, StoreUnavailable) as error:
        return [failed("store", str(error))]
    name = "Redis" if config.redis else f"SQLite in {data_dir()}"
    found = ok("store", f"{name} answers, with {depth.jobs + depth.traces:,} waiting in the inbox")
    return [found, *(warning("store", each) for each in warnings)]
