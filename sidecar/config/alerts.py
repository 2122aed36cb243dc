"""The `alerts` section."""

from typing import Literal

from pydantic import Field

from sidecar.config.base import Duration, Section, Temperature
from sidecar.core.time import DAY, HOUR, MINUTE
from tcva.temperature import DEFAULT

Severity = Literal["page", "warning"]


class Limit(Section):
    """A fixed line, held against a moving average."""

    window: Duration = Field(15 * MINUTE, ge=MINUTE, le=3 * HOUR)
    """The stretch of time that is averaged: 15m unless set, and at most 3h."""
    min_answers: int = Field(20, ge=1)
    """With fewer answers in the window, the alert neither begins nor ends."""


class Floor(Limit):
    """The lowest acceptable mean score."""

    criterion: str = "faithfulness"
    """Whose score it is."""
    score: float = Field(gt=0, le=1)
    """`ScoreBelowFloor` fires below this."""
    temperature: Temperature = DEFAULT
    """The temperature at which the floor is scored, whatever that of the series."""


class Ceiling(Limit):
    """The highest acceptable share of answers."""

    share: float = Field(ge=0, lt=1)
    """The alert fires above this. 0.2 is a fifth of the answers."""


class AlertSettings(Section):
    """When alerts fire. A tenant or domain overrides the keys that it sets."""

    enabled: bool = True
    """Whether the series is watched."""
    false_alarm_every: Duration = Field(91 * DAY, ge=DAY, le=36500 * DAY)
    """At most one false alarm a series in this time, on average: 91d unless set. A shorter time finds drops sooner."""
    smallest_rise: float = Field(0.4, gt=0, le=100)
    """The smallest relative rise in hallucinations or refusals worth an alert: 0.4 is from 10% to 14%."""
    smallest_drop: float = Field(0.03, gt=0, lt=1)
    """The smallest fall in a mean score worth an alert."""
    poor_above: float = Field(0.25, gt=0, le=1)
    """A series whose usual share of hallucinated answers is above this shows as `poor`. No alert fires for that."""
    severity: Severity | None = None
    """Unless set, `page` for whole domains, configured tenants and a tenant that is most of its domain, and
    `warning` for other tenants and outside production.
    """
    floors: tuple[Floor, ...] = ()
    """Fixed lines under scores."""
    hallucination_ceiling: Ceiling | None = None
    """A fixed line over the share of hallucinated answers, for `HallucinationAboveCeiling`."""
    refusal_ceiling: Ceiling | None = None
    """A fixed line over the share of refusals and empty retrievals, for `RefusalAboveCeiling`."""
