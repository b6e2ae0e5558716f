"""Operations that rearrange elements: reshaping, permuting, slicing, repeating and joining."""

from typing import Any

import numpy as np
from suite.cases import AUTO, Shape, Suite
from suite.dtypes import ALL, BF16, F32, F64, I4, I32, U8, Array
from suite.inputs import LENGTHS, RANKS, Input
from suite.sweeps import types_and_axes, types_and_sizes


def sliced(x: Array, axis: int, start: int, end: int, step: int = 1) -> Array:
    return x.take(np.arange(x.shape[axis])[start:end:step], axis)


def split(x: Array, axis: int, *sizes: int) -> Any:
    rest = x.shape[axis] - sum(sizes) + AUTO
    return np.split(x, np.cumsum([rest if size == AUTO else size for size in sizes])[:-1], axis)


def concat(axis: int, *parts: Array) -> Array:
    return np.concatenate(parts, axis)


def permute(x: Array, *axes: int) -> Array:
    return x.transpose(axes or None)


def reshape(x: Array, *sizes: int) -> Array:
    return x.reshape(sizes)


def reverse(x: Array, *axes: int) -> Array:
    return np.flip(x, axes or None)


def build(s: Suite) -> None:
    for dt, sizes in types_and_sizes(ALL):
        x = s.uniform(dt, sizes)
        s.check("Permute", permute, x)
        s.check("Reverse", reverse, x)
        s.check("Reshape", reshape, x, *reversed(sizes))
    for dt, sizes, axis in types_and_axes(ALL):
        x, size = s.uniform(dt, sizes), sizes[axis]
        s.check("Slice", sliced, x, axis, size // 3, size)
        s.check("SliceStep", sliced, x, axis, size // 4, size, 3)
        s.check("Index", lambda x, axis, i: x.take(i, axis), x, axis, -1)
        s.check("Split", split, x, axis, size // 3, AUTO, 1)
        s.check("Tile", lambda x, axis, n: concat(axis, *[x] * n), x, axis, 2)
        s.check("RepeatEach", lambda x, axis, n: x.repeat(n, axis), x, axis, 3)
        other = list(sizes)
        other[axis] = 3
        s.check("Concat", concat, axis, x, s.uniform(dt, other))
    axes(s)
    slices(s)
    joins(s)
    by_name(s)
    errors(s)


def axes(s: Suite) -> None:
    for sizes in RANKS:
        x, rank = s.uniform(F32, sizes), len(sizes)
        s.check("Flatten", np.ravel, x)
        s.check("Squeeze", np.squeeze, x)
        s.check("BroadcastTo", lambda x, to: np.broadcast_to(x, to.sizes), x, Shape(F32, stretched(sizes)))
        if rank < 8:
            s.check("Unsqueeze", np.expand_dims, x, -1)
            s.check("Unsqueeze", np.expand_dims, x, rank // 2)
            s.check("Expand", lambda x, dim: x[..., None].repeat(dim[1], -1), x, ("_", 3))
        if rank > 1:
            s.check("Permute", permute, x, *range(1, rank), 0)
            s.check("SwapAxes", np.swapaxes, x, 0, -1)
            s.check("MoveLast", lambda x, *moved: np.moveaxis(x, moved, (-2, -1)), x, 1, 0)
            s.check("Reverse", reverse, x, -1, 0)
    for dt in (F32, F64, BF16, U8):
        s.check("Permute", permute, s.uniform(dt, (263, 130), 0, 200))
        s.check("Permute", permute, s.uniform(dt, (2, 33, 3, 17), 0, 200), 0, 2, 1, 3)
    s.check("Reshape", reshape, s.uniform(F32, (6, 10)), 4, AUTO, 3)
    s.check("Reshape", reshape, s.uniform(F32, (1, 1)))
    s.check("Squeeze", np.squeeze, s.uniform(F32, (1, 3, 1)), -1)
    s.check("Tile", lambda x, *_: x[:0], s.uniform(F32, (3, 2)), 0, 0)


def stretched(sizes: Any) -> list[int]:
    return [2] * (len(sizes) < 4) + [3 if size == 1 and axis % 2 else size for axis, size in enumerate(sizes)]


def slices(s: Suite) -> None:
    for dt in (F32, I4):
        x = s.uniform(dt, (3, 17))
        for start, end in ((0, 17), (0, 0), (17, 17), (5, 2), (-3, -1), (-17, 1), (1, 16)):
            s.check("Slice", sliced, x, 1, start, end)
        for start, end, step in ((0, 17, 1), (0, 17, 2), (1, 17, 8), (2, 3, 5), (0, 17, 2**40)):
            s.check("SliceStep", sliced, x, 1, start, end, step)
        s.check("Split", split, x, 1, 0, 17, 0)


def joins(s: Suite) -> None:
    for dt in (F32, I4, BF16):
        s.check("Concat", concat, 1, *(s.uniform(dt, (3, length)) for length in (0, *LENGTHS[:5], 0)))
        s.check("Concat", concat, 0, s.uniform(dt, (5,)))
        s.check("Concat", concat, 0, s.uniform(dt, (2, 0)), s.uniform(dt, (1, 0)))
    x = s.uniform(F32, (130, 263))
    s.check("Concat", concat, -1, x, s.uniform(F32, (130, 1)), x)
    s.check("Concat", concat, 0, *(s.uniform(F32, (1, 3)) for _ in range(40)))


def by_name(s: Suite) -> None:
    x = s.uniform(F32, (2, 3, 10)).named("a b c")

    def check(op: str, want: Any, names: str, *args: Any) -> None:
        s.check(op, lambda x, *_: want(x), x, *args, names=names)

    check("Named", lambda x: x, "x _ y", "x", "_", "y")
    check("NamedLast", lambda x: x, "a x y", "x", "y")
    check("Rename", lambda x: x, "a x c", "b", "x")
    check("Permute", lambda x: x.transpose(2, 0, 1), "c a b", "c", "a", "b")
    check("SplitAxis", lambda x: x.reshape(2, 3, 2, 5), "a b x y", "c", ("x", AUTO), ("y", 5))
    check("Merge", lambda x: x.reshape(6, 10), "x c", "x", "a", "b")
    check("Merge", lambda x: x.transpose(1, 0, 2).reshape(3, 20), "b x", "x", "a", "c")
    check("Merge", lambda x: x.transpose(2, 0, 1).reshape(20, 3), "x b", "x", "c", "a")
    check("Unsqueeze", lambda x: x[:, None], "a x b c", "b", "x")
    check("Expand", lambda x: x[..., None].repeat(2, -1), "a b c x", ("x", 2))
    check("BroadcastTo", lambda x: x.T[None].repeat(2, 0), "x c b a", Shape(F32, (2, 10, 3, 2), "x c b a"))
    check("Index", lambda x: x[:, 1], "a c", "b", 1)
    check("Reshape", lambda x: x.reshape(6, 10), "", 6, 10)
    y = s.uniform(F32, (10, 2, 1)).named("c a b")
    s.check("Concat", lambda _, x, y: concat(1, x, y.transpose(1, 2, 0)), "b", x, y, names="a b c")


def errors(s: Suite) -> None:
    x: Input = s.uniform(F32, (2, 3))
    for op, *args in (
        ("Reshape", 4, AUTO),
        ("Reshape", AUTO, AUTO),
        ("Permute", 0, 0),
        ("Permute", 0),
        ("Squeeze", 0),
        ("Reverse", 2),
        ("Split", 1, 1, 1),
        ("Tile", 0, -1),
        ("SplitAxis", 1, ("_", 2), ("_", 2)),
        ("BroadcastTo", Shape(F32, (3, 3))),
    ):
        s.fails(str(op), "ErrShape", x, *args)
    s.fails("Unsqueeze", "ErrShape", s.uniform(F32, RANKS[-1]), 0)
    s.fails("Slice", "ErrIndex", x, 1, 0, 4)
    s.fails("Index", "ErrIndex", x, 1, -4)
    s.fails("SliceStep", "ErrValue", x, 1, 0, 3, 0)
    s.fails("Concat", "ErrShape", 0, x, s.uniform(F32, (2, 1)))
    s.fails("Concat", "ErrDType", 0, x, s.uniform(I32, (2, 3)))
