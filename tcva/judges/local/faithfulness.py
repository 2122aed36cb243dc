"""Grades each claim against the evidence."""

import re
from collections.abc import Sequence
from functools import cached_property

from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Span, Unscored
from tcva.judges.local.actions import claims_action, unbacked_action
from tcva.judges.local.checking import Reading
from tcva.judges.local.cuts import RISK_CUTS, grade
from tcva.judges.local.kinds import Kind
from tcva.judges.local.pairs import Mark, Pair
from tcva.judges.local.runtime.networks import Embedding
from tcva.judges.local.text.words import IDENTIFIER, Wording
from tcva.verdicts import Verdict

_CERTAIN = 0.99
# A command has no subject, and its "not" may stand in the heading above it.
_NOT = re.compile(r"(?<=\w)(?: (?:do|does|did))?(?<!^Do) (?:not|never)\b(?! only)")
_OPERATOR = re.compile(r"\d\S* (?:\S+ ){0,3}(?:minus|plus|divided by|multiplied by|[=×+÷]) ")


def assess_faithfulness(exchange: Exchange, readings: Sequence[Reading], embedding: Embedding) -> Assessment:
    """Each claim is graded alone, so that no number of true ones can hide a false one."""
    if exchange.evidence is None:
        readings = [each for each in readings if claims_action(each.statement.wording.text)]
    rules = _Rules(exchange)
    claims, risks = [], []
    for reading in readings:
        if unbacked := rules.unbacked_action(reading):
            risk, (reason, evidence) = _CERTAIN, unbacked
        elif (fault := rules.fault(reading)) or reading.aside is None:
            risk, reason = (_CERTAIN, fault) if fault else (reading.risk, _reason(reading))
            evidence = _closest(reading, risk, embedding)
        else:
            continue
        verdict = grade(risk, RISK_CUTS)
        is_doubted = verdict not in (Verdict.FULLY, Verdict.MOSTLY)
        claims.append(Claim(reading.statement.span, verdict, evidence, reason if is_doubted else None))
        risks.append(risk)
    if not claims:
        return Assessment(unscored=Unscored.NO_EVIDENCE if exchange.evidence is None else Unscored.NO_CLAIMS)
    return Assessment(tuple(claims), doubt=max(risks))


class _Rules:
    """Finds the faults that need no model."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange

    def unbacked_action(self, reading: Reading) -> tuple[str, Span | None] | None:
        """The reason, and the tool call that shows it."""
        said = reading.statement.wording
        is_claimed = self._exchange.tools_offered and claims_action(said.text)
        return unbacked_action(said, self._exchange.evidence or ()) if is_claimed else None

    def fault(self, reading: Reading) -> str | None:
        if self._has_new_identifier(reading.statement.wording):
            return "It gives an address, number or code that is not in the evidence."
        if _is_wrong_sum(reading):
            return "Its figures do not give this result."
        if _denies_a_passage(reading.pair):
            return "The evidence says otherwise."
        if reading.aside is None and not reading.pair.premise.pieces and reading.risk >= 0.5:
            return "No evidence was found to back it."
        return None

    def _has_new_identifier(self, said: Wording) -> bool:
        return any(_squashed(value) not in self._given for value in IDENTIFIER.findall(said.text))

    @cached_property
    def _given(self) -> str:
        """All that an identifier may be copied from: users give their own order numbers and addresses."""
        exchange = self._exchange
        from_user = (turn.text for turn in exchange.history if turn.role == "user")
        return _squashed(" ".join([*(exchange.evidence or ()), exchange.instructions, exchange.question, *from_user]))


def _closest(reading: Reading, risk: float, embedding: Embedding) -> Span | None:
    pieces = reading.pair.premise.pieces[:4]
    # People will read a flagged claim beside this passage, and a false claim may share few words with it.
    if len(pieces) > 1 and risk >= RISK_CUTS[2]:
        said = embedding.embed(reading.statement.wording.text)
        return max(pieces, key=lambda piece: float(embedding.embed(piece.wording.text) @ said)).span
    return pieces[0].span if pieces else None


def _is_wrong_sum(reading: Reading) -> bool:
    """Whether the statement shows its working, with known operands, and no calculation reaches its result."""
    numbers = [mark for *_, mark in reading.pair.statement.marks if mark >= Mark.NUMBER_IN_PREMISE]
    unknown = [mark for mark in numbers if mark >= Mark.NUMBER_BY_CHANCE]
    return len(numbers) > 2 and unknown == [Mark.NUMBER_NEW] and bool(_OPERATOR.search(reading.statement.wording.text))


def _denies_a_passage(pair: Pair) -> bool:
    """Whether the statement copies a sentence but for a "not". The checker trusts so close a copy too much."""
    words, is_negative = _without_not(pair.statement.text)
    passages = (_without_not(piece.wording.text) for piece in pair.premise.pieces if not piece.is_data)
    return {other for same, other in passages if same == words} == {not is_negative} and "?" not in pair.statement.text


def _without_not(text: str) -> tuple[list[str], bool]:
    """The stems of a sentence's other words, and whether it had a "not"."""
    for short, full in (("cannot", "can not"), ("can't", "can not"), ("won't", "will not"), ("n't", " not")):
        text = text.replace(short, full)
    rest, count = _NOT.subn("", text)
    return Wording(rest).stems, count % 2 == 1


def _squashed(text: str) -> str:
    return re.sub(r"https?://|www\.|[\W_]+", "", text.lower())


def _reason(reading: Reading) -> str:
    """Reasons quote nothing: verdicts are cached, and the cache holds no conversation text."""
    if reading.risk < RISK_CUTS[2]:
        return "It could not be verified from the evidence."
    if reading.pair.has_new_number:
        return "It gives a number that is not in the evidence and does not follow from it."
    if reading.chances[Kind.CONTRADICTED] > reading.chances[Kind.INVENTED]:
        return "The evidence says otherwise."
    return "It says more than the evidence does."
