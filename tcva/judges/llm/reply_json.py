"""Finds the JSON in a reply: amid prose or reasoning, in a wrapper, or with slips of syntax, but never cut off."""

import re
from contextlib import suppress
from typing import Any

import msgspec

LISTS = ("claims", "passages", "checks")

_DEEPEST, _MOST_MARKS, _LONGEST_REPAIRED = 6, 1000, 100_000
_MARK = re.compile(
    r"""(?P<opening>\{(?=\s*(?:["'“]|/[/*]|\w+\s*:))|\[(?=\s*(?:\{|["'“]\s*[SPC]\d)))"""
    r"|[<\[](?P<closing>/?)(?i:think|thinking|thought|reasoning)[>\]]"
)
# An apostrophe opens a string only where a value or a key may begin, and closes it only where one may end.
_TOKEN = re.compile(
    r""""(?:[^"\\]++|\\.)*+"?|(?:(?<=[{\[,:])\s*+)'(?:[^'\\]++|\\.|'(?!\s*[,:}\]]))*+'?|(?P<bracket>[{}\[\]])""",
    re.DOTALL,
)
_GRADES = re.compile(
    rf"""\b(?:{"|".join(LISTS)}|faithfulness|relevance|verdict)\W{{0,3}}:|["'][SPC]\d""", re.IGNORECASE
)
_BEFORE_MEMBER = re.compile(r"""(?:["']\s*:|[\[,])\s*\Z""")
_ROW = re.compile(r"\s*[SPC]\d+")
_CLOSING_MARKS = " \t\r\n`."


def find_lists(text: str, only: str, cut_off: bool, must_end: bool = False) -> dict[str, Any] | None:
    """The reply's lists by their names. A list without a name is taken as `only`.

    What follows any reasoning counts, and of that the last object: an earlier one may be a draft or a quotation. With
    `must_end`, for text that is itself reasoning, nothing may follow it.
    """
    with suppress(ValueError, RecursionError):
        return _lists(msgspec.json.decode(text), only)
    # Some models reason with no tags, so an object amid text that was cut off may be a draft.
    if cut_off:
        return None
    found, end_of_found, reasoning, unclosed, at = None, 0, False, False, 0
    for _ in range(_MOST_MARKS):
        if not (mark := _MARK.search(text, at)):
            return None if reasoning or (must_end and text[end_of_found:].strip(_CLOSING_MARKS)) else found
        at = mark.end()
        if not mark["opening"]:
            found, reasoning, unclosed = None, not mark["closing"], False
        elif (end := _end(text, mark.start())) is None:
            # What is inside an object that never ends is no reply, and it replaces any object before it.
            if _GRADES.search(text, at):
                found, unclosed = None, True
            if len(text) - at > _LONGEST_REPAIRED:
                return None
        else:
            if _GRADES.search(text, mark.start(), end):
                value = _decoded(text[mark.start() : end])
                is_member = isinstance(value, list) or _BEFORE_MEMBER.search(text, max(0, at - 40), mark.start())
                found, end_of_found = None if unclosed and is_member else _lists(value, only), end
            at = end
    return None


def _end(text: str, start: int) -> int | None:
    """Where the bracket at `start` closes. Only closed text is repaired, since a repair would close it too."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token["bracket"]:
            depth += 1 if token["bracket"] in "{[" else -1
            if not depth:
                return token.end()
    return None


def _decoded(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text)
    import json_repair

    with suppress(ValueError, RecursionError):
        return json_repair.loads(text) if len(text) <= _LONGEST_REPAIRED else None
    return None


def _unquoted(value: object) -> object:
    """Some models give a list or an object as a string that holds it."""
    if isinstance(value, str) and (text := value.strip())[:1] in ("{", "[") and _end(text, 0) == len(text):
        return _decoded(text)
    return value


def _lists(value: object, only: str, depth: int = 0) -> dict[str, Any] | None:
    value = _unquoted(value)
    if isinstance(value, dict):
        if named := {key.lower(): _rows(each) for key, each in value.items() if key.lower() in LISTS}:
            return named
        if value and all(_ROW.fullmatch(key) and isinstance(each, str) for key, each in value.items()):
            return _lists([f"{key} {each}" for key, each in value.items()], only)
    elif not isinstance(value, list):
        return None
    elif value and all(map(_is_row, value)):
        by_label: dict[str, list[object]] = {}
        for row in value:
            name = LISTS["SPC".index(row.lstrip()[0])] if isinstance(row, str) else only
            by_label.setdefault(name, []).append(row)
        return by_label
    members = value.values() if isinstance(value, dict) else value
    wrapped = [found for each in members if depth < _DEEPEST and (found := _lists(each, only, depth + 1))]
    # Two of them may be a draft and its correction, in either order.
    return wrapped[0] if len(wrapped) == 1 else None


def _rows(value: object) -> object:
    """A named list, which may come as a string, as its only row, or inside its name once more."""
    value = _unquoted(value)
    if isinstance(value, dict) and _is_row(value):
        return [value]
    if isinstance(value, dict):
        return next(iter(found.values())) if (found := _lists(value, "", _DEEPEST - 1)) and len(found) == 1 else None
    return value.strip().splitlines() if isinstance(value, str) else value


def _is_row(value: object) -> bool:
    if isinstance(value, dict):
        return any(key.lower() in ("s", "n") for key in value)
    return isinstance(value, str) and bool(_ROW.match(value))
