"""Turns pairs into the arrays that the trained checker reads in one run. Training and judging both use this module.

Each chunk of evidence is there once, however many statements need it, and reads only itself. Each statement reads
itself and its own chunks. So the evidence is paid for once, and no statement can change another's verdict.
"""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from tcva.judges.local.fit import Fit
from tcva.judges.local.pairs import Mark, MarkedText, Pair
from tcva.judges.local.retrieval import Excerpt
from tcva.judges.local.runtime.graph import Array
from tcva.judges.local.text.words import content_words, stem

_NEARBY = 4
"""Tokens on each side."""
_ATTENTION_COST = 500
"""The width of a row at which attention takes as long as the rest of a layer."""


class Hint(IntEnum):
    """What is known of a token beside its `Mark`. The columns of these follow those of the marks."""

    CONTINUES_COPY = len(Mark)
    SAME_WORDS_NEARBY = auto()
    ASKED_WORD = auto()
    """A word that the user said too."""
    NEW_IN_LEAD_IN = auto()


_FITS = len(Mark) + len(Hint)
"""The first column of the `Fit` of words, which that of numbers follows."""
HINTS = _FITS + 2 * len(Fit)
_ONE_HOT = np.eye(HINTS, dtype=np.float32)


class Link(IntEnum):
    """How a token of a statement relates to one of the evidence. The checker has learned how far each draws the eye."""

    HIDDEN = 0
    FROM_USER = 1
    CLOSEST_SENTENCE = 2
    SENTENCE_OVERLAP = 3
    SAME_WORD = 4
    SAME_NEIGHBOURS = 5
    SAME_WORDS_NEARBY = 6
    ASKED_SENTENCE = 7
    ASKED_WORD = 8


class Inputs(NamedTuple):
    """Texts are packed into rows of one width. `*_texts` numbers the text of each token, with -1 for padding."""

    evidence: Array
    evidence_texts: Array
    statements: Array
    statement_texts: Array
    hints: Array
    """By token of the statements, and hint."""
    links: Array
    """By `Link`, token of the statements, and token of the evidence."""


class Tokens(NamedTuple):
    ids: Array
    ends: Array
    """Where each token ends in the text."""
    stems: Array
    """A hash of the stem of each token's word, or 0 where the word carries no meaning."""


class _Entry(NamedTuple):
    tokens: Tokens
    hints: Array
    excerpts: list[Excerpt]
    asked: list[int]
    """The stems of what the user said."""


class Batch:
    """Statements that are checked in one run."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._entries: list[_Entry] = []
        self._chunks: dict[tuple[str, ...], Tokens] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, pair: Pair) -> None:
        # A statement goes on from its evidence, so it has no token that starts a text.
        tokens = Tokens(*(column[1:] for column in self._tokens(pair.statement.text)))
        asked = [hash(stem(word["token"])) for word in content_words(pair.user_text)]
        hints = _hints(pair, tokens.ends)
        hints[:, Hint.ASKED_WORD] = np.isin(tokens.stems, asked)
        # What the user said comes first, and is there even if it is empty.
        excerpts = [Excerpt((pair.user_text,), [0], [False], [0]), *pair.premise.context]
        self._entries.append(_Entry(tokens, hints, excerpts, asked))
        for excerpt in excerpts:
            if excerpt.sentences not in self._chunks:
                self._chunks[excerpt.sentences] = self._tokens(" ".join(excerpt.sentences))

    @property
    def statement_tokens(self) -> int:
        return sum(len(each.tokens.ids) for each in self._entries)

    @property
    def evidence_tokens(self) -> int:
        return sum(len(each.ids) for each in self._chunks.values())

    def token_ends(self, number: int) -> Array:
        """Where each token of a statement ends in its text."""
        return self._entries[number].tokens.ends

    def inputs(self) -> tuple[Inputs, list[slice]]:
        """The arrays, and for each statement the rows of the checker's output that are about it."""
        evidence, evidence_texts, chunk_places = _pack(list(self._chunks.values()))
        statements, statement_texts, places = _pack([each.tokens for each in self._entries])
        columns = dict(zip(self._chunks, chunk_places, strict=True))
        hints = np.zeros((statements.size, HINTS), np.float32)
        links = np.zeros((len(Link), statements.size, evidence.size), np.float32)
        links[Link.HIDDEN] = 1
        for entry, rows in zip(self._entries, places, strict=True):
            hints[rows] = entry.hints
            for number, excerpt in enumerate(entry.excerpts):
                block, chunk = links[:, rows, columns[excerpt.sentences]], self._chunks[excerpt.sentences]
                for hint, found in _link(block, entry, chunk, excerpt, is_from_user=not number).items():
                    hints[rows, hint] = np.maximum(hints[rows, hint], found)
        return Inputs(evidence, evidence_texts, statements, statement_texts, hints, links), places

    def _tokens(self, text: str) -> Tokens:
        encoding = self._tokenizer.encode(text)
        ends = np.array([end for _, end in encoding.offsets])
        stems = [(*word.span(), hash(stem(word["token"]))) for word in content_words(text)]
        return Tokens(np.array(encoding.ids), ends, _by_token(MarkedText(text, stems), ends))


def _hints(pair: Pair, ends: Array) -> Array:
    """By token of the statement, and hint."""
    hints: Array = _ONE_HOT[_by_token(pair.statement, ends)]
    for term, is_found, values in pair.fits:
        rows, first = (ends > term.start) & (ends <= term.end), _FITS + len(Fit) * bool(term.quantity)
        hints[rows, first : first + len(Fit)] = values
        hints[rows, Hint.NEW_IN_LEAD_IN] = hints[rows, Mark.LEAD_IN] * (not is_found)
    return hints


def _by_token(marked: MarkedText, ends: Array) -> Array:
    """The mark of each token's last character."""
    by_character = np.zeros(len(marked.text) + 1, np.int64)
    for start, end, mark in marked.marks:
        by_character[start:end] = mark
    return np.take(by_character, ends - 1)


def _link(block: Array, entry: _Entry, chunk: Tokens, excerpt: Excerpt, *, is_from_user: bool) -> dict[Hint, Array]:
    """Fills in one statement's links to one chunk, and returns the hints that follow from them."""
    said = entry.tokens
    # Attention rests on the tokens that start and end a text. One such pair is enough, however many chunks there are.
    block[Link.HIDDEN, :, slice(None) if is_from_user else slice(1, -1)] = 0
    block[Link.FROM_USER] = is_from_user
    sentence_ends = np.cumsum([len(sentence) + 1 for sentence in excerpt.sentences])
    sentences = np.searchsorted(sentence_ends, chunk.ends)
    block[Link.CLOSEST_SENTENCE] = np.take(excerpt.are_closest, sentences)
    block[Link.SENTENCE_OVERLAP] = np.take(excerpt.overlaps, sentences)
    block[Link.ASKED_SENTENCE] = np.take(excerpt.asked, sentences)
    block[Link.ASKED_WORD] = np.isin(chunk.stems, entry.asked) & (not is_from_user)
    block[Link.SAME_WORD] = np.equal.outer(said.stems, chunk.stems) & (chunk.stems != 0)
    same = np.pad(np.maximum(block[Link.SAME_WORD], np.equal.outer(said.ids, chunk.ids)), 1)
    block[Link.SAME_NEIGHBOURS] = (same[:-2, :-2] + same[2:, 2:]) / 2
    nearby = _band(len(said.ids)) @ block[Link.SAME_WORD] @ _band(len(chunk.ids))
    block[Link.SAME_WORDS_NEARBY] = np.minimum(nearby / _NEARBY, 1)
    return {
        Hint.CONTINUES_COPY: (same[1:-1, 1:-1] * same[:-2, :-2]).max(1),
        Hint.SAME_WORDS_NEARBY: (block[Link.SAME_WORD] * block[Link.SAME_WORDS_NEARBY]).max(1),
    }


def _band(size: int) -> Array:
    """A product with this sums each token's surroundings."""
    distances = abs(np.subtract.outer(np.arange(size), np.arange(size)))
    return np.asarray((distances > 0) & (distances <= _NEARBY), np.float32)


def _pack(texts: Sequence[Tokens]) -> tuple[Array, Array, list[slice]]:
    """The token ids and text numbers in rows, and each text's place among all tokens."""
    sizes = [len(text.ids) for text in texts]
    widths = range(max(sizes), max(sizes) + 100, 4)
    layouts = (_first_fit(sizes, width) for width in widths)
    shape, starts = min(layouts, key=lambda layout: np.prod(layout[0]) * (_ATTENTION_COST + layout[0][1]))
    ids, numbers = np.zeros(shape, np.int64), np.full(shape, -1, np.int64)
    places = [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)]
    for number, (text, place) in enumerate(zip(texts, places, strict=True)):
        ids.flat[place], numbers.flat[place] = text.ids, number
    return ids, numbers, places


def _first_fit(sizes: list[int], width: int) -> tuple[tuple[int, int], list[int]]:
    """Puts each text, the longest first, in the first row that has room. Returns the shape, and where each starts."""
    filled: list[int] = []
    places = [(0, 0)] * len(sizes)
    for number in sorted(range(len(sizes)), key=lambda number: -sizes[number]):
        row = next((row for row, used in enumerate(filled) if used + sizes[number] <= width), len(filled))
        if row == len(filled):
            filled.append(0)
        places[number] = row, filled[row]
        filled[row] += sizes[number]
    return (len(filled), max(filled)), [row * max(filled) + column for row, column in places]
