"""What is watched. Every signal gives each answer a loss from 0 to 1, and an alert means that the mean loss rose."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidecar.config.alerts import Limit
from sidecar.config.policy import Policy
from sidecar.ledger.signals import HALLUCINATED, REFUSED, Signal
from tcva.criteria import FAITHFULNESS
from tcva.verdicts import Verdict

Sums = NDArray[np.float32]
Scope = tuple[str | None, str]
"""A series, or with no tenant a domain as a whole."""

REFUSALS = ""
"""Stands in for a criterion. Its one claim is `none` for a refusal or an empty retrieval, else `fully`."""


class AlertName(StrEnum):
    HALLUCINATION_SPIKE = "HallucinationSpike"
    SCORE_DROP = "ScoreDrop"
    REFUSAL_SPIKE = "RefusalSpike"
    HALLUCINATION_CEILING = "HallucinationAboveCeiling"
    SCORE_FLOOR = "ScoreBelowFloor"
    REFUSAL_CEILING = "RefusalAboveCeiling"

    @property
    def is_score(self) -> bool:
        return self in (AlertName.SCORE_DROP, AlertName.SCORE_FLOOR)

    @property
    def is_learned(self) -> bool:
        return self in (AlertName.HALLUCINATION_SPIKE, AlertName.SCORE_DROP, AlertName.REFUSAL_SPIKE)

    def signal(self, criterion: str) -> Signal:
        """The signal that this alert watches."""
        if self.is_score:
            return Signal("score", criterion)
        return REFUSED if self in (AlertName.REFUSAL_SPIKE, AlertName.REFUSAL_CEILING) else HALLUCINATED

    def shown(self, loss: float) -> float:
        """A mean loss as people know it, a score or a share. It also converts back."""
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
    """Tells one criterion's floors apart."""

    @property
    def scope(self) -> Scope:
        return self.tenant, self.domain

    @property
    def of_domain(self) -> "Watch":
        return self._replace(tenant=None)


class Line(NamedTuple):
    """A floor or ceiling."""

    loss: float
    limit: Limit


class AlertRule(NamedTuple):
    alert: AlertName
    lens: float | Verdict
    """A temperature to score at, or the best verdict that counts as a whole loss."""
    line: Line | None = None
    rule: str = ""


def signals(policy: Policy, criterion: str) -> Iterator[AlertRule]:
    """What is made of one criterion's tallies."""
    settings = policy.alerts
    if not settings.enabled:
        return
    if criterion == REFUSALS:
        yield AlertRule(AlertName.REFUSAL_SPIKE, Verdict.NONE)
        if ceiling := settings.refusal_ceiling:
            yield AlertRule(AlertName.REFUSAL_CEILING, Verdict.NONE, Line(ceiling.share, ceiling))
        return
    if criterion == FAITHFULNESS.name:
        yield AlertRule(AlertName.HALLUCINATION_SPIKE, policy.hallucination)
        if ceiling := settings.hallucination_ceiling:
            yield AlertRule(AlertName.HALLUCINATION_CEILING, policy.hallucination, Line(ceiling.share, ceiling))
    yield AlertRule(AlertName.SCORE_DROP, policy.temperature)
    for floor in settings.floors:
        if floor.criterion == criterion:
            rule = f"{floor.score:g} at {floor.temperature:g} over {floor.window:g}s"
            yield AlertRule(AlertName.SCORE_FLOOR, floor.temperature, Line(1 - floor.score, floor), rule)
