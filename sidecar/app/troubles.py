"""Finds what is wrong with this replica, for the console's banner."""

from collections.abc import Iterator, Mapping

from sidecar.app.reloading import LiveConfig
from sidecar.judging.pool import JudgePool
from sidecar.telemetry.troubles import Trouble

_MAY_PASS = ("timeout", "rate_limited", "overloaded", "provider_error")
"""Failures that happen now and then. They are a trouble only once the judge counts as down."""


def find_troubles(
    live: LiveConfig, pool: JudgePool, kafka_problem: str, store_is_up: bool, projections: Mapping[str, bool]
) -> Iterator[Trouble]:
    for pooled in pool.members.values():
        if (error := pooled.last_error) and (pooled.down or (pooled.failures and error.reason not in _MAY_PASS)):
            yield Trouble("judge", str(error))
    if kafka_problem:
        yield Trouble("kafka", kafka_problem)
    if not store_is_up:
        yield Trouble("store", "it may be full: run tcva doctor")
    if failing := [name for name, is_up in projections.items() if not is_up]:
        yield Trouble("projection", f"the sidecar's log says why {' and '.join(failing)} failed")
    if live.problem:
        yield Trouble("config", live.problem)
    if live.needs_restart:
        yield Trouble("restart", f"{' and '.join(live.needs_restart)} changed")
