"""Measures how a statement stands to the evidence."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tcva.judges.local.evidence import Evidence, Piece, Premise
from tcva.judges.local.hours import misstates_hours
from tcva.judges.local.networks import Embedding, Entailment, Inference
from tcva.judges.local.quantities import restate
from tcva.judges.local.words import Wording, stem, word_set

# What the entailment model says of a copied sentence, in round numbers.
_COPIED = Inference(4.0, -6.0)
_FILLERS = frozenset(map(stem, word_set("a an the and also then that which is are be it you your of")))
_QUALIFIERS = frozenset(map(stem, word_set("if unless only except until false myth wrong deny claim allege rumor")))
_LIST_BREAK = re.compile(r",? (?:and|or) |, ")


class Comparison(NamedTuple):
    premise: Premise
    signals: dict[str, float]


def compare(
    claim: Wording, question: Wording, evidence: Evidence, entailment: Entailment, embedding: Embedding
) -> Iterator[Comparison]:
    """A first comparison, and if the claim is not entailed, more with other passages. The best reading stands."""
    claim = Wording(restate(claim.text, evidence.quantities))
    premise = evidence.premise(claim, question)
    lexical = _lexical_signals(claim, question, evidence, premise, embedding)

    def comparison(inference: Inference) -> Comparison:
        # A contradiction is surest where the claim keeps the evidence's phrases and changes one thing.
        altered = inference.contradicted * (1 - lexical["new_pairs"])
        return Comparison(premise, {**inference._asdict(), "contradicted_copy": altered, **lexical})

    inference = _COPIED if _is_copy(claim, premise.best) else entailment.infer(premise.text, claim.text)
    yield comparison(inference)
    # No other passage can back a number that is in none.
    if inference.entailed >= 0 or lexical["missing_numbers"]:
        return
    for other in evidence.other_premises(claim, question, premise):
        inference = max(inference, entailment.infer(other.text, claim.text))
        yield comparison(inference)


def _lexical_signals(
    claim: Wording, question: Wording, evidence: Evidence, premise: Premise, embedding: Embedding
) -> dict[str, float]:
    unasked = [root for root in _missing(claim, evidence) if root not in question.content]
    size = max(len(claim.content), 1)
    fields = evidence.fields.misreading(claim, evidence.in_words)
    return {
        "missing_share": len(unasked) / size,
        "missing_rarity": math.log1p(sum(embedding.rarity(claim.content[root].lower()) for root in unasked)),
        "missing_run": math.log1p(_longest_run(claim, set(unasked))),
        "missing_item": _adds_item(claim, set(unasked)),
        "missing_numbers": any(claim.content[root][0].isdigit() for root in unasked),
        "missing_names": min(sum(root in unasked for root in claim.names), 2),
        "stray_numbers": any(_is_stray(root, claim, evidence) for root in claim.numbers),
        "denial_differs": claim.negated != premise.best.wording.negated,
        "outside_best": len(claim.content.keys() - premise.best.wording.stems) / size,
        "new_pairs": sum(pair not in evidence.pairs for pair in claim.pairs) / max(len(claim.pairs), 1),
        "empty_fields": fields.empty,
        "flipped_fields": fields.flipped,
        "named_fields": fields.named,
        "wrong_hours": misstates_hours(claim, evidence.timetable),
        "personal": _is_personal(claim) and not any(_is_personal(piece.wording) for piece in premise.pieces),
        "length": math.log(size),
        "evidence_size": math.log(min(max(evidence.size, 30), 600)),
        "has_data": evidence.has_data,
        "data_share": sum(piece.is_data for piece in premise.pieces) / len(premise.pieces),
    }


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


def _adds_item(claim: Wording, missing: set[str]) -> bool:
    """Whether one item of a list is wholly new, which the entailment model tends to pass over."""
    items = [item for item in map(Wording, _LIST_BREAK.split(claim.text)) if item.content]
    has_known = any(missing.isdisjoint(item.content) for item in items)
    return has_known and any(len(item.tokens) <= 3 and item.content.keys() <= missing for item in items[1:])


def _is_stray(root: str, claim: Wording, evidence: Evidence) -> bool:
    """Whether the evidence has the word, but never in a passage with one that stands near it in the claim."""
    order = list(claim.content)
    place = order.index(root)
    near = [other for other in order[max(place - 2, 0) : place + 3] if other != root and other in evidence.places]
    passages = set(evidence.places.get(root, ()))
    return bool(passages and near) and all(passages.isdisjoint(evidence.places[other]) for other in near)
