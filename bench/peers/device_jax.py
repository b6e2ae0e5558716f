"""The workloads of bench/gpu in JAX, under jit. In BF16 the products are BF16, as under PyTorch's autocast."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax_models
import numpy as np
from device_models import WEIGHT_DECAY, is_matrix, read_model
from jax import Array
from protocol import Task, Variants

Weights = dict[str, Array]
Training = tuple[Weights, Weights, Weights, Array]  # the weights, Adam's two averages, and the number of steps
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


@dataclass(frozen=True)
class Peer:
    platform: str  # "cuda" or "cpu"
    rounds: bool  # to BF16

    def __post_init__(self) -> None:
        jax.config.update("jax_platforms", self.platform)  # which makes its absence an error

    def version(self) -> str:
        return f"{jax.__version__} on {jax.devices()[0].device_kind}"

    def matmul(self, a: Array, b: Array) -> Array:
        if self.rounds:
            return (a.astype(jnp.bfloat16) @ b.astype(jnp.bfloat16)).astype(jnp.float32)
        return jnp.matmul(a, b, precision="highest")  # no TF32

    def load(self, task: Task) -> Variants:
        config, stored = read_model(task.model)
        if self.rounds and task.program in ("encoder", "decoder"):
            stored = {name: w.astype(jnp.bfloat16) if is_matrix(name, w) else w for name, w in stored.items()}
        programs = {"encoder": encoder, "decoder": decoder, "gradients": gradients, "training": training}
        return programs[task.program](Model(config, self.matmul), jax.device_put(stored), task)


@dataclass(eq=False)
class Model:
    config: dict[str, Any]
    matmul: jax_models.MatMul

    def states(self, weights: Weights, ids: Array) -> Array:
        transposed = {name: w.T if "layer." in name else w for name, w in weights.items()}
        return jax_models.bert(self.config, ids, jnp.ones_like(ids), transposed, self.matmul)

    def loss(self, weights: Weights, ids: Array, labels: Array) -> Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(self.states(weights, ids)), labels[..., None], -1).mean()


def encoder(model: Model, weights: Weights, task: Task) -> Variants:
    encode, ids = jax.jit(model.states), jax.device_put(task.inputs[0])
    return {"batch": lambda: encode(weights, ids).block_until_ready()}


def decoder(model: Model, weights: Weights, task: Task) -> Variants:
    config = model.config
    prompt, following = (ids.astype(np.int32) for ids in task.inputs)
    shape = (config["num_key_value_heads"], config["max_position_embeddings"], config["head_dim"])
    cache = [(zeros(shape), zeros(shape)) for _ in range(config["num_hidden_layers"])]
    step = jax.jit(partial(jax_models.llama, config, matmul=model.matmul), donate_argnums=2)

    def read(ids: Any, start: int) -> Any:
        logits, cache[:] = step(ids, start, cache, weights)
        return np.asarray(logits)

    read(prompt, 0)
    return {
        "prompt": lambda: read(prompt, 0),
        "steps": lambda: [read(following[i : i + 1], len(prompt) + i) for i in range(len(following))],
    }


def zeros(shape: tuple[int, ...]) -> Any:
    """jnp.zeros would compile a program for each shape."""
    return jax.device_put(np.zeros(shape, np.float32))


def gradients(model: Model, weights: Weights, task: Task) -> Variants:
    differentiate, batch = jax.jit(jax.grad(model.loss)), jax.device_put(task.inputs)
    return {"batch": lambda: jax.block_until_ready(jax.tree.leaves(differentiate(weights, *batch)))}


def adamw_step(model: Model, rate: float, state: Training, ids: Array, labels: Array) -> tuple[Training, Array]:
    weights, means, squares, steps = state
    loss, grads = jax.value_and_grad(model.loss)(weights, ids, labels)
    steps += 1
    means = jax.tree.map(lambda m, g: BETA1 * m + (1 - BETA1) * g, means, grads)
    squares = jax.tree.map(lambda s, g: BETA2 * s + (1 - BETA2) * g * g, squares, grads)
    # The averages start at 0, so they lack a share of beta ** steps.
    mean_share, square_share = (-jnp.expm1(steps * np.log(beta)) for beta in (BETA1, BETA2))

    def updated(w: Array, mean: Array, square: Array) -> Array:
        return w * (1 - rate * WEIGHT_DECAY) - rate * mean / mean_share / (jnp.sqrt(square / square_share) + EPSILON)

    return (jax.tree.map(updated, weights, means, squares), means, squares, steps), loss


def training(model: Model, weights: Weights, task: Task) -> Variants:
    ids, labels = jax.device_put(task.inputs[:2])
    means, squares = ({name: zeros(w.shape) for name, w in weights.items()} for _ in range(2))
    state = (weights, means, squares, zeros(()))
    update = jax.jit(partial(adamw_step, model, task.inputs[2].item()), donate_argnums=0)
    losses: list[Array] = []

    def step() -> list[Array]:
        nonlocal state
        state, loss = update(state, ids, labels)
        # A program's results are ready together.
        losses[:] = [*losses[-1:], loss.block_until_ready()]
        return losses

    return {"step": step}
