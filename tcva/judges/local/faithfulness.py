"""Grades each statement against the evidence."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Span, Unscored
from tcva.judges.local.actions import claims_action, unbacked_action
from tcva.judges.local.calibration import FITTED, grade
from tcva.judges.local.evidence import Evidence
from tcva.judges.local.networks import Embedding, Entailment
from tcva.judges.local.signals import Comparison, compare
from tcva.judges.local.statements import Statement
from tcva.judges.local.words import IDENTIFIER, Wording, plain
from tcva.verdicts import Verdict

_CERTAIN = 0.99


class Finding(NamedTuple):
    risk: float
    reason: str
    """What to say if the risk is high."""
    evidence: Span | None = None
    signals: dict[str, float] | None = None
    """What the risk was computed from, unless a rule settled it."""


def assess_faithfulness(
    exchange: Exchange, statements: Sequence[Statement], entailment: Entailment, embedding: Embedding
) -> Assessment:
    if exchange.evidence is None:
        statements = [statement for statement in statements if claims_action(statement.wording.text)]
        if not statements:
            return Assessment(unscored=Unscored.NO_EVIDENCE)
    examiner = Examiner(exchange, entailment, embedding)
    if examiner.evidence.is_foreign():
        return Assessment(unscored=Unscored.UNSUPPORTED_LANGUAGE)
    findings = [examiner.examine(statement.wording) for statement in statements]
    claims = []
    for statement, finding in zip(statements, findings, strict=True):
        verdict = grade(finding.risk, FITTED.risk_cuts)
        reason = None if verdict in (Verdict.FULLY, Verdict.MOSTLY) else finding.reason
        claims.append(Claim(statement.span, verdict, finding.evidence, reason))
    return Assessment(tuple(claims), doubt=doubt([finding.risk for finding in findings]))


def doubt(risks: Sequence[float]) -> float:
    """The chance that at least one claim is unsupported."""
    return 1 - math.prod(1 - risk for risk in risks)


class Examiner:
    """Holds one exchange's evidence, and weighs claims against it."""

    def __init__(self, exchange: Exchange, entailment: Entailment, embedding: Embedding) -> None:
        self.evidence = Evidence(exchange.evidence or (), embedding)
        self._exchange = exchange
        self._question = Wording(plain(exchange.question[-2000:]))
        self._models = entailment, embedding

    def examine(self, claim: Wording) -> Finding:
        acted = self._exchange.tools_offered and claims_action(claim.text)
        if acted and (fault := unbacked_action(claim, self._exchange.evidence or ())):
            return Finding(_CERTAIN, *fault)
        if not self.evidence.pieces:
            return Finding(_CERTAIN, "No evidence was found to back it.")
        comparison = compare(claim, self._question, self.evidence, *self._models)
        closest = comparison.premise.best.span
        if any(_squashed(value) not in self._given for value in IDENTIFIER.findall(claim.text)):
            return Finding(_CERTAIN, "It gives an address, number or code that is not in the evidence.", closest)
        return Finding(FITTED.risk(comparison.signals), _reason(comparison), closest, comparison.signals)

    @cached_property
    def _given(self) -> str:
        """All that an identifier may be copied from: users give their own order numbers and addresses."""
        exchange = self._exchange
        from_user = (turn.text for turn in exchange.history if turn.role == "user")
        return _squashed(" ".join([*(exchange.evidence or ()), exchange.instructions, exchange.question, *from_user]))


def _squashed(text: str) -> str:
    return re.sub(r"https?://|www\.|[\W_]+", "", text.lower())


def _reason(comparison: Comparison) -> str:
    """Reasons quote nothing: verdicts are cached, and the cache holds no conversation text."""
    signals = comparison.signals
    if signals["missing_numbers"]:
        return "It gives a number that is not in the evidence."
    if signals["flipped_fields"] or signals["contradicted"] > 0:
        return "The evidence says otherwise."
    if signals["empty_fields"]:
        return "The evidence leaves this field empty."
    if signals["missing_names"]:
        return "It gives a name that is not in the evidence."
    if signals["outside_premise"] > 0.6:
        return "The evidence does not speak of this."
    return "It says more than the evidence does."
