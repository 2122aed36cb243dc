"""Turns what is left of a daily limit into a chance for each series. It uses no clock and no store.

Costs are parts of the limit. Everything goes by the `slack`: what is left of the limit, over what is left of the day.
It is 1 when spending is on pace.
"""

import math
from collections import deque
from dataclasses import dataclass
from operator import mul
from statistics import median_low

from sidecar.core.time import DAY, HOUR, MINUTE
from sidecar.sampling.fair_share import fair_share

_MEMORY = HOUR
_BURST, _BURST_SLACK = 0.1, 0.9
"""Nothing is thinned while the last hour asked for under a tenth of the limit, unless spending is that far ahead."""
_CALM_PART = 0.35
"""A calm series gets this part of its share. The rest is kept for series under suspicion."""
_EVEN_PART = 0.5
"""No chance is below this part of an even one, or a flood among many small series would go unseen."""
_FULL_SUSPICION = 5.0
"""The stronger the suspicion, the more of the reserve it may spend. From this strength, all of it."""
_EXTRA_SLACK = 0.8
_LEARNING = 0.05
_LEAST_COST_RATIO = 0.02


def slack_of(left: float, now: float) -> float:
    return min(max(left, 0) / (1 - now % DAY / DAY), 100)


def allows_extra(slack: float) -> bool:
    """Whether there is money for an exchange that counts in no rate."""
    return slack > _EXTRA_SLACK


@dataclass(slots=True)
class _Demand:
    cost_ratio: float
    """Real cost over estimated cost. Cache hits lower it."""
    estimated: float = 0.0
    """What judging all of its recent exchanges was estimated to cost."""


class BudgetPacer:
    """Shares one limit among series. A chance depends only on earlier exchanges, never on the one that is drawn."""

    def __init__(self) -> None:
        self._demands: dict[str, _Demand] = {}
        self._estimates: deque[float] = deque([0.0], maxlen=15)
        self._typical = 0.0
        """The median of the latest estimates, which one huge exchange does not move."""
        self._cost_ratio = 1.0
        self._total = self._since_review = 0.0
        self._share = math.inf
        self._least_chance = 1.0
        self._reviewed = -math.inf

    def chance(self, series: str, slack: float, now: float, suspicion: float = 0, replicas: float = 1) -> float:
        if not 0 <= now - self._reviewed < MINUTE or self._since_review > self._total / 10:
            self._review(slack, now, replicas)
        if slack > _BURST_SLACK and self._total * replicas < _BURST * slack**4:
            return 1.0
        if suspicion and slack > 1 - (1 - _CALM_PART) * min(suspicion / _FULL_SUSPICION, 1):
            return 1.0
        own = self._demands.get(series) or _Demand(self._cost_ratio)
        if (demand := (own.estimated + self._typical) * own.cost_ratio) <= self._share:
            return 1.0
        # What an incident spends comes out of the reserve, so a calm series keeps its pace as the slack falls.
        part = _CALM_PART / min(max(slack, _CALM_PART), 1)
        # A series that is only just too busy gives up little for the reserve.
        affordable = min(max(self._share / demand, self._least_chance), 1)
        return affordable * (part + (1 - part) * affordable)

    def note_demand(self, series: str, estimate: float, exchanges: float = 1) -> None:
        """Counts exchanges that arrived, whether or not they were drawn."""
        own = self._demands.get(series) or self._demands.setdefault(series, _Demand(self._cost_ratio))
        own.estimated += estimate * exchanges
        self._estimates.append(estimate)
        self._typical = median_low(self._estimates)
        self._total += estimate * exchanges * own.cost_ratio
        self._since_review += estimate * exchanges * own.cost_ratio

    def note_cost(self, series: str, ratio: float) -> None:
        """`ratio` is a drawn exchange's real cost over its estimate."""
        ratio = max(ratio, _LEAST_COST_RATIO)
        self._cost_ratio += (ratio - self._cost_ratio) * _LEARNING
        if own := self._demands.get(series):
            own.cost_ratio += (ratio - own.cost_ratio) * _LEARNING

    def _review(self, slack: float, now: float, replicas: float) -> None:
        decay = math.exp(-max(now - self._reviewed, 0) / _MEMORY)
        for own in self._demands.values():
            own.estimated *= decay
        self._demands = {series: own for series, own in self._demands.items() if own.estimated > self._typical / 1000}
        # A series that asks less than once an hour takes its share only in some hours.
        demands = [(own.estimated + self._typical) * own.cost_ratio for own in self._demands.values()]
        counts = [own.estimated / (own.estimated + self._typical) for own in self._demands.values()]
        # Savings are released faster than the clock asks, since they are lost at midnight.
        supply = _MEMORY / DAY * max(slack, slack**2) / replicas
        self._share = fair_share(demands, supply, counts)
        self._total, self._since_review, self._reviewed = sum(map(mul, demands, counts)), 0.0, now
        self._least_chance = _EVEN_PART * supply / max(self._total, supply, 1e-12)
