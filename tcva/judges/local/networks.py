"""Runs the two neural networks.

Each call takes one unpadded text on the caller's thread. So no result depends on a batch, no thread spins, and
cores are filled by judging several exchanges at once.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from tcva.judges.base import JudgeUnavailable
from tcva.judges.local.graph import Array, integer_product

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


class _Network:
    def __init__(self, folder: Path, max_tokens: int) -> None:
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

    def run(self, text: Encoding) -> Array:
        known = {"input_ids": text.ids, "token_type_ids": text.type_ids, "attention_mask": text.attention_mask}
        output: Array = self._session.run(None, {name: np.array([known[name]], np.int64) for name in self._inputs})[0]
        return output[0]  # type: ignore[no-any-return]


class Inference(NamedTuple):
    """Log-odds that a premise entails a hypothesis, and that it contradicts it."""

    entailed: float
    contradicted: float


class Entailment:
    def __init__(self, folder: Path) -> None:
        labels = json.loads((folder / "config.json").read_bytes()).get("id2label", {})
        places = {label.lower()[:6]: int(place) for place, label in labels.items()}
        if "entail" not in places or len(places) < 2:
            raise JudgeUnavailable(
                "model_unfit", "local_model is not an entailment model: its config.json has no label `entailment`"
            )
        self._entailed, self._contradicted = places["entail"], places.get("contra")
        self._network = _Network(folder, _MAX_TOKENS)

    def infer(self, premise: str, hypothesis: str) -> Inference:
        logits = self._network.run(self._network.tokenizer.encode(premise, hypothesis))

        def log_odds(label: int) -> float:
            return float(logits[label] - np.logaddexp.reduce(np.delete(logits, label)))

        # A model with two labels never finds a contradiction.
        return Inference(log_odds(self._entailed), -5.0 if self._contradicted is None else log_odds(self._contradicted))


class Embedding:
    def __init__(self, folder: Path) -> None:
        self._network = _Network(folder, 256)

    def embed(self, text: str) -> Array:
        """A unit vector: the product of two is their texts' similarity."""
        vector = self._network.run(self._network.tokenizer.encode(text[:4000])).mean(axis=0)
        return vector / np.linalg.norm(vector)  # type: ignore[no-any-return]

    def rarity(self, word: str) -> float:
        """From 0 for the commonest English words to 1. The vocabulary lists them by frequency from place 2,000."""
        place = self._network.tokenizer.token_to_id(word)
        return 1.0 if place is None else float(np.log(max(place - 1900, 100) / 100) / np.log(400))
