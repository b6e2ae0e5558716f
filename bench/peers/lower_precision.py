"""MiniLM at the peers' own lower precisions."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from protocol import Approximate, Array, Variants

# Only a broken model falls below this. Tenon is held to much more, against the F32 results.
LEAST_MEAN_COSINE = 0.8


def checked(calls: dict[str, Callable[[], Any]], exact: Any) -> Variants:
    """Times the calls if they are near the peer's F32 results, which are what Tenon's are compared with."""
    want = np.array(exact[0])
    for name, call in calls.items():
        got = np.asarray(call()[0])
        cosine = np.mean((got * want).sum(-1) / np.linalg.norm(got, axis=-1) / np.linalg.norm(want, axis=-1))
        if not cosine >= LEAST_MEAN_COSINE:
            raise ValueError(f"the mean cosine of {name} to F32 is {cosine:.3f}")
    return {name: Approximate(call, [want]) for name, call in calls.items()}


def dynamic_int8(model: bytes) -> bytes:
    """Signed weights, and activations whose scales are found in each call."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    source = onnx.load_from_string(model)
    if all(opset.domain != "com.microsoft" for opset in source.opset_import):  # the optimiser leaves it out
        source.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        quantize_dynamic(
            source,
            path,
            ["MatMul", "Attention"],
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        return path.read_bytes()


def static_int8(model: Path, inputs: list[Array]) -> bytes:
    """QuantizeLinear before each product by weights, with the scales that the first text needs."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_static

    graph = onnx.load(model).graph
    weights = {tensor.name for tensor in graph.initializer}
    feeds = iter([{port.name: x[:1] for port, x in zip(graph.input, inputs, strict=True)}])

    class Calibration:
        def get_next(self) -> dict[str, Array] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as folder:
        # The quantiser writes beside its input.
        source, path = Path(folder, "source.onnx"), Path(folder, "model.onnx")
        source.write_bytes(model.read_bytes())
        quantize_static(
            source,
            path,
            Calibration(),
            op_types_to_quantize=["MatMul"],
            nodes_to_quantize=[n.name for n in graph.node if n.op_type == "MatMul" and n.input[1] in weights],
            activation_type=QuantType.QUInt8,
            extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
        )
        return path.read_bytes()
