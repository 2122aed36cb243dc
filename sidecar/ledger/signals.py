"""The figures that are followed over time. Each gives an answer a value from 0 to 1."""

from typing import Literal, NamedTuple

import numpy as np

from sidecar.core.arrays import Floats, Ints
from tcva.criteria import FAITHFULNESS
from tcva.scoring import score_tallies
from tcva.verdicts import RANK, Verdict


class Signal(NamedTuple):
    name: Literal["hallucinated", "score", "refused"]
    criterion: str = ""

    def loss(self, answers: Floats, total: Floats) -> Floats:
        """The total turned so that more is worse."""
        return answers - total if self.name == "score" else total

    def order(self) -> tuple[int, bool, str]:
        return (
            ("hallucinated", "score", "refused").index(self.name),
            self.criterion != FAITHFULNESS.name,
            self.criterion,
        )

    def to_json(self) -> dict[str, str | None]:
        return {"signal": self.name, "criterion": self.criterion or None}


HALLUCINATED, REFUSED = Signal("hallucinated"), Signal("refused")


def losses(tallies: Ints, lens: float | Verdict) -> Floats:
    if isinstance(lens, Verdict):
        return np.asarray(tallies[:, RANK[lens] :].any(axis=1), dtype=np.float64)
    return np.clip(1 - score_tallies(tallies, lens), 0, 1)
