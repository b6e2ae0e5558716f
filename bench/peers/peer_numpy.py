"""The workloads in NumPy, working in place where that saves a pass. It has no erf, and so no MiniLM."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import linear_algebra
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from protocol import Array, Task, Variants, in_turn

VERSION = np.__version__


def gelu_chain(x: Array, a: Array, b: Array) -> Array:
    x = x * a
    x += b
    y: Array = x * x
    y *= 0.044715 * math.sqrt(2 / math.pi)
    y += math.sqrt(2 / math.pi)
    y *= x
    np.tanh(y, out=y)
    y += 1
    y *= x
    y *= 0.5
    return y


def softmax(x: Array) -> Array:
    y: Array = x - x.max(-1, keepdims=True)
    np.exp(y, out=y)
    y *= 1 / y.sum(-1, keepdims=True)
    return y


def layer_norm(x: Array, scale: Array, bias: Array) -> Array:
    y: Array = x - x.mean(-1, keepdims=True)
    y *= 1 / np.sqrt(np.vecdot(y, y)[..., None] / y.shape[-1] + 1e-5)
    y *= scale
    y += bias
    return y


def attention(q: Array, k: Array, v: Array, block: int = 128) -> Array:
    """A block of queries at a time, which skips most hidden keys."""
    out = np.empty_like(q)
    future = np.triu(np.full((block, block), -np.inf, np.float32), 1)
    for start in range(0, q.shape[1], block):
        end = start + block
        scores = (q[:, start:end] * q.shape[-1] ** -0.5) @ k[:, :end].mT
        scores[:, :, start:] += future
        np.matmul(softmax(scores), v[:, :end], out=out[:, start:end])
    return out


def conv(x: Array, kernel: Array) -> Array:
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), x.shape[2:], (2, 3))
    y: Array = kernel.reshape(len(kernel), -1) @ windows.reshape(len(x), kernel[0].size, -1)
    np.maximum(y, 0, out=y)
    return y.reshape(len(x), -1, *x.shape[2:])


def top_k(x: Array, k: int = 50) -> tuple[Array, Array]:
    indices = np.argpartition(x, -k)[:, -k:]
    indices = np.take_along_axis(indices, np.argsort(-np.take_along_axis(x, indices, -1)), -1)
    return np.take_along_axis(x, indices, -1), indices


def experts(x: Array, table: Array, ids: Array) -> Array:
    """One product for each expert that some token picks."""
    out = np.empty((*ids.shape, table.shape[1]), x.dtype)
    for expert in np.unique(ids):
        tokens, choices = np.nonzero(ids == expert)
        out[tokens, choices] = x[tokens] @ table[expert].T
    return out


# Each takes the inputs, and then the constants.
PROGRAMS: dict[str, Callable[..., Any]] = {
    "matmul": np.matmul,
    "linear": np.matmul,
    "gelu-chain": gelu_chain,
    "softmax": softmax,
    "layernorm": layer_norm,
    "attention": attention,
    "conv": conv,
    **linear_algebra.programs(np.linalg),
    "sort": np.sort,
    "topk": top_k,
    "cumsum": lambda x: np.cumsum(x, -1),
    "tiny-mlp": lambda x, w1, b1, w2, b2: np.maximum(x.dot(w1) + b1, 0).dot(w2) + b2,
}


def load(task: Task) -> Variants:
    if task.program == "experts":
        return {"plain": in_turn(partial(experts, task.inputs[0], task.constants[0]), list(task.inputs[1]))}
    if task.program not in PROGRAMS:
        return {}
    return {"plain": partial(PROGRAMS[task.program], *task.inputs, *task.constants)}
