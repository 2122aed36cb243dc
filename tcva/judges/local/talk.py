"""Tells the clauses that state something from refusals, courtesies and questions.

Patterns know the usual forms, whatever their topic. A classifier weighs them with the clause's meaning, and so also
knows wordings that no pattern foresaw.
"""

import re
from enum import Enum, auto

import numpy as np

from tcva.judges.local import phrasing
from tcva.judges.local.calibration import FITTED
from tcva.judges.local.graph import Array
from tcva.judges.local.networks import Embedding
from tcva.judges.local.words import IDENTIFIER, Wording

_WEIGHTS = np.array(FITTED.talk_weights)
# In words that carry meaning. Past this, the topic drowns the tone, and only the form tells.
_LONGEST_TALK = 7
_SHORTEST_FACT = 4
# A claim that is set aside goes unchecked, so without the form of talk the classifier must be this many times surer.
_BENEFIT_OF_DOUBT = 2


class Talk(Enum):
    """A clause that claims nothing."""

    COURTESY = auto()
    REFUSAL = auto()


def statement_in(sentence: str, embedding: Embedding) -> str | Talk:
    """What is left of a plain sentence without the talk around it, or the kind of talk if nothing is left."""
    clauses = _telling_clauses(phrasing.BEFORE_CONTACT.sub("", sentence))
    kept: list[str] = []
    # A condition, a label or a lone word says nothing by itself, and shares the fate of what follows it.
    waiting: list[str] = []
    kind, refusing = Talk.COURTESY, False
    for place, whole in enumerate(clauses):
        clause = phrasing.PREAMBLE.sub("", phrasing.TURN.sub("", whole))
        is_last, is_specific = place == len(clauses) - 1, _has_specifics(clause)
        leans = not is_last and phrasing.LEANS.search(clause) and not _has_form(clause)
        # What follows a refusal explains it, until the sentence turns.
        refusing = refusing and not phrasing.TURN.match(whole) and not is_specific
        talk = None if refusing or leans else _talk_in(clause, embedding, follows_statement=bool(kept))
        if refusing or talk is Talk.REFUSAL:
            kind, refusing, waiting = Talk.REFUSAL, True, []
        elif talk is None and (kept or waiting or not _is_addressee(clauses, place)):
            waiting.append(whole if kept or waiting else clause)
            if is_last or is_specific or (not leans and (kept or " " in clause.strip())):
                kept, waiting = kept + waiting, []
    statement = "".join(kept).strip(" ,;:—–-")
    return statement if Wording(statement).content else kind


def talk_signals(clause: str, embedding: Embedding) -> Array:
    """The clause's meaning, whether it has the form of a refusal or a courtesy, and how much it says."""
    clause = clause.strip(" ,;:!.—–-").removeprefix("and ")
    wording = Wording(clause)
    forms = [
        phrasing.REFUSAL.search(clause),
        phrasing.COURTESY.match(clause),
        phrasing.SPEAKER.search(clause),
        phrasing.REMARK.match(clause),
    ]
    marks = [float(bool(form)) for form in (*forms, wording.names, wording.negated)]
    return np.concatenate([embedding.embed(clause), marks, [np.log1p(len(wording.content))]])


def impersonal_clauses(sentence: str) -> list[str]:
    """The clauses that nothing in their form marks as talk."""
    return [each for each in _clauses(sentence) if not (_has_form(each) or phrasing.SPEAKER.search(each))]


def _talk_in(clause: str, embedding: Embedding, *, follows_statement: bool) -> Talk | None:
    wording = Wording(clause)
    refuses, is_polite = phrasing.REFUSAL.search(clause), phrasing.COURTESY.match(clause)
    if (phrasing.OFFERS.search(clause) or phrasing.INSTRUCTS.match(clause)) and not refuses:
        return None
    if _has_specifics(clause):
        return Talk.REFUSAL if refuses else Talk.COURTESY if is_polite and phrasing.ONLY_REFERS.match(clause) else None
    if refuses and phrasing.ADMITS_IGNORANCE.search(clause):
        return Talk.REFUSAL
    if phrasing.FORMULA.match(clause) and not refuses:
        return Talk.COURTESY
    if len(wording.content) > _LONGEST_TALK:
        return Talk.REFUSAL if refuses else Talk.COURTESY if is_polite else None
    if not (refuses or is_polite) and _is_plainly_told(wording, follows_statement):
        return None
    if not wording.content and len(wording.tokens) < 2:
        return Talk.COURTESY
    statement, courtesy, refusal = np.exp(_WEIGHTS[:, :-1] @ talk_signals(clause, embedding) + _WEIGHTS[:, -1])
    if not is_polite and phrasing.DESCRIBES.match(clause):
        courtesy = 0
    if statement * (1 if refuses or is_polite else _BENEFIT_OF_DOUBT) > courtesy + refusal:
        return None
    return Talk.COURTESY if courtesy > refusal else Talk.REFUSAL


def _is_plainly_told(clause: Wording, follows_statement: bool) -> bool:
    """Whether to trust the form alone: the classifier takes any sentence about feelings for sympathy."""
    if clause.numbers and "I" not in clause.tokens:
        return True
    if follows_statement and not phrasing.SPEAKER.search(clause.text):
        return True
    is_talkative = phrasing.REMARK.match(clause.text) or phrasing.PERSONS.search(clause.text)
    return len(clause.content) >= _SHORTEST_FACT and not is_talkative


def _telling_clauses(sentence: str) -> list[str]:
    """The sentence's clauses, up to where it begins to ask."""
    if told := phrasing.TELLS_BY_ASKING.match(sentence):
        return _clauses(sentence[told.end() :].rstrip("?"))
    clauses = _clauses(sentence)
    if not sentence.rstrip("\"') ").endswith("?"):
        return clauses
    first = next((place for place, clause in enumerate(clauses) if phrasing.ASKS.match(clause)), 0)
    return [] if phrasing.SETS_THE_SCENE.match(sentence) else clauses[:first]


def _has_form(clause: str) -> bool:
    return bool(phrasing.REFUSAL.search(clause) or phrasing.COURTESY.match(clause) or phrasing.FORMULA.match(clause))


def _is_addressee(clauses: list[str], place: int) -> bool:
    """A name after a greeting. After "Yes," it is the answer."""
    after_talk = place > 0 and not clauses[place - 1].lower().startswith(("yes", "no,", "sure", "well"))
    return after_talk and bool(phrasing.ADDRESSEE.fullmatch(clauses[place]))


def _clauses(sentence: str) -> list[str]:
    ends = [gap.end() for gap in phrasing.CLAUSE_BREAK.finditer(sentence)]
    return [sentence[start:end] for start, end in zip([0, *ends], [*ends, len(sentence)], strict=True)]


def _has_specifics(clause: str) -> bool:
    return bool(IDENTIFIER.search(clause) or re.search(r"\d", clause))
