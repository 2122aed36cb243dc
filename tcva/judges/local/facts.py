"""Cuts a text into passages: prose into sentences, and JSON into facts that read as sentences."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tcva.judges.local import keys
from tcva.judges.local.words import plain
from tcva.sentences import split_sentences

_FACT_WORDS = 40
_PROSE_WORDS = 12
_OPENING = re.compile(r"""(?:\[\s*+)?\{\s*+(?:"[^"\n]{1,200}"|'[^'\n]{1,200}')\s*+:""")
# Lenient, since tools also print Python's dicts, and JSON that was cut short.
_PIECE = re.compile(
    r"""[\s,]*+(?:(?P<open>[{\[])|(?P<close>[}\]])
      | (?P<value>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?\d[\d.eE+-]*+|true|false|null|True|False|None)
        (?P<key>\s*+:)?)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]')
_BLAND_COLUMN = re.compile(r"value|details?|info(?:rmation)?|description|answer|notes?", re.IGNORECASE)
_TITLE = re.compile(r"(?:\w+ )?(?:id|name|title|reference|number|sku) is ")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False, "null": None, "none": None}


class Flag(NamedTuple):
    """A field that is true, false or empty."""

    record: str
    name: str
    value: bool | None


class Passage(NamedTuple):
    start: int
    end: int
    text: str
    is_data: bool = False
    flags: tuple[Flag, ...] = ()


def read_passages(text: str) -> Iterator[Passage]:
    at = 0
    while opening := _OPENING.search(text, at):
        yield from _prose(text, at, opening.start())
        reader = _DataReader(text, opening.start())
        yield from reader.passages
        at = reader.at
    yield from _prose(text, at, len(text))


def _prose(text: str, start: int, end: int, *, escaped: bool = False) -> Iterator[Passage]:
    prose = text[start:end]
    if escaped:
        # Of the same length, to keep the offsets.
        prose = prose.replace("\\n", " \n")
    header: list[str] = []
    for first, last in split_sentences(prose):
        sentence = plain(_unescape(prose[first:last]) if escaped else prose[first:last])
        if not sentence.startswith("|"):
            header = []
        elif re.match(r"\s*\|[\s:|]*-{2}", prose[last : last + 20]):
            header = _cells(sentence)
            continue
        else:
            sentence = _row(header, _cells(sentence))
        yield Passage(start + first, start + last, sentence)


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip("|").split("|")]


def _row(header: list[str], cells: list[str]) -> str:
    if len(cells) == 2:
        column = header[1].lower() if len(header) == 2 and not _BLAND_COLUMN.fullmatch(header[1]) else ""
        return f"{cells[0]} {column}".strip() + f": {cells[1]}"
    named = zip(header, cells, strict=True) if len(header) == len(cells) else (("", cell) for cell in cells)
    return ", ".join(f"{name}: {cell}" if name else cell for name, cell in named)


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)


@dataclass
class _Container:
    name: str
    key: str = ""
    facts: list[Passage] = field(default_factory=list)
    title: str = ""
    """The fact that says whose record it is."""


class _DataReader:
    """Reads one JSON value. The neighbouring fields of a record share a passage, so that they stay attached to it."""

    def __init__(self, text: str, start: int) -> None:
        self.passages: list[Passage] = []
        self.at = self._key_start = start
        self._open: list[_Container] = []
        while piece := _PIECE.match(text, self.at):
            self.at = piece.end()
            if piece["open"]:
                self._open.append(_Container(self._open[-1].key or self._open[-1].name if self._open else ""))
            elif piece["close"]:
                self._flush(self._open.pop())
                if not self._open:
                    break
            elif piece["key"]:
                self._open[-1].key = keys.name_in_words(_unescape(piece["value"].strip("\"'")))
                self._key_start = piece.start("value")
            else:
                self._add(text, *piece.span("value"))
        for container in self._open:
            self._flush(container)

    def _add(self, text: str, start: int, end: int) -> None:
        record = self._open[-1]
        value = plain(_unescape(text[start:end].strip("\"'")), clock_24=True)
        if not value:
            return
        if value.count(" ") >= _PROSE_WORDS:
            self.passages += _prose(text, start + 1, end - 1, escaped=True)
            return
        flags: tuple[Flag, ...] = ()
        if record.key:
            start = self._key_start
            if value.lower() in _FLAGS:
                flags = (Flag(record.name, record.key, _FLAGS[value.lower()]),)
            value = keys.flag_fact(record.key, flags[0].value) if flags else keys.fact(record.key, value)
        if sum(fact.text.count(" ") + 1 for fact in record.facts) + value.count(" ") >= _FACT_WORDS:
            self._flush(record)
        record.facts.append(Passage(start, end, value, True, flags))

    def _flush(self, record: _Container) -> None:
        if not record.facts:
            return
        facts = ", ".join(filter(None, [record.title, *(fact.text for fact in record.facts)]))
        flags = tuple(flag for fact in record.facts for flag in fact.flags)
        text = f"{record.name.capitalize()}: {facts}." if record.name else f"{facts}."
        self.passages.append(Passage(record.facts[0].start, record.facts[-1].end, text, True, flags))
        record.title = record.title or next((fact.text for fact in record.facts if _TITLE.match(fact.text)), "")
        record.facts = []
