"""One draw for review: a fixed list of answers from a fixed period, and what their labels say about that period."""

import random
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, Literal, Self

import numpy as np
from msgspec import Struct

from sidecar.core.time import iso_time
from tcva.correction import flagged_part, judge_accuracy, labels_to_halve, true_rate
from tcva.estimates import Estimate, estimate, mean_of

Review = Literal["right", "wrong", "unsure"]

FEWEST_LABELS = 10


class Drawn(Struct, frozen=True, array_like=True):
    id: str
    content: str
    """Its `content_key`. Equal exchanges share one label."""
    flagged: bool
    weight: float
    priority: float


class ReviewDraw(Struct, frozen=True, array_like=True):
    since: float
    until: float
    flagged: list[float]
    """The `tcva.estimates.SUMS` of the judge's own flags in the period."""
    answers: list[Drawn]
    """In the order in which they are shown."""

    @classmethod
    def of(cls, since: float, until: float, flagged: list[float], answers: Sequence[Drawn], rng: random.Random) -> Self:
        """Each kind stays in the order of its priorities. They are mixed at random, so a place reveals no verdict."""
        part = float(flagged_part(estimate(flagged).value))
        clocks, places = {True: 0.0, False: 0.0}, {}
        for each in sorted(answers, key=lambda each: each.priority):
            clocks[each.flagged] += rng.expovariate(part if each.flagged else 1 - part)
            places[each] = clocks[each.flagged]
        return cls(since, until, flagged, sorted(places, key=places.__getitem__))

    def counted(self, reviews: Mapping[str, Review], flagged: bool) -> list[Drawn]:
        """One kind's answers up to the first that nobody has looked at, since only those are a random sample."""
        own = (each for each in self.answers if each.flagged == flagged)
        return list(takewhile(lambda each: each.content in reviews, own))

    def wrong_share(self, reviews: Mapping[str, Review], flagged: bool) -> Estimate:
        counted = self.counted(reviews, flagged)
        labelled = [each for each in counted if reviews[each.content] != "unsure"]
        # An answer was drawn with the chance min(1, weight * the highest priority drawn). This undoes that chance.
        weights = [max(each.weight, 1 / counted[-1].priority) for each in labelled]
        return mean_of(np.array([reviews[each.content] == "wrong" for each in labelled], float), np.array(weights))

    def findings(self, reviews: Mapping[str, Review]) -> dict[str, Any] | None:
        """None until there are enough labels to say anything."""
        figures = estimate(self.flagged), self.wrong_share(reviews, True), self.wrong_share(reviews, False)
        if (rate := true_rate(*figures)).answers < FEWEST_LABELS:
            return None
        named = dict(zip(("flagged", "wrong_if_flagged", "wrong_if_passed"), figures, strict=True))
        named |= {"true_rate": rate, "judge_accuracy": judge_accuracy(*figures)}
        period = {"since": iso_time(self.since), "until": iso_time(self.until)}
        return period | {name: each.to_json() for name, each in named.items()} | {"to_halve": labels_to_halve(*figures)}
