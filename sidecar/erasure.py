"""Removes a tenant from every part of the store."""

import time

from sidecar.alerts.follower import AlertFollower
from sidecar.answers import erase_answers
from sidecar.cache import VerdictCache
from sidecar.config import Config
from sidecar.console.summarizer import Summarizer
from sidecar.labels import Labels
from sidecar.ledger.entries import short_label, tenant_prefix
from sidecar.ledger.keeper import Keeper
from sidecar.policy import Policies
from sidecar.store.base import Store, Timing


async def erase_tenant(store: Store, config: Config, tenant: str) -> dict[str, int]:
    """Returns how much went, by kind. Safe beside running replicas, and safe to repeat."""
    label, policies = short_label(tenant), Policies(config)
    # The inbox goes first, so that nothing waiting there can fill the other parts again.
    erased = {"waiting": await store.drop_lanes(tenant_prefix(label), Timing(time.time(), config.inbox.horizon))}
    erased["series"] = await Keeper(store, [AlertFollower(detecting=False), Summarizer()], lambda: policies).erase(
        label
    )
    await Labels(store).erase(label)
    erased["verdicts"] = await VerdictCache(store).erase(tenant)
    erased["answers"] = await erase_answers(store, label)
    return erased
