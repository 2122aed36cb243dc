"""What alerts watch. Every signal gives each answer a loss from 0 to 1, and an alert means that the mean loss rose."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidecar.config.alerts import Limit
from sidecar.config.policy import Policy
from sidecar.ledger.signals import HALLUCINATED, REFUSED, Scoring, Setting, Signal, signals_of

Sums = NDArray[np.float32]
Scope = tuple[str | None, str]
"""A series, or with no tenant a domain as a whole."""


class AlertName(StrEnum):
    HALLUCINATION_SPIKE = "HallucinationSpike"
    SCORE_DROP = "ScoreDrop"
    REFUSAL_SPIKE = "RefusalSpike"
    HALLUCINATION_CEILING = "HallucinationAboveCeiling"
    SCORE_FLOOR = "ScoreBelowFloor"
    REFUSAL_CEILING = "RefusalAboveCeiling"
    VERSION_WORSE = "VersionWorse"

    @property
    def is_score(self) -> bool:
        return self in (AlertName.SCORE_DROP, AlertName.SCORE_FLOOR)

    @property
    def is_learned(self) -> bool:
        return self not in (AlertName.HALLUCINATION_CEILING, AlertName.SCORE_FLOOR, AlertName.REFUSAL_CEILING)

    def signal(self, criterion: str) -> Signal:
        """The signal that this alert watches. `VersionWorse` watches them all: see `Alert.signal`."""
        if self.is_score:
            return Signal("score", criterion)
        return REFUSED if self in (AlertName.REFUSAL_SPIKE, AlertName.REFUSAL_CEILING) else HALLUCINATED

    def shown(self, loss: float) -> float:
        """Converts a mean loss to the score or share that users see, or back again."""
        return 1 - loss if self.is_score else loss


class Watch(NamedTuple):
    """One signal of one series, as one judge sees it. Each has its own baseline."""

    tenant: str | None
    """None for the domain as a whole."""
    domain: str
    judge: str
    alert: AlertName
    criterion: str
    rule: str = ""
    """Tells one criterion's floors apart, and the pairs of versions."""

    @property
    def scope(self) -> Scope:
        return self.tenant, self.domain

    @property
    def of_domain(self) -> "Watch":
        return self._replace(tenant=None)


class FixedLimit(NamedTuple):
    """A floor or ceiling."""

    loss: float
    limit: Limit


class AlertRule(NamedTuple):
    """One alert that the config asks for on a criterion."""

    alert: AlertName
    setting: Setting
    fixed: FixedLimit | None = None
    """None for an alert that learns its baseline."""
    rule: str = ""
    """See `Watch.rule`."""


def rules_for(policy: Policy, criterion: str) -> Iterator[AlertRule]:
    """The alerts on one criterion's tallies: a learned one for each signal, and the config's floors and ceilings."""
    alerts, scoring = policy.alerts, Scoring.of(policy)
    if not alerts.enabled:
        return
    shares = {
        HALLUCINATED: (AlertName.HALLUCINATION_SPIKE, AlertName.HALLUCINATION_CEILING, alerts.hallucination_ceiling),
        REFUSED: (AlertName.REFUSAL_SPIKE, AlertName.REFUSAL_CEILING, alerts.refusal_ceiling),
    }
    for signal in sorted(signals_of(criterion), key=Signal.order):
        setting = signal.setting(scoring)
        if signal in shares:
            spike, above_ceiling, ceiling = shares[signal]
            yield AlertRule(spike, setting)
            if ceiling:
                yield AlertRule(above_ceiling, setting, FixedLimit(ceiling.share, ceiling))
        else:
            yield AlertRule(AlertName.SCORE_DROP, setting)
    for floor in alerts.floors:
        if floor.criterion == criterion:
            rule = f"{floor.score:g} at {floor.temperature:g} over {floor.window:g}s"
            yield AlertRule(AlertName.SCORE_FLOOR, floor.temperature, FixedLimit(1 - floor.score, floor), rule)
