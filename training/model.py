"""The checker in PyTorch: DeBERTa-v3, frozen, with low-rank adapters and a new head.

`tcva.judges.local.runtime.checker_graph` writes the same network in ONNX, and explains it.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tcva.judges.local.inputs import HINTS, Inputs, Link
from tcva.judges.local.kinds import Kind
from tcva.judges.local.runtime.checker_graph import EVIDENCE_LAYERS, FARTHEST, HIDDEN, PROJECTIONS
from tcva.judges.local.runtime.encoder import pruned
from training.products import Adapted, Frozen, FrozenLinear

Weights = dict[str, Tensor]

_FROZEN_LAYERS = 3
_RANK = 16
_LINEAR = (*PROJECTIONS, "attention.output.dense", "intermediate.dense", "output.dense")
# The entailment model's output that each kind starts from: entailment, neutral or contradiction.
_STARTS_FROM = {Kind.SUPPORTED: 0, Kind.CONTRADICTED: 2}
# Adam moves every number at one pace. These few must move further than the adapters' many.
_GAINS = {"hints": 6, "links": 30}


class _Rows(NamedTuple):
    """How the evidence or the statements are packed."""

    shape: tuple[int, int]
    mask: Tensor
    distances: Tensor

    @classmethod
    def of(cls, texts: Tensor) -> "_Rows":
        places = torch.arange(texts.shape[1])
        distances = (places[:, None] - places).clamp(-FARTHEST, FARTHEST) + FARTHEST
        mask = (texts[:, :, None] != texts[:, None]) * HIDDEN
        return cls((len(texts), len(places)), mask, distances)


def new_adapter(weights: Weights, config: dict[str, Any]) -> Weights:
    """One that has learned nothing yet."""
    adapter, width = {}, config["hidden_size"]

    def add_factors(name: str, rank: int) -> None:
        outputs, inputs = weights[f"{name}.weight"].shape
        adapter[f"{name}.down"] = torch.randn(rank, inputs) * inputs**-0.5
        adapter[f"{name}.up"] = torch.zeros(outputs, rank)

    for number in range(_FROZEN_LAYERS, config["num_hidden_layers"]):
        for part in _LINEAR:
            add_factors(f"deberta.encoder.layer.{number}.{part}", _RANK)
        adapter[f"links.{number}"] = torch.zeros(config["num_attention_heads"], len(Link) - 1)
        if (number - _FROZEN_LAYERS) % 3 == 0:
            adapter[f"hints.{number}"] = torch.zeros(HINTS, width)
    add_factors("pooler.dense", _RANK * 2)
    by_kind = weights["classifier.weight"][[_STARTS_FROM.get(kind, 1) for kind in Kind]]
    # The entailment model is far too sure of itself on this data.
    adapter["classifier.weight"] = torch.cat([by_kind * 0.3, torch.zeros(1, width)])
    adapter["classifier.bias"] = torch.tensor([1.0, -1.0, -1.0, -2.0, -0.5, -1.0, -3.5])
    adapter["hints.output"] = torch.zeros(HINTS, len(Kind) + 1)
    return adapter


class Checker(nn.Module):
    def __init__(self, config: dict[str, Any], weights: Weights, adapter: Weights) -> None:
        super().__init__()
        self._layers = config["num_hidden_layers"]
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]
        self._epsilon = config["layer_norm_eps"]
        self._scale = (self._width // self._heads * 3) ** -0.5
        self._fixed = {name: tensor for name, tensor in adapter.items() if name.endswith((".kept", "dense.bias"))}
        self._frozen = weights | self._fixed
        self.trained = {name: nn.Parameter(adapter[name] / _gain(name)) for name in adapter if name not in self._fixed}
        self._parameters_in_order = nn.ParameterList(self.trained.values())
        self._folder = TemporaryDirectory()
        linear = (f"deberta.encoder.layer.{number}.{part}" for number in range(self._layers) for part in _LINEAR)
        self._products = {name: self._product(name) for name in (*linear, "pooler.dense")}
        middle = config["position_buckets"]
        table = self._frozen["deberta.encoder.rel_embeddings.weight"][middle - FARTHEST : middle + FARTHEST + 1]
        positions = self._norm(table, "deberta.encoder.LayerNorm")
        self._positions = {
            name: self._by_head(functional.linear(positions, weights[f"{name}.weight"], weights[f"{name}.bias"]))
            for number in range(self._layers)
            for name in (f"deberta.encoder.layer.{number}.{part}" for part in PROJECTIONS[:2])
        }
        self.watch: Callable[[str, Tensor], Tensor] = lambda _, inner: inner
        """Gets each layer's name and the outputs of its feed-forward neurons, and returns those to go on with."""

    def _product(self, name: str) -> FrozenLinear:
        weight, bias = (self._frozen[f"{name}.{part}"].numpy() for part in ("weight", "bias"))
        kept = {key: tensor.numpy() for key, tensor in self._fixed.items()}
        is_spiky = name.endswith("output.dense") and "attention" not in name
        return FrozenLinear(*pruned(name, weight, bias, kept), Path(self._folder.name), is_spiky=is_spiky)

    def _scaled(self, name: str) -> Tensor:
        return self.trained[name] * _gain(name)

    def adapter(self) -> Weights:
        return {name: self._scaled(name).detach() for name in self.trained} | self._fixed

    def forward(self, arrays: Inputs) -> Tensor:
        """For each token of the statements, a logit for each `Kind`, and one for the token being at fault."""
        evidence, evidence_texts, statements, statement_texts, hints, links = map(torch.from_numpy, arrays)
        packings = _Rows.of(evidence_texts), _Rows.of(statement_texts)
        words = self._frozen["deberta.embeddings.word_embeddings.weight"]
        given, said = (self._norm(words[ids.ravel()], "deberta.embeddings.LayerNorm") for ids in (evidence, statements))
        for number in range(self._layers):
            layer = f"deberta.encoder.layer.{number}"
            if f"hints.{number}" in self.trained:
                said = said + hints @ self._scaled(f"hints.{number}")
            keys, values = (self._by_head(self._linear(given, f"{layer}.{part}")) for part in PROJECTIONS[1:])
            said = self._finish(said, self._read_statements(said, keys, values, links, packings[1], number), layer)
            if number < EVIDENCE_LAYERS:
                queries = self._by_head(self._linear(given, f"{layer}.{PROJECTIONS[0]}")) * self._scale
                weights = self._scores(queries, keys, packings[0], layer).softmax(-1)
                given = self._finish(given, (weights @ values.unflatten(1, packings[0].shape)).flatten(1, 2), layer)
        pooled = functional.dropout(functional.gelu(self._linear(said, "pooler.dense")), 0.1, self.training)
        logits = functional.linear(pooled, self.trained["classifier.weight"], self.trained["classifier.bias"])
        return logits + hints @ self._scaled("hints.output")

    def _read_statements(
        self, said: Tensor, given_keys: Tensor, given_values: Tensor, links: Tensor, rows: _Rows, number: int
    ) -> Tensor:
        layer = f"deberta.encoder.layer.{number}"
        queries, keys, values = (self._by_head(self._linear(said, f"{layer}.{part}")) for part in PROJECTIONS)
        queries = queries * self._scale
        far_query, far_key = (self._positions[f"{layer}.{part}"][:, -1:] for part in PROJECTIONS[:2])
        # What the distance adds to all scores across is taken from the statement's own, of which there are fewer.
        own = self._scores(queries, keys, rows, layer).flatten(1, 2) - queries @ far_key.mT
        by_link = torch.full((self._heads, 1), HIDDEN)
        if f"links.{number}" in self.trained:
            by_link = torch.cat([by_link, self._scaled(f"links.{number}")], 1)
        bias = (by_link @ links[: by_link.shape[1]].flatten(1)).unflatten(1, links.shape[1:])
        across = torch.baddbmm(bias, queries + far_query * self._scale, given_keys.mT)
        own, across = torch.cat([own, across], 2).softmax(-1).split([own.shape[2], across.shape[2]], 2)
        return (own.unflatten(1, rows.shape) @ values.unflatten(1, rows.shape)).flatten(1, 2) + across @ given_values

    def _scores(self, queries: Tensor, keys: Tensor, rows: _Rows, layer: str) -> Tensor:
        """Within each text, by head, row, query and key."""

        def by_distance(content: Tensor, positions: Tensor, distances: Tensor) -> Tensor:
            products = (content @ positions.mT).unflatten(1, rows.shape)
            return products.gather(3, distances.expand(*products.shape[:2], -1, -1))

        position_queries, position_keys = (self._positions[f"{layer}.{part}"] for part in PROJECTIONS[:2])
        scores = queries.unflatten(1, rows.shape) @ keys.unflatten(1, rows.shape).mT + rows.mask
        scores = scores + by_distance(queries, position_keys, rows.distances)
        return scores + by_distance(keys, position_queries * self._scale, rows.distances.T).mT

    def _finish(self, rows: Tensor, attended: Tensor, layer: str) -> Tensor:
        update = self._linear(attended.transpose(0, 1).flatten(1), f"{layer}.attention.output.dense")
        rows = self._norm(rows + update, f"{layer}.attention.output.LayerNorm")
        inner = self.watch(layer, functional.gelu(self._linear(rows, f"{layer}.intermediate.dense")))
        return self._norm(rows + self._linear(inner, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")

    def _by_head(self, rows: Tensor) -> Tensor:
        return rows.unflatten(1, (self._heads, -1)).transpose(0, 1).contiguous()

    def _linear(self, rows: Tensor, name: str) -> Tensor:
        if f"{name}.up" not in self.trained:
            return Frozen.apply(rows, self._products[name])
        return Adapted.apply(rows, self._products[name], self.trained[f"{name}.down"], self.trained[f"{name}.up"])

    def _norm(self, rows: Tensor, name: str) -> Tensor:
        gain, shift = self._frozen[f"{name}.weight"], self._frozen[f"{name}.bias"]
        return functional.layer_norm(rows, [self._width], gain, shift, self._epsilon)


def _gain(name: str) -> int:
    return _GAINS.get(name.partition(".")[0], 1)
