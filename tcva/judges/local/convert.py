"""Turns a DeBERTa-v3, BERT or RoBERTa classifier in safetensors into ONNX, without PyTorch.

The graph reads one unpadded sequence. It does less work than an exported one: DeBERTa's position projections are
computed here, once, and the last layer finishes only the token that the classifier reads.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto
from safetensors import safe_open

from tcva.judges.local.graph import Array, Graph

MAX_TOKENS = 512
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


def convert(config: dict[str, Any], safetensors: Path, target: Path, *, int8: bool = True) -> None:
    """Writes model.onnx and model.weights in the folder `target`."""
    with (target / "model.weights").open("wb") as weights:
        graph = Graph(weights, int8=int8)
        classifier = _Classifier(graph, config, safetensors)
        graph.save(target / "model.onnx", ["input_ids", "token_type_ids"], classifier.logits())


def _ints(*values: int) -> Array:
    return np.array(values, np.int64)


class _Classifier:
    def __init__(self, graph: Graph, config: dict[str, Any], safetensors: Path) -> None:
        self._graph, self._op = graph, graph.op
        self._file = safetensors
        self._config = config
        self._base, self._pooler, self._head = _FAMILIES[self._config["model_type"]]
        self._relative = self._base == "deberta"
        self._heads = self._config["num_attention_heads"]
        self._head_size = self._config["hidden_size"] // self._heads

    def logits(self) -> str:
        length = self._op("Shape", "input_ids", start=1)
        rows = self._embed(length)
        distances = self._distances(length) if self._relative else None
        layers = self._config["num_hidden_layers"]
        for number in range(layers):
            layer = f"{self._base}.encoder.layer.{number}"
            attended = self._attend(rows, f"{layer}.attention.self", distances)
            if number == layers - 1:
                rows, attended = (self._op("Slice", value, _ints(0), _ints(1)) for value in (rows, attended))
            update = self._linear(attended, f"{layer}.attention.output.dense")
            rows = self._norm(self._op("Add", rows, update), f"{layer}.attention.output.LayerNorm")
            inner = self._gelu(self._linear(rows, f"{layer}.intermediate.dense"), self._config["intermediate_size"])
            update = self._graph.spiky_linear(inner, *self._pair(f"{layer}.output.dense"))
            rows = self._norm(self._op("Add", rows, update), f"{layer}.output.LayerNorm")
        pooled = self._op("Gemm", rows, *self._pair(self._pooler), transB=1)
        pooled = self._gelu(pooled, self._config["hidden_size"]) if self._relative else self._op("Tanh", pooled)
        return self._op("Gemm", pooled, *self._pair(self._head), transB=1)

    def _embed(self, length: str) -> str:
        def look_up(table: str, ids: str) -> str:
            found = self._op("Gather", self._stored(f"{self._base}.embeddings.{table}_embeddings.weight"), ids)
            return self._op("Cast", found, to=TensorProto.FLOAT)

        rows = look_up("word", "input_ids")
        if not self._relative:
            first = self._config["pad_token_id"] + 1 if self._base == "roberta" else 0
            positions = self._op("Slice", np.arange(first, first + MAX_TOKENS, dtype=np.int64), _ints(0), length)
            rows = self._op("Add", rows, look_up("position", positions))
            types = self._op("Min", "token_type_ids", _ints(self._config["type_vocab_size"] - 1))
            rows = self._op("Add", rows, look_up("token_type", types))
        return self._norm(self._op("Squeeze", rows, _ints(0)), f"{self._base}.embeddings.LayerNorm")

    def _distances(self, length: str) -> tuple[str, str, str, str]:
        """The range of distance buckets in use, and each pair of tokens' place in it, by query and by key."""
        buckets = self._config["position_buckets"]
        near, farthest = buckets // 2, self._config["max_position_embeddings"] - 1
        distance = np.subtract.outer(np.arange(MAX_TOKENS), np.arange(MAX_TOKENS))
        far = np.ceil(np.log(np.maximum(abs(distance), near) / near) / np.log(farthest / near) * (near - 1)) + near
        table = (np.where(abs(distance) <= near, distance, far * np.sign(distance)) + buckets).astype(np.int64)
        used = self._op("Slice", table, _ints(0, 0), self._op("Concat", length, length, axis=0))
        start = self._op("Reshape", self._op("ReduceMin", used), _ints(1))
        end = self._op("Add", self._op("Reshape", self._op("ReduceMax", used), _ints(1)), _ints(1))
        by_query = self._op("Expand", self._op("Sub", used, start), _ints(self._heads, 1, 1))
        return start, end, by_query, self._op("Transpose", by_query, perm=[0, 2, 1])

    def _attend(self, rows: str, name: str, distances: tuple[str, str, str, str] | None) -> str:
        names = [f"{name}.{part}{'_proj' * self._relative}" for part in ("query", "key", "value")]
        weights, biases = zip(*map(self._pair, names), strict=True)
        joined = self._graph.linear(rows, np.concatenate(weights), np.concatenate(biases))
        joined = self._op("Reshape", joined, _ints(-1, 3, self._heads, self._head_size))
        joined = self._op("Transpose", joined, perm=[1, 2, 0, 3])
        query, key, value = (self._op("Gather", joined, np.array(part, np.int64)) for part in range(3))
        scale = (self._head_size * (3 if distances else 1)) ** -0.5
        scores = self._op("FusedMatMul", query, key, transB=1, alpha=scale)
        if distances:
            start, end, by_query, by_key = distances

            def against_positions(content: str, projection: str, places: str) -> str:
                table = self._op("Slice", self._positions(projection), start, end, _ints(1))
                products = self._op("FusedMatMul", content, table, transB=1, alpha=scale)
                return self._op("GatherElements", products, places, axis=2)

            scores = self._op("Add", scores, against_positions(query, names[1], by_query))
            from_keys = self._op("Transpose", against_positions(key, names[0], by_key), perm=[0, 2, 1])
            scores = self._op("Add", scores, from_keys)
        mixed = self._op("Transpose", self._op("MatMul", self._op("Softmax", scores), value), perm=[1, 0, 2])
        return self._op("Reshape", mixed, _ints(0, -1))

    def _positions(self, projection: str) -> Array:
        table = self._stored("deberta.encoder.rel_embeddings.weight").astype(np.float32)
        gain, shift = self._pair("deberta.encoder.LayerNorm")
        spread = np.sqrt(table.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        table = (table - table.mean(axis=1, keepdims=True)) / spread * gain + shift
        weight, bias = self._pair(projection)
        projected: Array = table @ weight.T + bias
        return projected.reshape(-1, self._heads, self._head_size).transpose(1, 0, 2)

    def _linear(self, rows: str, name: str) -> str:
        return self._graph.linear(rows, *self._pair(name))

    def _norm(self, rows: str, name: str) -> str:
        return self._op("LayerNormalization", rows, *self._pair(name), epsilon=self._config["layer_norm_eps"])

    def _gelu(self, rows: str, width: int) -> str:
        return self._op("BiasGelu", rows, np.zeros(width, np.float32))

    def _pair(self, name: str) -> tuple[Array, Array]:
        return self._stored(f"{name}.weight").astype(np.float32), self._stored(f"{name}.bias").astype(np.float32)

    def _stored(self, name: str) -> Array:
        # Opened anew each time, so that what has been read leaves memory.
        with safe_open(self._file, "numpy") as tensors:
            tensor: Array = tensors.get_tensor(name)
        return tensor
