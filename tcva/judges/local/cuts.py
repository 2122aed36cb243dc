"""The values at which one verdict ends and the next begins. docs/local-judge.md says how they were chosen."""

from bisect import bisect
from collections.abc import Sequence

from tcva.verdicts import Verdict

RISK_CUTS = (0.2, 0.5, 0.9, 0.95)
"""The risks at which `mostly`, `partial`, `minor` and `none` begin."""
UNREAD_ALLOWANCE = 1.0
"""Taken off the log-odds of a fault where only part of the evidence was read, as the rest may back the claim."""
DISTANCE_CUTS = (0.647, 0.762, 0.847, 0.955)
"""Likewise, for a statement's distance from the question."""
SCREEN_THRESHOLD = 0.5
"""The faithfulness `doubt` from which the screen counts an answer as doubtful."""


def grade(value: float, cuts: Sequence[float]) -> Verdict:
    return list(Verdict)[bisect(cuts, value)]
