"""Notices when a series' tallies come to be read differently, so that the change itself fires nothing."""

from msgspec import Struct

from sidecar.alerts.detector.history import History
from sidecar.alerts.watches import AlertName, Scope


class Lens(Struct, frozen=True, array_like=True):
    """A series' temperature or its line for hallucinations, and the minute since which it holds."""

    tenant: str
    domain: str
    alert: AlertName
    setting: float | str
    since: int


def present_lenses(history: History, known: list[Lens], minute: int) -> list[Lens]:
    before, lenses = {(lens.tenant, lens.domain, lens.alert): lens for lens in known}, []
    for tenant, domain in dict.fromkeys(watch.scope for watch in history.watches):
        if tenant is None:
            continue
        policy = history.policies.of(tenant, domain)
        settings: dict[AlertName, float | str] = {
            AlertName.SCORE_DROP: policy.temperature,
            AlertName.HALLUCINATION_SPIKE: policy.hallucination,
        }
        for alert, setting in settings.items():
            old = before.get((tenant, domain, alert))
            since = 0 if old is None else old.since if old.setting == setting else minute
            lenses.append(Lens(tenant, domain, alert, setting, since))
    return lenses


def rescored(lenses: list[Lens]) -> dict[tuple[Scope, AlertName], int]:
    """The minute of the last change. A domain changes with each of its tenants."""
    changed = sorted((lens for lens in lenses if lens.since), key=lambda lens: lens.since)
    return {((tenant, lens.domain), lens.alert): lens.since for lens in changed for tenant in (lens.tenant, None)}
