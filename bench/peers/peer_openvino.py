"""The workloads in OpenVINO, tuned for latency. It would choose BF16 or F16 where it can, so it is held to F32."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import lower_precision
import numpy as np
import peer_onnxruntime
from protocol import Array, Task, Variants

# OpenVINO reports each import over the network if it finds this package. Then it finds none, whatever is installed.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402
from openvino import opset13  # noqa: E402

VERSION = str(openvino.__version__)
CORE = openvino.Core()

# These it reads from the forms that ONNX Runtime has.
SHARED_PROGRAMS = (
    "matmul",
    "linear",
    "gelu-chain",
    "softmax",
    "layernorm",
    "conv",
    "sort",
    "topk",
    "cumsum",
    "tiny-mlp",
)
# It lacks their operators.
CLASSICAL_MODELS = ("forest", "logistic", "lightgbm")


def start(model: Any, precision: str = "f32") -> Any:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": int(os.environ["OMP_NUM_THREADS"]),
        # For latency it otherwise takes one thread a core, and so fewer than the others where cores are shared.
        "ENABLE_HYPER_THREADING": True,
        "INFERENCE_PRECISION_HINT": precision,
    }
    return CORE.compile_model(model, "CPU", settings).create_infer_request()


def read(model: bytes | Path) -> Any:
    if isinstance(model, Path):
        return CORE.read_model(model)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model)
        return CORE.read_model(path)


def at_one_size(model: Any, inputs: list[Array], precision: str = "f32") -> Any:
    """Compiles for the inputs' sizes. Neither inputs nor results are copied."""
    model.reshape({i: list(x.shape) for i, x in enumerate(inputs)})
    request = start(model, precision)
    for i, x in enumerate(inputs):
        request.set_input_tensor(i, openvino.Tensor(x, shared_memory=True))

    def run(_borrowed: list[Array] = inputs) -> object:  # the request does not keep their memory alive
        return request.infer(share_outputs=True).to_tuple()

    return run


def at_any_size(model: Any, inputs: list[Array]) -> Variants:
    request = start(model)

    def run(given: list[Array] = inputs) -> object:
        return request.infer(given, share_inputs=True, share_outputs=True).to_tuple()

    return {"run": run}


def attention(inputs: list[Array]) -> Variants:
    """With the heads as a batch, and with four axes, which reach its fused kernel."""
    variants: Variants = {}
    for name, shape in (("batch", inputs[0].shape), ("heads", (1, *inputs[0].shape))):
        ports = [opset13.parameter(x.shape, np.float32) for x in inputs]
        q, k, v = (opset13.reshape(port, np.array(shape), False) for port in ports)
        y = opset13.scaled_dot_product_attention(q, k, v, causal=True)
        model = openvino.Model([opset13.reshape(y, np.array(inputs[0].shape), False)], ports)
        variants[name] = at_one_size(model, inputs)
    return variants


def minilm(program: str, inputs: list[Array]) -> Variants:
    export = peer_onnxruntime.minilm_export()
    plain = at_one_size(read(export), inputs)
    if program == "minilm-bf16":
        calls = {"bf16": at_one_size(read(export), inputs, "bf16")}
    elif program == "minilm-i8":
        calls = {"static": at_one_size(read(lower_precision.static_int8(export, inputs)), inputs)}
    else:
        return {"run": plain}
    return lower_precision.checked(calls, plain())


def load(task: Task) -> Variants:
    if task.varies:
        return at_any_size(read(Path(task.model)), task.inputs) if "quantized" not in task.model else {}
    if task.program in ("onnx", "resnet50"):
        if Path(task.model).parent.name in CLASSICAL_MODELS:
            return {}
        return {"run": at_one_size(read(Path(task.model)), task.inputs)}
    if task.program.startswith("minilm"):
        return minilm(task.program, [*task.inputs, np.zeros_like(task.inputs[0])])
    if task.program == "attention":
        return attention(task.inputs)
    if not task.onnx and task.program not in SHARED_PROGRAMS:
        return {}
    body = task.onnx or peer_onnxruntime.PROGRAMS[task.program][0]
    return {"run": at_one_size(read(peer_onnxruntime.build(body, task)), task.inputs)}
