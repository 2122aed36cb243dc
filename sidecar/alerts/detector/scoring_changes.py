"""Records when a series' temperature or hallucination threshold changed, so that the change itself fires no alert."""

from msgspec import Struct

from sidecar.alerts.detector.history import History
from sidecar.alerts.watches import AlertName, Scope
from sidecar.ledger.signals import Scoring


class ScoringSetting(Struct, frozen=True, array_like=True):
    """The temperature or threshold that one alert of a series uses."""

    tenant: str
    domain: str
    alert: AlertName
    setting: float | str
    since: int
    """The minute of its last change, or 0 if it has never changed."""


def current_settings(history: History, known: list[ScoringSetting], minute: int) -> list[ScoringSetting]:
    """The settings now in force. Those that differ from `known` are dated `minute`."""
    before, settings = {(each.tenant, each.domain, each.alert): each for each in known}, []
    for tenant, domain in dict.fromkeys(watch.scope for watch in history.watches):
        if tenant is None:
            continue
        scoring = Scoring.of(history.policies.of(tenant, domain))
        for alert in (AlertName.SCORE_DROP, AlertName.HALLUCINATION_SPIKE):
            setting, old = alert.signal("").setting(scoring), before.get((tenant, domain, alert))
            since = 0 if old is None else old.since if old.setting == setting else minute
            settings.append(ScoringSetting(tenant, domain, alert, setting, since))
    return settings


def last_changes(settings: list[ScoringSetting]) -> dict[tuple[Scope, AlertName], int]:
    """The minute of the last change, for each series and alert. A change for a tenant counts for its domain too."""
    changed = sorted((each for each in settings if each.since), key=lambda each: each.since)
    return {((tenant, each.domain), each.alert): each.since for each in changed for tenant in (each.tenant, None)}
