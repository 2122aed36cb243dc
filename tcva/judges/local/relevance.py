"""Grades how closely each statement keeps to the question."""

from collections.abc import Sequence

from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Unscored
from tcva.judges.local.calibration import FITTED, grade
from tcva.judges.local.language import is_foreign
from tcva.judges.local.networks import Embedding
from tcva.judges.local.statements import Statement
from tcva.judges.local.talk import Talk, statement_in
from tcva.judges.local.words import Wording, plain, word_set
from tcva.sentences import split_sentences
from tcva.verdicts import Verdict

_POINTS_BACK = word_set(
    "it its that this those these they them their he she him her one ones there else same about and"
)
_QUANTITY = word_set("much many long old far often big soon when time price cost")
_REASONS = {Verdict.MINOR: "Only loosely related to the question.", Verdict.NONE: "Unrelated to the question."}


def assess_relevance(exchange: Exchange, statements: Sequence[Statement], embedding: Embedding) -> Assessment:
    if is_foreign(exchange.question):
        return Assessment(unscored=Unscored.UNSUPPORTED_LANGUAGE)
    if not (readings := _readings(exchange)):
        return Assessment(unscored=Unscored.NO_QUESTION)
    wants_quantity = not _QUANTITY.isdisjoint(Wording(readings[0].lower()).tokens)
    claims = []
    for statement, distance in zip(statements, distances(readings, statements, embedding), strict=True):
        verdict = grade(distance, FITTED.relevance_cuts)
        # A bare "6 euros" has no topic to compare, yet is the kind of thing that was asked for.
        if wants_quantity and statement.wording.numbers and len(statement.wording.content) <= 4:
            verdict = verdict if verdict is Verdict.FULLY else Verdict.MOSTLY
        claims.append(Claim(statement.span, verdict, reason=_REASONS.get(verdict)))
    return Assessment(tuple(claims))


def distances(readings: Sequence[str], statements: Sequence[Statement], embedding: Embedding) -> list[float]:
    """For each statement, from 0 for the question's very meaning to about 1 for an unrelated one."""
    asked = [embedding.embed(reading) for reading in readings]
    said = [embedding.embed(statement.wording.text) for statement in statements]
    whole = said[0] if len(said) == 1 else embedding.embed(" ".join(each.wording.text for each in statements))
    on_topic = max(float(whole @ vector) for vector in asked)
    found = []
    for vector in said:
        direct = max(float(vector @ other) for other in asked)
        # "Stir for a minute" is far from "How do I make ghee?", but close to the rest of an answer that is not.
        found.append(1 - max(direct, float(vector @ whole) * on_topic))
    return found


def _readings(exchange: Exchange) -> list[str]:
    """The ways to read the question: whole, by each part that asks, and after the turns that it leans on."""
    question = plain(exchange.question[-2000:])
    parts = [question[start:end] for start, end in split_sentences(question)]
    wording = Wording(question)
    small_talk = all(statement_in(part.rstrip("?")) is Talk.COURTESY for part in parts) and len(wording.tokens) < 6
    readings = [] if small_talk else [question, *[part for part in parts if part.endswith("?")][-3:]]
    if small_talk or len(wording.content) <= 2 or not _POINTS_BACK.isdisjoint(map(str.lower, wording.tokens)):
        for count in (1, 2, 4):
            if turns := exchange.history[-count:]:
                readings.append(" ".join([*(plain(turn.text[-300:]) for turn in turns), question]))
    return list(dict.fromkeys(readings))
