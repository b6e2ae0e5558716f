"""Pad, the pools and ReduceWindow."""

from typing import Any

import jax
import numpy as np
import torch
from suite.cases import Close, Suite
from suite.dtypes import ALL, BF16, BOOL, C64, F16, F32, F64, I8, I32, INEXACT, ORDERED, U8, Array, DType, limits
from suite.inputs import Sizes, values
from suite.references import from_jax, from_torch, totalled, wide
from suite.sweeps import types_and_axes

from .conv import Options, paddings, per_axis, spread

F = torch.nn.functional
MODES = ["constant", "edge", "reflect", "wrap"]
MEAN = Close(4, 4)


def build(s: Suite) -> None:
    pads(s)
    as_in_torch(s)
    beyond_torch(s)
    reduce_windows(s)
    x = s.uniform(F32, (2, 5))
    for window, o in (
        ([], {}),
        ([6], {}),
        ([0], {}),
        ([1, 1, 1], {}),
        ([2], {"Axes": [0, 1]}),
        ([2], {"Padding": [-3]}),
    ):
        s.fails("MaxPool", "ErrShape", x, window, o)
    s.fails("MaxPool", "ErrValue", x, [2], {"Stride": [-1]})
    s.fails("MaxPool", "ErrDType", s.uniform(C64, (4,)), [2], {})
    s.fails("AvgPool", "ErrDType", s.uniform(I32, (4,)), [2], {})
    s.fails("ReduceWindow", "ErrValue", x, [2], "Overwrite", {"Padding": [1]})


def pad(x: Array, axis: int, before: int, after: int, o: Options) -> Array:
    if not o.get("Mode"):
        return spread(x, axis, before, after, o.get("Between", 0) + 1, o.get("Value", 0))
    numpy_pad: Any = np.pad
    sources = numpy_pad(np.arange(x.shape[axis]), (max(before, 0), max(after, 0)), MODES[o["Mode"]])
    return x.take(spread(sources, 0, min(before, 0), min(after, 0)), axis)


def pads(s: Suite) -> None:
    for turn, (dt, sizes, axis) in enumerate(types_and_axes(ALL)):
        s.check("Pad", pad, s.uniform(dt, sizes), axis, turn % 3, 1 + turn % 2, {"Mode": turn % 4})
    for before, after in ((0, 0), (3, 3), (4, 9), (-1, 6), (5, -2), (-1, -2), (-5, 3), (2, -6)):
        for mode in range(4):
            s.check("Pad", pad, s.uniform(F32, (2, 4)), -1, before, after, {"Mode": mode})
        s.check("Pad", pad, s.uniform(I32, (4, 3)), 0, before, after, {"Between": 2, "Value": values(I32, -7)})
    s.check("Pad", pad, s.uniform(F32, (0, 3)), 0, 1, 2, {"Between": 1, "Value": values(F32, np.nan)})
    x = s.uniform(F32, (2, 3))
    s.fails("Pad", "ErrShape", x, 1, -2, -2, {})
    s.fails("Pad", "ErrShape", s.uniform(F32, (0,)), 0, 1, 0, {"Mode": 1})
    s.fails("Pad", "ErrShape", x, 1, 1, 1, {"Value": x})
    s.fails("Pad", "ErrDType", x, 1, 1, 1, {"Value": values(F64, 1)})
    for o in ({"Mode": 4}, {"Mode": 2, "Between": 1}, {"Between": -1}):
        s.fails("Pad", "ErrValue", x, 1, 1, 1, o)


def torch_max(x: Any, window: Sizes, o: Options) -> Any:
    steps = [per_axis(o, name, len(window), usual) for name, usual in (("Padding", 0), ("Dilation", 1))]
    stride = per_axis(o, "Stride", len(window), 1) if "Stride" in o else window
    return getattr(F, f"max_pool{len(window)}d")(x, window, stride, *steps, o.get("Ceil", False), return_indices=True)


@from_torch
def torch_average(x: Any, window: Sizes, o: Options) -> Any:
    stride = per_axis(o, "Stride", len(window), 1) if "Stride" in o else window
    padding, counted = per_axis(o, "Padding", len(window), 0), not o.get("ExcludePadding")
    return getattr(F, f"avg_pool{len(window)}d")(x, window, stride, padding, o.get("Ceil", False), counted)


def as_in_torch(s: Suite) -> None:
    greatest, where = from_torch(lambda *a: torch_max(*a)[0]), from_torch(lambda *a: torch_max(*a)[1])
    shapes: list[tuple[Sizes, Sizes, Options]] = [
        ((2, 67), [2], {}),
        ((2, 8), [3], {"Stride": [2], "Padding": [1], "Ceil": True}),
        ((1, 5), [2], {"Padding": [1], "Ceil": True}),
        ((1, 2), [5], {"Stride": [1], "Padding": [2]}),
        ((1, 7), [2], {"Stride": [3], "Ceil": True}),
        ((1, 2, 6, 35), [3, 3], {"Stride": [2], "Padding": [1]}),
        ((1, 2, 4, 19), [3, 3], {"Stride": [1], "Padding": [1]}),
        ((1, 6, 7), [5, 5], {"Stride": [1], "Padding": [2]}),
        ((2, 7, 8), [3, 2], {"Stride": [2, 3], "Padding": [0, 1], "Ceil": True}),
        ((1, 17, 7, 7), [7, 7], {}),
        ((1, 4, 5, 6), [2, 3, 2], {"Stride": [2], "Padding": [1, 0, 1], "Ceil": True}),
    ]
    for sizes, window, o in shapes:
        s.check("MaxPool", greatest, s.uniform(F32, sizes), window, o)
        s.check("ArgMaxPool", where, s.whole(F32, sizes), window, o)
        for excluded in (False, True):
            s.check(
                "AvgPool", torch_average, s.uniform(F32, sizes), window, {**o, "ExcludePadding": excluded}, close=MEAN
            )
    dilated = {"Stride": [1, 2], "Dilation": [2, 3], "Padding": [1], "Ceil": True}
    for x in (s.uniform(F32, (2, 6, 9)), s.uniform(F32, (2, 6, 9)).patched({0: np.nan, 31: np.inf, -2: np.nan})):
        s.check("MaxPool", greatest, x, [3, 2], dilated)
        s.check("ArgMaxPool", where, x, [3, 2], dilated)


def jax_windows(x: Array, initial: Any, combine: Any, window: Sizes, o: Options) -> Any:
    count = len(window)
    axes, last = o.get("Axes", range(-count, 0)), range(-count, 0)
    x, ones = np.moveaxis(x, axes, last), [1] * (x.ndim - count)
    strides = per_axis(o, "Stride", count, 1) if "Stride" in o else list(window)
    dilations, steps = per_axis(o, "Dilation", count, 1), per_axis(o, "InputDilation", count, 1)
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(window, dilations, strict=True)]
    for axis, (before, after) in enumerate(paddings(o, x.shape[-count:], extents, strides)):
        x = spread(x, axis - count, before, after, steps[axis], initial)
    y = jax.lax.reduce_window(
        x, np.array(initial, x.dtype), combine, [*ones, *window], ones + strides, "VALID", None, ones + dilations
    )
    return np.moveaxis(np.asarray(y), last, axes)


def greatest_of(dt: DType) -> Any:
    lowest = -np.inf if dt in INEXACT else limits(dt)[0]
    return from_jax(lambda x, window, o: jax_windows(x, lowest, jax.lax.max, window, o))


@from_jax
def average(x: Array, window: Sizes, o: Options) -> Any:
    counts = jax_windows(np.ones_like(x), 0, jax.lax.add, window, o) if o.get("ExcludePadding") else np.prod(window)
    return jax_windows(x, 0, jax.lax.add, window, o) / counts


def beyond_torch(s: Suite) -> None:
    same = {"Stride": [2], "Same": True}
    for dt in ORDERED:
        s.check("MaxPool", greatest_of(dt), s.uniform(dt, (2, 19), -7, 1), [3], same)
    for dt in INEXACT:
        s.check("AvgPool", average, s.uniform(dt, (2, 19)), [3], same, close=MEAN)
    shapes: list[tuple[Sizes, Sizes, Options]] = [
        ((1, 5, 6, 17), [3, 3], {"Axes": [1, 2], **same}),
        ((5, 2, 6), [2, 3], {"Axes": [2, 0], "Stride": [1], "Padding": [0, 2], "PaddingAfter": [1, 0]}),
        ((2, 11), [3], {"Stride": [2], "Padding": [-1], "PaddingAfter": [-2]}),
        ((2, 9), [3], {"Stride": [1], "Dilation": [2], "Padding": [3]}),
        ((2, 4), [2], {"Stride": [1], "Padding": [3]}),
        ((2, 4), [2], {"Stride": [1], "InputDilation": [3]}),
        ((2, 1, 2, 1, 1, 2, 3, 4), [2, 2], {"Stride": [1], "Same": True}),
        ((0, 4), [2], {}),
    ]
    for sizes, window, o in shapes:
        for dt in (F32, I8):
            s.check("MaxPool", greatest_of(dt), s.uniform(dt, sizes), window, o)
        for excluded in (False, True):
            s.check("AvgPool", average, s.uniform(F32, sizes), window, {**o, "ExcludePadding": excluded}, close=MEAN)
    for dt in (F16, BF16):
        s.check("AvgPool", average, s.whole(dt, (1, 3000), 7, 7), [3000], {})
    s.check("MaxPool", lambda *_: np.zeros((2, 0), F32), s.uniform(F32, (2, 0)), [2], {})
    s.check(
        "ArgMaxPool",
        lambda *_: np.array([-1, 0, 0, 1, -1]),
        values(I8, [-128, -128]),
        [2],
        {"Stride": [1], "Padding": [2]},
    )
    s.check(
        "ArgMaxPool",
        lambda *_: np.array([1, 3]),
        values(F32, [1, np.nan, np.nan, -np.inf]),
        [3],
        {"Padding": [0], "Ceil": True},
    )


def reduce_windows(s: Suite) -> None:
    o = {"Stride": [1, 2], "Padding": [1]}
    for dt, name, initial, combine in (
        (F32, "Add", 0, jax.lax.add),
        (I32, "Mul", 1, jax.lax.mul),
        (F16, "Minimum", np.inf, jax.lax.min),
        (U8, "And", 255, jax.lax.bitwise_and),
        (I32, "Xor", 0, jax.lax.bitwise_xor),
        (BOOL, "Or", False, jax.lax.bitwise_or),
    ):
        reference = from_jax(lambda x, window, _, o, i=initial, c=combine: jax_windows(x, i, c, window, o))
        s.check("ReduceWindow", reference, s.whole(dt, (3, 19), 0 if dt == BOOL else 1, 7), [2, 3], name, o)
    sums = totalled(lambda x, *_: x.reshape(3, 6, 3).sum(2))
    s.check("ReduceWindow", sums, s.whole(U8, (3, 18), 100, 200), [3], "Add", {})
    s.check("ReduceWindow", wide(lambda x, *_: x[1::2, 2::3]), s.uniform(F32, (4, 19)), [2, 3], "Overwrite", {})
