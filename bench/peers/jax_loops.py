"""The loops of bench/loops.go, and their gradients, in JAX."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax


def fill_rows(x: Array) -> Array:
    def step(buffer: Array, at: tuple[Array, Array]) -> tuple[Array, None]:
        return lax.dynamic_update_index_in_dim(buffer, at[1] * 2, at[0], 0), None

    return lax.scan(step, jnp.zeros_like(x), (jnp.arange(len(x)), x))[0]


def take_rows(table: Array, rows: Array) -> Array:
    def step(average: Array, row: Array) -> tuple[Array, Array]:
        average = average * 0.5 + table[row]
        return average, average

    return lax.scan(step, jnp.zeros_like(table[0]), rows)[1]


def recur(x: Array) -> Array:
    def step(state: Array, value: Array) -> tuple[Array, Array]:
        state = jnp.tanh(state * 0.9 + value)
        return state, state

    return lax.scan(step, jnp.float32(0), x)[1]


def gradient_of(loop: Callable[..., Array]) -> Callable[..., Array]:
    return jax.grad(lambda *inputs: jnp.square(loop(*inputs)).sum())


VALUES: dict[str, Callable[..., Array]] = {"loop-fill": fill_rows, "loop-take": take_rows, "loop-scalar": recur}
LOOPS = VALUES | {f"{name}-grad": gradient_of(loop) for name, loop in VALUES.items()}
