"""Chooses the tenants whose answers are shown for a whole domain."""

from sidecar.alerts.alert import Alert
from sidecar.console.rollup import summary
from sidecar.core.series import Series
from sidecar.core.time import MINUTE
from sidecar.ledger import pages
from sidecar.ledger.signals import HALLUCINATED
from sidecar.store.journal import Documents

TENANTS_SHOWN = 8
"""For a whole domain, answers are read from this many tenants."""


async def series_behind(
    store: Documents, tenant: str | None, domain: str, alert: Alert | None, now: float
) -> list[Series]:
    """The series itself, or for a whole domain the tenants that fare worst."""
    if tenant is not None:
        return [Series(tenant, domain)]
    members = [series for series in await pages.all_series(store) if series.domain == domain]
    trends, _ = await summary.read_trends(store, members, now)
    return worst_tenants(trends, alert)


def worst_tenants(trends: summary.Trends, alert: Alert | None) -> list[Series]:
    signal, since = (alert.signal, alert.start * MINUTE) if alert else (HALLUCINATED, 0)
    return trends.worst(signal, since, TENANTS_SHOWN)
