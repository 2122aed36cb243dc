"""Shares something scarce equally, without giving anyone more than they ask for."""

import math
from collections.abc import Collection


def fair_share(demands: Collection[float], supply: float) -> float:
    """The most that each may have, so that together they take `supply`. Infinite if there is enough for all."""
    for served, demand in enumerate(sorted(demands)):
        if (share := supply / (len(demands) - served)) < demand:
            return max(share, 0.0)
        supply -= demand
    return math.inf
