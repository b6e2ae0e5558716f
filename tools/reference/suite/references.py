"""Adapters that turn a library's function into a reference for every element type."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .dtypes import BOOL, C64, COMPLEX, F32, F64, I4, I8, I16, I64, U4, U8, U16, Array, DType, narrow, widen

Reference = Callable[..., Any]


def map_leaves(tree: Any, kind: type, f: Callable[[Any], Any]) -> Any:
    """Apply f to each value of a kind in nested lists, tuples and dicts."""
    if isinstance(tree, kind):
        return f(tree)
    if isinstance(tree, dict):
        return {key: map_leaves(value, kind, f) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [map_leaves(value, kind, f) for value in tree]
    return tree


def wide(reference: Reference) -> Reference:
    """Compute in 64 bits, and narrow each result of that sort to the type of the first tensor that is not Bool."""

    def narrowed(*args: Any) -> Any:
        arrays: list[Array] = []
        map_leaves(args, np.ndarray, arrays.append)
        dt = next((x.dtype for x in arrays if x.dtype != BOOL), BOOL)
        result = reference(*map_leaves(args, np.ndarray, widen))
        if isinstance(result, list | tuple):
            return [_narrow_like(np.asarray(part), dt) for part in result]
        return _narrow_like(np.asarray(result), dt)

    return narrowed


def totalled(reference: Reference) -> Reference:
    """wide() for a sum or a product of the first argument. As in PyTorch, integers under 32 bits give I64."""

    def total(x: Array, *args: Any) -> Any:
        return wide(reference)(x.astype(I64) if x.dtype in (I4, I8, I16, U4, U8, U16) else x, *args)

    return total


def _narrow_like(result: Array, dt: DType) -> Array:
    if result.dtype == widen(np.zeros(0, dt)).dtype:
        return narrow(result, dt)
    if dt in COMPLEX and result.dtype == F64:
        return narrow(result, F32 if dt == C64 else F64)
    return result


def from_torch(function: Reference) -> Reference:
    """Call a PyTorch function as wide() does."""
    import torch

    def call(*args: Any) -> Any:
        result = function(*map_leaves(args, np.ndarray, torch.tensor))
        return map_leaves(result, torch.Tensor, lambda t: t.numpy(force=True))

    return wide(call)


def from_jax(function: Reference) -> Reference:
    """Call a JAX function as wide() does. JAX reads subnormal F64 values as zero."""
    import jax

    def call(*args: Any) -> Any:
        with jax.enable_x64(True):
            return map_leaves(function(*args), jax.Array, np.asarray)

    return wide(call)


def maximum(x: Array, y: Array) -> Array:
    """np.maximum, but with -0 less than +0."""
    return np.where((x == y) & np.signbit(x.astype(F64)), y, np.where(x == y, x, np.maximum(x, y)))


def minimum(x: Array, y: Array) -> Array:
    """np.minimum, but with -0 less than +0."""
    return np.where((x == y) & np.signbit(x.astype(F64)), x, np.where(x == y, y, np.minimum(x, y)))
