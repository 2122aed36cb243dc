"""Grades how closely each statement keeps to the question."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Unscored
from tcva.judges.local.cuts import DISTANCE_CUTS, grade
from tcva.judges.local.runtime.networks import Embedding
from tcva.judges.local.text.language import is_foreign
from tcva.judges.local.text.numbers import read_quantities
from tcva.judges.local.text.statements import Statement
from tcva.judges.local.text.words import Wording, plain, plain_question
from tcva.sentences import split_sentences
from tcva.verdicts import Verdict

_FOLLOWS_UP = re.compile(
    r"\b(?:its?|that|this|those|these|they|them|their|he|she|him|her|ones?|else|same|instead|more|(?:what|how) about)\b"
    r"|^(?:and|but|or|so|also)\b|\bthere\W*$",
    re.IGNORECASE,
)
_ASKS_FOR_NUMBER = re.compile(
    r"\b(?:how (?:much|many|long|old|far|often|big|soon)|when|time|price|cost)\b", re.IGNORECASE
)
_ASKS_FOR_NAME = re.compile(r"\b(?:who|where|which|when|name)\b", re.IGNORECASE)
_REASONS = {Verdict.MINOR: "Only loosely related to the question.", Verdict.NONE: "Unrelated to the question."}


def assess_relevance(
    exchange: Exchange, statements: Sequence[Statement], embedding: Embedding, is_talk: Callable[[str], bool]
) -> Assessment:
    if is_foreign(exchange.question):
        return Assessment(unscored=Unscored.UNSUPPORTED_LANGUAGE)
    if not (readings := _readings(exchange, is_talk)):
        return Assessment(unscored=Unscored.NO_QUESTION)
    claims = []
    for statement, distance in zip(statements, distances(readings, statements, embedding), strict=True):
        verdict = grade(distance, DISTANCE_CUTS)
        if verdict is not Verdict.FULLY and _is_bare_answer(statement.wording, readings[0]):
            verdict = Verdict.MOSTLY
        claims.append(Claim(statement.span, verdict, reason=_REASONS.get(verdict)))
    return Assessment(tuple(claims))


def distances(readings: Sequence[str], statements: Sequence[Statement], embedding: Embedding) -> list[float]:
    """For each statement, from 0 for the question's very meaning to about 1 for an unrelated one."""
    asked = [embedding.embed(reading) for reading in readings]
    said = [embedding.embed(statement.wording.text) for statement in statements]
    total = np.sum(said, axis=0)
    found = []
    for vector in said:
        direct = max(float(vector @ question) for question in asked)
        # "Stir for a minute" is far from "How do I make ghee?", but close to the rest of an answer that is not.
        rest = (total - vector) / max(float(np.linalg.norm(total - vector)), 1e-6)
        through_rest = max(float(vector @ rest), 0) * max(0, *(float(rest @ question) for question in asked))
        found.append((1 - direct) * (1 - through_rest))
    return found


def _is_bare_answer(statement: Wording, question: str) -> bool:
    """A bare "6 euros" or "Maria Lund" has no topic to compare, yet may be the kind of thing that was asked for."""
    if len(statement.content) > 4:
        return False
    if any(read_quantities(statement.text)):
        return bool(_ASKS_FOR_NUMBER.search(question))
    return all(word[0].isupper() for word in statement.content.values()) and bool(_ASKS_FOR_NAME.search(question))


def _readings(exchange: Exchange, is_talk: Callable[[str], bool]) -> list[str]:
    """The ways to read the question: whole, by each part that asks, and after the turns that it leans on."""
    question = plain_question(exchange.question)
    parts = [question[start:end] for start, end in split_sentences(question)]
    wording = Wording(question)
    small_talk = len(wording.tokens) < 8 and "?" not in question and is_talk(question)
    readings = [] if small_talk else [question, *[part for part in parts if part.endswith("?")][-3:]]
    was_asked = any(turn.role == "assistant" and turn.text.rstrip().endswith("?") for turn in exchange.history[-1:])
    if small_talk or len(wording.tokens) <= 3 or _FOLLOWS_UP.search(question) or (was_asked and "?" not in question):
        for count in (1, 2, 4):
            if turns := exchange.history[-count:]:
                readings.append(" ".join([*(plain(turn.text[-300:]) for turn in turns), question]))
    return list(dict.fromkeys(readings))
