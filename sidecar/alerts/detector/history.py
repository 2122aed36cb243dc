"""The recent sums of every watch, by the answers' own time. The order in which answers arrived makes no difference."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sidecar.alerts.watches import FixedLimit, Scope, Sums, Watch, rules_for
from sidecar.config.policy import Policies, Policy
from sidecar.core.arrays import Ints
from sidecar.core.time import MINUTE
from sidecar.ledger.signals import Scoring

BASELINE_HOURS = 14 * 24
REPLAY_HOURS = 24
"""How far back a late answer makes the detector look again. An older one only joins the baseline."""
MINUTE_HOURS = REPLAY_HOURS + 4
"""The hours that are also held minute by minute."""
KEPT_HOURS = BASELINE_HOURS + MINUTE_HOURS
NEVER = 2**40
"""A minute later than any other."""


class Counts(NamedTuple):
    """Columns: a row, a minute since the epoch, and the sums of its answers, their loss and their squared loss."""

    row: Ints
    minute: Ints
    sums: Sums


class Tuning(NamedTuple):
    """A row's settings."""

    period: float
    """The mean number of minutes between false alarms of this row."""
    smallest_ratio: float
    smallest_change: float


class History:
    """Sums of answers and losses, a row for each watch."""

    def __init__(self, policies: Policies) -> None:
        self.policies = policies
        self.watches: list[Watch] = []
        self.rows: dict[Watch, int] = {}
        self.tunings: list[Tuning] = []
        self.fixed_limits: dict[int, FixedLimit] = {}
        """For the rows that are floors and ceilings. The others learn their baseline."""
        self.members: defaultdict[int, list[int]] = defaultdict(list)
        """The tenants' rows, by the row of their domain."""
        self.domain_rows: dict[int, int] = {}
        """The reverse of `members`."""
        self.end_hour = 0
        self.is_mostly_idle = False
        """Set when most rows have aged out, as tenants and judges come and go. A new history would be smaller."""
        self._judges: set[str] = set()
        self._scopes: set[Scope] = set()
        self._minutes = np.zeros((2, 0, MINUTE_HOURS * 60), np.float32)
        self._hours = np.zeros((3, 0, KEPT_HOURS), np.float32)

    def policy(self, tenant: str | None, domain: str) -> Policy:
        """The policy of a series that has answers. `adopt` checks each that was asked for, even with alerts off."""
        self._scopes.add((tenant, domain))
        return self.policies.of(tenant, domain)

    def row(self, watch: Watch, fixed: FixedLimit | None = None) -> int:
        if (row := self.rows.get(watch)) is not None:
            return row
        row = self.rows[watch] = len(self.watches)
        self.watches.append(watch)
        self._judges.add(watch.judge)
        self.tunings.append(self._tuning(watch))
        if row == self._hours.shape[1]:
            self._minutes, self._hours = _grown(self._minutes), _grown(self._hours)
        if fixed:
            self.fixed_limits[row] = fixed
        elif watch.tenant is not None:
            self.domain_rows[row] = self.row(watch.of_domain)
            self.members[self.domain_rows[row]].append(row)
        return row

    def is_watched(self, watch: Watch) -> bool:
        """Whether the config asks for this watch.

        It may not, for a domain's row or for an alert stored under an older config.
        """
        wanted = rules_for(self.policies.of(watch.tenant, watch.domain), watch.criterion)
        return any((each.alert, each.rule) == (watch.alert, watch.rule) for each in wanted)

    def learns(self, row: int) -> bool:
        """Whether the row is compared with a learned baseline.

        A domain with one tenant is not: it would repeat its alerts.
        """
        watch = self.watches[row]
        if watch.tenant is None:
            return len(self.members[row]) > 1 and self.is_watched(watch)
        return row not in self.fixed_limits

    def adopt(self, policies: Policies) -> bool:
        """Switches to a reloaded config. Returns False if that could change the sums, which must then be read again."""
        if policies is not self.policies and all(
            _detector_config(policies.of(*scope)) == _detector_config(self.policies.of(*scope))
            for scope in self._scopes
        ):
            self.policies = policies
        return policies is self.policies

    def under_other_judges(self, row: int) -> Ints:
        watch = self.watches[row]
        others = (watch._replace(judge=judge) for judge in self._judges - {watch.judge})
        return np.array([self.rows[other] for other in others if other in self.rows], np.int64)

    def extend_to(self, minute: int) -> None:
        """Makes room for this minute, and drops what is then too old."""
        if (hours := minute // 60 + 1 - self.end_hour) > 0:
            self.end_hour += hours
            _shift(self._hours[:, : len(self.watches)], hours)
            self.is_mostly_idle = len(self.watches) > 2 * int(self._hours[0].any(axis=1).sum()) + 1000
            _shift(self._minutes[:, : len(self.watches)], hours * 60)

    def add(self, counts: Counts) -> Ints:
        """Adds to the tenants' rows and their domains'. Returns each row's earliest minute that changed."""
        earliest = np.full(len(self.watches), NEVER)
        if not len(counts.row):
            return earliest
        self.extend_to(int(counts.minute.max()))
        rows, minutes, moments = counts.row, counts.minute, counts.sums.T
        domains = np.full(len(self.watches), -1)
        domains[list(self.domain_rows)] = list(self.domain_rows.values())
        pooled = domains[rows] >= 0
        for row, minute, sums in (rows, minutes, moments), (domains[rows[pooled]], minutes[pooled], moments[:, pooled]):
            _add(self._hours, row, minute // 60 - self.end_hour, sums)
            _add(self._minutes, row, minute - self.end_hour * 60, sums)
            np.minimum.at(earliest, row, minute)
        return earliest

    def minutes(self, rows: Ints, first: int, end: int) -> Sums:
        """Answers and loss, by row and minute."""
        return _cut(self._minutes, rows, first - self.end_hour * 60, end - first)

    def hours(self, rows: Ints, first: int, end: int) -> Sums:
        """Answers, loss and squared loss, by row and hour."""
        return _cut(self._hours, rows, first - self.end_hour, end - first)

    def _tuning(self, watch: Watch) -> Tuning:
        policy = self.policy(*watch.scope)
        settings = policy.alerts
        # The criteria's scores, hallucinations and refusals share the series' allowance of false alarms.
        period = settings.false_alarm_every / MINUTE * (len(policy.criteria) + 2)
        if watch.alert.is_score:
            return Tuning(period, 0, settings.smallest_drop)
        return Tuning(period, settings.smallest_rise, 0)


def _detector_config(policy: Policy) -> object:
    return Scoring.of(policy), len(policy.criteria), policy.alerts


def _grown(sums: Sums) -> Sums:
    moments, rows, columns = sums.shape
    grown = np.zeros((moments, max(16, 2 * rows), columns), np.float32)
    grown[:, :rows] = sums
    return grown


def _shift(sums: Sums, columns: int) -> None:
    for moment in sums:
        moment[:, :-columns] = moment[:, columns:]
        moment[:, -columns:] = 0


def _add(sums: Sums, rows: Ints, from_end: Ints, moments: Sums) -> None:
    width = sums.shape[2]
    kept = from_end >= -width
    for plane, values in zip(sums, moments, strict=False):
        np.add.at(plane.reshape(-1), (rows * width + width + from_end)[kept], values[kept])


def _cut(sums: Sums, rows: Ints, from_end: int, length: int) -> Sums:
    """A copy, with zeros for the times that are not held."""
    first = sums.shape[2] + from_end
    low, high = max(first, 0), min(first + length, sums.shape[2])
    cut = np.zeros((len(sums), len(rows), length), np.float32)
    if low < high:
        cut[:, :, low - first : high - first] = sums[:, rows, low:high]
    return cut
