"""Indexes the evidence, and picks the few passages that bear on a statement."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tcva.judgement import Span
from tcva.judges.local.actions import ToolCall, read_call
from tcva.judges.local.facts import Passage, read_passages
from tcva.judges.local.fields import Fields
from tcva.judges.local.graph import Array
from tcva.judges.local.hours import read_timetable
from tcva.judges.local.language import is_foreign
from tcva.judges.local.networks import Embedding
from tcva.judges.local.quantities import read_quantities
from tcva.judges.local.words import Wording, word_set

# Sizes in words. The entailment model's time grows with the premise, and its accuracy hardly does.
_WINDOW = 48
_PREMISE = 70
_SURROUNDINGS = 90
_WIDE_PREMISE = 140
_LONG_EVIDENCE = 400
_SMALL_EVIDENCE = 45
_CANDIDATES = 24
_WELL_COVERED = 0.7
_POINTS_BACK = word_set("he she it they this these those his her its their that")


class Piece(NamedTuple):
    span: Span
    wording: Wording
    is_data: bool


class Premise(NamedTuple):
    """The passages chosen for a statement, in their own order, and the closest of them."""

    pieces: list[Piece]
    best: Piece
    places: list[int]

    @property
    def text(self) -> str:
        texts = (piece.wording.text for piece in self.pieces)
        return " ".join(text if text[-1] in '.!?:"' else f"{text}." for text in texts)


class Evidence:
    def __init__(self, texts: Sequence[str], embedding: Embedding) -> None:
        self.pieces: list[Piece] = []
        self.fields = Fields()
        self.in_words: set[str] = set()
        """The stems of all but true, false and empty fields."""
        self.pairs: set[tuple[str, str]] = set()
        self.compounds: set[str] = set()
        """Neighbouring words run together, so that "take out" backs "takeout"."""
        self.places: dict[str, list[int]] = defaultdict(list)
        self._embedding = embedding
        self._vectors: dict[str, Array] = {}
        calls = [read_call(text) for text in texts]
        worked = {call.name for call in calls if call and call.succeeded}
        for source, (text, call) in enumerate(zip(texts, calls, strict=True)):
            for passage in _passages(text, call, worked):
                for flag in passage.flags:
                    self.fields.add(flag)
                for wording in map(Wording, _windows(passage.text)):
                    self._add(Piece(Span(passage.start, passage.end, source), wording, passage.is_data))
                    if not passage.flags:
                        self.in_words.update(wording.content)
        self.size = sum(len(piece.wording.tokens) for piece in self.pieces)
        self.timetable = read_timetable(piece.wording.text for piece in self.pieces)
        self.quantities = read_quantities(piece.wording.text for piece in self.pieces)
        self.has_data = any(piece.is_data for piece in self.pieces)

    def _add(self, piece: Piece) -> None:
        if not piece.wording.tokens:
            return
        for root in set(piece.wording.stems):
            self.places[root].append(len(self.pieces))
        self.pairs.update(piece.wording.pairs)
        self.compounds.update((first + second).lower() for first, second in pairwise(piece.wording.tokens))
        self.pieces.append(piece)

    def is_foreign(self) -> bool:
        """Whether so much is in other languages that a true claim could go without support in English."""
        prose: dict[int | None, list[str]] = defaultdict(list)
        for piece in self.pieces:
            if not piece.is_data:
                prose[piece.span.source].append(piece.wording.text)
        foreign = sum(len(text) for text in map(" ".join, prose.values()) if is_foreign(text))
        return foreign * 5 > sum(len(piece.wording.text) for piece in self.pieces)

    def premise(self, claim: Wording, question: Wording) -> Premise:
        """Takes the passage that covers most of the claim, those that cover the rest, and the nearest in meaning."""
        overlap = self._overlap(claim.content)
        pairs = set(claim.pairs)
        for place in heapq.nlargest(_CANDIDATES, overlap, overlap.__getitem__):
            overlap[place] += len(pairs.intersection(self.pieces[place].wording.pairs)) / 2
        chosen = heapq.nlargest(1, overlap, overlap.__getitem__)
        uncovered = self._uncovered(claim, chosen)
        if len(uncovered) > (1 - _WELL_COVERED) * len(claim.content) or not chosen:
            nearest = self._nearest(claim, overlap, question)
            chosen = [nearest[0], *(place for place in chosen if place != nearest[0])]
        else:
            nearest = []
        while gains := self._overlap(self._uncovered(claim, chosen)):
            place = max(gains, key=lambda place: (gains[place] + overlap[place] / 4, -place))
            if not self._fits(chosen, place):
                break
            chosen.append(place)
        if chosen[0] and self.pieces[chosen[0]].wording.tokens[0].lower() in _POINTS_BACK:
            nearest.insert(0, chosen[0] - 1)
        return self._filled(chosen, range(len(self.pieces)) if self.size <= _SMALL_EVIDENCE else nearest[:2], _PREMISE)

    def other_premises(self, claim: Wording, question: Wording, first: Premise) -> Iterator[Premise]:
        """Other choices, for a claim that the first did not back."""
        overlap = self._overlap(claim.content)
        # The closest passage's neighbours often say who or what is meant.
        best = first.places[0]
        nearest = self._nearest(claim, overlap, question)[:2]
        around = self._filled([best], [best - 1, best + 1, *nearest, best + 2, best - 2], _SURROUNDINGS)
        if around.pieces != first.pieces:
            yield around
        # A summary of a long text may draw on many passages at once.
        if not self.has_data and self.size >= _LONG_EVIDENCE:

            def with_neighbours(place: int) -> float:
                return overlap[place] + 0.3 * (overlap[place - 1] + overlap[place + 1])

            related = heapq.nlargest(_CANDIDATES * 2, range(len(self.pieces)), with_neighbours)
            yield self._filled(first.places, related, _WIDE_PREMISE)

    def _filled(self, chosen: list[int], candidates: Iterable[int], limit: int) -> Premise:
        """The chosen passages, with each candidate in turn that still fits."""
        chosen = list(chosen)
        for place in candidates:
            if 0 <= place < len(self.pieces) and place not in chosen and self._fits(chosen, place, limit):
                chosen.append(place)
        return Premise([self.pieces[place] for place in sorted(chosen)], self.pieces[chosen[0]], chosen)

    def _overlap(self, roots: Sequence[str] | dict[str, str]) -> dict[int, float]:
        """For each passage, the weight of the stems that it shares. Rare stems weigh more."""
        weights: dict[int, float] = defaultdict(float)
        for root in roots:
            places = self.places.get(root, ())
            weight = math.log(1 + len(self.pieces) / max(len(places), 1))
            for place in places:
                weights[place] += weight
        return weights

    def _uncovered(self, claim: Wording, chosen: list[int]) -> list[str]:
        covered = {root for place in chosen for root in self.pieces[place].wording.stems}
        return [root for root in claim.content if root not in covered]

    def _fits(self, chosen: list[int], place: int, limit: int = _PREMISE) -> bool:
        return sum(len(self.pieces[each].wording.tokens) for each in (*chosen, place)) <= limit

    def _nearest(self, claim: Wording, overlap: dict[int, float], question: Wording) -> list[int]:
        asked = self._overlap(question.content)
        candidates = heapq.nlargest(
            _CANDIDATES, range(len(self.pieces)), lambda place: overlap[place] + asked[place] / 4
        )
        vector = self._vector(claim)
        return sorted(candidates, key=lambda place: -float(self._vector(self.pieces[place].wording) @ vector))

    def _vector(self, wording: Wording) -> Array:
        if wording.text not in self._vectors:
            self._vectors[wording.text] = self._embedding.embed(wording.text)
        return self._vectors[wording.text]


def _passages(text: str, call: ToolCall | None, worked: set[str]) -> Iterator[Passage]:
    """A tool call becomes a sentence that says whether it worked, followed by its result."""
    start = 0
    if call:
        start = call.result_start
        arguments = " ".join(passage.text for passage in read_passages(text[slice(*call.arguments)][:2000]))
        if not call.succeeded:
            said = "There was an error." if call.name in worked else f"I tried to {call.name}, but it failed."
        elif call.acts:
            said = f"I did {call.name} for you successfully: {arguments}"
        else:
            said = f"I checked: {call.name}: {arguments}"
        yield Passage(0, start, said, is_data=True)
    for passage in read_passages(text[start:]):
        yield passage._replace(start=passage.start + start, end=passage.end + start)


def _windows(text: str) -> Iterator[str]:
    """The text, or overlapping parts of it where it runs on."""
    words = text.split()
    for start in range(0, max(len(words) - _WINDOW // 3, 1), _WINDOW * 2 // 3):
        yield " ".join(words[start : start + _WINDOW])
