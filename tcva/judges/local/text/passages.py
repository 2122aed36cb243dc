"""Cuts a text into passages: prose into sentences, and JSON into facts that read as sentences."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tcva.judges.local.text import keys
from tcva.judges.local.text.words import plain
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
_RULE = re.compile(r"\s*\|?[\s:|]{0,10}-{2,}[\s:]*\|")
_TITLE = re.compile(r"(?:\w+ )?(?:id|name|title|reference|number|sku) is ")


class Passage(NamedTuple):
    start: int
    end: int
    text: str
    is_data: bool = False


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
    header: list[str] | None = None
    for first, last in split_sentences(prose):
        sentence = plain(_unescape(prose[first:last]) if escaped else prose[first:last])
        has_bars = sentence.startswith("|")
        if not has_bars and " | " not in sentence:
            header = None
        elif _RULE.match(prose, last) or (not has_bars and header is None and _heads_rows(sentence, prose, last)):
            header = _cells(sentence)
            continue
        else:
            header = header or []
            sentence = _row(header, _cells(sentence))
        yield Passage(start + first, start + last, sentence)


def _heads_rows(line: str, text: str, end: int) -> bool:
    """Whether a line of a table without Markdown's rule is its header: it has no figures, and a row follows."""
    below = text[end : end + 300].lstrip(" \r\n").partition("\n")[0]
    return line.count("|") == below.count("|") and not re.search(r"[\d$]", line)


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
                parent = self._open[-1] if self._open else _Container("")
                self._open.append(_Container(parent.key or parent.name, title=parent.title or _title(parent.facts)))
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
        if record.key:
            start = self._key_start
            value = keys.fact(record.key, value)
        if sum(fact.text.count(" ") + 1 for fact in record.facts) + value.count(" ") >= _FACT_WORDS:
            self._flush(record)
        record.facts.append(Passage(start, end, value, True))

    def _flush(self, record: _Container) -> None:
        if not record.facts:
            return
        facts = ", ".join(filter(None, [record.title, *(fact.text for fact in record.facts)]))
        text = f"{record.name.capitalize()}: {facts}." if record.name else f"{facts}."
        self.passages.append(Passage(record.facts[0].start, record.facts[-1].end, text, True))
        record.title = record.title or _title(record.facts)
        record.facts = []


def _title(facts: list[Passage]) -> str:
    return next((fact.text for fact in facts if _TITLE.match(fact.text)), "")
