"""Reads the model-written corpus. training/README.md describes its format."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tcva.exchange import Exchange, Turn
from training import labelled

FOLDER = Path(__file__).with_name("corpus")
PARTS = ("support", "short", "reading")
FAULTS = "xiw"
_FAULT = re.compile(r"\{\{(?P<wrong>.+?)(?: ?=> ?(?P<right>.*?))?\}\}(?!\})")


class Line(NamedTuple):
    start: int
    end: int
    label: str
    faults: list[str]
    """The words at fault, where they are marked."""
    corrected: str | None
    """The same sentence without its fault."""


class Answer(NamedTuple):
    situation: str
    exchange: Exchange
    lines: list[Line]

    def as_labelled(self) -> labelled.Answer:
        return labelled.Answer(self.exchange, self.situation, any(line.label in FAULTS for line in self.lines))

    @property
    def is_held_out(self) -> bool:
        """One situation in twelve is kept from training, to measure each stage on."""
        return zlib.crc32(self.situation.encode()) % 12 == 0


def read_phrases() -> dict[str, list[str]]:
    phrases: dict[str, list[str]] = {}
    for block in gzip.decompress((FOLDER / "phrases.gz").read_bytes()).decode().split("\n[")[1:]:
        section, _, lines = block.partition("]\n")
        phrases[section] = [phrase for line in lines.splitlines() if line for phrase in line.split(" | ")]
    return phrases


def read_part(name: str) -> list[Answer]:
    return [answer for path in sorted((FOLDER / name).glob("*.txt.gz")) for answer in read_answers(path)]


def read_answers(path: Path) -> Iterator[Answer]:
    for block in f"\n{gzip.decompress(path.read_bytes()).decode()}".split("\n@")[1:]:
        yield from _read_situation(block)


def _read_situation(block: str) -> Iterator[Answer]:
    name, *rows = block.splitlines()
    evidence: list[str] = []
    turns: list[Turn] = []
    asked = Exchange(answer="")
    lines: list[tuple[str, str]] = []
    for row in [*filter(str.strip, rows), "A:"]:
        tag, text = row[:2], row[2:].strip().replace("\\n", "\n")
        if tag.endswith("|"):
            lines.append((tag[0], text))
            continue
        if lines:
            yield _answer(name.strip(), asked, lines)
            lines = []
        if tag in ("C:", "T:"):
            evidence.append(text)
        elif tag in ("U:", "B:"):
            turns.append(Turn("user" if tag == "U:" else "assistant", text))
        elif tag == "Q:":
            tools = any(each.startswith("Tool ") for each in evidence)
            asked = Exchange(
                answer="", question=text, evidence=tuple(evidence), history=tuple(turns), tools_offered=tools
            )
            turns = []
        elif tag != "A:":
            raise ValueError(f"in the situation{name}, a line starts with {tag!r}")


def _answer(situation: str, asked: Exchange, texts: list[tuple[str, str]]) -> Answer:
    answer, lines = "", []
    for label, marked in texts:
        faults = list(_FAULT.finditer(marked)) if label in FAULTS else []
        text = _FAULT.sub(r"\g<wrong>", marked) if faults else marked
        is_corrected = faults and all(fault["right"] is not None for fault in faults)
        corrected = _FAULT.sub(r"\g<right>", marked) if is_corrected else None
        wrong = [fault["wrong"] for fault in faults]
        lines.append(Line(len(answer), len(answer) + len(text), label, wrong, corrected))
        answer += f"{text}\n"
    return Answer(situation, replace(asked, answer=answer.rstrip()), lines)
