"""Turns a DeBERTa-v3, BERT or RoBERTa classifier in safetensors into ONNX, without PyTorch.

The graph reads one unpadded sequence. It does less work than an exported one: DeBERTa's position projections are
computed here, once, and the last layer finishes only the token that the classifier reads.

An adapter is a safetensors file that training/ writes. `NAME.down` and `NAME.up` are the two factors of a change to the
weight NAME. `marks.N` has a vector for each mark, which is added to the input of layer N. Its other tensors replace
the model's own.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto
from safetensors import safe_open
from safetensors.numpy import load_file

from tcva.judges.local.runtime.graph import Array, Graph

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


def convert(
    config: dict[str, Any], safetensors: Path, target: Path, adapter: Path | None = None, *, layers: int | None = None
) -> None:
    """Writes model.onnx and model.weights in the folder `target`.

    With `layers`, the output is each token's state after that many layers, which is where training starts from.
    """
    with (target / "model.weights").open("wb") as weights:
        graph = Graph(weights)
        classifier = _Classifier(graph, config, safetensors, load_file(adapter) if adapter else {})
        output = classifier.states(layers) if layers else classifier.logits()
        graph.save(target / "model.onnx", ["input_ids", "token_type_ids", "marks"], output)


def distance_buckets(config: dict[str, Any]) -> Array:
    """For each two places in a text, the row of DeBERTa's table of relative positions."""
    buckets = config["position_buckets"]
    near, farthest = buckets // 2, config["max_position_embeddings"] - 1
    distance = np.subtract.outer(np.arange(MAX_TOKENS), np.arange(MAX_TOKENS))
    far = np.ceil(np.log(np.maximum(abs(distance), near) / near) / np.log(farthest / near) * (near - 1)) + near
    return np.asarray(np.where(abs(distance) <= near, distance, far * np.sign(distance)) + buckets, np.int64)


def _ints(*values: int) -> Array:
    return np.array(values, np.int64)


class _Classifier:
    def __init__(self, graph: Graph, config: dict[str, Any], safetensors: Path, adapter: dict[str, Array]) -> None:
        self._graph, self._op = graph, graph.op
        self._adapter = {name: tensor.astype(np.float32) for name, tensor in adapter.items()}
        self._file = safetensors
        self._config = config
        self._base, self._pooler, self._head = _FAMILIES[self._config["model_type"]]
        self._relative = self._base == "deberta"
        self._heads = self._config["num_attention_heads"]
        self._head_size = self._config["hidden_size"] // self._heads

    def logits(self) -> str:
        pooled = self._op("Gemm", self.states(self._config["num_hidden_layers"]), *self._pair(self._pooler), transB=1)
        pooled = self._gelu(pooled, self._config["hidden_size"]) if self._relative else self._op("Tanh", pooled)
        logits = self._op("Gemm", pooled, *self._pair(self._head), transB=1)
        if (by_mark := self._adapter.get("mark_logits")) is not None:
            one_hot = self._op("Gather", np.eye(len(by_mark), dtype=np.float32), "marks")
            is_present = self._op("ReduceMax", one_hot, axes=[1], keepdims=0)
            logits = self._op("Gemm", is_present, by_mark, logits)
        return logits

    def states(self, layers: int) -> str:
        length = self._op("Shape", "input_ids", start=1)
        rows = self._embed(length)
        distances = self._distances(length) if self._relative else None
        for number in range(layers):
            if (marks := self._adapter.get(f"marks.{number}")) is not None:
                rows = self._op("Add", rows, self._op("Gather", marks, self._op("Squeeze", "marks", _ints(0))))
            layer = f"{self._base}.encoder.layer.{number}"
            attended = self._attend(rows, f"{layer}.attention.self", distances)
            if number == self._config["num_hidden_layers"] - 1:
                rows, attended = (self._op("Slice", value, _ints(0), _ints(1)) for value in (rows, attended))
            update = self._linear(attended, f"{layer}.attention.output.dense")
            rows = self._norm(self._op("Add", rows, update), f"{layer}.attention.output.LayerNorm")
            inner = self._gelu(self._linear(rows, f"{layer}.intermediate.dense"), self._config["intermediate_size"])
            update = self._graph.spiky_linear(inner, *self._pair(f"{layer}.output.dense"))
            rows = self._norm(self._op("Add", rows, update), f"{layer}.output.LayerNorm")
        return rows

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
        table = distance_buckets(self._config)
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
        # The adapter changes how words are projected, but not positions.
        projected: Array = table @ self._stored(f"{projection}.weight").T + self._stored(f"{projection}.bias")
        return projected.reshape(-1, self._heads, self._head_size).transpose(1, 0, 2)

    def _linear(self, rows: str, name: str) -> str:
        return self._graph.linear(rows, *self._pair(name))

    def _norm(self, rows: str, name: str) -> str:
        return self._op("LayerNormalization", rows, *self._pair(name), epsilon=self._config["layer_norm_eps"])

    def _gelu(self, rows: str, width: int) -> str:
        return self._op("BiasGelu", rows, np.zeros(width, np.float32))

    def _pair(self, name: str) -> tuple[Array, Array]:
        weight, bias = (
            self._adapter[part] if part in self._adapter else self._stored(part).astype(np.float32)
            for part in (f"{name}.weight", f"{name}.bias")
        )
        if f"{name}.up" in self._adapter:
            weight = weight + self._adapter[f"{name}.up"] @ self._adapter[f"{name}.down"]
        return weight, bias

    def _stored(self, name: str) -> Array:
        # Opened anew each time, so that what has been read leaves memory.
        with safe_open(self._file, "numpy") as tensors:
            tensor: Array = tensors.get_tensor(name)
        return tensor
