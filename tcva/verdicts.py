"""The five verdicts, and the tally that counts them."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Self


class Verdict(StrEnum):
    """How well a claim meets a criterion, from best to worst."""

    FULLY = "fully"
    MOSTLY = "mostly"
    PARTIAL = "partial"
    MINOR = "minor"
    NONE = "none"


WEIGHTS = (1.0, 0.9, 0.7, 0.3, 0.0)
RANK: dict[str, int] = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Tally(NamedTuple):
    """How many of an answer's claims got each verdict. A score depends on nothing else."""

    fully: int = 0
    mostly: int = 0
    partial: int = 0
    minor: int = 0
    none: int = 0

    @classmethod
    def of(cls, verdicts: Iterable[str]) -> Self:
        counts = [0] * len(RANK)
        for verdict in verdicts:
            if verdict not in RANK:
                raise ValueError(f"unknown verdict {verdict!r}: use one of {', '.join(Verdict)}")
            counts[RANK[verdict]] += 1
        return cls(*counts)

    def hallucinated(self, line: Verdict = Verdict.MINOR) -> bool:
        """Whether any claim got the verdict `line` or a worse one."""
        return any(self[RANK[line] :])

    def nonzero(self) -> dict[str, int]:
        return {verdict: count for verdict, count in zip(self._fields, self, strict=True) if count}
