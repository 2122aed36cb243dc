"""Cuts the JSON in a text into short pieces, between its members, and says where in the structure each lies."""

import re
from collections.abc import Iterator
from typing import NamedTuple

PIECE = 160
"""Characters. An object or a list up to this long stays whole."""
_DEEPEST = 30

# Python's own spelling, with single quotes, is as common in traces as JSON.
_OPENING = re.compile(
    r"""(?:\[\s*+){0,3}\{\s*+(?:"[^"\n]{1,100}+"|'[^'\n]{1,100}+')\s*+:|\[\s*+["'][^\n]{0,300}?["']\s*+,\s*+["']"""
)
_TOKEN = re.compile(r"""(?P<string>"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?)(?P<key>\s*+:)?|[{}\[\],]""", re.DOTALL)


class JsonPiece(NamedTuple):
    start: int
    end: int
    path: str | None
    """Such as `orders[2].items`: the object or list whose members the piece holds. None outside JSON."""


def json_pieces(text: str) -> Iterator[JsonPiece]:
    """Pieces that cover the text. JSON that was cut off counts as far as it goes."""
    cuts: list[tuple[int, str | None]] = [(0, None)]
    at = 0
    while ("{" in text or "[" in text) and (opening := _OPENING.search(text, at)):
        inner, at = _cut(text, _TOKEN.finditer(text, opening.start() + 1), opening.start(), "", 0)
        if inner:
            cuts += [(opening.start(), ""), *inner, (at, None)]
    for (start, path), (end, _) in zip(cuts, [*cuts[1:], (len(text), None)], strict=True):
        if start < end:
            yield JsonPiece(start, end, path)


def _cut(
    text: str, tokens: Iterator[re.Match[str]], start: int, path: str, depth: int
) -> tuple[list[tuple[int, str | None]], int]:
    """Reads the object or list that opens at `start`. Gives the places at which to cut inside it, and its end."""
    cuts: list[tuple[int, str | None]] = []
    inner: list[tuple[int, str | None]] = []
    piece = member = start
    index, name, alone, after_alone = 0, "", False, False
    while True:
        token = next(tokens, None)
        mark, end = (token[0], token.end()) if token else ("}", len(text))
        if token and token["string"]:
            name = token["string"][1:-1] if token["key"] else name
        elif mark in "{[":
            if token and depth < _DEEPEST:
                step = f"[{index}]" if text[start] == "[" else f".{name}" if path else name
                found, _ = _cut(text, tokens, token.start(), path + step, depth + 1)
                inner += found
                # Each record of a list is a piece of its own.
                alone = bool(found) or text[start] + mark == "[{"
        else:
            if member > start and (alone or after_alone or end - piece > PIECE):
                cuts.append((member, path))
                piece = member
            cuts += inner
            if mark != ",":
                return cuts if end - start > PIECE else [], end
            inner, member, index, after_alone, alone = [], end, index + 1, alone, False
