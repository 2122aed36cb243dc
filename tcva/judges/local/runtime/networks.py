"""Runs the two neural networks.

Each call takes one unpadded text on the caller's thread. So no result depends on a batch, no thread spins, and
cores are filled by judging several exchanges at once.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from tcva.judges.local.runtime.graph import Array, integer_product

# For Windows, and for programs that imported ONNX Runtime before this package could switch its telemetry off.
onnxruntime.disable_telemetry_events()


# Room for the widest premise and a long sentence. Working memory grows with the square of it, on every core.
_MAX_TOKENS = 384


@cache
def _sums_overflow() -> bool:
    """Whether fast 8-bit products go wrong here, as on x86 without VNNI.

    ONNX Runtime's cure gives the same numbers everywhere, but halves the speed even where nothing was wrong.
    """
    rows, weights = np.full((2, 64), 255, np.uint8), np.full((64, 16), 127, np.int8)
    session = onnxruntime.InferenceSession(integer_product(weights), providers=["CPUExecutionProvider"])
    return bool((session.run(None, {"rows": rows})[0] != 64 * 255 * 127).any())


class Network:
    def __init__(self, folder: Path, max_tokens: int = _MAX_TOKENS) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(max_tokens)
        # "[SEP]" in a conversation is only text.
        self.tokenizer.encode_special_tokens = True
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        if _sums_overflow():
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
        self._inputs = [value.name for value in self._session.get_inputs()]

    def run(self, text: Encoding, marks: list[int] | None = None) -> Array:
        known = {"input_ids": text.ids, "token_type_ids": text.type_ids, "attention_mask": text.attention_mask}
        known["marks"] = marks or [0] * len(text)
        output: Array = self._session.run(None, {name: np.array([known[name]], np.int64) for name in self._inputs})[0]
        return output


class MarkedText(NamedTuple):
    text: str
    marks: Sequence[tuple[int, int, int]] = ()
    """The start, end and mark of stretches of the text. Where they overlap, the later one counts."""


def encode_marked(tokenizer: Tokenizer, first: MarkedText, second: MarkedText) -> tuple[Encoding, list[int]]:
    """The tokens of two texts as one input, and the mark of each token's last character."""
    by_character = [np.zeros(len(each.text) + 1, np.int64) for each in (first, second)]
    for marks, each in zip(by_character, (first, second), strict=True):
        for start, end, mark in each.marks:
            marks[start:end] = mark
    encoding = tokenizer.encode(first.text, second.text)
    places = zip(encoding.sequence_ids, encoding.offsets, strict=True)
    return encoding, [0 if text is None else int(by_character[text][end - 1]) for text, (_, end) in places]


class Embedding:
    def __init__(self, folder: Path) -> None:
        self._network = Network(folder, 256)

    def embed(self, text: str) -> Array:
        """A unit vector: the product of two is their texts' similarity."""
        vector = self._network.run(self._network.tokenizer.encode(text[:4000]))[0].mean(axis=0)
        return vector / np.linalg.norm(vector)  # type: ignore[no-any-return]

    def rarity(self, word: str) -> float:
        """From 0 for the commonest English words to 1. The vocabulary lists them by frequency from place 2,000."""
        place = self._network.tokenizer.token_to_id(word)
        return 1.0 if place is None else float(np.log(max(place - 1900, 100) / 100) / np.log(400))
