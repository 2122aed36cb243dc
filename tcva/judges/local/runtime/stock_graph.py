"""Turns a DeBERTa-v3, BERT or RoBERTa classifier into ONNX, without PyTorch.

The graph reads one unpadded sequence. Its last layer finishes only the token that the classifier reads.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto

from tcva.judges.local.runtime.encoder import Encoder, ints
from tcva.judges.local.runtime.graph import Array, new_graph

_MAX_TOKENS = 512
# The prefix of the encoder's weights, and the two layers of the head.
_FAMILIES = {
    "deberta-v2": ("deberta", "pooler.dense", "classifier"),
    "bert": ("bert", "bert.pooler.dense", "classifier"),
    "roberta": ("roberta", "classifier.dense", "classifier.out_proj"),
    "xlm-roberta": ("roberta", "classifier.dense", "classifier.out_proj"),
}


def convertible(config: dict[str, Any]) -> bool:
    if config.get("model_type") == "deberta-v2":
        return bool(config.get("share_att_key") and not config.get("conv_kernel_size"))
    return config.get("model_type") in _FAMILIES and config.get("hidden_act") == "gelu"


def write_classifier(config: dict[str, Any], safetensors: Path, folder: Path) -> None:
    with new_graph(folder) as graph:
        for name in ("input_ids", "token_type_ids"):
            graph.add_input(name, TensorProto.INT64, 2)
        graph.set_output(_Classifier(graph, config, safetensors, {}).logits())


def _distance_buckets(config: dict[str, Any]) -> Array:
    """For each two places in a text, the row of DeBERTa's table of relative positions."""
    buckets = config["position_buckets"]
    near, farthest = buckets // 2, config["max_position_embeddings"] - 1
    distance = np.subtract.outer(np.arange(_MAX_TOKENS), np.arange(_MAX_TOKENS))
    far = np.ceil(np.log(np.maximum(abs(distance), near) / near) / np.log(farthest / near) * (near - 1)) + near
    return np.asarray(np.where(abs(distance) <= near, distance, far * np.sign(distance)) + buckets, np.int64)


class _Classifier(Encoder):
    def logits(self) -> str:
        base, pooler, head = _FAMILIES[self._config["model_type"]]
        length = self._op("Shape", "input_ids", start=1)
        rows = self._embed(base, length)
        distances = self._distances(length) if base == "deberta" else None
        for number in range(layers := self._config["num_hidden_layers"]):
            layer = f"{base}.encoder.layer.{number}"
            attended = self._attend(rows, f"{layer}.attention.self", distances)
            if number == layers - 1:
                rows = self._op("Slice", rows, ints(0), ints(1))
                attended = self._op("Slice", attended, ints(0), ints(1), ints(1))
            rows = self._finish(rows, attended, layer)
        if distances:
            pooled = self._gelu_pooler(rows)
        else:
            pooled = self._op("Tanh", self._op("Gemm", rows, *self._pair(pooler), transB=1))
        return self._op("Gemm", pooled, *self._pair(head), transB=1)

    def _embed(self, base: str, length: str) -> str:
        rows = self._look_up(f"{base}.embeddings.word", "input_ids")
        if base != "deberta":
            first = self._config["pad_token_id"] + 1 if base == "roberta" else 0
            positions = self._op("Slice", np.arange(first, first + _MAX_TOKENS, dtype=np.int64), ints(0), length)
            rows = self._op("Add", rows, self._look_up(f"{base}.embeddings.position", positions))
            types = self._op("Min", "token_type_ids", ints(self._config["type_vocab_size"] - 1))
            rows = self._op("Add", rows, self._look_up(f"{base}.embeddings.token_type", types))
        return self._norm(self._op("Squeeze", rows, ints(0)), f"{base}.embeddings.LayerNorm")

    def _distances(self, length: str) -> tuple[str, str, str, str]:
        """The range of distance buckets in use, and each pair of tokens' place in it, by query and by key."""
        table = _distance_buckets(self._config)
        used = self._op("Slice", table, ints(0, 0), self._op("Concat", length, length, axis=0))
        start = self._op("Reshape", self._op("ReduceMin", used), ints(1))
        end = self._op("Add", self._op("Reshape", self._op("ReduceMax", used), ints(1)), ints(1))
        by_query = self._op("Expand", self._op("Sub", used, start), ints(self._heads, 1, 1))
        return start, end, by_query, self._op("Transpose", by_query, perm=[0, 2, 1])

    def _attend(self, rows: str, name: str, distances: tuple[str, str, str, str] | None) -> str:
        names = [f"{name}.{part}{'_proj' if distances else ''}" for part in ("query", "key", "value")]
        query, key, value = self._project(rows, names)
        scale = (self._head_size * (3 if distances else 1)) ** -0.5
        scores = self._op("FusedMatMul", query, key, transB=1, alpha=scale)
        if distances:
            start, end, by_query, by_key = distances

            def against_positions(content: str, projection: str, places: str) -> str:
                table = self._op("Slice", self._positions(projection), start, end, ints(1))
                products = self._op("FusedMatMul", content, table, transB=1, alpha=scale)
                return self._op("GatherElements", products, places, axis=2)

            scores = self._op("Add", scores, against_positions(query, names[1], by_query))
            from_keys = self._op("Transpose", against_positions(key, names[0], by_key), perm=[0, 2, 1])
            scores = self._op("Add", scores, from_keys)
        return self._op("MatMul", self._op("Softmax", scores), value)
