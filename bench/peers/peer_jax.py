"""The workloads in JAX, compiled ahead of the call."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax_loops import LOOPS
from jax_models import attention, bert, layer_norm
from protocol import Task, Variants
from safetensors.numpy import load_file

VERSION = jax.__version__
# Every call waits for its result, so handing it to another thread only adds delay.
jax.config.update("jax_cpu_enable_async_dispatch", False)


def decoding(q: Array, k: Array, v: Array, lengths: Array) -> Array:
    return attention(q, k, v, jnp.arange(k.shape[2]) < lengths[:, None, None, None])


def paged(q: Array, k: Array, v: Array, lengths: Array, pages: Array) -> Array:
    def joined(pool: Array) -> Array:
        return pool[pages[:, None], jnp.arange(pool.shape[1])[:, None]].reshape(*q.shape[:2], -1, pool.shape[-1])

    return decoding(q, joined(k), joined(v), lengths)


# Each takes the inputs, and then the constants.
PROGRAMS: dict[str, Callable[..., Any]] = {
    "matmul": jnp.matmul,
    "linear": jnp.matmul,
    "gelu-chain": lambda x, a, b: jax.nn.gelu(x * a + b, approximate=True),
    "softmax": jax.nn.softmax,
    "layernorm": layer_norm,
    "attention": lambda q, k, v: attention(q, k, v, jnp.tri(q.shape[1], dtype=bool)),
    "attention-paged": paged,
    "attention-paged-f16": paged,
    "attention-contiguous": decoding,
    "attention-contiguous-f16": decoding,
    "attention-window": lambda q, k, v: attention(q, k, v, jnp.triu(jnp.tri(q.shape[1], dtype=bool), -255)),
    "conv": lambda x, kernel: jax.nn.relu(jax.lax.conv(x, kernel, (1, 1), "SAME")),
    "sort": partial(jnp.sort, stable=False),
    "topk": lambda x: jax.lax.top_k(x, 50),
    "cumsum": lambda x: jnp.cumsum(x, -1),
    "tiny-mlp": lambda x, w1, b1, w2, b2: jax.nn.relu(x @ w1 + b1) @ w2 + b2,
    **LOOPS,
}


def ready(function: Callable[..., Any], arguments: list[Any]) -> Callable[[], Any]:
    arguments = jax.device_put(arguments)
    compiled = jax.jit(function).lower(*arguments).compile()
    if isinstance(compiled(*arguments), Array):
        return lambda: compiled(*arguments).block_until_ready()
    return lambda: jax.block_until_ready(compiled(*arguments))


def load(task: Task) -> Variants:
    program: Callable[..., Any] | None = PROGRAMS.get(task.program)
    constants: list[Any] = task.constants
    if task.program in ("minilm", "minilm-mixed"):
        program = partial(bert, json.loads(Path(task.model, "config.json").read_text()))
        stored = load_file(Path(task.model, "model.safetensors"))
        constants = [{name: np.ascontiguousarray(w.T) if "layer." in name else w for name, w in stored.items()}]
    if program is None:
        return {}
    variants = {"passed": ready(program, [*task.inputs, *constants])}
    if constants:
        captured = jax.device_put(constants)
        variants["captured"] = ready(lambda *inputs: program(*inputs, *captured), task.inputs)
    return variants
