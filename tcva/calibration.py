"""Finds the temperature whose scores best match a team's labels, or that the labels cannot tell."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from tcva.agreement import Ranking, Statistic, estimate, share
from tcva.estimates import Floats
from tcva.scoring import score_tallies
from tcva.temperature import DEFAULT
from tcva.verdicts import Tally

TEMPERATURES = tuple(step / 10 for step in range(1, 11))
FEWEST_ANSWERS = 30
FOLDS, REPEATS = 5, 10


class Agreement(Struct, frozen=True):
    temperature: float
    spearman: Statistic
    kendall: Statistic


class Calibration(Struct, frozen=True):
    agreements: tuple[Agreement, ...]
    temperature: float | None = None
    """The one to use, or None where the data cannot tell."""
    reason: str | None = None
    """Why the data cannot tell."""
    as_good: tuple[float, ...] = ()
    """The temperatures that a paired bootstrap cannot tell from it."""
    held_out_spearman: float | None = None
    """What choosing a temperature this way achieves on answers that had no part in the choice."""


class Detection(Struct, frozen=True):
    """How well "hallucinated" finds the answers labelled so. No temperature changes it."""

    labelled: int
    flagged: int
    precision: Statistic
    recall: Statistic


def calibrate(tallies: Sequence[Tally], labels: Sequence[float]) -> Calibration:
    """Higher labels are better, on any scale. Raises ValueError unless each label has a tally with claims."""
    if not tallies or len(tallies) != len(labels) or not all(map(any, tallies)) or not np.isfinite(labels).all():
        raise ValueError("calibration needs answers that each have at least one verdict and a number for a label")
    rankings = [Ranking(scores, labels) for scores in score_tallies(tallies, TEMPERATURES).T]
    resampled = [ranking.resampled() for ranking in rankings]
    agreements = tuple(
        Agreement(temperature, *map(estimate, ranking.correlations(), draws.T))
        for temperature, ranking, draws in zip(TEMPERATURES, rankings, resampled, strict=True)
    )
    if len(labels) < FEWEST_ANSWERS:
        return Calibration(agreements, reason=f"it takes at least {FEWEST_ANSWERS} labelled answers with a score")
    if len(set(labels)) == 1:
        return Calibration(agreements, reason="every answer has the same label")
    best, held_out, gain = _cross_validate(rankings, len(labels))
    if not agreements[best].spearman.low > 0:
        return Calibration(agreements, reason="the scores do not clearly follow the labels at any temperature")
    leads = [np.nan_to_num(resampled[best][:, 0]) - np.nan_to_num(draws[:, 0]) for draws in resampled]
    as_good = tuple(each for each, lead in zip(TEMPERATURES, leads, strict=True) if estimate(0, lead).low <= 1e-9)
    if as_good == TEMPERATURES or gain <= 0:
        return Calibration(agreements, reason="no temperature matches the labels clearly better than the others")
    return Calibration(agreements, TEMPERATURES[best], as_good=as_good, held_out_spearman=held_out)


def detection(flagged: Sequence[bool], labelled: Sequence[bool]) -> Detection:
    hits = sum(flag and label for flag, label in zip(flagged, labelled, strict=True))
    return Detection(sum(labelled), sum(flagged), share(hits, sum(flagged)), share(hits, sum(labelled)))


def _cross_validate(rankings: Sequence[Ranking], answers: int) -> tuple[int, float, float]:
    """The ranking chosen most often, the choices' held-out Spearman, and its lead over choosing blindly."""

    def spearman(weights: np.ndarray) -> Floats:
        return np.array([ranking.correlations(weights)[0] for ranking in rankings])

    random = np.random.default_rng(0)
    # Of equals, the one nearest the default wins.
    preference = -1e-9 * abs(np.array(TEMPERATURES) - DEFAULT)
    chosen: Counter[int] = Counter()
    held_out, blind = [], []
    for _ in range(REPEATS):
        folds = random.permutation(answers) % FOLDS
        for fold in range(FOLDS):
            choice = int(np.argmax(np.nan_to_num(spearman(folds != fold)) + preference))
            chosen[choice] += 1
            if not np.isnan(tested := spearman(folds == fold)).all():
                held_out.append(np.nan_to_num(tested[choice]))
                blind.append(np.nan_to_num(tested).mean())
    folds_tested = len(held_out) or 1
    achieved = float(sum(held_out)) / folds_tested
    return chosen.most_common(1)[0][0], achieved, achieved - float(sum(blind)) / folds_tested
