"""Removes a tenant from every part of the store. Whatever stores data about a tenant is listed here."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from sidecar.alerts.notify.notifier import erase_notes
from sidecar.alerts.projection import AlertProjection
from sidecar.alerts.version_projection import VersionProjection
from sidecar.config import Config
from sidecar.console.rollup.projection import SummaryProjection
from sidecar.core.series import short_label
from sidecar.examples.failures import erase_failures
from sidecar.examples.overrides import erase_overrides
from sidecar.examples.picker import erase_answers
from sidecar.examples.recent import erase_recent
from sidecar.examples.review.repository import erase_reviews
from sidecar.judging.cache import VerdictCache
from sidecar.ledger.projection import Projection
from sidecar.ledger.writer import LedgerWriter
from sidecar.pipeline import trace_memory
from sidecar.pipeline.erasing import erase_waiting
from sidecar.pipeline.feedback import erase_votes
from sidecar.pipeline.label_caps import LabelCaps
from sidecar.sampling.suspects import SuspicionProjection
from sidecar.store.base import Store
from sidecar.store.inbox import Timing
from sidecar.tenants.scoring_history import ScoringHistory
from sidecar.tenants.settings import erase_settings, read_policies

Eraser = Callable[[Store, str], Awaitable[int | None]]
"""Takes the tenant's full name, and may return how many items it deleted. Most keys hold only its `short_label`."""

COLLECTIONS: dict[str, Eraser] = {
    "questions": erase_failures,
    "recent": erase_recent,
    "verdicts": lambda store, tenant: VerdictCache(store).erase(tenant),
    "answers": lambda store, tenant: erase_answers(store, short_label(tenant)),
    "reviews": lambda store, tenant: erase_reviews(store, short_label(tenant)),
    "overrides": erase_overrides,
    "trace_labels": trace_memory.forget,
    "settings": lambda store, tenant: erase_settings(store, short_label(tenant)),
    "notifications": erase_notes,
    "label_slots": lambda store, tenant: LabelCaps(store).erase(short_label(tenant)),
}
"""Everything about a tenant outside the inbox, the ledger and the projections. Add new collections here."""

_WRITES_LAND_WITHIN = 0.5


def _projections() -> list[Projection]:
    """Those whose documents name tenants. Add new projections here."""
    return [
        AlertProjection(detecting=False),
        VersionProjection(detecting=False),
        SummaryProjection(),
        SuspicionProjection(),
        ScoringHistory(),
    ]


async def erase_tenant(store: Store, config: Config, tenant: str) -> dict[str, int]:
    """Returns how many items were deleted, by kind. Safe while replicas are running, and safe to repeat."""
    policies, timing = await read_policies(store, config), Timing(time.time(), config.inbox.horizon)
    # Waiting thumbs and the inbox go first, so that they cannot fill the other parts again.
    erased = Counter(
        votes=await erase_votes(store, tenant), waiting=await erase_waiting(store, policies, tenant, timing)
    )
    erased["series"] = await LedgerWriter(store, _projections(), lambda: policies).erase(short_label(tenant))
    # A replica stores an answer for the console just after it has finished the job.
    await asyncio.sleep(_WRITES_LAND_WITHIN)
    for kind, erase in COLLECTIONS.items():
        if (count := await erase(store, tenant)) is not None:
            erased[kind] += count
    return dict(erased)
