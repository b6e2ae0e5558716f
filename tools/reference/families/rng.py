"""Random draws. Bits, floats from 0 to 1 and split states are those of JAX; the rest is worked out from them."""

import math

import jax
import numpy as np
from jax._src.random.philox4x32 import philox4x32_p
from jax._src.random.threefry4x32 import threefry4x32_p
from jax.extend.random import threefry_2x32
from suite.cases import Close, Shape, Suite
from suite.dtypes import ALL, BOOL, F32, F64, FLOATS, I8, I32, I64, INTEGERS, U32, U64, Array, DType, narrow
from suite.inputs import Sizes, values
from suite.sweeps import types_and_sizes


def key_words(state: Array) -> Array:
    return np.array(divmod(int(state), 2**32), U32)


def bits(state: Array, dt: DType, sizes: Sizes) -> Array:
    with jax.enable_x64(True):
        return np.asarray(jax.random.bits(key_words(state), tuple(sizes), U64 if dt.itemsize == 8 else U32)).astype(dt)


def unit(state: Array, shape: Shape) -> Array:
    with jax.enable_x64(True):
        return np.asarray(jax.random.uniform(key_words(state), tuple(shape.sizes), F64 if shape.dtype == F64 else F32))


def enciphered(state: Array, high: int, low: Array) -> Array:
    """Return the two words of output for each counter."""
    return np.asarray(threefry_2x32(key_words(state), np.stack([np.full_like(low, high), low]))).astype(U64)


def next_state(state: Array) -> Array:
    high, low = enciphered(state, 2**32 - 1, np.array([2**32 - 1], U32))[:, 0]
    return np.array(high << np.uint64(32) | low)


def normal(state: Array, shape: Shape, mean: float, std: float) -> Array:
    """Box and Muller's method, with the angle from the counters whose top bit is set."""
    high, low = enciphered(state, 2**31, np.arange(max(math.prod(shape.sizes), 1), dtype=U32))
    angle = (high * 2**20 + (low >> 12)) / 2**52 if shape.dtype == F64 else ((high ^ low) >> 9) / 2**23
    angle = angle[: math.prod(shape.sizes)].reshape(shape.sizes)
    radius = np.sqrt(-2 * np.log(unit(state, shape).astype(F64)))
    return narrow(mean + std * radius * np.sin(np.pi * (angle - 0.5)), shape.dtype)


def gumbel(state: Array, shape: Shape) -> Array:
    return narrow(-np.log(-np.log(unit(state, shape).astype(F64))), shape.dtype)


def integers(state: Array, shape: Shape, low: int, high: int) -> Array:
    return np.asarray((bits(state, U64, shape.sizes) % np.uint64(high - low)).astype(I64) + low).astype(shape.dtype)


def bernoulli(state: Array, shape: Shape, p: float) -> Array:
    return np.asarray(bits(state, U32, shape.sizes) // 2 < round(p * 2**31)).astype(F32).astype(shape.dtype)


def categorical(state: Array, axis: int, logits: Array) -> Array:
    return np.asarray(np.argmax(logits + gumbel(state, Shape(logits.dtype, logits.shape)), axis))


def split(state: Array, count: int) -> list[Array]:
    return [np.array(int(high) << 32 | int(low), U64) for high, low in jax.random.split(key_words(state), count)]


def wide_bits(state: Array, shape: Shape) -> Array:
    """A state of rank 1 is a key of Threefry-4x32. One of rank 2 is a key of Philox, and then zeros."""
    words, name = (state, "threefry4x32") if state.ndim == 1 else (state[0], "philox4x32")
    with jax.enable_x64(True):
        key = jax.random.wrap_key_data(jax.numpy.asarray(words), impl=name)
        drawn = jax.random.bits(key, tuple(shape.sizes), U64 if shape.dtype.itemsize == 8 else U32)
    return np.asarray(drawn).astype(shape.dtype)


def wide_state(state: Array, high: int, low: int) -> Array:
    """Return the block for one counter."""
    words, counter = list(state.flatten()), [np.uint32(high), np.uint32(low)]
    if state.ndim == 1:
        block = threefry4x32_p.bind(*words, *counter, np.uint32(0), np.uint32(0))
    else:
        block = philox4x32_p.bind(*words[:2], *counter, *words[2:])
    return np.array(block, U32).reshape(state.shape)


def wide_keys(s: Suite) -> None:
    threefry, philox = values(U32, [1, 2**32 - 2, 3, 2**31]), values(U32, [[2**32 - 5, 6], [0, 0]])
    for state in (threefry, philox):
        for shape in (Shape(U32, (3, 23)), Shape(U64, (9,)), Shape(I8, (0,))):
            s.check("Bits", lambda x, to: [wide_bits(x, to), wide_state(x, 2**32 - 1, 2**32 - 1)], state, shape)
    for state in (threefry, values(U32, [[5, 6], [2**32 - 7, 8]])):
        s.check("Split", lambda x, n: [wide_state(x, 0, i) for i in range(n)], state, 2)
    s.fails("Bits", "ErrValue", values(U32, [1, 2, 3]), Shape(U32, (2,)))


def build(s: Suite) -> None:
    state = s.any_bits(U64, ())
    for dt, sizes in types_and_sizes(INTEGERS):
        s.check("Bits", lambda x, to: [bits(x, to.dtype, to.sizes), next_state(x)], state, Shape(dt, sizes))
        s.check("Uniform", integers, state, Shape(dt, sizes), 1, 8)
    for low, high in ((2**25, 2**25 + 3), (-2, 2), (-(2**31), 2**31)):
        s.check("Uniform", integers, state, Shape(I32, (999,)), low, high)
    s.check("Uniform", integers, state, Shape(I64, (33,)), -(2**53), 2**53)
    for dt, sizes in types_and_sizes([F32, F64]):
        s.check("Uniform", lambda x, to, low, high: unit(x, to) * (high - low) + low, state, Shape(dt, sizes), -2, 10)
    for dt, sizes in types_and_sizes(FLOATS):
        s.check("Normal", normal, state, Shape(dt, sizes), 1, 2, close=Close(8, scale=1))
        s.check("Gumbel", gumbel, state, Shape(dt, sizes), close=Close(8, scale=1))
    for dt, sizes in types_and_sizes(ALL):
        s.check("Bernoulli", bernoulli, state, Shape(dt, sizes), 0.3)
    for p in (0, 1):
        s.check("Bernoulli", bernoulli, state, Shape(BOOL, (67,), "a"), p, names="a")
    for dt, axis in ((F32, 0), (F32, -1), (F64, 1)):
        s.check("Categorical", categorical, state, axis, s.uniform(dt, (9, 5, 3)).patched({4: -np.inf}))
    for n in (0, 1, 130):
        s.check("Permutation", lambda x, n: np.argsort(bits(x, U64, (n,)), kind="stable"), state, n)
    s.check("Split", split, state, 3)

    s.fails("Bits", "ErrDType", state, Shape(F32, (2,)))
    s.fails("Bits", "ErrValue", values(U64, [1, 2]), Shape(U32, (2,)))
    s.fails("Normal", "ErrDType", state, Shape(I32, (2,)), 0, 1)
    s.fails("Normal", "ErrValue", state, Shape(F32, (2,)), 0, -1)
    s.fails("Bernoulli", "ErrValue", state, Shape(F32, (2,)), math.nan)
    s.fails("Categorical", "ErrShape", state, 0, s.uniform(F32, (0, 2)))
    s.fails("Permutation", "ErrShape", state, -1)
    for dt, start, end in ((F32, 1, 0), (F32, 0, math.inf), (I32, 3, 3), (I32, 0.5, 3), (I8, 0, 129)):
        s.fails("Uniform", "ErrValue", state, Shape(dt, (2,)), start, end)
    wide_keys(s)
