"""Writes ONNX models as expressions: `graph.Softmax(x + y)`."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def operator(kind: str) -> Any:
    return lambda self, other: self.graph.node(kind, self, other)


@dataclass
class Value:
    graph: "Graph"
    name: str

    __add__, __sub__, __mul__, __truediv__, __matmul__ = map(operator, ["Add", "Sub", "Mul", "Div", "MatMul"])


class Graph:
    def __init__(self) -> None:
        self.inputs: list = []
        self.constants: list = []
        self.nodes: list = []

    def __getattr__(self, kind: str) -> Any:
        return functools.partial(self.node, kind)

    def input(self, array: np.ndarray) -> Value:
        name = f"input{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape))
        return Value(self, name)

    def constant(self, value: Any) -> Value:
        name = f"constant{len(self.constants)}"
        array = np.asarray(value, dtype=np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, name))
        return Value(self, name)

    def node(self, kind: str, *operands: Any, **attributes: Any) -> Value:
        names = [(item if isinstance(item, Value) else self.constant(item)).name for item in operands]
        name = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return Value(self, name)

    def model(self, results: Value | tuple[Value, ...]) -> bytes:
        values = results if isinstance(results, tuple) else (results,)
        outputs = [helper.make_tensor_value_info(value.name, TensorProto.FLOAT, None) for value in values]
        graph = helper.make_graph(self.nodes, "workload", self.inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString()
