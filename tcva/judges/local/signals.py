"""Measures how a statement stands to the evidence."""

import math
import re
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from tcva.judges.local.evidence import Evidence, Piece, Premise
from tcva.judges.local.networks import Embedding, Entailment, Inference
from tcva.judges.local.words import NEGATIONS, Wording, is_content, stem, tokens

# What the entailment model says of a copied sentence, in round numbers.
_COPIED = Inference(4.0, -6.0)
_SCOPE_BREAK = re.compile(
    r"[;:]|\b(?:but|while|although|though|however|whereas)\b|,? and (?=it|they|the|is|has|offers)"
)


class Comparison(NamedTuple):
    premise: Premise
    signals: dict[str, float]


def compare(
    claim: Wording, question: Wording, evidence: Evidence, entailment: Entailment, embedding: Embedding
) -> Comparison:
    premise = evidence.premise(claim, question)
    copied = _is_copy(claim, premise.best)
    inference = _COPIED if copied else entailment.infer(premise.text, claim.text)
    missing = _missing(claim, evidence)
    unasked = [root for root in missing if root not in question.content]
    numbers = [root for root in claim.numbers if root in missing]
    names = [root for root in claim.names if root in unasked]
    nearby = {root for piece in premise.pieces for root in piece.wording.stems}
    size = max(len(claim.content), 1)
    in_best = len(claim.content.keys() & set(premise.best.wording.stems)) / size
    rarities = [embedding.rarity(claim.content[root].lower()) for root in unasked]
    empty, flipped = _misread_fields(claim, evidence)
    signals = {
        "entailed": inference.entailed,
        "contradicted": inference.contradicted,
        "missing_share": len(unasked) / size,
        "missing_rarity": math.log1p(sum(rarities)),
        "missing_run": math.log1p(_longest_run(claim, set(unasked))),
        "missing_numbers": min(len(numbers), 2),
        "misplaced_numbers": min(sum(root not in nearby and root not in missing for root in claim.numbers), 2),
        "missing_names": min(len(names), 2),
        "outside_premise": len(claim.content.keys() - nearby) / size,
        "outside_best": 1 - in_best,
        "new_pairs": sum(pair not in evidence.pairs for pair in claim.pairs) / max(len(claim.pairs), 1),
        "empty_fields": min(empty, 2),
        "flipped_fields": min(flipped, 2),
        "added_negation": claim.negated and not any(piece.wording.negated for piece in premise.pieces),
        "personal": any(token.lower() in ("i", "my", "me") for token in claim.tokens) and "i" not in nearby,
        "length": math.log(size),
        "evidence_size": math.log(min(max(evidence.size, 30), 600)),
        "data_share": sum(piece.is_data for piece in premise.pieces) / len(premise.pieces),
        "copied": copied,
    }
    return Comparison(premise, signals)


def _is_copy(claim: Wording, source: Piece) -> bool:
    """Whether the claim is most of one passage, in the same order and with nothing left out in between."""
    said, found = _essentials(claim), _essentials(source.wording)
    if len(said) < max(3, len(found) * 0.6) or claim.negated != source.wording.negated:
        return False
    return SequenceMatcher(None, said, found, autojunk=False).find_longest_match().size == len(said)


def _essentials(wording: Wording) -> list[str]:
    return [root for root in wording.stems if root not in ("a", "an", "the")]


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


def _misread_fields(claim: Wording, evidence: Evidence) -> tuple[int, int]:
    """How many empty fields the claim speaks of, and how many true or false ones it turns round."""
    empty, flipped = set(), set()
    for clause in _SCOPE_BREAK.split(claim.text) if evidence.flags else ():
        words = tokens(clause)
        if {"information", "unknown", "specified", "unclear", "mentioned"} & set(words):
            continue
        for place, word in enumerate(words):
            root = stem(word + words[place + 1]) if place + 1 < len(words) else ""
            root = root if root in evidence.flags else stem(word)
            if not is_content(word) or not (values := evidence.flags.get(root)):
                continue
            denied = (
                any(other.lower() in NEGATIONS for other in words[: place + 1]) or "not" in words[place : place + 4]
            )
            if values == {None}:
                empty.add(root)
            elif (not denied) not in values:
                flipped.add(root)
    return len(empty), len(flipped)
