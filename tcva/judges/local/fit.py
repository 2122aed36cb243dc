"""Measures whether a statement uses each word and number for what the evidence uses it for.

"$12" may be in the evidence, but as another plan's price. The checker is bad at telling that from a true copy. So the
words around each term of a statement are compared with those around the same term in the evidence, and with those
around its rivals: other amounts, dates or names. The user's words are compared too, as they say which case is meant.
"""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tcva.judges.local.retrieval import Excerpt
from tcva.judges.local.runtime.graph import Array
from tcva.judges.local.text.numbers import MINUTES, MONTH_COUNT, Quantity, read_quantities
from tcva.judges.local.text.words import content_words, stem

_WORD, _NAME = "word", "name"
# How much a word says about a term in another sentence of its chunk.
_IN_FIRST_SENTENCE, _EARLIER, _LATER = 0.4, 0.3, 0.1


class Fit(IntEnum):
    """Each is from 0 to 1. The adapter has a vector for each, for words and again for numbers."""

    OWN = 0
    """How well the term's best place in the evidence suits the statement."""
    OWN_FOR_USER = 1
    RIVAL_LEAD = 2
    """By how much a rival's place suits the statement better."""
    RIVAL_LEAD_FOR_USER = 3
    RIVAL_LEAD_FOR_BOTH = 4
    REPLACES = 5
    """For a term that is not in the evidence, how well its best rival's place suits the statement."""


class Term(NamedTuple):
    start: int
    end: int
    kind: str
    key: str
    """The same for all spellings."""
    quantity: Quantity | None = None

    def is_same(self, other: "Term") -> bool:
        if self.quantity and other.quantity:
            is_equal = (self.quantity.kind, self.quantity.value) == (other.quantity.kind, other.quantity.value)
            return is_equal or self.quantity.copies(other.quantity)
        return self.key == other.key


class Fitted(NamedTuple):
    term: Term
    is_found: bool
    values: Array
    """For each `Fit`."""


class _Chunk(NamedTuple):
    terms: list[Term]
    nearness: Array
    """By term, and other term."""


def read_terms(text: str) -> list[Term]:
    numbers = [
        Term(each.start, each.end, MINUTES if each.kind == MONTH_COUNT else each.kind, f"{each.number:g}", each)
        for each in read_quantities(text)
    ]
    covered = {at for each in numbers for at in range(each.start, each.end)}
    words = (
        Term(*word.span(), _NAME if word.start() and word[0][0].isupper() else _WORD, stem(word["token"]))
        for word in content_words(text)
        if word.start() not in covered
    )
    return sorted([*numbers, *words])


class FitMeter:
    """Holds one exchange's chunks."""

    def __init__(self, user_text: str, rarity: Callable[[str], float]) -> None:
        self._asked = list(dict.fromkeys(each.key for each in read_terms(user_text)))
        self._rarity = rarity
        self._chunks: dict[tuple[str, ...], _Chunk] = {}

    def measure(self, text: str, context: Sequence[Excerpt]) -> list[Fitted]:
        said, chunks = read_terms(text), [self._chunk(each.sentences) for each in context]
        given = [term for chunk in chunks for term in chunk.terms]
        if not said or not given:
            return []
        keys, given_keys = (np.array([each.key for each in terms]) for terms in (said, given))
        is_own = keys[:, None] == given_keys
        numbers = [at for at, each in enumerate(given) if each.quantity]
        for row, term in zip(is_own, said, strict=True):
            if term.quantity:
                row[numbers] = [term.is_same(given[at]) for at in numbers]
        is_rival = (np.array([each.kind for each in said])[:, None] == [each.kind for each in given]) & ~is_own
        # A term is no cue to its own place.
        cues = _nearness(len(said)) * (keys[:, None] != keys) * self._weights(keys)
        for_statement = _shares(cues) @ _presence(keys, chunks)
        asked = (keys[:, None] != np.array(self._asked, str)) * self._weights(self._asked)
        for_user = _shares(asked) @ _presence(self._asked, chunks)
        fits = np.array([for_statement, for_user, for_statement + for_user / 2])
        own, rival = (fits * is_own).max(2), (fits * is_rival).max(2)
        is_found = is_own.any(1)
        # A figure that the user gave need not be the evidence's.
        rival[:, [bool(each.quantity) and each.key in self._asked for each in said]] = 0
        leads = np.maximum(rival - own, 0) / (rival + 0.05) * is_found
        return list(map(Fitted, said, is_found.tolist(), np.array([*own[:2], *leads, rival[0] * ~is_found]).T))

    def _weights(self, keys: Iterable[str]) -> Array:
        return np.array([self._rarity(key) for key in keys])

    def _chunk(self, sentences: tuple[str, ...]) -> _Chunk:
        if sentences not in self._chunks:
            found = [(number, term) for number, text in enumerate(sentences) for term in read_terms(text)]
            places = np.array([number for number, _ in found])
            across = np.where(places == 0, _IN_FIRST_SENTENCE, np.where(places < places[:, None], _EARLIER, _LATER))
            nearness = np.where(places == places[:, None], _nearness(len(found)), across)
            self._chunks[sentences] = _Chunk([term for _, term in found], nearness)
        return self._chunks[sentences]


def _nearness(count: int) -> Array:
    """Within a sentence, a term's neighbours say twice as much about it as far words do."""
    distances = abs(np.subtract.outer(np.arange(count), np.arange(count)))
    return np.asarray((0.5 + 0.5 * np.exp((1 - distances) / 3)) * (distances > 0))


def _presence(keys: Iterable[str], chunks: list[_Chunk]) -> Array:
    """By key, and term of the chunks: how near to that term the key occurs."""
    wanted = np.array(list(keys), str)[:, None, None]
    return np.hstack(
        [
            (chunk.nearness * (wanted == np.array([each.key for each in chunk.terms], str))).max(2, initial=0)
            for chunk in chunks
        ]
    )


def _shares(weights: Array) -> Array:
    return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), 1e-9))
