"""The parts of a transformer that the trained checker and a stock classifier share, written as ONNX from safetensors.

An adapter is a safetensors file that training/ writes. `NAME.down` and `NAME.up` are the two factors of a change to the
weight NAME. A tensor with the name of one of the model's own replaces it. `LAYER.kept` lists the feed-forward
neurons of a layer that remain, and the factors are of that size.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto
from safetensors import safe_open

from tcva.judges.local.runtime.graph import Array, Graph


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def pruned(name: str, weight: Array, bias: Array, adapter: dict[str, Array]) -> tuple[Array, Array]:
    """A linear layer without the feed-forward neurons that the adapter drops."""
    if (kept := adapter.get(name.replace(".intermediate.dense", ".kept"))) is not None:
        return weight[kept], bias[kept]
    if (kept := adapter.get(name.replace(".output.dense", ".kept"))) is not None:
        return weight[:, kept], bias
    return weight, bias


class Encoder:
    """Each method adds nodes to the graph, and returns the name of its result."""

    def __init__(self, graph: Graph, config: dict[str, Any], safetensors: Path, adapter: dict[str, Array]) -> None:
        self._graph, self._op = graph, graph.op
        self._adapter = {
            name: each.astype(np.float32) if each.dtype.kind == "f" else each for name, each in adapter.items()
        }
        self._file = safetensors
        self._config = config
        self._heads = config["num_attention_heads"]
        self._head_size = config["hidden_size"] // self._heads

    def _look_up(self, table: str, ids: str) -> str:
        found = self._op("Gather", self._stored(f"{table}_embeddings.weight"), ids)
        return self._op("Cast", found, to=TensorProto.FLOAT)

    def _project(self, rows: str, names: list[str]) -> list[str]:
        """For each of these projections of the rows, its result by head, token and feature."""
        weights, biases = zip(*map(self._pair, names), strict=True)
        joined = self._graph.linear(rows, np.concatenate(weights), np.concatenate(biases))
        joined = self._op("Reshape", joined, ints(-1, len(names) * self._heads, self._head_size))
        by_head = self._op("Transpose", joined, perm=[1, 0, 2])
        return self._graph.split(by_head, ints(*[self._heads] * len(names)), 0, len(names))

    def _finish(self, rows: str, attended: str, layer: str) -> str:
        """The rest of a layer after attention, whose result is by head, token and feature."""
        attended = self._op("Reshape", self._op("Transpose", attended, perm=[1, 0, 2]), ints(0, -1))
        update = self._graph.linear(attended, *self._pair(f"{layer}.attention.output.dense"))
        rows = self._norm(self._op("Add", rows, update), f"{layer}.attention.output.LayerNorm")
        weight, bias = self._pair(f"{layer}.intermediate.dense")
        inner = self._op("BiasGelu", self._graph.linear(rows, weight), bias)
        update = self._graph.spiky_linear(inner, *self._pair(f"{layer}.output.dense"))
        return self._norm(self._op("Add", rows, update), f"{layer}.output.LayerNorm")

    def _gelu_pooler(self, rows: str) -> str:
        weight, bias = self._pair("pooler.dense")
        return self._op("BiasGelu", self._op("MatMul", rows, weight.T), bias)

    def _positions(self, projection: str) -> Array:
        """DeBERTa's projected table of relative positions, by head, distance and feature."""
        table = self._stored("deberta.encoder.rel_embeddings.weight").astype(np.float32)
        gain, shift = self._pair("deberta.encoder.LayerNorm")
        spread = np.sqrt(table.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        table = (table - table.mean(axis=1, keepdims=True)) / spread * gain + shift
        # The adapter changes how words are projected, but not positions.
        projected: Array = table @ self._stored(f"{projection}.weight").T + self._stored(f"{projection}.bias")
        return projected.reshape(-1, self._heads, self._head_size).transpose(1, 0, 2)

    def _norm(self, rows: str, name: str) -> str:
        return self._op("LayerNormalization", rows, *self._pair(name), epsilon=self._config["layer_norm_eps"])

    def _pair(self, name: str) -> tuple[Array, Array]:
        weight, bias = (
            self._adapter[part] if part in self._adapter else self._stored(part).astype(np.float32)
            for part in (f"{name}.weight", f"{name}.bias")
        )
        weight, bias = pruned(name, weight, bias, self._adapter)
        if f"{name}.up" in self._adapter:
            weight = weight + self._adapter[f"{name}.up"] @ self._adapter[f"{name}.down"]
        return weight, bias

    def _stored(self, name: str) -> Array:
        # Opened anew each time, so that what has been read leaves memory.
        with safe_open(self._file, "numpy") as tensors:
            tensor: Array = tensors.get_tensor(name)
        return tensor
