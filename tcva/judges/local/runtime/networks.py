"""Runs the two neural networks.

Each call runs on the caller's thread, and holds text of one exchange. So no result depends on other work, no thread
spins, and cores are filled by judging several exchanges at once.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from tcva.judges.local.runtime.graph import WEIGHTS, Array, integer_product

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


def load_tokenizer(path: Path, max_tokens: int = _MAX_TOKENS) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    # "[SEP]" in a conversation is only text.
    tokenizer.encode_special_tokens = True
    return tokenizer


def open_session(folder: Path, *, has_arena: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.enable_cpu_mem_arena = has_arena
    options.log_severity_level = 3
    # The weights that this package converts are scaled so that they cannot overflow.
    if not (folder / WEIGHTS).exists() and _sums_overflow():
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])


class Network:
    def __init__(self, folder: Path, max_tokens: int = _MAX_TOKENS) -> None:
        self.tokenizer = load_tokenizer(folder / "tokenizer.json", max_tokens)
        self._session = open_session(folder)
        self._inputs = [value.name for value in self._session.get_inputs()]

    def run(self, inputs: Mapping[str, Array]) -> Array:
        output: Array = self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
        return output

    def read(self, text: str, second: str | None = None) -> Array:
        """For a model that takes a text, or a pair of them, in the usual form."""
        tokens = self.tokenizer.encode(text, second)
        inputs = {"input_ids": tokens.ids, "token_type_ids": tokens.type_ids, "attention_mask": tokens.attention_mask}
        return self.run({name: np.array([values], np.int64) for name, values in inputs.items()})


class Embedding:
    def __init__(self, folder: Path) -> None:
        self._network = Network(folder, 256)

    def embed(self, text: str) -> Array:
        """A unit vector: the product of two is their texts' similarity."""
        vector = self._network.read(text[:4000])[0].mean(axis=0)
        return vector / np.linalg.norm(vector)  # type: ignore[no-any-return]

    def rarity(self, word: str) -> float:
        """From 0 for the commonest English words to 1. The vocabulary lists them by frequency from place 2,000."""
        place = self._network.tokenizer.token_to_id(word)
        return 1.0 if place is None else float(np.log(max(place - 1900, 100) / 100) / np.log(400))
