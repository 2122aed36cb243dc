"""Tells English, which the models read, from other languages."""

import py3langid
import regex

from tcva.judges.local.text.words import FUNCTION_WORDS, IDENTIFIER, word_set

_WORD = regex.compile(r"\p{L}+")
_OTHER_SCRIPT = regex.compile(r"[^\P{L}\p{Latin}]")
_ONLY_ENGLISH = FUNCTION_WORDS - word_set(
    "a all also am an as at be by do for had her i in is me of on per s so to was"
)
# By how much another language must be likelier, in log units. Few words cannot add up to a large lead.
_MARGIN, _MARGIN_FOR_FEW_WORDS = 15, 10


def load_languages() -> None:
    """The identifier loads on first use, which threads must not race for."""
    py3langid.classify("")


def is_foreign(text: str) -> bool:
    sample = IDENTIFIER.sub(" ", text[:2000])
    words = _WORD.findall(sample)
    if len(_OTHER_SCRIPT.findall(sample)) * 3 > sum(map(len, words)):
        return True
    if sum(word.lower() in _ONLY_ENGLISH for word in words) * 6 >= len(words):
        return False
    # Names come from every language, so they do not count.
    if not any(word.islower() for word in words):
        return False
    ranking = py3langid.rank(sample)
    return bool(ranking[0][1] - dict(ranking)["en"] > (_MARGIN if len(words) > 4 else _MARGIN_FOR_FEW_WORDS))
