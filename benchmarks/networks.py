"""ONNX graphs written as Python expressions, and two whole networks with seeded random weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from common import Feeds
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


@dataclass
class Value:
    graph: "Graph"
    name: str

    def __add__(self, other: object) -> "Value":
        return self.graph.op("Add", self, other)

    def __sub__(self, other: object) -> "Value":
        return self.graph.op("Sub", self, other)

    def __rsub__(self, other: object) -> "Value":
        return self.graph.op("Sub", other, self)

    def __rtruediv__(self, other: object) -> "Value":
        return self.graph.op("Div", other, self)

    def __mul__(self, other: object) -> "Value":
        return self.graph.op("Mul", self, other)

    def __truediv__(self, other: object) -> "Value":
        return self.graph.op("Div", self, other)

    def __matmul__(self, other: object) -> "Value":
        return self.graph.op("MatMul", self, other)


class Graph:
    """An operand that is no Value becomes a constant: int64 if it is a list, and else float32."""

    def __init__(self, opset: int = 18) -> None:
        self.opset = opset
        self.proto = helper.make_graph([], "benchmark", [], [])

    def input(self, name: str, shape: Sequence[int | str]) -> Value:
        self.proto.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return Value(self, name)

    def ops(self, count: int, kind: str, *operands: object, **attributes: Any) -> list[Value]:
        inputs = [self._name_of(operand) for operand in operands]
        outputs = [f"v{len(self.proto.node)}_{index}" for index in range(count)]
        self.proto.node.append(helper.make_node(kind, inputs, outputs, **attributes))
        return [Value(self, name) for name in outputs]

    def op(self, kind: str, *operands: object, **attributes: Any) -> Value:
        return self.ops(1, kind, *operands, **attributes)[0]

    def model(self, outputs: Sequence[Value]) -> onnx.ModelProto:
        self.proto.output.extend(helper.make_empty_tensor_value_info(each.name) for each in outputs)
        opsets = [helper.make_opsetid("", self.opset)]
        return onnx.shape_inference.infer_shapes(
            helper.make_model(self.proto, opset_imports=opsets, ir_version=9)
        )

    def _name_of(self, operand: object) -> str:
        if isinstance(operand, Value):
            return operand.name
        name = f"c{len(self.proto.initializer)}"
        array = np.asarray(operand, np.int64 if isinstance(operand, list) else np.float32)
        self.proto.initializer.append(numpy_helper.from_array(array, name))
        return name


def encoder(
    layers: int = 6, width: int = 384, tokens: int = 128, opset: int = 18, dynamic: bool = False
) -> tuple[onnx.ModelProto, Feeds]:
    """BERT's layers with 12 heads, as exporters write them. The default size is MiniLM's."""
    graph = Graph(opset)

    def linear(x: Value, size_in: int, size_out: int) -> Value:
        product = graph.op("MatMul", x, normal(size_in, size_out) / size_in**0.5)
        return graph.op("Add", product, normal(size_out) / size_out**0.5)

    def norm(x: Value) -> Value:
        return graph.op("LayerNormalization", x, 1 + normal(width) / 20, normal(width) / 20)

    def reshape(x: Value, *last: int) -> Value:
        return graph.op("Reshape", x, [0, 0, *last] if dynamic else [1, tokens, *last])

    def heads(x: Value, perm: list[int]) -> Value:
        return graph.op("Transpose", reshape(linear(x, width, width), 12, width // 12), perm=perm)

    def gelu(x: Value) -> Value:
        return graph.op("Gelu", x) if opset >= 20 else x * (graph.op("Erf", x / 2**0.5) + 1) * 0.5

    x = graph.input("x", ["batch", "tokens", width] if dynamic else [1, tokens, width])
    for _ in range(layers):
        scores = heads(x, [0, 2, 1, 3]) @ heads(x, [0, 2, 3, 1]) / (width / 12) ** 0.5
        mixed = graph.op("Softmax", scores) @ heads(x, [0, 2, 1, 3])
        joined = reshape(graph.op("Transpose", mixed, perm=[0, 2, 1, 3]), width)
        x = norm(linear(joined, width, width) + x)
        x = norm(linear(gelu(linear(x, width, 4 * width)), 4 * width, width) + x)
    return graph.model([x]), {"x": normal(1, tokens, width)}


def resnet50() -> tuple[onnx.ModelProto, Feeds]:
    """The onnx package has this graph, with a ConstantOfShape in the place of each weight."""
    light = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx")
    weights = {each.name: numpy_helper.to_array(each) for each in light.graph.initializer}
    nodes = []
    for node in light.graph.node:
        if node.op_type != "ConstantOfShape":
            nodes.append(node)
            continue
        noise = normal(*weights[node.input[0]])
        # Some of the vectors are variances, which must be positive.
        weights[node.output[0]] = (
            noise / noise[0].size ** 0.5 if noise.ndim > 1 else 0.5 + np.abs(noise) / 10
        )
    used = {name for node in nodes for name in node.input}
    tensors = [numpy_helper.from_array(weights[name], name) for name in weights if name in used]
    (image,) = (each for each in light.graph.input if each.name not in weights)
    graph = helper.make_graph(nodes, "resnet50", [image], light.graph.output, tensors)
    model = helper.make_model(graph, opset_imports=light.opset_import, ir_version=4)
    return model, {image.name: normal(1, 3, 224, 224)}
