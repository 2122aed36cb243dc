"""Makes false claims out of the evidence's own words, a fault of which the labelled sets hold too few to learn from."""

import random
import re
from collections.abc import Callable

_NUMBER = re.compile(r"(?<![\w.,:-])\d+(?:[.,]\d+)*(?![\w:-])")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
_VERB = re.compile(r" (?:is|are|was|were|has|had|have|can|will|should) ")
_DENIABLE = re.compile(r"\b(is|are|was|were|can|will|should|does|did|do)( not)? ")
_SHARE = 0.5

Corruption = Callable[[str, list[str], random.Random], str | None]
"""Takes a true claim and the evidence's sentences, and gives None where it does not apply."""


def _swap(pattern: re.Pattern[str]) -> Corruption:
    def swap(claim: str, evidence: list[str], chance: random.Random) -> str | None:
        text = " ".join(evidence)
        own = [found for found in pattern.finditer(claim) if found[0] in text]
        others = sorted({other for other in pattern.findall(text) if not any(part in claim for part in other.split())})
        if not own or not others:
            return None
        found = chance.choice(own)
        return claim[: found.start()] + chance.choice(others) + claim[found.end() :]

    return swap


def _reverse(claim: str, evidence: list[str], chance: random.Random) -> str | None:
    changed = _DENIABLE.sub(lambda verb: f"{verb[1]} " if verb[2] else f"{verb[1]} not ", claim, count=1)
    return changed if changed != claim else None


def _splice(claim: str, evidence: list[str], chance: random.Random) -> str | None:
    """Says of the claim's subject what the evidence says of another."""
    if not (verb := _VERB.search(claim)):
        return None
    subject = claim[: verb.start()]
    own = {word for word in subject.lower().split() if len(word) > 3}
    endings = [
        text[other.start() :]
        for text in evidence
        if (other := re.search(verb[0], text))
        and text.count(" ", 0, other.start()) >= 2
        and own.isdisjoint(text.lower().split())
    ]
    return subject + chance.choice(endings) if own and endings else None


def corrupt(claims: list[str], evidence: list[str], chance: random.Random) -> list[str]:
    """Up to one false claim of each kind from the true claims, and one from the evidence's own sentences."""
    copies = [text for text in evidence if 8 < text.count(" ") < 30]
    false = []
    for corruption in (_swap(_NUMBER), _swap(_NAME), _reverse, _splice):
        for texts in (claims, copies):
            changed = [text for claim in texts if (text := corruption(claim, evidence, chance))]
            if changed and chance.random() < _SHARE:
                false.append(chance.choice(changed))
    return false
