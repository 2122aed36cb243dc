"""Reads the labelled sets, and splits them by source into a part for fitting and a part held out."""

import json
import zlib
from pathlib import Path
from typing import NamedTuple

from tcva.exchange import Exchange

RAGTRUTH = ("ragtruth-qa", "ragtruth-summary", "ragtruth-data2txt")
SETS = (*RAGTRUTH, "begin")


class Example(NamedTuple):
    exchange: Exchange
    source: str
    hallucinated: bool
    spans: list[list[int]] | None
    """The unsupported characters, where the annotators marked them."""


def read_examples(folder: Path, name: str, *, held_out: bool) -> list[Example]:
    examples = read_file(folder / f"{name}.jsonl")
    return [example for example in examples if (zlib.crc32(example.source.encode()) % 3 == 0) == held_out]


def read_file(path: Path, label: str = "human") -> list[Example]:
    rows = map(json.loads, path.read_bytes().splitlines())
    return [
        Example(
            Exchange(answer=row["answer"], question=row["question"], evidence=tuple(row["context"])),
            row["source"],
            not row[label],
            row.get("unsupported_spans"),
        )
        for row in rows
        if row[label] is not None
    ]
