"""The `lookup` and `feedback` sections."""

from pydantic import Field

from sidecar.config.base import Duration, Section
from sidecar.core.time import DAY, HOUR


class LookupConfig(Section):
    """Finding an exchange by its ids. This keeps its ids and tallies, and no text."""

    ttl: Duration = 7 * DAY
    """How long an exchange can be found, and can get feedback. 0 switches both off."""
    max_megabytes: float = Field(64, gt=0)
    """The most that this takes in the store. The tenant that takes the most loses its oldest exchanges first."""


class FeedbackConfig(Section):
    """Holding text for a while, so that an answer can still be kept and judged when its user thumbs it down."""

    hold: Duration = Field(HOUR, le=DAY)
    """How long the text of every exchange with an id is held, within `retention.text`. 0 holds none."""
    max_megabytes: float = Field(32, gt=0)
    """The most that this takes in the store. The tenant that takes the most loses its oldest text first."""
    hold_unsampled: bool = False
    """Whether to hold what `sample_rate` leaves out too. Then all traffic is read, unless its rate is 0."""
