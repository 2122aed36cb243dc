"""Reads the labelled sets, and splits them by source into a part for training and a part held out."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from tcva.exchange import Exchange, Turn
from tcva.tool_calls import format_tool_call

RAGTRUTH = ("ragtruth-qa", "ragtruth-summary", "ragtruth-data2txt")
SETS = (*RAGTRUTH, "begin")
_LABEL_COLUMNS = ("human", "faithful", "model_label")


class Answer(NamedTuple):
    exchange: Exchange
    source: str
    hallucinated: bool
    spans: list[list[int]] | None = None
    """The unsupported characters, where the annotators marked them."""
    model: str = ""


def is_held_out(source: str) -> bool:
    return zlib.crc32(source.encode()) % 3 == 0


def read_answers(folder: Path, name: str, *, held_out: bool) -> list[Answer]:
    return [answer for answer in read_file(folder / f"{name}.jsonl") if is_held_out(answer.source) == held_out]


def read_file(path: Path) -> list[Answer]:
    rows = map(json.loads, path.read_bytes().splitlines())
    labelled = ((row, next(row[column] for column in _LABEL_COLUMNS if column in row)) for row in rows)
    return [_answer(row, hallucinated=not label) for row, label in labelled if label is not None]


def _answer(row: dict[str, Any], *, hallucinated: bool) -> Answer:
    calls = [
        format_tool_call(call["name"], json.dumps(call["arguments"]), call.get("output"))
        for call in row.get("tools_called", ())
    ]
    exchange = Exchange(
        answer=row["answer"],
        question=row["question"],
        evidence=(*row.get("context", ()), *calls),
        history=tuple(Turn(turn["role"], turn["content"]) for turn in row.get("history", ())),
        tools_offered=row.get("tools_offered", False),
    )
    source = row.get("source") or row["question"]
    return Answer(exchange, source, hallucinated, row.get("unsupported_spans"), row.get("model", ""))
