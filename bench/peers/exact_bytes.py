"""What a model of 8-bit integers computes by ONNX's definitions, according to ONNX Runtime.

Without VNNI, its products of U8 and S8 saturate. Its optimiser also fuses operators in ways that round ties otherwise.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, numpy_helper
from protocol import Array

# The places among each product's inputs of the activations' zero point, the weights, and their zero point.
PRODUCTS = {"MatMulInteger": (2, 1, 3), "QGemm": (2, 3, 5), "QLinearConv": (2, 3, 5), "QLinearMatMul": (2, 3, 5)}


def make_weights_unsigned(graph: onnx.GraphProto) -> None:
    """Add 128 to the signed weights that multiply unsigned activations, and to their zero points."""
    stored = {tensor.name: tensor for tensor in graph.initializer}

    def is_signed(name: str) -> bool:
        return name in stored and stored[name].data_type == TensorProto.INT8

    for node in graph.node:
        if node.op_type not in PRODUCTS:
            continue
        activations, *weights = (node.input[place] for place in PRODUCTS[node.op_type])
        if is_signed(activations):
            continue
        for name in filter(is_signed, weights):
            shifted = numpy_helper.to_array(stored[name]).astype(np.int16) + 128
            stored[name].CopyFrom(numpy_helper.from_array(shifted.astype(np.uint8), name))


def results(path: Path, inputs: list[Array]) -> object:
    model = onnx.load(path)
    make_weights_unsigned(model.graph)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})
