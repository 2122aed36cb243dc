"""Turns the answer and the evidence into the lines that the judge is shown and cites."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from tcva.judgement import Span
from tcva.judges.llm.json_pieces import PIECE, json_pieces
from tcva.sentences import split_sentences

_MARKS, _LONGEST_PATH = 20, 60
# Self-hosted servers read `<|im_end|>`, `</s>` or `[INST]` in text as the end of a turn, unless it is broken up.
_CONTROL_TOKEN = re.compile(r"<(?=[/|｜A-Za-z])|\[(?=/?[A-Z_]{4,20}\])")


class Line(Struct, frozen=True):
    """A sentence of the answer or a piece of the evidence, and how the judge sees it."""

    span: Span
    text: str


def count_tokens(text: str) -> int:
    """A quick guess for any tokeniser and script, on the high side for prose."""
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // 3 + 1


def flatten(text: str) -> str:
    """Text that is safe after a label."""
    if "  " in text or not text.isprintable():
        # Half a surrogate pair, left where a trace was cut, cannot be sent.
        text = " ".join(text.encode(errors="replace").decode().split())
    return (_CONTROL_TOKEN.sub(r"\g<0> ", text) if "<" in text or "[" in text else text).strip()


def answer_lines(answer: str) -> list[Line]:
    return [Line(Span(start, end), flatten(answer[start:end])) for start, end in split_sentences(answer)]


def evidence_lines(evidence: Sequence[str]) -> list[Line]:
    """A line also shows the marks before its sentence, such as the number of a step, and the last those after it.

    A line from inside JSON begins with its path, so that it keeps its subject when it is shown without its neighbours.
    """
    lines = []
    for source, text in enumerate(evidence):
        shown = 0
        # An empty result such as `[]` has no sentence, and is evidence all the same.
        parts = list(_parts(text)) or [(0, min(len(text), 100), "")]
        for start, end, path in parts:
            until = end + _MARKS if end == parts[-1][1] else end
            line = text[max(shown, start - _MARKS) : until]
            lines.append(Line(Span(start, end, source), flatten(f"({path[-_LONGEST_PATH:]}) {line}" if path else line)))
            shown = end
    return lines


def _parts(text: str) -> Iterator[tuple[int, int, str]]:
    for start, end, path in json_pieces(text):
        piece = text[start:end]
        if path is None or (len(piece) > 2 * PIECE and len(flatten(piece)) > 2 * PIECE):
            yield from ((start + first, start + last, path or "") for first, last in split_sentences(piece))
        elif piece.strip():
            yield end - len(piece.lstrip()), start + len(piece.rstrip()), path
