"""Writes what the checker reads about a statement: a premise, the statement, and a mark on each of its words.

The marks tell the model what it is bad at finding out: whether a word is anywhere in the evidence, and whether a number
follows by arithmetic. Training and judging both go through this module.
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from tcva.exchange import Exchange
from tcva.judges.local.fit import FitMeter, Fitted
from tcva.judges.local.retrieval import Evidence, Premise
from tcva.judges.local.text.arithmetic import chance_of_match, restates
from tcva.judges.local.text.numbers import BARE, CLOCK, DATE, DAY, Quantity, read_quantities
from tcva.judges.local.text.statements import Statement
from tcva.judges.local.text.words import Wording, content_words, plain_question, stem

_USER_WORDS = 75
_REMEMBERED_NUMBERS = 6
_MAX_NUMBERS = 12
"""Of one statement. Further ones are looked up, but not worked out."""
_SURE, _LIKELY = 0.15, 0.45
"""Chances of a match by accident."""


class Mark(IntEnum):
    """The adapter has a vector for each. Their order is part of its weights."""

    NONE = 0
    LEAD_IN = 1
    WORD_IN_PREMISE = 2
    WORD_IN_EVIDENCE = 3
    WORD_FROM_USER = 4
    WORD_NEW = 5
    NUMBER_IN_PREMISE = 6
    NUMBER_IN_EVIDENCE = 7
    NUMBER_FROM_USER = 8
    NUMBER_WORKED_OUT = 9
    NUMBER_LIKELY_WORKED_OUT = 10
    NUMBER_BY_CHANCE = 11
    NUMBER_NEW = 12


class MarkedText(NamedTuple):
    text: str
    marks: Sequence[tuple[int, int, int]] = ()
    """The start, end and mark of stretches of the text. Where they overlap, the later one counts."""


class Pair(NamedTuple):
    premise: Premise
    user_text: str
    statement: MarkedText
    fits: list[Fitted]

    @property
    def has_new_number(self) -> bool:
        return any(mark in (Mark.NUMBER_BY_CHANCE, Mark.NUMBER_NEW) for *_, mark in self.statement.marks)

    @property
    def worked_out_numbers(self) -> list[str]:
        text, marks = self.statement
        wanted = (Mark.NUMBER_WORKED_OUT, Mark.NUMBER_LIKELY_WORKED_OUT)
        return [text[start:end] for start, end, mark in marks if mark in wanted]


class PairWriter:
    """Holds one exchange's evidence. Give it the statements in order: a sum may build on an earlier one."""

    def __init__(self, exchange: Exchange) -> None:
        self.evidence = Evidence(exchange.evidence or ())
        turns = [*(turn.text for turn in exchange.history if turn.role == "user"), exchange.question]
        self._from_user = Wording(" ".join(map(plain_question, turns[-8:])))
        self._question = Wording(_shortened(" ".join(map(plain_question, turns[-2:]))))
        self._user_numbers = list(read_quantities(self._from_user.text))[::-1]
        self._earlier_numbers: list[Quantity] = []
        self._meter = FitMeter(self._question.text, self.evidence.rarity)

    def write(self, statement: Statement) -> Pair:
        said = statement.wording
        premise = self.evidence.premise(Wording(f"{statement.lead_in} {said.text}"), self._question)
        numbers = self._mark_numbers(said.text, premise)
        marks = [*self._mark_words(said.text, premise), *((each.start, each.end, numbers[each]) for each in numbers)]
        lead_in = f"{statement.lead_in} ".lstrip()
        marks = [(start + len(lead_in), end + len(lead_in), mark) for start, end, mark in marks]
        marked = MarkedText(lead_in + said.text, [(0, len(lead_in), Mark.LEAD_IN), *marks])
        user_text = self._question.text and f"The user said: {self._question.text}"
        return Pair(premise, user_text, marked, self._meter.measure(marked.text, premise.context))

    def _mark_words(self, text: str, premise: Premise) -> Iterator[tuple[int, int, int]]:
        sources = (
            ({root for piece in premise.pieces for root in piece.wording.stems}, Mark.WORD_IN_PREMISE),
            (self.evidence.places, Mark.WORD_IN_EVIDENCE),
            (self._from_user.content, Mark.WORD_FROM_USER),
        )
        for word in content_words(text):
            yield *word.span(), next((mark for roots, mark in sources if stem(word["token"]) in roots), Mark.WORD_NEW)

    def _mark_numbers(self, text: str, premise: Premise) -> dict[Quantity, Mark]:
        wanted = list(read_quantities(text))
        in_premise = (
            [each for piece in premise.pieces for each in read_quantities(piece.wording.text)] if wanted else []
        )
        marks = {each: self._look_up(each, text, premise.text, in_premise) for each in wanted}
        unknown = [each for each in wanted if marks[each] == Mark.NUMBER_NEW][:_MAX_NUMBERS]
        # Twice, since a total may stand before the parts that it is the sum of.
        for target in unknown * min(len(unknown), 2):
            if marks[target] != Mark.NUMBER_WORKED_OUT:
                near = [*_backed(marks, but=target), *self._user_numbers, *self._earlier_numbers]
                marks[target] = _worked_out(target, near, in_premise)
        self._earlier_numbers = [*_backed(marks), *self._earlier_numbers][:_REMEMBERED_NUMBERS]
        return marks

    def _look_up(self, target: Quantity, text: str, premise: str, in_premise: list[Quantity]) -> Mark:
        if _is_among(target, in_premise, text, premise):
            return Mark.NUMBER_IN_PREMISE
        if _is_among(target, self._user_numbers, text, self._from_user.text):
            return Mark.NUMBER_FROM_USER
        # One that the premise has in another unit is left to be worked out.
        is_elsewhere = _key(target) in self._evidence_numbers and _key(target) not in map(_key, in_premise)
        return Mark.NUMBER_IN_EVIDENCE if is_elsewhere else Mark.NUMBER_NEW

    @cached_property
    def _evidence_numbers(self) -> set[tuple[str, float]]:
        return {_key(each) for piece in self.evidence.pieces for each in read_quantities(piece.wording.text)}


def _key(quantity: Quantity) -> tuple[str, float]:
    return quantity.kind, quantity.value


def _is_among(target: Quantity, given: list[Quantity], text: str, given_text: str) -> bool:
    if target.kind in (DATE, CLOCK):
        cycles = ((each, DAY // 2 if each.is_rough or target.is_rough else DAY) for each in given)
        if any(each.kind == target.kind and (each.value - target.value) % cycle == 0 for each, cycle in cycles):
            return True
        # "The 14th" or "9 to 5" leaves out the month, or the half of the day.
        digits = re.search(r"\d+", text[target.start : target.end])
        return bool(digits) and any(each.kind == BARE and each.number == int(digits[0]) for each in given if digits)
    if any(map(target.copies, given)):
        return True
    return target.kind == BARE and bool(re.search(rf"(?<![\d.]){target.number:g}(?!\d)", given_text))


def _worked_out(target: Quantity, near: list[Quantity], in_premise: list[Quantity]) -> Mark:
    if any(restates(target, each) for each in (*near, *in_premise)):
        return Mark.NUMBER_WORKED_OUT
    chance = chance_of_match(target, near, in_premise)
    if chance is None:
        return Mark.NUMBER_NEW
    if chance > _LIKELY:
        return Mark.NUMBER_BY_CHANCE
    return Mark.NUMBER_WORKED_OUT if chance <= _SURE else Mark.NUMBER_LIKELY_WORKED_OUT


def _backed(marks: dict[Quantity, Mark], but: Quantity | None = None) -> list[Quantity]:
    return [each for each, mark in marks.items() if mark < Mark.NUMBER_BY_CHANCE and each != but]


def _shortened(text: str) -> str:
    words = text.split()
    return " ".join(
        words if len(words) <= _USER_WORDS else [*words[: _USER_WORDS // 3], *words[-_USER_WORDS * 2 // 3 :]]
    )
