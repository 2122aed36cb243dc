"""Measures how a statement stands to the evidence."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

from tcva.judges.local.evidence import Evidence, Piece, Premise
from tcva.judges.local.hours import misstates_hours
from tcva.judges.local.networks import Embedding, Entailment, Inference
from tcva.judges.local.quantities import restate
from tcva.judges.local.words import NEGATIONS, Wording, is_content, stem, tokens, word_set

# What the entailment model says of a copied sentence, in round numbers.
_COPIED = Inference(4.0, -6.0)
_SECOND_LOOK = -3
_FILLERS = frozenset(map(stem, word_set("a an the and also then that which is are be it you your of")))
_QUALIFIERS = frozenset(map(stem, word_set("if unless only except until false myth wrong deny claim allege rumor")))
_SCOPE_BREAK = re.compile(
    r"[;:]|\b(?:but|[Ww]hile|[Aa]lthough|though|however|whereas)\b"
    r"|(?:,|,? and) (?=(?:it|they|the|there|is|has|offers|provides|does|customers)\b)"
)
_DENIED_AFTER = re.compile(r"^(?:\w+ ){1,4}(?:(?:is|are) (?:not|unavailable))\b")
_ADMITS_A_GAP = word_set("information details unknown specified specify unclear whether")


class Comparison(NamedTuple):
    premise: Premise
    signals: dict[str, float]


def compare(
    claim: Wording, question: Wording, evidence: Evidence, entailment: Entailment, embedding: Embedding
) -> Comparison:
    claim = Wording(restate(claim.text, evidence.quantities))
    premise = evidence.premise(claim, question)
    inference = _COPIED if _is_copy(claim, premise.best) else entailment.infer(premise.text, claim.text)
    if inference.entailed < _SECOND_LOOK and (wider := evidence.wider(claim, premise)):
        inference = max(inference, entailment.infer(wider.text, claim.text))
    missing = _missing(claim, evidence)
    unasked = [root for root in missing if root not in question.content]
    numbers = [root for root in claim.numbers if root in missing]
    size = max(len(claim.content), 1)
    empty, flipped = _misread_fields(claim, evidence)
    signals = {
        "entailed": inference.entailed,
        "contradicted": inference.contradicted,
        "missing_share": len(unasked) / size,
        "missing_rarity": math.log1p(sum(embedding.rarity(claim.content[root].lower()) for root in unasked)),
        "missing_run": math.log1p(_longest_run(claim, set(unasked))),
        "missing_numbers": any(claim.content[root][0].isdigit() for root in numbers),
        "missing_counts": any(claim.content[root][0].isalpha() for root in numbers),
        "missing_names": min(sum(root in unasked for root in claim.names), 2),
        "outside_best": len(claim.content.keys() - premise.best.wording.stems) / size,
        "new_pairs": sum(pair not in evidence.pairs for pair in claim.pairs) / max(len(claim.pairs), 1),
        "empty_fields": bool(empty - evidence.in_words),
        "flipped_fields": bool(flipped - evidence.in_words),
        "wrong_hours": misstates_hours(claim, evidence.timetable),
        "personal": _is_personal(claim) and not any(_is_personal(piece.wording) for piece in premise.pieces),
        "length": math.log(size),
        "evidence_size": math.log(min(max(evidence.size, 30), 600)),
        "has_data": evidence.has_data,
        "data_share": sum(piece.is_data for piece in premise.pieces) / len(premise.pieces),
    }
    return Comparison(premise, signals)


def _is_personal(wording: Wording) -> bool:
    return any(token.lower() in ("i", "my", "me") for token in wording.tokens)


def _is_copy(claim: Wording, source: Piece) -> bool:
    """Whether the claim is much of one passage, in the same order and with nothing that matters left out between."""
    said, found = _essentials(claim), _essentials(source.wording)
    if len(said) < max(3, min(len(found) * 0.6, 7)) or claim.negated != source.wording.negated:
        return False
    # A part of a passage may lose a denial or a condition that stands outside it.
    if said != found and (claim.negated or not _QUALIFIERS.isdisjoint(set(found) - set(said))):
        return False
    return f" {' '.join(said)} " in f" {' '.join(found)} "


def _essentials(wording: Wording) -> list[str]:
    return [root for root in wording.stems if root not in _FILLERS]


def _missing(claim: Wording, evidence: Evidence) -> list[str]:
    joined = {stem(part) for pair in pairwise(claim.tokens) if stem("".join(pair)) in evidence.places for part in pair}
    return [
        root
        for root, token in claim.content.items()
        if root not in evidence.places
        and (root[0].isdigit() or not (root in joined or token.lower() in evidence.compounds))
    ]


def _longest_run(claim: Wording, missing: set[str]) -> int:
    """An invented phrase is new words in a row, where a paraphrase scatters them."""
    longest = run = 0
    for root in claim.stems:
        if root in claim.content:
            run = run + 1 if root in missing else 0
            longest = max(longest, run)
    return longest


def _misread_fields(claim: Wording, evidence: Evidence) -> tuple[set[str], set[str]]:
    """The empty fields that the claim speaks of, and the true or false ones that it turns round."""
    empty, flipped = set(), set()
    for clause in _SCOPE_BREAK.split(claim.text) if evidence.flags else ():
        words = tokens(clause)
        if not _ADMITS_A_GAP.isdisjoint(words):
            continue
        for place, word in enumerate(words):
            root = stem("".join(words[place : place + 2]))
            root = root if root in evidence.flags else stem(word)
            if not is_content(word) or not (values := evidence.flags.get(root)):
                continue
            before, after = words[: place + 1], words[place:]
            denied = any(other.lower() in NEGATIONS for other in before) or bool(_DENIED_AFTER.search(" ".join(after)))
            if values == {None}:
                empty.add(root)
            elif (not denied) not in values:
                flipped.add(root)
    return empty, flipped
