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
    rows = map(json.loads, (folder / f"{name}.jsonl").read_bytes().splitlines())
    return [
        Example(
            Exchange(answer=row["answer"], question=row["question"], evidence=tuple(row["context"])),
            row["source"],
            not row["human"],
            row.get("unsupported_spans"),
        )
        for row in rows
        if row["human"] is not None and (zlib.crc32(row["source"].encode()) % 3 == 0) == held_out
    ]
