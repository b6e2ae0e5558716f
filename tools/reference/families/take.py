"""Take, TakeAlong and DynamicSlice."""

from typing import Any

import numpy as np
from suite.cases import Suite
from suite.dtypes import ALL, BF16, F32, I32, I64, INTEGERS, U8, U64, Array, limits
from suite.inputs import LENGTHS, values
from suite.sweeps import types_and_axes


def take(x: Array, axis: int, indices: Array) -> Any:
    return np.asarray(x.take(indices.astype(I64), axis), x.dtype)


def take_along(x: Array, axis: int, indices: Array) -> Array:
    """As in torch.gather, the other axes of the indices may be shorter."""
    used = tuple(slice(None if a == axis % x.ndim else size) for a, size in enumerate(indices.shape))
    return np.take_along_axis(x[used], indices.astype(I64), axis)


def dynamic_slice(x: Array, at: tuple[int, Array], length: int) -> Array:
    return x.take(int(at[1]) + np.arange(length), at[0])


def build(s: Suite) -> None:
    for dt, sizes, axis in types_and_axes(ALL):
        x, size = s.uniform(dt, sizes), sizes[axis]
        s.check("Take", take, x, axis, s.uniform(I64, (5,), -size, size - 1))
        along = list(sizes)
        along[axis] = 4
        s.check("TakeAlong", take_along, x, axis, s.uniform(I32, along, -size, size - 1))
        s.check("DynamicSlice", dynamic_slice, x, (axis, values(I32, size // 3)), size - size // 2)
    x = s.uniform(F32, (7, 9))
    for dt in INTEGERS:
        s.check("Take", take, x, 0, s.uniform(dt, (2, 2), -7, 6))
        s.check("TakeAlong", take_along, x, 1, s.uniform(dt, (3, 5), -8, 7))
        s.check("DynamicSlice", dynamic_slice, x, (1, values(dt, 6)), 3)
    for length in (0, *LENGTHS):
        s.check("Take", take, s.uniform(F32, (50,)), 0, s.uniform(I32, (length,), -50, 49))
    for dt in (F32, BF16):
        s.check("Take", take, s.uniform(dt, (300, 130)), 0, s.uniform(I64, (3, 131), 0, 299))
    s.check("Take", take, x, 1, values(I64, -1))
    s.check("Take", take, s.uniform(F32, (0, 3)), 0, s.uniform(I64, (0,)))
    for start, length in ((-3, 3), (-9, 9), (9, 0), (0, 0)):
        s.check("DynamicSlice", dynamic_slice, x, (1, values(I64, start)), length)
    by_name(s)
    errors(s)


def by_name(s: Suite) -> None:
    table, ids = s.uniform(F32, (11, 9)).named("word d"), s.uniform(I64, (2, 3), 0, 10).named("batch seq")
    s.check("Take", lambda x, _, i: x[i], table, "word", ids, names="batch seq d")
    states, picks = s.uniform(F32, (2, 5, 9)).named("batch seq d"), s.uniform(I64, (3, 2), -5, 4).named("pick batch")
    s.check("Take", lambda x, _, i: x[np.arange(2)[:, None], i.T], states, "seq", picks, names="batch pick d")
    along = s.uniform(I64, (9, 4), 0, 10).named("d word")
    s.check("TakeAlong", lambda x, _, i: take_along(x.T, 1, i), table, "word", along, names="d word")


def errors(s: Suite) -> None:
    x = s.uniform(F32, (3, 17))
    for bad in (17, -18, 2**32, limits(I64)[0]):
        for at in (0, 9, 18):
            s.fails("Take", "ErrIndex", x, 1, s.uniform(I64, (19,), 0, 16).patched({at: bad}))
        s.fails("TakeAlong", "ErrIndex", x, 1, s.uniform(I64, (3, 9), 0, 16).patched({4: bad}))
    for dt in (U8, U64):  # all ones is not -1
        s.fails("Take", "ErrIndex", x, 0, values(dt, [limits(dt)[1]]))
    s.fails("Take", "ErrIndex", s.uniform(F32, (0,)), 0, values(I64, [0]))
    for start in (15, -2, -18):
        s.fails("DynamicSlice", "ErrIndex", x, (1, values(I64, start)), 3)
    s.fails("DynamicSlice", "ErrShape", x, (1, values(I64, 0)), 18)
    s.fails("Take", "ErrDType", x, 0, values(F32, [0]))
    s.fails("TakeAlong", "ErrShape", x, 1, s.uniform(I64, (4, 2), 0, 1))
