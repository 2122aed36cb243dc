"""Reads the alerts and statuses that the detector has stored."""

import json
from collections.abc import Sequence
from urllib.parse import quote, urlencode

from msgspec import msgpack

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.status import SeriesStatus
from sidecar.alerts.watches import Scope
from sidecar.config import Config
from sidecar.core.time import MINUTE
from sidecar.store.journal import Documents

ALERTS_FOLDER = "alerts"
"""Holds one document for each series that has ever had an alert."""
FIRING, STATUS, PROGRESS = ("detector", "firing"), ("detector", "status"), ("detector", "progress")
VERSION_ALERTS_FOLDER, VERSIONS_FIRING = "version-alerts", ("detector", "versions-firing")
"""The same for `VersionWorse`, which has a projection of its own."""

decode_progress = msgpack.Decoder(tuple[int, int]).decode
"""Two minutes: how far the detector has run, and from where it must run again because of late answers."""
decode_alerts = msgpack.Decoder(list[Alert]).decode
decode_statuses = msgpack.Decoder(list[SeriesStatus]).decode


def alerts_place(scope: Scope, folder: str = ALERTS_FOLDER) -> tuple[str, str]:
    return folder, json.dumps(scope)


def _decoded(contents: Sequence[bytes | None]) -> list[Alert]:
    return [alert for content in contents if content for alert in decode_alerts(content) if alert.ending != "moved"]


async def read_firing(store: Documents) -> list[Alert]:
    return _decoded(await store.read([FIRING, VERSIONS_FIRING]))


async def read_progress(store: Documents) -> float | None:
    (content,) = await store.read([PROGRESS])
    return decode_progress(content)[0] * MINUTE if content else None


async def read_statuses(store: Documents) -> list[SeriesStatus]:
    """Every watched series, with its firing alerts, in one read."""
    *firing, content = await store.read([FIRING, VERSIONS_FIRING, STATUS])
    statuses = {(each.tenant, each.domain): each for each in (decode_statuses(content) if content else ())}
    for alert in _decoded(firing):
        statuses.setdefault(alert.watch.scope, SeriesStatus(*alert.watch.scope, [])).firing.append(alert)
    return list(statuses.values())


async def read_alerts(store: Documents, tenant: str | None, domain: str) -> list[Alert]:
    """A series' past and present alerts, oldest first. With no tenant, those of the domain as a whole."""
    places = [alerts_place((tenant, domain), folder) for folder in (ALERTS_FOLDER, VERSION_ALERTS_FOLDER)]
    return sorted(_decoded(await store.read(places)), key=lambda alert: alert.fired)


def console_url(config: Config) -> str:
    return (config.console.url or f"http://{config.listen}").rstrip("/")


def link(config: Config, alert: Alert) -> str:
    """The console's page for the alert."""
    page, query = "series", {"tenant": alert.watch.tenant, "domain": alert.watch.domain}
    if versions := alert.versions:
        page, query = "versions", query | {"baseline": versions.baseline, "candidate": versions.candidate}
    else:
        query["alert"] = alert.watch.alert.value
    encoded = urlencode({key: value for key, value in query.items() if value is not None}, quote_via=quote)
    return f"{console_url(config)}/#/{page}?{encoded}"
