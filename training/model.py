"""The checker in PyTorch: DeBERTa-v3, frozen, with low-rank adapters and a new head.

`tcva.judges.local.runtime.checker_graph` writes the same network in ONNX, and explains it.
"""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from tcva.judges.local.inputs import HINTS, Inputs, Link
from tcva.judges.local.kinds import Kind
from tcva.judges.local.runtime.checker_graph import EVIDENCE_LAYERS, FARTHEST, HIDDEN, PROJECTIONS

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
    def of(cls, texts: Tensor, dtype: torch.dtype) -> "_Rows":
        places = torch.arange(texts.shape[1])
        distances = (places[:, None] - places).clamp(-FARTHEST, FARTHEST) + FARTHEST
        mask = ((texts[:, :, None] != texts[:, None]) * HIDDEN).to(dtype)
        return cls((len(texts), len(places)), mask, distances)


class Checker(nn.Module):
    def __init__(self, config: dict[str, Any], safetensors: Path, dtype: torch.dtype) -> None:
        super().__init__()
        self._frozen = {name: tensor.to(dtype) for name, tensor in load_file(safetensors).items()}
        self._layers = config["num_hidden_layers"]
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]
        self._dtype, self._epsilon = dtype, config["layer_norm_eps"]
        self._scale = (self._width // self._heads * 3) ** -0.5
        self.trained: dict[str, nn.Parameter] = {}
        middle = config["position_buckets"]
        table = self._frozen["deberta.encoder.rel_embeddings.weight"][middle - FARTHEST : middle + FARTHEST + 1]
        positions = self._norm(table, "deberta.encoder.LayerNorm")
        self._positions = {
            name: self._by_head(self._linear(positions, name))
            for number in range(self._layers)
            for name in (f"deberta.encoder.layer.{number}.{part}" for part in PROJECTIONS[:2])
        }
        for number in range(_FROZEN_LAYERS, self._layers):
            for part in _LINEAR:
                self._add_adapter(f"deberta.encoder.layer.{number}.{part}", _RANK)
            self._add(f"links.{number}", torch.zeros(self._heads, len(Link) - 1))
            if (number - _FROZEN_LAYERS) % 3 == 0:
                self._add(f"hints.{number}", torch.zeros(HINTS, self._width))
        self._add_adapter("pooler.dense", _RANK * 2)
        by_kind = self._frozen["classifier.weight"][[_STARTS_FROM.get(kind, 1) for kind in Kind]].float()
        # The entailment model is far too sure of itself on this data.
        self._add("classifier.weight", torch.cat([by_kind * 0.3, torch.zeros(1, self._width)]))
        self._add("classifier.bias", torch.tensor([1.0, -1.0, -1.0, -2.0, -0.5, -1.0, -3.5]))
        self._add("hints.output", torch.zeros(HINTS, len(Kind) + 1))

    def _add_adapter(self, name: str, rank: int) -> None:
        outputs, inputs = self._frozen[f"{name}.weight"].shape
        self._add(f"{name}.down", torch.randn(rank, inputs) * inputs**-0.5)
        self._add(f"{name}.up", torch.zeros(outputs, rank))

    def _add(self, name: str, start: Tensor) -> None:
        self.trained[name] = nn.Parameter(start)
        self.register_parameter(name.replace(".", "_"), self.trained[name])

    def _scaled(self, name: str) -> Tensor:
        return self.trained[name] * _GAINS.get(name.partition(".")[0], 1)

    def save_adapter(self, path: Path) -> None:
        save_file({name: self._scaled(name).detach().half() for name in self.trained}, path)

    def forward(self, arrays: Inputs) -> Tensor:
        """For each token of the statements, a logit for each `Kind`, and one for the token being at fault."""
        evidence, evidence_texts, statements, statement_texts, hints, links = map(torch.from_numpy, arrays)
        packings = _Rows.of(evidence_texts, self._dtype), _Rows.of(statement_texts, self._dtype)
        links = links.to(self._dtype)
        words = self._frozen["deberta.embeddings.word_embeddings.weight"]
        given, said = (self._norm(words[ids.ravel()], "deberta.embeddings.LayerNorm") for ids in (evidence, statements))
        for number in range(self._layers):
            layer = f"deberta.encoder.layer.{number}"
            if f"hints.{number}" in self.trained:
                said = said + (hints @ self._scaled(f"hints.{number}")).to(self._dtype)
            keys, values = (self._by_head(self._linear(given, f"{layer}.{part}")) for part in PROJECTIONS[1:])
            said = self._finish(said, self._read_statements(said, keys, values, links, packings[1], number), layer)
            if number < EVIDENCE_LAYERS:
                queries = self._by_head(self._linear(given, f"{layer}.{PROJECTIONS[0]}")) * self._scale
                weights = self._scores(queries, keys, packings[0], layer).softmax(-1)
                given = self._finish(given, (weights @ values.unflatten(1, packings[0].shape)).flatten(1, 2), layer)
        pooled = functional.dropout(functional.gelu(self._linear(said, "pooler.dense")).float(), 0.1, self.training)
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
        bias = (by_link.to(self._dtype) @ links[: by_link.shape[1]].flatten(1)).unflatten(1, links.shape[1:])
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
        inner = functional.gelu(self._linear(rows, f"{layer}.intermediate.dense"))
        return self._norm(rows + self._linear(inner, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")

    def _by_head(self, rows: Tensor) -> Tensor:
        return rows.unflatten(1, (self._heads, -1)).transpose(0, 1).contiguous()

    def _linear(self, rows: Tensor, name: str) -> Tensor:
        weight, bias = self._frozen[f"{name}.weight"], self._frozen[f"{name}.bias"]
        if f"{name}.up" not in self.trained:
            return functional.linear(rows, weight, bias)
        down, up = (self.trained[f"{name}.{factor}"].to(rows.dtype) for factor in ("down", "up"))
        return _Adapted.apply(rows, weight, bias, down, up)

    def _norm(self, rows: Tensor, name: str) -> Tensor:
        gain, shift = self._frozen[f"{name}.weight"], self._frozen[f"{name}.bias"]
        return functional.layer_norm(rows, [self._width], gain, shift, self._epsilon)


class _Adapted(torch.autograd.Function):
    """A linear layer with its adapter. Adding the two outputs in place saves passes over memory, forward and back."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor, down: Tensor, up: Tensor) -> Tensor:
        narrow = rows @ down.T
        context.save_for_backward(rows, narrow, weight, down, up)
        return functional.linear(rows, weight, bias).addmm_(narrow, up.T)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, narrow, weight, down, up = context.saved_tensors
        narrow_gradient = gradient @ up
        for_rows = (gradient @ weight).addmm_(narrow_gradient, down) if context.needs_input_grad[0] else None
        return for_rows, None, None, narrow_gradient.T @ rows, gradient.T @ narrow
