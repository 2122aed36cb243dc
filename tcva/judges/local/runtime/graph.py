"""Writes an ONNX graph node by node. Weights go straight to a file, so that no model is ever whole in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
WEIGHTS = "model.weights"
_RUNTIME_OPS = {"BiasGelu", "FusedMatMul", "MatMulIntegerToFloat"}
_PAGE = 65536
_SPIKES = 32


class Graph:
    """Each method adds nodes and returns the name of its result. An array may stand wherever a name does."""

    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def add_input(self, name: str, element_type: int, dimensions: int) -> None:
        self._inputs.append(helper.make_tensor_value_info(name, element_type, [None] * dimensions))

    def set_output(self, result: str) -> None:
        self._nodes.append(helper.make_node("Identity", [result], ["output"]))

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        return self._node(kind, inputs, 1, attributes)[0]

    def split(self, whole: str, sizes: str | Array, axis: int, parts: int) -> list[str]:
        return self._node("Split", (whole, sizes), parts, {"axis": axis})

    def _node(self, kind: str, inputs: tuple[str | Array, ...], outputs: int, attributes: dict[str, Any]) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"{kind}_{len(self._nodes)}_{number}" for number in range(outputs)]
        domain = "com.microsoft" if kind in _RUNTIME_OPS else ""
        self._nodes.append(helper.make_node(kind, names, results, domain=domain, **attributes))
        return results

    def linear(self, rows: str, weight: Array, bias: Array | None = None) -> str:
        """`rows @ weight.T + bias`, in 8 bits."""
        # A few tokens have huge activations. With one scale for all tokens, as usual, they drown the rest.
        lowest, highest = (self.op(kind, rows, axes=[1], keepdims=0) for kind in ("ReduceMin", "ReduceMax"))
        peak = self.op("Max", self.op("Neg", lowest), highest, np.array(1e-10, np.float32))
        row_scale = self.op("Div", peak, np.array(127, np.float32))
        one, zero_point = np.array(1, np.float32), np.array(128, np.uint8)
        zero_points = self.op("Expand", zero_point, self.op("Shape", row_scale))
        small_rows = self.op("QuantizeLinear", rows, row_scale, zero_points, axis=0)
        # Without VNNI, x86 adds the products of two neighbouring weights in 16 bits, so their sum must fit in 8 too.
        peaks = np.maximum(np.abs(weight).max(axis=1), np.abs(weight[:, ::2] + weight[:, 1::2]).max(axis=1))
        scale = np.maximum(peaks / 127, 1e-12)
        small_weight = np.rint(weight.T / scale).astype(np.int8)
        product = self.op(
            "MatMulIntegerToFloat", small_rows, small_weight, one, scale, zero_point, np.array(0, np.int8)
        )
        scaled = self.op("Mul", product, self.op("Unsqueeze", row_scale, np.array([1], np.int64)))
        return scaled if bias is None else self.op("Add", scaled, bias)

    def spiky_linear(self, rows: str, weight: Array, bias: Array) -> str:
        """`linear` for the feed-forward output, whose few huge weights must stay in float, or verdicts change."""
        spikes = np.sort(np.argsort(-np.abs(weight).max(axis=0), kind="stable")[:_SPIKES])
        calm = np.ones(weight.shape[1], np.float32)
        calm[spikes] = 0
        rest = self.linear(self.op("Mul", rows, calm), weight * calm, bias)
        return self.op("Gemm", self.op("Gather", rows, spikes, axis=1), weight[:, spikes], rest, transB=1)

    def serialized(self) -> bytes:
        output = helper.make_tensor_value_info("output", TensorProto.FLOAT, ["rows", "columns"])
        return _serialized(helper.make_graph(self._nodes, "classifier", self._inputs, [output], self._constants))

    def _constant(self, array: Array) -> str:
        name = f"constant_{len(self._constants)}"
        if array.nbytes < _PAGE:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        tensor = TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        # Aligned weights are mapped rather than read, so processes share them and unused words cost nothing.
        offset = self._weights.seek(-(-self._weights.tell() // _PAGE) * _PAGE)
        self._weights.write(np.ascontiguousarray(array).data)
        for key, value in ("location", Path(self._weights.name).name), ("offset", offset), ("length", array.nbytes):
            tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return name


@contextmanager
def new_graph(folder: Path) -> Iterator[Graph]:
    """Writes model.onnx and model.weights in the folder."""
    with (folder / WEIGHTS).open("wb") as weights:
        yield (graph := Graph(weights))
    (folder / "model.onnx").write_bytes(graph.serialized())


def integer_product(weights: Array) -> bytes:
    """A model that only multiplies its unsigned input `rows` by these signed weights."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["rows", "weights"], ["product"])],
        "product",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, None)],
        [helper.make_tensor_value_info("product", TensorProto.INT32, None)],
        [numpy_helper.from_array(weights, "weights")],
    )
    return _serialized(graph)


def _serialized(graph: onnx.GraphProto) -> bytes:
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
