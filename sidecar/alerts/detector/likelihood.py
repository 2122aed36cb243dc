"""Log likelihood ratios for a window's mean loss, and how large they must be."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sidecar.alerts.detector.baseline import LOWEST_USUAL, SLOW_HOURS
from sidecar.alerts.detector.windows import View
from sidecar.core.arrays import Floats, Ints

_MARGIN = 1.7
"""Set by simulation, so that `false_alarm_every` holds: see benchmarks/alert_quality.py."""
_LEAST_EXCESS = 3
"""An alert needs this many lost answers beyond the usual. One conversation supplies only one."""
_LEAST_RISE = 0.01
_TINY = 1e-9


class Windows(NamedTuple):
    """Windows and what is expected of them, as arrays that broadcast together."""

    answers: Floats
    mean: Floats
    minutes: Ints
    usual: Floats
    steady: Floats
    """The loss that every answer is taken to have."""
    burstiness: Floats
    effective_sample_size: Floats
    """The number of independent answers that would carry as much information."""
    period: Floats
    smallest: Floats
    """The least rise of the mean that is worth an alert."""

    @classmethod
    def of(cls, view: View, places: Ints, answers: Floats, loss: Floats, minutes: Ints, usual: Floats) -> Self:
        baseline = view.baseline
        usual = np.clip(usual, LOWEST_USUAL, 1 - LOWEST_USUAL)
        steady, burstiness = baseline.steady[places] * usual, baseline.burstiness[places]
        hourly_variance = np.where(
            minutes < SLOW_HOURS * 60, baseline.hourly_variance[places], baseline.slow_variance[places]
        )
        effective_sample_size = answers / (
            burstiness + answers * hourly_variance * usual**2 / ((usual - steady) * (1 - usual))
        )
        period, ratio, change = view.tunings[:, places]
        smallest = np.maximum(ratio * np.minimum(usual, 1 - usual), np.maximum(change, _LEAST_RISE))
        return cls(
            answers,
            loss / np.maximum(answers, 1),
            minutes,
            usual,
            steady,
            burstiness,
            effective_sample_size,
            period,
            smallest,
        )

    def rise(self, known: Floats) -> Floats:
        """The log likelihood ratio for a rise, minus its threshold. `known` is how many answers `usual` comes from."""
        now, usual, known = self._share(self.mean), self._share(self.usual), known / self.burstiness
        both = np.clip(
            (self.effective_sample_size * now + known * usual) / (self.effective_sample_size + known + _TINY),
            _TINY,
            1 - _TINY,
        )
        evidence = self.effective_sample_size * _divergence(now, both) + known * _divergence(usual, both)
        change = self.mean - self.usual
        matters = (change >= self.smallest) & (change * self.answers >= _LEAST_EXCESS)
        return np.where(matters, evidence - self._threshold(self.period, usual) - _MARGIN, -np.inf)

    def recovery(self, level: Floats, period: float) -> Floats:
        """Like `rise`, for the mean having returned from `level` to `usual`. It errs about once in `period` minutes."""
        now, usual, level = self._share(self.mean), self._share(self.usual), self._share(level)
        evidence = self.effective_sample_size * (_divergence(now, level) - _divergence(now, usual))
        return evidence - self._threshold(period, usual)

    def _threshold(self, period: float | Floats, usual: Floats) -> Floats:
        """Each window length may raise equally many false alarms.

        Long windows are tested afresh less often, so their threshold is lower.
        """
        fresh_every = self.minutes / np.clip(self.answers * usual, 0.01, 1)
        return np.asarray(np.log(np.maximum(period / fresh_every, 100)))

    def _share(self, mean: Floats) -> Floats:
        return np.clip((mean - self.steady) / (1 - self.steady), _TINY, 1 - _TINY)


def may_have_risen(answers: Floats, loss: Floats, usual: Floats, steady: Floats) -> NDArray[np.bool_]:
    """A quick filter: the likelihood ratio is never more than chi-squared, and every threshold is over 5."""
    excess = loss - answers * usual
    return (excess >= _LEAST_EXCESS) & (excess**2 > 5 * answers * usual * (1 - usual) * (1 - steady))


def _divergence(seen: Floats, assumed: Floats) -> Floats:
    return np.asarray(seen * np.log(seen / assumed) + (1 - seen) * np.log((1 - seen) / (1 - assumed)))
