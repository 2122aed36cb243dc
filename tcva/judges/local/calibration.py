"""The fitted numbers, which turn signals into verdicts. scripts/fit_local_judge.py writes them."""

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from importlib.resources import files

import msgspec

from tcva.verdicts import Verdict

Signals = Mapping[str, float]

# In words of statements. Between the two, the short-answer model fades out.
_SHORT_ANSWER, _LONG_ANSWER = 30, 70
_WORST = 3
FAULT = 0.7
"""The risk that rules give a fault. It must be graded `minor`."""


class Logistic(msgspec.Struct, frozen=True):
    bias: float
    weights: dict[str, float]

    def __call__(self, signals: Signals) -> float:
        return 1 / (1 + math.exp(-self.bias - sum(weight * signals[name] for name, weight in self.weights.items())))


class Calibration(msgspec.Struct, frozen=True):
    any_answer: Logistic
    """Fitted on RAGTruth, where long sentences merge and reword passages, and entailment alone often errs."""
    short_answer: Logistic
    """Fitted on BEGIN, where replies are short and entailment can be trusted."""
    risk_cuts: list[float]
    """The risks at which `mostly`, `partial`, `minor` and `none` begin."""
    relevance_cuts: list[float]
    """Likewise, for a statement's distance from the question."""
    talk_weights: list[list[float]]
    """For a statement, a courtesy and a refusal: the weight of each talk signal, and the bias."""

    def risk(self, signals: Signals, answer_words: int) -> float:
        """How likely it is, from 0 to 1, that annotators would mark the statement as unsupported."""
        brevity = _fade(answer_words, _SHORT_ANSWER, _LONG_ANSWER)
        floor = FAULT + 0.25 * brevity if _is_plainly_wrong(signals) else 0
        return max(self.any_answer(signals), self._in_short_answer(signals, brevity), floor)

    def _in_short_answer(self, signals: Signals, brevity: float) -> float:
        entailed, contradicted = signals["entailed"], signals["contradicted"]
        adds_a_value = signals["missing_item"] or (signals["has_data"] and signals["missing_numbers"])
        is_faulty = contradicted > 1 or (entailed < 2 and adds_a_value)
        # Dialogue annotators punish new words, but a clear paraphrase is no fault. Of terse fields the model is
        # seldom sure, even when every value is right.
        from_fields = signals["data_share"] == 1 and not is_faulty
        risk = self.short_answer(signals) * brevity * _fade(entailed, *((-1.5, 2) if from_fields else (0.5, 3.5)))
        # A related claim that merely lacks support is `minor`.
        if contradicted < 0 and (signals["missing_share"] < 0.6 or signals["missing_rarity"] < 1):
            risk = min(risk, FAULT)
        return max(risk, FAULT * brevity) if is_faulty else risk


def _fade(value: float, start: float, end: float) -> float:
    """1 up to `start`, and 0 from `end`."""
    return min(max((end - value) / (end - start), 0), 1)


def _is_plainly_wrong(signals: Signals) -> bool:
    """Faults that count in an answer of any length. The labelled sets hold too few of them to learn from."""
    is_simple = signals["length"] < math.log(6.5) or signals["outside_best"] < 0.35
    adds_a_thing = signals["length"] < math.log(5.5) and signals["missing_rarity"] > 0.5
    is_invented = signals["entailed"] < -6.5 and (signals["missing_share"] >= 0.65 or adds_a_thing)
    # Words about JSON are new by nature.
    is_invented = is_invented and not signals["has_data"]
    return bool(is_invented or signals["wrong_hours"] or (is_simple and signals["contradicted"] > 4))


def doubt(risks: Sequence[float]) -> float:
    """The chance that one of the worst few statements is unsupported. Many slight risks do not add up to a fault."""
    return 1 - math.prod(1 - risk for risk in sorted(risks)[-_WORST:])


def grade(value: float, cuts: Sequence[float]) -> Verdict:
    return list(Verdict)[bisect(cuts, value)]


FITTED = msgspec.json.decode(files(__package__).joinpath("fitted.json").read_bytes(), type=Calibration)
