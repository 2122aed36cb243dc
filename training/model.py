"""DeBERTa-v3's upper layers in PyTorch, frozen, with low-rank adapters and a new head."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from tcva.judges.local.kinds import Kind
from tcva.judges.local.pairs import Mark
from tcva.judges.local.runtime.convert import distance_buckets

FROZEN_LAYERS = 5
_RANK = 16
_PROJECTIONS = tuple(f"attention.self.{part}_proj" for part in ("query", "key", "value"))
_LINEAR = (*_PROJECTIONS, "attention.output.dense", "intermediate.dense", "output.dense")
# The entailment model's output that each kind starts from: entailment, neutral or contradiction.
_STARTS_FROM = {Kind.SUPPORTED: 0, Kind.CONTRADICTED: 2}
# Adam moves every number at one pace. These few must move further than the adapters' many.
_MARK_GAIN = 6


class UpperLayers(nn.Module):
    def __init__(self, config: dict[str, Any], safetensors: Path, dtype: torch.dtype) -> None:
        super().__init__()
        stored = {name: tensor.float() for name, tensor in load_file(safetensors).items() if "word_emb" not in name}
        self._layers = range(FROZEN_LAYERS, config["num_hidden_layers"])
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]
        self.dtype = dtype
        self._epsilon = config["layer_norm_eps"]
        self._frozen = {name: tensor.to(dtype) for name, tensor in stored.items()}
        self._buckets = torch.from_numpy(distance_buckets(config))
        norm = stored["deberta.encoder.LayerNorm.weight"], stored["deberta.encoder.LayerNorm.bias"]
        positions = functional.layer_norm(
            stored["deberta.encoder.rel_embeddings.weight"], [self._width], *norm, self._epsilon
        )
        self._positions = {}
        self.trained: dict[str, nn.Parameter] = {}
        for number in self._layers:
            layer = f"deberta.encoder.layer.{number}"
            for name in (f"{layer}.{part}" for part in _PROJECTIONS[:2]):
                projected = functional.linear(positions, stored[f"{name}.weight"], stored[f"{name}.bias"])
                self._positions[name] = projected.view(len(positions), self._heads, -1).transpose(0, 1).to(dtype)
            for name in (f"{layer}.{part}" for part in _LINEAR):
                outputs, inputs = stored[f"{name}.weight"].shape
                self._add(f"{name}.down", torch.randn(_RANK, inputs) * inputs**-0.5)
                self._add(f"{name}.up", torch.zeros(outputs, _RANK))
        for number in self._layers[::3]:
            self._add(f"marks.{number}", torch.zeros(len(Mark), self._width))
        self._add("pooler.dense.down", torch.randn(_RANK * 2, self._width) * self._width**-0.5)
        self._add("pooler.dense.up", torch.zeros(self._width, _RANK * 2))
        rows = [_STARTS_FROM.get(kind, 1) for kind in Kind]
        # The entailment model is far too sure of itself on this data.
        self._add("classifier.weight", stored["classifier.weight"][rows] * 0.4)
        self._add("classifier.bias", torch.tensor([1.0, -1.5, -1.5, -2.0, 0.0, -1.0]))
        self._add("mark_logits", torch.zeros(len(Mark), len(Kind)))

    def _add(self, name: str, start: Tensor) -> None:
        self.trained[name] = nn.Parameter(start)
        self.register_parameter(name.replace(".", "_"), self.trained[name])

    def save_adapter(self, path: Path) -> None:
        """In the form that `tcva.judges.local.runtime.convert` describes."""
        gains = {name: _MARK_GAIN if name.startswith("mark") else 1 for name in self.trained}
        save_file({name: (tensor.detach() * gains[name]).half() for name, tensor in self.trained.items()}, path)

    def forward(self, rows: Tensor, marks: Tensor, is_padding: Tensor) -> Tensor:
        """From the frozen layers' output, by example, token and feature, to each example's logits."""
        marks = functional.one_hot(marks, len(Mark)).to(rows.dtype)
        mask = (is_padding * -1e4).to(rows.dtype)[None, :, None, :]
        for number in self._layers:
            layer = f"deberta.encoder.layer.{number}"
            if f"marks.{number}" in self.trained:
                rows = rows + marks @ (self.trained[f"marks.{number}"] * _MARK_GAIN).to(rows.dtype)
            # The head reads only the first token.
            asking = rows[:, :1] if number == self._layers[-1] else rows
            update = self._linear(self._attend(asking, rows, mask, layer), f"{layer}.attention.output.dense")
            rows = self._norm(asking + update, f"{layer}.attention.output.LayerNorm")
            inner = functional.gelu(self._linear(rows, f"{layer}.intermediate.dense"))
            rows = self._norm(rows + self._linear(inner, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")
        pooled = functional.dropout(
            functional.gelu(self._linear(rows[:, 0], "pooler.dense")).float(), 0.1, self.training
        )
        logits = functional.linear(pooled, self.trained["classifier.weight"], self.trained["classifier.bias"])
        return logits + marks.amax(1).float() @ self.trained["mark_logits"] * _MARK_GAIN

    def _attend(self, asking: Tensor, rows: Tensor, mask: Tensor, layer: str) -> Tensor:
        names = [f"{layer}.{part}" for part in _PROJECTIONS]
        # By head, example, token and feature.
        query, key, value = (
            self._linear(source, name).unflatten(2, (self._heads, -1)).permute(2, 0, 1, 3).contiguous()
            for source, name in zip((asking, rows, rows), names, strict=True)
        )
        scale = (query.shape[-1] * 3) ** -0.5
        buckets = self._buckets[: asking.shape[1], : rows.shape[1]]
        scores = (query * scale) @ key.transpose(2, 3) + self._by_distance(query, names[1], buckets, scale)
        scores = scores + self._by_distance(key, names[0], buckets.T, scale).transpose(2, 3) + mask
        return (scores.softmax(-1) @ value).permute(1, 2, 0, 3).flatten(2)

    def _by_distance(self, content: Tensor, projection: str, buckets: Tensor, scale: float) -> Tensor:
        first, last = int(buckets.min()), int(buckets.max())
        products = content.flatten(1, 2) @ (self._positions[projection][:, first : last + 1] * scale).transpose(1, 2)
        return products.unflatten(1, content.shape[1:3]).gather(3, (buckets - first).expand(*content.shape[:2], -1, -1))

    def _linear(self, rows: Tensor, name: str) -> Tensor:
        down, up = (self.trained[f"{name}.{factor}"].to(rows.dtype) for factor in ("down", "up"))
        return _Adapted.apply(rows, self._frozen[f"{name}.weight"], self._frozen[f"{name}.bias"], down, up)

    def _norm(self, rows: Tensor, name: str) -> Tensor:
        gain, shift = self._frozen[f"{name}.weight"], self._frozen[f"{name}.bias"]
        return functional.layer_norm(rows, [self._width], gain, shift, self._epsilon)


class _Adapted(torch.autograd.Function):
    """A linear layer with its adapter. Adding the two outputs in place saves passes over memory, forward and back."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor, down: Tensor, up: Tensor) -> Tensor:
        flat = rows.flatten(0, -2)
        narrow = flat @ down.T
        context.save_for_backward(flat, narrow, weight, down, up)
        return functional.linear(flat, weight, bias).addmm_(narrow, up.T).unflatten(0, rows.shape[:-1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        flat, narrow, weight, down, up = context.saved_tensors
        flat_gradient = gradient.flatten(0, -2)
        narrow_gradient = flat_gradient @ up
        for_rows = (flat_gradient @ weight).addmm_(narrow_gradient, down).unflatten(0, gradient.shape[:-1])
        return for_rows, None, None, narrow_gradient.T @ flat, flat_gradient.T @ narrow
