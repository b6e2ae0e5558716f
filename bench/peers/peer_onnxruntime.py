"""The workloads in ONNX Runtime, with every graph optimisation and its own fused operators."""

import os
from functools import cache, partial
from pathlib import Path

import exact_bytes
import lower_precision
import numpy as np
import onnx
import onnxruntime
import texts
from onnx import numpy_helper, parser
from protocol import Approximate, Array, Task, Variants

VERSION = str(onnxruntime.__version__)
MINILM_EXPORT = "Xenova/all-MiniLM-L6-v2"

# The heads that share keys go in as queries, and x3 is the lengths.
DECODING = """zero = Constant<value_int=0>() room = Constant<value_int=2048>() one = Constant<value_int=1>()
    axes = Constant<value_ints=[1, 2, 3]>() sizes = Constant<value_ints=[8, 1, 4, 2048]>()
    places = Range(zero, room, one) ends = Unsqueeze(x3, axes) held = Less(places, ends) visible = Expand(held, sizes)
    y = Attention(x0, k, v, visible)"""
CONTIGUOUS = ["k = Identity(x1) v = Identity(x2) " + DECODING]
PAGED = [
    """joined = Constant<value_ints=[0, 0, -1, 64]>()
    k0 = Gather(x1, x4) k1 = Transpose<perm=[0, 2, 1, 3, 4]>(k0) k = Reshape(k1, joined)
    v0 = Gather(x2, x4) v1 = Transpose<perm=[0, 2, 1, 3, 4]>(v0) v = Reshape(v1, joined) """
    + DECODING
]

# The forms of each program, in ONNX's text syntax. The inputs are x0, x1, ... and the
# constants c0, c1, ...; the results are y, and indices if there are any.
PROGRAMS: dict[str, list[str]] = {
    "matmul": ["y = MatMul(x0, x1)"],
    "linear": ["y = MatMul(x0, c0)"],
    "gelu-chain": [
        'p = Mul(x0, x1) s = Add(p, x2) y = Gelu<approximate="tanh">(s)',
        "p = Mul(x0, x1) s = Add(p, x2) y = com.microsoft.FastGelu(s)",
    ],
    "softmax": ["y = Softmax(x0)"],
    "layernorm": ["y = LayerNormalization(x0, c0, c1)"],
    # The heads go in as a batch, which saves transposing them.
    "attention": [
        "y = Attention<is_causal=1, q_num_heads=1, kv_num_heads=1>(x0, x1, x2)",
        "y = com.microsoft.MultiHeadAttention<num_heads=1, unidirectional=1>(x0, x1, x2)",
        """last = Constant<value=int32[12] {1023, 1023, 1023, 1023, 1023, 1023, 1023, 1023, 1023, 1023, 1023, 1023}>()
        length = Constant<value=int32 {1024}>()
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1>(
            x0, x1, x2, "", "", last, length)""",
    ],
    "attention-paged": PAGED,
    "attention-paged-f16": PAGED,
    "attention-contiguous": CONTIGUOUS,
    "attention-contiguous-f16": CONTIGUOUS,
    "attention-window": [
        """heads = Constant<value_ints=[12]>() last = ConstantOfShape<value=int32[1] {2047}>(heads)
        length = Constant<value=int32 {2048}>()
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1, local_window_size=256>(
            x0, x1, x2, "", "", last, length)"""
    ],
    "conv": ["s = Conv<pads=[1, 1, 1, 1]>(x0, c0) y = Relu(s)"],
    "sort": ["k = Shape<start=1>(x0) y, order = TopK<largest=0>(x0, k)"],
    "topk": ["k = Constant<value_ints=[50]>() y, indices = TopK(x0, k)"],
    "cumsum": ["axis = Constant<value_int=1>() y = CumSum(x0, axis)"],
    "tiny-mlp": ["s = Gemm(x0, c0, c1) h = Relu(s) y = Gemm(h, c2, c3)"],
}


def build(body: str, task: Task) -> bytes:
    types = {"f": "float", "i": "int64"}
    inputs = ", ".join(f"{types[x.dtype.kind]}{list(x.shape)} x{i}" for i, x in enumerate(task.inputs))
    results = "y, indices" if "indices" in body else "y"
    model = parser.parse_model(
        f'<ir_version: 11, opset_import: ["": 23, "com.microsoft": 1]> program ({inputs}) => ({results}) {{ {body} }}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(c, f"c{i}") for i, c in enumerate(task.constants))
    return bytes(model.SerializeToString())


def minilm_export() -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(MINILM_EXPORT, "onnx/model.onnx"))


@cache
def minilm_forms() -> list[bytes]:
    """The published export, and the same after ONNX Runtime's optimiser for transformers."""
    from onnxruntime.transformers.optimizer import optimize_model

    path = str(minilm_export())
    return [model.SerializeToString() for model in (onnx.load(path), optimize_model(path, "bert", opt_level=0).model)]


def open_session(model: bytes | Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def at_any_size(model: Path, inputs: list[Array]) -> Variants:
    session = open_session(model)
    names = [described.name for described in session.get_inputs()]

    def run(given: list[Array] = inputs) -> object:
        return session.run(None, dict(zip(names, given, strict=True)))

    return {"run": run}


def ways_to_call(model: bytes | Path, inputs: list[Array]) -> Variants:
    session = open_session(model)
    feed = {described.name: x for described, x in zip(session.get_inputs(), inputs, strict=True)}
    names = [described.name for described in session.get_outputs()]

    # Bound results are written over at each call, much as Tenon's are after Release.
    results = session.run(names, feed)
    binding = session.io_binding()
    for name, x in feed.items():
        binding.bind_cpu_input(name, x)
    for name, y in zip(names, results, strict=True):
        y.fill(0)
        binding.bind_output(name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def run_bound() -> object:
        session.run_with_iobinding(binding)
        return results

    return {"run": partial(session.run, names, feed), "bound": run_bound}


def minilm_in_int8(inputs: list[Array]) -> Variants:
    forms = minilm_forms()
    calls = {f"form{i}": ways_to_call(lower_precision.dynamic_int8(f), inputs)["bound"] for i, f in enumerate(forms)}
    return lower_precision.checked(calls, ways_to_call(forms[0], inputs)["run"]())


def load(task: Task) -> Variants:
    if task.program in texts.PROGRAMS:
        return texts.in_onnxruntime(task, open_session, minilm_forms)
    if task.varies:
        return at_any_size(Path(task.model), task.inputs)
    if task.program == "onnx-int8":
        exact = exact_bytes.results(Path(task.model), task.inputs)
        return {way: Approximate(call, exact) for way, call in ways_to_call(Path(task.model), task.inputs).items()}
    if task.program in ("onnx", "resnet50"):
        return ways_to_call(Path(task.model), task.inputs)
    if task.program == "minilm-i8":
        return minilm_in_int8([*task.inputs, np.zeros_like(task.inputs[0])])
    if task.onnx:
        forms, inputs = [build(task.onnx, task)], task.inputs
    elif task.program in ("minilm", "minilm-mixed", "minilm-bf16"):  # it has no BF16 on x86
        forms, inputs = minilm_forms(), [*task.inputs, np.zeros_like(task.inputs[0])]
    else:
        forms, inputs = [build(body, task) for body in PROGRAMS.get(task.program, [])], task.inputs
    return {f"form{i}-{way}": call for i, form in enumerate(forms) for way, call in ways_to_call(form, inputs).items()}
