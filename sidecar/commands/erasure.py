"""Removes a tenant from every part of the store."""

import time

from sidecar.alerts.projection import AlertProjection
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.console.rollup.projection import SummaryProjection
from sidecar.core.series import short_label, tenant_prefix
from sidecar.examples.picker import erase_answers
from sidecar.judging.cache import VerdictCache
from sidecar.ledger.writer import LedgerWriter
from sidecar.pipeline.label_caps import LabelCaps
from sidecar.sampling.suspects import SuspicionProjection
from sidecar.store.base import Store
from sidecar.store.inbox import Timing


async def erase_tenant(store: Store, config: Config, tenant: str) -> dict[str, int]:
    """Returns how many items were deleted, by kind. Safe while replicas are running, and safe to repeat."""
    label, policies = short_label(tenant), Policies(config)
    # The inbox goes first, so that nothing waiting there can fill the other parts again.
    erased = {"waiting": await store.drop_queues(tenant_prefix(label), Timing(time.time(), config.inbox.horizon))}
    erased["series"] = await LedgerWriter(
        store, [AlertProjection(detecting=False), SummaryProjection(), SuspicionProjection()], lambda: policies
    ).erase(label)
    await LabelCaps(store).erase(label)
    erased["verdicts"] = await VerdictCache(store).erase(tenant)
    erased["answers"] = await erase_answers(store, label)
    return erased
