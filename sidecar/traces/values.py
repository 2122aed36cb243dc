"""Loosely typed values, as attributes and JSON hold them."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from pydantic_core import from_json

FieldMap = Mapping[str, Any]

_decode = msgspec.json.Decoder().decode
_lenient = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
_NOT_SPACE = re.compile(r"\S")
_JSON_START = re.compile(r'\s*(?:\[\s*)*(?:\{\s*"|\[\s*")')
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


class Cut(str):
    """Text whose end is missing."""

    __slots__ = ()


def without_half_characters(data: bytes) -> bytes:
    """JavaScript cuts strings in the middle of an emoji, and the half that is left is not valid text."""
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], data)


def load_json(data: bytes | str) -> Any:
    """Also takes the NaN that Python writes for a missing value. Raises ValueError."""
    try:
        return _decode(data)
    except msgspec.DecodeError:
        mended = without_half_characters(data.encode() if isinstance(data, str) else data)
        return _lenient.decode(mended.decode())


def load_documents(text: str) -> list[Any]:
    """JSON values one after another, as `jq` prints them. Raises JSONDecodeError."""
    text, at, documents = without_half_characters(text.encode()).decode(), 0, []
    while start := _NOT_SPACE.search(text, at):
        document, at = _lenient.raw_decode(text, start.start())
        documents.append(document)
    return documents


def salvaged(value: Any) -> tuple[Any, bool]:
    """What a string of JSON holds, and whether its end is missing. Any other value comes back as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value, False
    try:
        return load_json(str(value)), False
    except ValueError:
        if not _JSON_START.match(value) or _has_text_after_json(value):
            return value, False
    try:
        return from_json(str(value), allow_partial="trailing-strings"), True
    except ValueError:
        return [], True


def _has_text_after_json(text: str) -> bool:
    try:
        _lenient.raw_decode(text.lstrip())
    except ValueError:
        return False
    return True


def decoded(value: Any) -> Any:
    """What a string of JSON holds, if it is whole."""
    whole, cut = salvaged(value)
    return Cut(value) if cut else whole


def unquoted(value: Any) -> Any:
    """Langfuse writes some text as JSON, quotes and all."""
    if isinstance(value, str) and value.startswith('"'):
        try:
            return load_json(str(value))
        except ValueError:
            return value
    return value


def to_json(value: Any) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()


def fields(value: Any) -> FieldMap:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def first(source: FieldMap, *keys: str) -> Any:
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def string(source: FieldMap, *keys: str) -> str:
    """The first of these fields that is text and not empty."""
    for key in keys:
        if (value := source.get(key)) and isinstance(value, str):
            return value
    return ""


def indexed(attributes: FieldMap, prefix: str) -> dict[int, dict[str, Any]]:
    """Groups the attributes named `prefix` + `N.rest` by N, in rising order."""
    groups: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            index, _, rest = key[len(prefix) :].partition(".")
            if index.isdecimal() and len(index) < 10:
                groups.setdefault(int(index), {})[rest] = value
    return dict(sorted(groups.items()))


def main_text(value: Any, keys: Iterable[str], position: int) -> str:
    """The text at the heart of a function's input or output: under the first of `keys`, at `position` in lists."""
    value = decoded(value)
    while value and isinstance(value, dict | list):
        value = value[position] if isinstance(value, list) else next(filter(None, map(value.get, keys)), None)
    return value if type(value) is str else ""
