"""Decides what share of the answers that the screen doubts, and of those that it passes, goes to the LLM."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from sidecar.config.policy import Policies
from tcva.judges.settings import JudgeSettings

_MOST_SENT = 0.2
"""The share of a series' answers that may go to the LLM in the long run, or twice `audit_rate` if that is more."""
_CALM_PART, _EARNED_PART = 0.75, 0.97
_FIRST_CREDIT, _MOST_CREDIT = 10.0, 1000.0
_LEAST_SUSPICION = 2.0
_LEARNING = 0.005


class Shares(NamedTuple):
    passed: float
    doubted: float


@lru_cache(maxsize=256)
def stages(settings: JudgeSettings) -> tuple[JudgeSettings | None, JudgeSettings]:
    """The screen, if there is one, and the judge that the rates rest on.

    With no audit nothing could correct the screen, so the two then act as one judge.
    """
    return settings.split() if settings.screen and settings.audit_rate else (None, settings)


def judges_in_use(policies: Policies) -> set[JudgeSettings]:
    return {stage for settings in policies.judges() for stage in stages(settings) if stage}


@dataclass(slots=True)
class Screening:
    """Of one series. What it saves while calm is credit, which sends every answer while it is under suspicion."""

    doubted_share: float = 0.04
    credit: float = _FIRST_CREDIT

    def shares(self, doubted: bool, audit_rate: float, suspicion: float) -> Shares:
        """The chances for the next answer. They do not depend on `doubted`, which only counts towards later ones."""
        most = max(_MOST_SENT, 2 * audit_rate)
        if suspicion >= _LEAST_SUSPICION and self.credit > _FIRST_CREDIT:
            shares = Shares(1.0, 1.0)
        else:
            spare = (most * _CALM_PART - audit_rate) * (self.credit > 0)
            shares = Shares(audit_rate, min(audit_rate + spare / max(self.doubted_share, 1e-6), 1.0))
        self.credit = min(self.credit + most * _EARNED_PART - shares[doubted], _MOST_CREDIT)
        self.doubted_share += (doubted - self.doubted_share) * _LEARNING
        return shares
