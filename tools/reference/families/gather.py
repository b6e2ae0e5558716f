"""Gathers by coordinates, OneHot, WrapIndex and ReverseSequence."""

from typing import Any

import numpy as np
from suite.cases import Suite
from suite.dtypes import ALL, F32, I32, I64, INTEGERS, U8, Array
from suite.inputs import Input, values
from suite.sweeps import types_and_axes


def gather_nd(x: Array, batch: int, coords: Array) -> Any:
    leading = np.indices(coords.shape[:-1])[:batch]
    return np.asarray(x[(*leading, *np.moveaxis(coords.astype(I64), -1, 0))], x.dtype)


def take_coords(x: Array, axes: list[int], coords: Array) -> Any:
    picked = gather_nd(np.moveaxis(x, axes, range(len(axes))), 0, coords)
    first, added = min(axis % x.ndim for axis in axes), coords.ndim - 1
    return np.moveaxis(picked, range(added), range(first, first + added))


def window(x: Array, axes: list[int], start: Array, sizes: list[int]) -> tuple[slice, ...]:
    """Return the NumPy index of a window, whose negative starts wrap once."""
    index = [slice(None)] * x.ndim
    for axis, at, size in zip(axes, start.tolist(), sizes, strict=True):
        first = at + x.shape[axis] if at < 0 else at
        index[axis] = slice(first, first + size)
    return tuple(index)


def gather_slices(x: Array, axes: list[int], starts: Array, *sizes: int) -> Array:
    cut = np.stack([x[window(x, axes, starts[at], list(sizes))] for at in np.ndindex(starts.shape[:-1])])
    return cut.reshape(starts.shape[:-1] + cut.shape[1:])


def one_hot(indices: Array, at: int, classes: tuple[str, int], options: dict[str, Array] | None) -> Array:
    hot = np.moveaxis(np.eye(classes[1], dtype=bool)[indices.astype(I64)], -1, at)
    return np.where(hot, options["On"], options["Off"]) if options else hot.astype(F32)


def reverse_sequence(x: Array, sequence: int, batch: int, lengths: Array) -> Array:
    result = x.copy()
    for entry, length in zip(np.moveaxis(result, (batch, sequence), (0, 1)), lengths.tolist(), strict=True):
        entry[:length] = entry[:length][::-1].copy()
    return result


def build(s: Suite) -> None:
    for dt, sizes, axis in types_and_axes(ALL):
        x, size, least = s.uniform(dt, sizes), sizes[axis], min(sizes)
        s.check("TakeCoords", take_coords, x, [axis], s.uniform(I64, (3, 1), -size, size - 1))
        if least:
            s.check("GatherND", gather_nd, x, 0, s.uniform(I32, (3, len(sizes)), -least, least - 1))
        starts = s.uniform(I32, (2, 1) if len(sizes) < 8 else (1,), 0, size // 2)
        s.check("GatherSlices", gather_slices, x, [axis], starts, size - size // 2)
        if len(sizes) > 1:
            batch = (axis + 1) % len(sizes)
            s.check("ReverseSequence", reverse_sequence, x, axis, batch, s.uniform(I64, (sizes[batch],), 0, size))
    x = s.uniform(F32, (4, 5, 6))
    for dt in INTEGERS:
        s.check("TakeCoords", take_coords, x, [2, 0], s.uniform(dt, (2, 3, 2), -4, 3))
        s.check("GatherND", gather_nd, x, 1, s.uniform(dt, (4, 3, 1), -5, 4))
        s.check("GatherSlices", gather_slices, x, [2, 1], s.uniform(dt, (3, 2), 0, 2), 4, 3)
        s.check("WrapIndex", lambda i, size: i.astype(I64) % size, s.uniform(dt, (19,), -7, 6), 7)
        s.check("OneHot", one_hot, s.uniform(dt, (2, 3), -5, 4), -1, ("_", 5), None)
    s.check("GatherND", gather_nd, x, 2, s.uniform(I64, (4, 5, 1), -6, 5))
    s.check("GatherND", gather_nd, x, 0, s.uniform(I64, (0, 2)))
    s.check("GatherSlices", gather_slices, x, [1], values(I64, [[-2], [-5]]), 2)
    s.check("GatherSlices", gather_slices, x, [], s.uniform(I64, (0,)))
    counting = Input(np.arange(48, dtype=I32).reshape(2, 4, 6))
    s.check("GatherSlices", gather_slices, counting, [1, 2], values(I32, [[2, 1], [0, 3]]), 2, 3)
    for at in (0, 1, -1):
        fill = {"On": values(F32, np.inf), "Off": values(F32, -0.0)}
        s.check("OneHot", one_hot, s.uniform(I64, (2, 3), 0, 8), at, ("_", 9), fill)
    by_name(s)
    errors(s)


def by_name(s: Suite) -> None:
    x, rows = s.uniform(F32, (3, 5, 6)).named("batch y x"), np.arange(3)[:, None]
    coords = s.uniform(I64, (4, 3, 2), 0, 2).named("n batch _")
    s.check("TakeCoords", lambda x, _, c: x[rows, c[..., 1].T, c[..., 0].T], x, ["x", "y"], coords, names="batch n")

    def each_entry(x: Array, _: list[str], starts: Array, *sizes: int) -> Array:
        return np.stack([gather_slices(x[i], [1, 0], starts[:, i], *sizes) for i in range(len(x))], 1)

    s.check("GatherSlices", each_entry, x, ["x", "y"], coords, 4, 2, names="n batch y x")


def errors(s: Suite) -> None:
    x = s.uniform(F32, (3, 17))
    for coords in ([0, 17], [3, 0], [-4, 0], [1, -18]):  # each has a place in the flattened tensor
        s.fails("GatherND", "ErrIndex", x, 0, values(I64, coords))
        s.fails("TakeCoords", "ErrIndex", x, [1, 0], values(I64, coords[::-1]))
    for start in (15, -2):
        s.fails("GatherSlices", "ErrIndex", x, [1], values(I64, [start]), 3)
    s.fails("GatherSlices", "ErrShape", x, [1], values(I64, [0]), 18)
    s.fails("TakeCoords", "ErrShape", x, [0, 1], values(I64, [0]))
    s.fails("TakeCoords", "ErrShape", x, [0, 0], values(I64, [0, 0]))
    s.fails("GatherND", "ErrShape", x, 1, s.uniform(I64, (2, 1), 0, 1))
    s.fails("GatherND", "ErrDType", x, 0, values(F32, [0]))
    for bad in (18, -1):
        s.fails("ReverseSequence", "ErrIndex", x, 1, 0, values(I64, [0, bad, 17]))
    s.fails("OneHot", "ErrIndex", values(U8, [3]), -1, ("_", 3), None)
    s.fails("WrapIndex", "ErrIndex", values(I32, [-4]), 3)
