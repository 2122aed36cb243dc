"""One alert, from its beginning to its end."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from sidecar.alerts.watches import Watch
from sidecar.config.alerts import Severity
from sidecar.core.series import digest
from sidecar.core.time import MINUTE, iso_time
from sidecar.ledger.signals import Signal
from tcva.estimates import interval

EndReason = Literal["recovered", "accepted", "no_answers", "judge_changed", "config_changed", "moved", "withdrawn"]
"""Only release 0.1.0 wrote `judge_changed`. A `moved` alert goes on under another judge, and is shown only there."""


class Versions(NamedTuple):
    """What `VersionWorse` found: the candidate is worse than the baseline in this signal."""

    baseline: str
    candidate: str
    signal: Signal


class Alert(Struct):
    """Times are event time, in minutes since the epoch."""

    watch: Watch
    start: int
    """When the change most likely began."""
    fired: int
    """The end of the minute in which the evidence became strong enough."""
    usual: float
    """A share or a score. For a floor or ceiling, the line."""
    present: float
    answers: int
    """How many answers `present` is computed from."""
    severity: Severity = "page"
    end: int | None = None
    ending: EndReason | None = None
    found_at: float = 0
    """The time on the clock, in seconds, at which the service found it."""
    announced: bool = False
    """Whether it has been exported. An incident that was already over when its backlog was judged never is."""
    borrowed: bool = False
    """Whether `usual` rests on other tenants, for want of a history of its own."""
    level_since: int = 0
    """For an accepted alert, when the accepted level began, if that was later than `start`."""
    first_judge: str | None = None
    """The judge under which it fired, if that has changed since."""
    carried: tuple[float, float] = (0, 0)
    """The incident's answers and their loss under earlier judges."""
    versions: Versions | None = None
    """With these, `usual` is the baseline version's figure and `present` the candidate's."""

    @property
    def id(self) -> str:
        watch = self.watch if self.first_judge is None else self.watch._replace(judge=self.first_judge)
        return digest(*map(str, watch), str(self.fired))

    @property
    def signal(self) -> Signal:
        return self.versions.signal if self.versions else self.watch.alert.signal(self.watch.criterion)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `present`. For a score it is on the wide side."""
        low, high = interval(min(max(self.present, 0), 1), self.answers)
        return float(low), float(high)

    def close(self, minute: int, ending: EndReason) -> None:
        self.end, self.ending = max(minute, self.fired), ending

    def to_json(self) -> dict[str, Any]:
        versions = {"baseline": self.versions.baseline, "version": self.versions.candidate} if self.versions else {}
        return {
            "alert": self.watch.alert,
            "tenant": self.watch.tenant,
            "domain": self.watch.domain,
            "criterion": self.watch.criterion or self.signal.criterion or None,
            **versions,
            "severity": self.severity,
            "fired_at": iso_time(self.fired * MINUTE),
            "started_at": iso_time(self.start * MINUTE),
            "ended_at": None if self.end is None else iso_time(self.end * MINUTE),
            "ending": self.ending,
            "usual": round(self.usual, 4),
            "present": round(self.present, 4),
            "present_low": round(self.interval[0], 4),
            "present_high": round(self.interval[1], 4),
            "answers": self.answers,
        }
