"""Rewriting an ONNX graph so that its linear layers multiply 8-bit integers.

Each token has its own scale, so that a result does not depend on the other sequences of its batch.
"""

import numpy as np
import onnx
from onnx import TensorProto

from inference.local.quantization import INTEGER_SUFFIX, ROTATION, SCALE_SUFFIX

CONSTANTS = {
    "rotation": ROTATION,
    "block_shape": np.array([-1, len(ROTATION)]),
    "last_axis": np.array([-1]),
    "max_activation": np.float32(127),
    "zero_point": np.uint8(128),
    "epsilon": np.float32(1e-12),
    "one": np.float32(1),
}


def append_integer_product(nodes: list[onnx.NodeProto], inputs: str, weight_name: str, output: str) -> None:
    def append_node(operator: str, *operands: str, domain: str = "") -> str:
        nodes.append(onnx.helper.make_node(operator, operands, [f"quantized_{len(nodes)}"], domain=domain))
        return nodes[-1].output[0]

    blocks = append_node("MatMul", append_node("Reshape", inputs, "block_shape"), "rotation")
    rotated = append_node("Reshape", blocks, append_node("Shape", inputs))
    largest = append_node("ReduceMax", append_node("Abs", rotated), "last_axis")
    scales = append_node("Div", append_node("Max", largest, "epsilon"), "max_activation")
    scaled = append_node("Mul", rotated, append_node("Reciprocal", scales))
    product = append_node(
        "MatMulIntegerToFloat",
        append_node("QuantizeLinear", scaled, "one", "zero_point"),
        weight_name + INTEGER_SUFFIX,
        "one",
        weight_name + SCALE_SUFFIX,
        "zero_point",
        domain="com.microsoft",
    )
    nodes.append(onnx.helper.make_node("Mul", [product, scales], [output]))


def quantize_linear_layers(model: onnx.ModelProto, base_names: set[str]) -> set[str]:
    """Replace each product of an input with a tensor in `base_names`. Return the new tensors' names.

    Those tensors get a type and a shape but no values, which `inference.local.runtime` computes.
    """
    graph = model.graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    constants, transposed_weights = set(shapes), {}
    nodes: list[onnx.NodeProto] = []
    new_tensors = []
    for node in graph.node:
        weight_name = None
        if constants.issuperset(node.input):
            constants.update(node.output)
            if node.op_type == "Transpose":
                transposed_weights[node.output[0]] = node.input[0]
        elif node.op_type == "MatMul":
            weight_name = transposed_weights.get(node.input[1])
        if weight_name not in base_names:
            nodes.append(node)
            continue
        append_integer_product(nodes, node.input[0], weight_name, node.output[0])
        shape = shapes[weight_name]
        new_tensors += [
            TensorProto(name=weight_name + INTEGER_SUFFIX, data_type=TensorProto.INT8, dims=shape[::-1]),
            TensorProto(name=weight_name + SCALE_SUFFIX, data_type=TensorProto.FLOAT, dims=shape[:1]),
        ]
    used_names = {name for node in nodes for name in node.input}
    graph.ClearField("node")
    graph.node.extend(
        node for node in nodes if node.output[0] in used_names or node.output[0] not in transposed_weights
    )
    graph.initializer.extend(new_tensors)
    graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in CONSTANTS.items()
    )
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return {tensor.name for tensor in new_tensors}
