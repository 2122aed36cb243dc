"""Writes the trained checker in ONNX: DeBERTa-v3 with the adapter merged in. training/model.py is the same in PyTorch.

Its inputs are described in `tcva.judges.local.inputs`. It differs from the stock model in five ways.

- Evidence never reads a statement, so one reading of it serves them all. It stops after `EVIDENCE_LAYERS`.
- Distances count up to `FARTHEST` tokens, and a statement sees all evidence at that distance.
- The adapter's `hints.N` is added to the statements before layer N, and `links.N` steers that layer's attention.
- Its feed-forward layers are narrower.
- The head reads every token of a statement.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto
from safetensors.numpy import load_file

from tcva.judges.local.runtime.encoder import Encoder, ints
from tcva.judges.local.runtime.graph import Array, new_graph

EVIDENCE_LAYERS = 8
FARTHEST = 32
HIDDEN = -1e4
"""Added to an attention score, it leaves no weight."""
PROJECTIONS = tuple(f"attention.self.{part}_proj" for part in ("query", "key", "value"))


def write_checker(config: dict[str, Any], safetensors: Path, adapter: Path, folder: Path) -> None:
    with new_graph(folder) as graph:
        for name in ("evidence", "evidence_texts", "statements", "statement_texts"):
            graph.add_input(name, TensorProto.INT64, 2)
        graph.add_input("hints", TensorProto.FLOAT, 2)
        graph.add_input("links", TensorProto.FLOAT, 3)
        graph.set_output(_Checker(graph, config, safetensors, load_file(adapter)).logits())


def _int32(value: int) -> Array:
    return np.array(value, np.int32)


class _Rows(NamedTuple):
    """How the evidence or the statements are packed."""

    tokens: str
    width: str
    shape: str
    """Heads, rows, width, and whatever is left."""
    mask: str
    distances: str


class _Checker(Encoder):
    def logits(self) -> str:
        """For each token of the statements, a logit for each `Kind`, and one for the token being at fault."""
        evidence, statements = self._rows("evidence_texts"), self._rows("statement_texts")
        sizes = self._op("Concat", evidence.tokens, statements.tokens, axis=0)
        given, said = map(self._embed, ("evidence", "statements"))
        for number in range(self._config["num_hidden_layers"]):
            layer = f"deberta.encoder.layer.{number}"
            if (hints := self._adapter.get(f"hints.{number}")) is not None:
                said = self._op("Gemm", "hints", hints, said)
            # The evidence and the statements go through each weight together.
            rows, names = self._op("Concat", given, said, axis=0), [f"{layer}.{part}" for part in PROJECTIONS]
            if number < EVIDENCE_LAYERS:
                of_given, of_said = self._project_both(rows, names, sizes)
                weights = self._op("Softmax", self._scores(of_given[0], of_given[1], evidence, layer))
                attended = (
                    self._mix(weights, of_given[2], evidence),
                    self._read_statements(of_said, of_given[1:], statements, number),
                )
                rows = self._finish(rows, self._op("Concat", *attended, axis=1), layer)
                given, said = self._graph.split(rows, sizes, 0, 2)
            else:
                of_given, of_said = self._project_both(rows, names[1:], sizes)
                of_said = (*self._project(said, names[:1]), *of_said)
                said = self._finish(said, self._read_statements(of_said, of_given, statements, number), layer)
        logits = self._op("Gemm", self._gelu_pooler(said), *self._pair("classifier"), transB=1)
        return self._op("Gemm", "hints", self._adapter["hints.output"], logits)

    def _project_both(self, rows: str, names: list[str], sizes: str) -> Iterator[tuple[str, ...]]:
        """These projections of the evidence, and then of the statements."""
        return zip(*(self._graph.split(each, sizes, 1, 2) for each in self._project(rows, names)), strict=True)

    def _embed(self, ids: str) -> str:
        words = self._look_up("deberta.embeddings.word", self._op("Reshape", ids, ints(-1)))
        return self._norm(words, "deberta.embeddings.LayerNorm")

    def _rows(self, texts: str) -> _Rows:
        width = self._op("Shape", texts, start=1)
        leading = self._op("Concat", ints(self._heads), self._op("Shape", texts), axis=0)
        is_same = self._op("Equal", self._op("Unsqueeze", texts, ints(2)), self._op("Unsqueeze", texts, ints(1)))
        mask = self._op("Where", is_same, np.array(0, np.float32), np.array(HIDDEN, np.float32))
        end = self._op("Cast", self._op("Squeeze", width), to=TensorProto.INT32)
        places = self._op("Range", _int32(0), end, _int32(1))
        signed = self._op("Sub", self._op("Unsqueeze", places, ints(1)), places)
        used = self._op("Clip", self._op("Add", signed, _int32(FARTHEST)), _int32(0), _int32(2 * FARTHEST))
        return _Rows(
            self._op("Reshape", self._op("Size", texts), ints(1)),
            width,
            self._op("Concat", leading, ints(-1), axis=0),
            mask,
            self._op("Expand", used, self._op("Concat", leading, width, axis=0)),
        )

    def _read_statements(self, said: tuple[str, ...], given: tuple[str, ...], rows: _Rows, number: int) -> str:
        """`said` is the queries, keys and values of the statements, and `given` the keys and values of the evidence."""
        layer, (queries, keys, values) = f"deberta.encoder.layer.{number}", said
        far_query, far_key = (table[:, -1:] for table in self._tables(layer))
        # What the distance adds to all scores across is taken from the statement's own, of which there are fewer.
        own = self._op("Reshape", self._scores(queries, keys, rows, layer), self._by_token(rows))
        own = self._op("Sub", own, self._product(queries, far_key))
        across = self._product(self._op("Add", queries, far_query), given[0])
        learned = self._adapter.get(f"links.{number}", np.zeros_like(self._last_links))
        by_link = np.pad(learned, ((0, 0), (1, 0)), constant_values=HIDDEN)
        bias = self._op("MatMul", by_link, self._op("Flatten", "links"))
        across = self._op("Add", across, self._op("Reshape", bias, self._op("Shape", across)))
        weights = self._op("Softmax", self._op("Concat", own, across, axis=2))
        sizes = self._op("Concat", rows.width, self._op("Shape", across, start=2), axis=0)
        own, across = self._graph.split(weights, sizes, 2, 2)
        own = self._mix(self._op("Reshape", own, rows.shape), values, rows)
        return self._op("Add", own, self._op("MatMul", across, given[1]))

    def _scores(self, queries: str, keys: str, rows: _Rows, layer: str) -> str:
        """Within each text, by head, row, query and key."""
        position_queries, position_keys = self._tables(layer)
        from_queries = self._op("Reshape", self._product(queries, position_keys), rows.shape)
        queries, keys = (self._op("Reshape", each, rows.shape) for each in (queries, keys))
        from_keys = self._product(position_queries[:, None], keys)
        scores = self._op("Add", self._product(queries, keys), rows.mask)
        scores = self._op("Add", scores, self._op("GatherElements", from_queries, rows.distances, axis=3))
        return self._op("Add", scores, self._op("GatherElements", from_keys, rows.distances, axis=2))

    def _mix(self, weights: str, values: str, rows: _Rows) -> str:
        mixed = self._op("MatMul", weights, self._op("Reshape", values, rows.shape))
        return self._op("Reshape", mixed, self._by_token(rows))

    def _by_token(self, rows: _Rows) -> str:
        return self._op("Concat", ints(self._heads), rows.tokens, ints(-1), axis=0)

    def _product(self, queries: str | Array, keys: str | Array) -> str:
        return self._op("FusedMatMul", queries, keys, transB=1, alpha=(self._head_size * 3) ** -0.5)

    def _tables(self, layer: str) -> list[Array]:
        """The distances in use, as queries and as keys."""
        middle = self._config["position_buckets"]
        used = slice(middle - FARTHEST, middle + FARTHEST + 1)
        return [self._positions(f"{layer}.{part}")[:, used] for part in PROJECTIONS[:2]]

    @property
    def _last_links(self) -> Array:
        return self._adapter[f"links.{self._config['num_hidden_layers'] - 1}"]
