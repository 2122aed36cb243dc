"""Drops the feed-forward neurons that matter least for what they cost, which makes the checker quicker."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from tcva.judges.local.runtime.checker_graph import EVIDENCE_LAYERS
from training.model import Checker, Weights

_UPPER_COST = 0.4
"""Of a neuron in a layer that only statements pass, against one that the evidence passes too."""
_BLOCK = 64
"""Products are quickest where a layer's size is a multiple of this."""


class Neurons(NamedTuple):
    means: Tensor
    importances: Tensor


def measure_neurons(model: Checker, losses: Iterable[Tensor]) -> dict[str, Neurons]:
    """By layer. A neuron's importance is the squared change in the loss, were it held at its mean."""
    seen: list[tuple[str, Tensor]] = []
    sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros(()))
    importances, counts = sums.copy(), defaultdict[str, int](int)

    def watch(layer: str, inner: Tensor) -> Tensor:
        seen.append((layer, inner.requires_grad_()))
        return inner

    model.watch = watch
    for loss in losses:
        gradients = torch.autograd.grad(loss, [inner for _, inner in seen])
        for (layer, inner), gradient in zip(seen, gradients, strict=True):
            sums[layer] = sums[layer] + inner.detach().sum(0)
            counts[layer] += len(inner)
            changes = (inner.detach() - sums[layer] / counts[layer]) * gradient
            importances[layer] = importances[layer] + changes.square().sum(0) + changes.sum(0).square()
        seen.clear()
    return {layer: Neurons(sums[layer] / counts[layer], importances[layer]) for layer in sums}


def prune(weights: Weights, adapter: Weights, neurons: dict[str, Neurons], share: float) -> Weights:
    """The adapter of a model that saves this share of the feed-forward work."""
    costs = [1 if number < EVIDENCE_LAYERS else _UPPER_COST for number in range(len(neurons))]
    worth = torch.stack([each.importances / cost for each, cost in zip(neurons.values(), costs, strict=True)])
    order = worth.ravel().argsort()
    saved = torch.tensor(costs).repeat_interleave(worth.shape[1])[order].cumsum(0)
    lowest = worth.ravel()[order[torch.searchsorted(saved, saved[-1] * share)]]
    pruned = dict(adapter)
    for (layer, (means, _)), own in zip(neurons.items(), worth, strict=True):
        count = max(round(int((own >= lowest).sum()) / _BLOCK), 1) * _BLOCK
        pruned[f"{layer}.kept"] = kept = own.topk(count).indices.sort().values
        first, second = f"{layer}.intermediate.dense", f"{layer}.output.dense"
        weight = weights[f"{second}.weight"]
        if f"{second}.up" in adapter:
            weight = weight + adapter[f"{second}.up"] @ adapter[f"{second}.down"]
            pruned[f"{first}.up"] = adapter[f"{first}.up"][kept]
            pruned[f"{second}.down"] = adapter[f"{second}.down"][:, kept]
        # What the dropped neurons gave on average goes into the bias.
        pruned[f"{second}.bias"] = weights[f"{second}.bias"] + weight @ means.index_fill(0, kept, 0)
    return pruned
