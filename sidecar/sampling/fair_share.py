"""Shares something scarce equally, without giving anyone more than they ask for."""

import math
from collections.abc import Collection


def fair_share(demands: Collection[float], supply: float, counts: Collection[float] | None = None) -> float:
    """The most that each may have, so that together they take `supply`. Infinite if there is enough for all.

    `counts` says how many make each demand: one unless given.
    """
    askers = sorted(zip(demands, counts or [1] * len(demands), strict=True))
    waiting = sum(count for _, count in askers)
    for demand, count in askers:
        if supply < demand * waiting:
            return max(supply / waiting, 0.0)
        supply, waiting = supply - demand * count, waiting - count
    return math.inf
