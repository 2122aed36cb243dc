"""Groups questions by what they are about. All of this uses CPU, so it belongs in a thread."""

import threading
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import regex

from sidecar.console.causes.clustering import average_linkage
from sidecar.core.arrays import Floats
from sidecar.core.series import digest

if TYPE_CHECKING:
    from tcva.judges.local.runtime.networks import Embedding

_SAME_MEANING, _SAME_WORDS = 0.32, 0.07
"""The mean similarity at which two groups of questions are one topic."""
_MOST_VECTORS = 10_000
_QUICKLY_READ = 20
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Hangul}]")
_STEM = 4

_lock = threading.Lock()
_vectors: dict[str, Floats | None] = {}
"""By a hash of the question, so that no text stays in memory. None for a question that the model cannot read."""


class Topics(NamedTuple):
    groups: list[list[int]]
    """The places of each topic's questions, the most typical one first."""
    has_model: bool
    pending: bool = False
    """Whether the model was left out because it would have taken too long."""


def topics_of(questions: Sequence[str], wait: bool = True) -> Topics:
    """English is grouped by meaning if the embedding model is on disk. All else is grouped by its words.

    Without `wait`, the model is used only if it is loaded and idle, and has read nearly all of the questions.
    """
    is_on_disk = _is_on_disk()
    pending = is_on_disk and bool(questions) and not (wait or _is_quick(questions))
    has_model = is_on_disk and not pending
    vectors: list[Floats | None] = [None] * len(questions)
    if has_model:
        with _lock:
            vectors = [_vector(_load(), question) for question in questions]
    read = [place for place, vector in enumerate(vectors) if vector is not None]
    rest = [place for place, vector in enumerate(vectors) if vector is None]
    by_meaning = np.array([vector for vector in vectors if vector is not None])
    groups = _grouped(read, by_meaning, _SAME_MEANING)
    groups += _grouped(rest, _word_vectors([questions[at] for at in rest]), _SAME_WORDS)
    return Topics(groups, has_model, pending)


def _is_quick(questions: Sequence[str]) -> bool:
    unread = sum(digest(question) not in _vectors for question in questions)
    return bool(_vectors) and unread <= _QUICKLY_READ and not _lock.locked()


def _grouped(places: list[int], vectors: Floats, threshold: float) -> list[list[int]]:
    if not places:
        return []
    similarity = vectors @ vectors.T
    groups = average_linkage(similarity, threshold)
    return [[places[group[at]] for at in np.argsort(-similarity[np.ix_(group, group)].sum(axis=1))] for group in groups]


def _is_on_disk() -> bool:
    """Never starts a download. The local judge and `tcva download` both put the model in place."""
    from tcva.judges.local.runtime.models import EMBEDDING, model_dir

    return any(folder.is_dir() for folder in model_dir().glob(f"*-{EMBEDDING.fingerprint()}"))


@cache
def _load() -> "Embedding":
    from tcva.judges.local.runtime.models import EMBEDDING, prepare
    from tcva.judges.local.runtime.networks import Embedding

    return Embedding(prepare(EMBEDDING))


def _vector(model: "Embedding", question: str) -> Floats | None:
    from tcva.judges.local.text.language import is_foreign

    key = digest(question)
    vector = _vectors.pop(key) if key in _vectors else None if is_foreign(question) else model.embed(question)
    _vectors[key] = vector
    if len(_vectors) > _MOST_VECTORS:
        del _vectors[next(iter(_vectors))]
    return vector


def _word_vectors(questions: Sequence[str]) -> Floats:
    """Unit vectors of the terms that the questions share, in which rare terms weigh most."""
    terms = [_terms(question) for question in questions]
    counts = Counter(term for own in terms for term in own)
    weights = {term: np.log1p(len(questions) / count) for term, count in counts.items()}
    columns = {term: place for place, term in enumerate(term for term, count in counts.items() if count > 1)}
    vectors = np.zeros((len(questions), len(columns)))
    for vector, own in zip(vectors, terms, strict=True):
        length = sum(weights[term] ** 2 for term in own) ** 0.5
        for term in own & columns.keys():
            vector[columns[term]] = weights[term] / length
    return vectors


def _terms(question: str) -> set[str]:
    """The first letters of each word stand in for its stem. Scripts without spaces give pairs of characters."""
    from tcva.judges.local.text.words import FUNCTION_WORDS

    terms = set()
    for word in _WORD.findall(question.lower()):
        if _UNSPACED.search(word):
            terms |= {word[start : start + 2] for start in range(max(len(word) - 1, 1))}
        elif word not in FUNCTION_WORDS:
            terms.add(word[:_STEM])
    return terms
