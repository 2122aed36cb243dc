"""Writes an ONNX graph node by node. Weights go straight to a file, so that no model is ever whole in memory."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
_RUNTIME_OPS = {"BiasGelu", "FusedMatMul", "MatMulIntegerToFloat"}
_PAGE = 65536
_SPIKES = 32


class Graph:
    """Each method adds nodes and returns the name of its result. An array may stand wherever a name does."""

    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{kind}_{len(self._nodes)}"
        domain = "com.microsoft" if kind in _RUNTIME_OPS else ""
        self._nodes.append(helper.make_node(kind, names, [result], domain=domain, **attributes))
        return result

    def linear(self, rows: str, weight: Array, bias: Array) -> str:
        """`rows @ weight.T + bias`, in 8 bits."""
        # A few tokens have huge activations. With one scale for all tokens, as usual, they drown the rest.
        peak = self.op("ReduceMax", self.op("Abs", rows), axes=[1])
        row_scale = self.op("Max", self.op("Div", peak, np.array(127, np.float32)), np.array(1e-12, np.float32))
        one, zero_point = np.array(1, np.float32), np.array(128, np.uint8)
        small_rows = self.op("QuantizeLinear", self.op("Div", rows, row_scale), one, zero_point)
        scale = np.maximum(np.abs(weight).max(axis=1) / 127, 1e-12)
        small_weight = np.rint(weight.T / scale).astype(np.int8)
        product = self.op(
            "MatMulIntegerToFloat", small_rows, small_weight, one, scale, zero_point, np.array(0, np.int8)
        )
        return self.op("Add", self.op("Mul", product, row_scale), bias)

    def spiky_linear(self, rows: str, weight: Array, bias: Array) -> str:
        """`linear` for the feed-forward output, whose few huge weights must stay in float, or verdicts change."""
        spikes = np.sort(np.argsort(-np.abs(weight).max(axis=0), kind="stable")[:_SPIKES])
        calm = np.ones(weight.shape[1], np.float32)
        calm[spikes] = 0
        rest = self.linear(self.op("Mul", rows, calm), weight * calm, bias)
        return self.op("Gemm", self.op("Gather", rows, spikes, axis=1), weight[:, spikes], rest, transB=1)

    def save(self, path: Path, inputs: list[str], output: str) -> None:
        self._nodes.append(helper.make_node("Identity", [output], ["output"]))
        graph = helper.make_graph(
            self._nodes,
            "classifier",
            [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]) for name in inputs],
            [helper.make_tensor_value_info("output", TensorProto.FLOAT, ["rows", "columns"])],
            self._constants,
        )
        path.write_bytes(_serialized(graph))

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
