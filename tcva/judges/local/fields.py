"""Checks a claim against the evidence's true, false and empty fields, which the entailment model often misreads."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tcva.judges.local.facts import Flag
from tcva.judges.local.words import NEGATIONS, Wording, is_content, stem, tokens, word_set

_VERB = r"(?:is|are|has|have|does|do|can|offers?|provides?|takes?|accepts?|allows?|features?|includes?)"
_SCOPE_BREAK = re.compile(
    rf"""[;:]|\b(?:but|[Ww]hile|[Aa]lthough|though|however|whereas|except)\b|\b(?=rather\ than|instead\ of|with\ no)
      | (?:,|,?\ and)\ (?=(?:it|its|they|their|the|there|you|your|we|customers|{_VERB})\b)
      | (?:,\ and|(?<=available)\ and)\ (?=(?:[\w-]+\ ){{1,3}}(?:is|are)\b)""",
    re.VERBOSE,
)
_DENIED_AFTER = re.compile(
    r"\b(?:(?:is|are|was|were|has|have)(?: \w+ly)?(?: switched| turned)? (?:not|unavailable|off|disabled|inactive))\b"
)
_DENIALS = NEGATIONS | word_set("non rather instead")
_ADMITS_A_GAP = re.compile(
    r"\b(?:information|details|unknown|unclear|whether|specified|listed|mentioned)\b"
    r"|(?:not|n't) (?:specify|say|name|list|show|state|mention)\b",
    re.IGNORECASE,
)


class Misreading(NamedTuple):
    empty: bool
    """The claim speaks of a field that is empty."""
    flipped: bool
    """It turns round one that is true or false."""
    named: bool
    """It calls such a field by more than one word, so no chance likeness is at work."""


class Fields:
    """The fields by the stem that their name ends in: "seat" for "outdoor seating", and "takeout" for "take out"."""

    def __init__(self) -> None:
        self._values: dict[str, set[bool | None]] = defaultdict(set)
        self._other_words: dict[str, set[str]] = defaultdict(set)

    def add(self, flag: Flag) -> None:
        words = tokens(flag.name) or [flag.name or "field"]
        subject = stem(words[-1] if is_content(words[-1]) else "".join(words[-2:]))
        self._values[subject].add(flag.value)
        self._other_words[subject].update(Wording(f"{flag.record} {flag.name}").content.keys() - {subject})

    def misreading(self, claim: Wording, overruled: set[str]) -> Misreading:
        """Leaves alone the stems in `overruled`, of which the evidence also speaks in words."""
        empty = flipped = named = False
        for subject, denied in self._mentions(claim):
            values = self._values[subject]
            if subject not in overruled and (not denied) not in values:
                empty |= values == {None}
                flipped |= values != {None}
                named |= not self._other_words[subject].isdisjoint(claim.content)
        return Misreading(empty, flipped, named)

    def _mentions(self, claim: Wording) -> Iterator[tuple[str, bool]]:
        """The fields that the claim speaks of, and whether it denies them."""
        for clause in _SCOPE_BREAK.split(claim.text) if self._values else ():
            words = [] if _ADMITS_A_GAP.search(clause) else tokens(clause)
            for place, word in enumerate(words):
                subject = stem("".join(words[place : place + 2]))
                subject = subject if subject in self._values else stem(word)
                if is_content(word) and subject in self._values:
                    denied = any(other.lower() in _DENIALS for other in words[: place + 1])
                    yield subject, denied or bool(_DENIED_AFTER.search(" ".join(words[place : place + 10])))
