"""The limits that `tcva eval` holds a test set to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from sidecar.core.results import Outcome, Result
from sidecar.traces.skips import Skip
from tcva.criteria import FAITHFULNESS
from tcva.judgement import Unscored

_NOTHING_TO_JUDGE = {Skip.TOOL_REQUEST, Skip.INTERNAL_CALL, Skip.FILTERED, Skip.OWN_JUDGE}
_LEFT_OUT_AT_RANDOM = {"budget", "not_drawn", "overload", "inbox_full"}
"""Only the service's results have these, and the weights of the others make up for them."""
_NOT_READ = {Unscored.EVIDENCE_LOST, Unscored.UNSUPPORTED_LANGUAGE, Unscored.UNSUPPORTED_CRITERION, Unscored.TOO_LONG}
_ROUNDING = 1e-9


def why_lost(outcome: str, reason: str | None, unscored: Iterable[str | None]) -> str | None:
    """Why an exchange that could have been a bad answer has no verdicts. None if it has, or if it is no answer."""
    if outcome != Outcome.JUDGED:
        return None if reason in _NOTHING_TO_JUDGE | _LEFT_OUT_AT_RANDOM else reason or outcome
    return next((each for each in unscored if each in _NOT_READ), None)


class Gate:
    def __init__(self, max_hallucinated: float | None, min_scores: Mapping[str, float]) -> None:
        self._max_hallucinated, self._min_scores = max_hallucinated, min_scores
        self._criteria = {*min_scores, *([FAITHFULNESS.name] if max_hallucinated is not None else [])}
        self._scores: defaultdict[str, list[float]] = defaultdict(list)
        self._hallucinated = 0
        self._lost: Counter[str] = Counter()

    def add(self, result: Result) -> None:
        unscored = (each.unscored for name, each in result.assessments.items() if name in self._criteria)
        if reason := why_lost(result.outcome, result.reason, unscored):
            self._lost[reason] += 1
        self._hallucinated += result.hallucinated
        for criterion in self._criteria:
            if (score := result.score(criterion)) is not None:
                self._scores[criterion].append(score)

    def failures(self) -> list[str]:
        """Each reason why the set does not pass. With no limit there is none."""
        found = [f"no answer has a {name} score" for name in sorted(self._criteria) if not self._scores[name]]
        if self._criteria and self._lost:
            reasons = ", ".join(f"{count} {reason}" for reason, count in self._lost.most_common())
            found.append(f"some exchanges were not judged: {reasons}")
        scored, limit = len(self._scores[FAITHFULNESS.name]), self._max_hallucinated
        if limit is not None and self._hallucinated > limit * scored + _ROUNDING:
            share = f"{self._hallucinated} of {scored} answers ({self._hallucinated / scored:.1%})"
            found.append(f"{share} are hallucinated, and the limit is {limit:.1%}")
        for name, least in self._min_scores.items():
            if (scores := self._scores[name]) and (mean := sum(scores) / len(scores)) < least - _ROUNDING:
                found.append(f"the mean {name} score is {mean:.3f}, and the limit is {least:g}")
        return found
