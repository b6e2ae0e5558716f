"""The operations whose size depends on data, and their padded forms."""

from typing import Any

import numpy as np
from suite.cases import Suite
from suite.dtypes import ALL, BOOL, C64, F32, F64, I32, I64, ORDERED, Array
from suite.inputs import Input, values
from suite.sweeps import types_and_axes, types_and_sizes


def resized(x: Array, size: int, axis: int = 0) -> Array:
    """Cut an axis, or pad it with zeros."""
    x = np.moveaxis(x, axis, 0)
    result = np.zeros((size, *x.shape[1:]), x.dtype)
    result[: len(x)] = x[:size]
    return np.moveaxis(result, 0, axis)


def padded(x: Array, size: int, axis: int = 0) -> list[Any]:
    return [resized(x, size, axis), np.int64(x.shape[axis])]


def nonzero(x: Array) -> Array:
    return np.argwhere(x.astype(bool)).astype(I64)


def masked_select(x: Array, mask: Array) -> Any:
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


def unique(x: Array) -> list[Array]:
    _, first, inverse, counts = np.unique(x.astype(F64), True, True, True)
    return [x.reshape(-1)[first], inverse.reshape(x.shape).astype(I64), counts.astype(I64)]


def unique_padded(x: Array, size: int) -> list[Array]:
    distinct, inverse, counts = unique(x)
    return [resized(distinct, size), inverse, resized(counts, size)]


def build(s: Suite) -> None:
    for turn, (dt, sizes) in enumerate(types_and_sizes(ALL)):
        x, mask, size = s.uniform(dt, sizes), s.uniform(BOOL, sizes), (0, 3, 40)[turn % 3]
        sparse = Input(np.where(mask.array, x.array, np.zeros((), dt))) if dt.kind == "c" else s.whole(dt, sizes, 0, 1)
        s.check("Nonzero", nonzero, sparse)
        s.check("NonzeroPadded", lambda x, size: padded(nonzero(x), size), sparse, size)
        s.check("MaskedSelect", masked_select, x, mask)
        s.check("MaskedSelectPadded", lambda x, mask, size: padded(masked_select(x, mask), size), x, mask, size)
        if dt in ORDERED:
            s.check("Unique", unique, s.whole(dt, sizes))
            s.check("UniquePadded", unique_padded, s.whole(dt, sizes), size)
    for turn, (dt, sizes, axis) in enumerate(types_and_axes(ALL)):
        x, mask = s.uniform(dt, sizes), s.uniform(BOOL, (sizes[axis] - turn % 2,))
        s.check("Compress", lambda x, a, mask: x.compress(mask, a), x, axis, mask)
        s.check("CompressPadded", lambda x, a, mask, size: padded(x.compress(mask, a), size, a), x, axis, mask, 4)
    special = values(F32, [0.0, np.nan, -0.0, np.inf, 1e-45, np.nan, -np.inf])
    s.check("Nonzero", nonzero, special)
    s.check("Unique", unique, special)
    s.check("Nonzero", nonzero, values(C64, [1j, 0, 1]))
    for sizes in ((70_001,), (7, 100, 101), (35_001, 2)):  # long enough for several threads
        s.check("Nonzero", nonzero, s.uniform(BOOL, sizes))
    s.check("Nonzero", nonzero, s.whole(I32, (300, 5, 70), 0, 0).patched({63: 1, 64: 1, 99_999: 1}))
    s.check("MaskedSelect", masked_select, s.uniform(F32, (300, 1)), s.uniform(BOOL, (301,)))
    x = s.uniform(F32, (3, 4))
    s.fails("MaskedSelect", "ErrDType", x, x)
    s.fails("MaskedSelect", "ErrShape", x, s.uniform(BOOL, (3,)))
    s.fails("Compress", "ErrShape", x, 0, s.uniform(BOOL, (4,)))
    s.fails("NonzeroPadded", "ErrShape", x, -1)
    s.fails("Unique", "ErrDType", s.uniform(C64, (3,)))
