"""Stores requests to accept a new level, and tells which alerts they end.

One incident fires several alerts, and some are found or sent a little after the first. A request ends those too.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sidecar.alerts import repository
from sidecar.alerts.alert import Alert
from sidecar.core.series import digest
from sidecar.core.time import DAY, HOUR, MINUTE
from sidecar.ledger.signals import HALLUCINATED
from sidecar.store.base import Store
from sidecar.store.expiring import Expiring, ExpiringValue
from tcva.criteria import FAITHFULNESS

_ALERTS, _MOST_ALERTS = "accepted-alerts", 20_000
_INCIDENTS, _MOST_INCIDENTS = "accepted-incidents", 2000


class Acceptances(NamedTuple):
    ids: set[str]
    """Of the alerts that were firing at the time of a request."""
    incidents: dict[str, int]
    """The detector's minute at the time of each request, by `_incident`."""

    def ends(self, alert: Alert) -> bool:
        return alert.id in self.ids or (bool(self.incidents) and self._is_part_of_incident(alert))

    def _is_part_of_incident(self, alert: Alert) -> bool:
        """Only the answers from before the request may have fired it, or a new incident would go unseen."""
        # `VersionWorse` is dated by its check, which may come some seconds after its answers.
        watch, shown = alert.watch, alert.fired - bool(alert.versions)
        keys = (_incident(alert, tenant, name) for tenant in (watch.tenant, None) for name in (watch.alert, None))
        minutes = (self.incidents[key] for key in keys if key in self.incidents)
        return watch.alert.is_learned and any(alert.start < minute and shown <= minute for minute in minutes)


async def accept(store: Store, tenant: str | None, domain: str, name: str | None = None) -> list[Alert]:
    """Makes the present level the usual one for the series' learned alerts that fire, or for those of one name.

    With no tenant it does so for the domain and all of its tenants. Returns the alerts, which end on the detector's
    next round.
    """
    now = time.time()
    # The series' own page also shows the alerts that are waiting to be sent.
    known = [*await repository.read_firing(store), *await repository.read_alerts(store, tenant, domain)]
    chosen = {
        alert.id: alert
        for alert in known
        if alert.watch.domain == domain and tenant in (None, alert.watch.tenant) and name in (None, alert.watch.alert)
        if alert.watch.alert.is_learned and alert.end is None
    }
    progress = int((await repository.read_progress(store) or 0) // MINUTE)
    minute = max([progress, *(alert.fired for alert in chosen.values())])
    requests = [ExpiringValue(_ALERTS, id, b"accept", now + DAY, _MOST_ALERTS) for id in chosen]
    for key in {_incident(alert, tenant, name) for alert in chosen.values()}:
        requests.append(ExpiringValue(_INCIDENTS, key, b"%d" % minute, now + HOUR, _MOST_INCIDENTS))
    await store.put(requests, now)
    return list(chosen.values())


async def read_acceptances(store: Expiring, alerts: Sequence[Alert], now: float) -> Acceptances:
    """The requests that may end these alerts, or ones that are yet to be found."""
    requests = await store.fetch(_ALERTS, [alert.id for alert in alerts], now) if alerts else []
    incidents = await store.list_latest(_INCIDENTS, _MOST_INCIDENTS, now)
    return Acceptances(
        {alert.id for alert, request in zip(alerts, requests, strict=True) if request},
        {key: int(minute) for key, minute in incidents if minute.isdigit()},
    )


def _incident(alert: Alert, tenant: str | None, name: str | None) -> str:
    """Equal for a request's alerts on one criterion. So accepting more hallucinations does not hide more refusals."""
    criterion = FAITHFULNESS.name if alert.signal == HALLUCINATED else alert.signal.criterion
    return digest("domain" if tenant is None else f"tenant {tenant}", alert.watch.domain, name or "", criterion)
