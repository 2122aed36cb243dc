"""Indexes the evidence, and picks the passages that bear on a statement."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from tcva.judgement import Span
from tcva.judges.local.text.keys import name_in_words
from tcva.judges.local.text.language import is_foreign
from tcva.judges.local.text.passages import Passage, read_passages
from tcva.judges.local.text.words import Wording
from tcva.tool_calls import ToolCall, parse_tool_call

# Sizes in words. Time grows with what is read, so a statement that keeps to the evidence's words gets the smaller ones.
_WINDOW = 48
_TITLE = 8
_CHUNK = 80
_NARROW_PREMISE, _WIDE_PREMISE = 50, 110
_NARROW_CONTEXT, _WIDE_CONTEXT = 160, 500
_READ_WHOLE = 300
_UNCOVERED = 0.2
"""The share of its words that a statement may add, and still keep to the evidence's."""
_CANDIDATES = 20


class Piece(NamedTuple):
    span: Span
    wording: Wording
    is_data: bool
    title: int | None
    """The place of the heading or tool call that says what this piece is about."""


class Excerpt(NamedTuple):
    """A chunk of the evidence, and how each of its sentences bears on one statement."""

    sentences: tuple[str, ...]
    overlaps: list[float]
    """The share of the statement's words that each has."""
    are_closest: list[bool]
    asked: list[float]
    """How much of the user's words each has, as a share of the most that any sentence has."""


class Premise(NamedTuple):
    pieces: list[Piece]
    """The passages chosen for a statement, the closest first."""
    text: str
    """The same passages, in the order of the evidence."""
    context: list[Excerpt]
    """The chunks around those passages. Evidence that is short is there in full."""
    is_partial: bool = False
    """Whether the evidence has other chunks too."""


class Evidence:
    def __init__(self, texts: Sequence[str]) -> None:
        self.pieces: list[Piece] = []
        self.places: dict[str, list[int]] = defaultdict(list)
        """For each stem, the pieces that have it."""
        calls = [parse_tool_call(text) for text in texts]
        worked = {call.name for call in calls if call and call.succeeded}
        for source, (text, call) in enumerate(zip(texts, calls, strict=True)):
            self._index(source, text, call, worked)
        self._size = self._words(range(len(self.pieces)))
        self._chunks = list(self._cut_into_chunks())
        self._chunk_count = len(set(self._chunks))

    def _index(self, source: int, text: str, call: ToolCall | None, worked: set[str]) -> None:
        title = None
        for number, passage in enumerate(_passages(text, call, worked)):
            for wording in map(Wording, _windows(passage.text)):
                if not wording.tokens:
                    continue
                is_heading = wording.text.endswith(":") or text.endswith("# ", 0, passage.start)
                is_title = number == 0 if call else len(wording.tokens) <= _TITLE and (number == 0 or is_heading)
                for root in set(wording.stems):
                    self.places[root].append(len(self.pieces))
                span = Span(passage.start, passage.end, source)
                self.pieces.append(Piece(span, wording, passage.is_data, None if is_title else title))
                title = len(self.pieces) - 1 if is_title else title

    def _cut_into_chunks(self) -> Iterator[tuple[int, ...]]:
        """For each piece, its chunk: a run of pieces from one text, after the title that they stand under."""
        for _, group in groupby(range(len(self.pieces)), lambda place: self.pieces[place].span.source):
            places = list(group)
            size, read = self._words(places), 0
            # Chunks of even size, so that no sentence is left over alone.
            even_size = size / math.ceil(size / _CHUNK)
            runs: dict[int, list[int]] = defaultdict(list)
            for place in places:
                runs[int((read + self._words([place]) / 2) / even_size)].append(place)
                read += self._words([place])
            for run in runs.values():
                title = self.pieces[run[0]].title
                yield from [tuple(run) if title is None else (title, *run)] * len(run)

    def is_foreign(self) -> bool:
        """Whether so much is in other languages that a true claim could go without support in English."""
        prose: dict[int | None, list[str]] = defaultdict(list)
        for piece in self.pieces:
            if not piece.is_data:
                prose[piece.span.source].append(piece.wording.text)
        foreign = sum(len(text) for text in map(" ".join, prose.values()) if is_foreign(text))
        return foreign * 5 > sum(len(piece.wording.text) for piece in self.pieces)

    def rarity(self, root: str) -> float:
        return math.log(1 + len(self.pieces) / len(self.places.get(root) or [0]))

    def premise(self, claim: Wording, question: Wording) -> Premise:
        """Takes the passages that hold the claim's words, and then those that share most with it and the question."""
        if not self.pieces:
            return Premise([], "", [])
        overlap, asked = self._overlap(claim.content), self._overlap(question.content)
        scores = defaultdict(float, {place: overlap[place] + asked[place] * 0.4 for place in {*overlap, *asked}})
        covering, uncovered = self._covering(claim, scores)
        is_covered = len(covering) <= 2 < len(claim.content) and len(uncovered) <= _UNCOVERED * len(claim.content)
        candidates = heapq.nlargest(_CANDIDATES, range(len(self.pieces)), scores.__getitem__)
        # A sentence's neighbours often hold its subject, or its exception.
        with_neighbours = {
            place: scores[place] + 0.25 * max(scores[near] for near in self._neighbours(place))
            for place in {near for place in (*covering, *candidates) for near in self._neighbours(place)}
        }
        ranked = sorted(with_neighbours, key=lambda place: (-with_neighbours[place], place))
        limit = _NARROW_PREMISE if is_covered else _WIDE_PREMISE
        chosen = self._filled(ranked, limit, self._filled(covering, _WIDE_PREMISE, []))
        most_asked = max(asked.values(), default=0) or 1
        context = [
            Excerpt(
                tuple(map(self._sentence, chunk)),
                [overlap[place] for place in chunk],
                [place in covering for place in chunk],
                [asked[place] / most_asked for place in chunk],
            )
            for chunk in self._context([*covering, *ranked], _NARROW_CONTEXT if is_covered else _WIDE_CONTEXT)
        ]
        text = " ".join(map(self._sentence, sorted(chosen)))
        return Premise([self.pieces[place] for place in chosen], text, context, len(context) < self._chunk_count)

    def _context(self, ranked: list[int], limit: int) -> list[tuple[int, ...]]:
        if self._size <= max(limit, _READ_WHOLE):
            return list(dict.fromkeys(self._chunks))
        chunks: list[tuple[int, ...]] = []
        for chunk in dict.fromkeys(self._chunks[place] for place in ranked):
            if self._words(chain(*chunks)) >= limit:
                break
            chunks.append(chunk)
        return sorted(chunks)

    def _covering(self, claim: Wording, scores: dict[int, float]) -> tuple[list[int], list[str]]:
        """A few passages that together have most of the claim's stems, and the stems that they lack."""
        chosen: list[int] = []
        uncovered = list(claim.content)
        while len(chosen) < 4 and (gains := self._overlap(uncovered)):
            chosen.append(max(gains, key=lambda place: (gains[place] + scores[place] / 2, -place)))
            uncovered = [root for root in uncovered if root not in self.pieces[chosen[-1]].wording.stems]
            if len(uncovered) <= 1 and not any(root[0].isdigit() for root in uncovered):
                break
        return chosen, uncovered

    def _filled(self, candidates: Iterable[int], limit: int, chosen: list[int]) -> list[int]:
        """The chosen passages, and each candidate in turn that still fits together with its title."""
        for place in candidates:
            new = [each for each in (place, self.pieces[place].title) if each is not None and each not in chosen]
            if not chosen or self._words([*chosen, *new]) <= limit:
                chosen = chosen + new
        return chosen

    def _neighbours(self, place: int) -> list[int]:
        around = range(max(place - 1, 0), min(place + 2, len(self.pieces)))
        return [near for near in around if self.pieces[near].span.source == self.pieces[place].span.source]

    def _overlap(self, roots: Iterable[str]) -> dict[int, float]:
        """For each passage, the share of these stems that it has. Rare stems weigh more."""
        weights = {root: self.rarity(root) for root in roots}
        total = sum(weights.values())
        shares: dict[int, float] = defaultdict(float)
        for root, weight in weights.items():
            for place in self.places.get(root, ()):
                shares[place] += weight / total
        return shares

    def _sentence(self, place: int) -> str:
        text = self.pieces[place].wording.text
        return text if text[-1] in '.!?:"' else f"{text}."

    def _words(self, places: Iterable[int]) -> int:
        return sum(len(self.pieces[place].wording.tokens) for place in places)


def _passages(text: str, call: ToolCall | None, worked: set[str]) -> Iterator[Passage]:
    """A tool call becomes a sentence that says whether it worked, followed by its result."""
    start = 0
    if call:
        start, name = call.result_start, name_in_words(call.name)
        arguments = " ".join(passage.text for passage in read_passages(text[slice(*call.arguments)][:2000]))
        if not call.succeeded:
            said = f"I tried to {name}, {'and there was an error' if call.name in worked else 'but it failed'}"
        else:
            said = f"I did {name} for you successfully" if call.acts else f"I checked: {name}"
        yield Passage(0, start, " ".join(f"{said}: {arguments}".split()[: _WINDOW // 2]), is_data=True)
    for passage in read_passages(text[start:]):
        yield passage._replace(start=passage.start + start, end=passage.end + start)


def _windows(text: str) -> Iterator[str]:
    """The text, or overlapping parts of it where it runs on."""
    words = text.split()
    for start in range(0, max(len(words) - _WINDOW // 3, 1), _WINDOW * 2 // 3):
        yield " ".join(words[start : start + _WINDOW])
