"""Multiplies by the frozen weights in 8 bits, as the judge does. On a CPU that is twice as fast as PyTorch's floats."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor

from tcva.judges.local.runtime.graph import Array, Graph, new_graph
from tcva.judges.local.runtime.networks import open_session


class FrozenLinear:
    def __init__(self, weight: Array, bias: Array, folder: Path, *, is_spiky: bool) -> None:
        """The folder gets the 8-bit weights, and must outlast this object."""
        write = Graph.spiky_linear if is_spiky else Graph.linear
        self.forward = _compile(lambda graph: write(graph, "rows", weight, bias), folder)
        self.backward = _compile(lambda graph: graph.linear("rows", weight.T), folder)


def _compile(write: Callable[[Graph], str], parent: Path) -> Callable[[Tensor], Tensor]:
    with new_graph(folder := Path(tempfile.mkdtemp(dir=parent))) as graph:
        graph.add_input("rows", TensorProto.FLOAT, 2)
        graph.set_output(write(graph))
    session = open_session(folder, has_arena=False)
    return lambda rows: torch.from_numpy(session.run(None, {"rows": rows.detach().contiguous().numpy()})[0])


class Frozen(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, frozen: FrozenLinear) -> Tensor:
        context.frozen = frozen
        return frozen.forward(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return context.frozen.backward(gradient), None


class Adapted(torch.autograd.Function):
    """A frozen linear layer with its adapter. Adding the two outputs in place saves passes over memory."""

    @staticmethod
    def forward(context: Any, rows: Tensor, frozen: FrozenLinear, down: Tensor, up: Tensor) -> Tensor:
        narrow = rows @ down.T
        context.frozen = frozen
        context.save_for_backward(rows, narrow, down, up)
        return frozen.forward(rows).addmm_(narrow, up.T)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, narrow, down, up = context.saved_tensors
        narrow_gradient = gradient @ up
        is_needed = context.needs_input_grad[0]
        for_rows = context.frozen.backward(gradient).addmm_(narrow_gradient, down) if is_needed else None
        return for_rows, None, narrow_gradient.T @ rows, gradient.T @ narrow
