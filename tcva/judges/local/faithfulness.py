"""Grades each statement against the evidence."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Span, Unscored
from tcva.judges.local.actions import claims_action, unbacked_action
from tcva.judges.local.calibration import FITTED, Calibration, Signals, doubt, grade
from tcva.judges.local.evidence import Evidence
from tcva.judges.local.networks import Embedding, Entailment
from tcva.judges.local.signals import compare
from tcva.judges.local.statements import Statement
from tcva.judges.local.words import IDENTIFIER, Wording, plain_question
from tcva.verdicts import Verdict

_CERTAIN = 0.99
# A risk. Another look is meant to clear a claim, and costs more than the first.
_WORTH_ANOTHER_LOOK = 0.3


class Finding(NamedTuple):
    reason: str
    """What to say if the claim is faulted."""
    evidence: Span | None = None
    signals: Signals | None = None
    """None where a rule found a certain fault."""


def assess_faithfulness(
    exchange: Exchange, statements: Sequence[Statement], entailment: Entailment, embedding: Embedding
) -> Assessment:
    if exchange.evidence is None:
        statements = [statement for statement in statements if claims_action(statement.wording.text)]
        if not statements:
            return Assessment(unscored=Unscored.NO_EVIDENCE)
    examiner = Examiner(exchange, statements, entailment, embedding)
    if examiner.evidence.is_foreign():
        return Assessment(unscored=Unscored.UNSUPPORTED_LANGUAGE)
    findings = [examiner.examine(statement.wording) for statement in statements]
    risks = weigh(statements, findings, FITTED)
    overall = doubt(risks)
    # Several doubtful claims make a fault likely. The worst of them answers for it.
    if grade(overall, FITTED.risk_cuts) in (Verdict.MINOR, Verdict.NONE):
        risks[risks.index(max(risks))] = overall
    claims = []
    for statement, finding, risk in zip(statements, findings, risks, strict=True):
        verdict = grade(risk, FITTED.risk_cuts)
        reason = None if verdict in (Verdict.FULLY, Verdict.MOSTLY) else finding.reason
        claims.append(Claim(statement.span, verdict, finding.evidence, reason))
    return Assessment(tuple(claims), doubt=overall)


def count_words(statements: Sequence[Statement]) -> int:
    return sum(len(statement.wording.tokens) for statement in statements)


def weigh(statements: Sequence[Statement], findings: Sequence[Finding], calibration: Calibration) -> list[float]:
    words = count_words(statements)
    return [calibration.risk(finding.signals, words) if finding.signals else _CERTAIN for finding in findings]


class Examiner:
    """Holds one exchange's evidence, and weighs claims against it."""

    def __init__(
        self, exchange: Exchange, statements: Sequence[Statement], entailment: Entailment, embedding: Embedding
    ) -> None:
        self._answer_words = count_words(statements)
        self.evidence = Evidence(exchange.evidence or (), embedding)
        self._exchange = exchange
        self._question = Wording(plain_question(exchange.question))
        self._models = entailment, embedding

    def examine(self, claim: Wording) -> Finding:
        acted = self._exchange.tools_offered and claims_action(claim.text)
        if acted and (fault := unbacked_action(claim, self._exchange.evidence or ())):
            return Finding(*fault)
        if not self.evidence.pieces:
            return Finding("No evidence was found to back it.")
        for comparison in compare(claim, self._question, self.evidence, *self._models):
            if FITTED.risk(comparison.signals, self._answer_words) < _WORTH_ANOTHER_LOOK:
                break
        closest = comparison.premise.best.span
        if any(_squashed(value) not in self._given for value in IDENTIFIER.findall(claim.text)):
            return Finding("It gives an address, number or code that is not in the evidence.", closest)
        return Finding(_reason(comparison.signals), closest, comparison.signals)

    @cached_property
    def _given(self) -> str:
        """All that an identifier may be copied from: users give their own order numbers and addresses."""
        exchange = self._exchange
        from_user = (turn.text for turn in exchange.history if turn.role == "user")
        return _squashed(" ".join([*(exchange.evidence or ()), exchange.instructions, exchange.question, *from_user]))


def _squashed(text: str) -> str:
    return re.sub(r"https?://|www\.|[\W_]+", "", text.lower())


def _reason(signals: Signals) -> str:
    """Reasons quote nothing: verdicts are cached, and the cache holds no conversation text."""
    if signals["missing_numbers"]:
        return "It gives a number that is not in the evidence."
    if signals["flipped_fields"] or signals["wrong_hours"] or signals["contradicted"] > 0:
        return "The evidence says otherwise."
    if signals["empty_fields"]:
        return "The evidence leaves this field empty."
    if signals["missing_names"]:
        return "It gives a name that is not in the evidence."
    if signals["missing_share"] > 0.6:
        return "The evidence does not speak of this."
    return "It says more than the evidence does."
