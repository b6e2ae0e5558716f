"""Reductions, ArgMax and ArgMin."""

import functools
import math
from typing import Any

import numpy as np
import torch
from suite.cases import KEEP, Close, Suite
from suite.dtypes import (
    ALL,
    BF16,
    BITWISE,
    BOOL,
    C64,
    COMPLEX,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INEXACT,
    ORDERED,
    U8,
    Array,
    DType,
    special_values,
    widen,
)
from suite.inputs import LENGTHS, Input, Sizes
from suite.references import Reference, maximum, minimum, totalled, wide
from suite.sweeps import types_and_axes


def over_axes(function: Reference) -> Reference:
    """Take the axes as Tenon does."""

    def reference(x: Array, *axes: Any) -> Any:
        positions = tuple(axis for axis in axes if axis != KEEP) or tuple(range(x.ndim))
        return function(x, positions, keepdims=KEEP in axes)

    return wide(reference)


def extreme(pick: Reference) -> Reference:
    """Fold with a function that orders the zeros, as NumPy's max and min do not."""

    def fold(x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
        for axis in axes:
            x = np.expand_dims(functools.reduce(pick, np.moveaxis(x, axis, 0)), axis)
        return x if keepdims else x.squeeze(axes)

    return fold


def mean(x: Array, axes: tuple[int, ...], keepdims: bool) -> Any:
    return torch.tensor(x).mean(axes, keepdims).numpy()


def log_sum_exp(x: Array, axes: tuple[int, ...], keepdims: bool) -> Any:
    return torch.tensor(x).logsumexp(axes, keepdims).numpy() if axes else x


REDUCTIONS: dict[str, tuple[Reference, list[DType]]] = {
    "Sum": (totalled(over_axes(np.sum)), ALL),
    "Prod": (totalled(over_axes(np.prod)), ALL),
    "Mean": (over_axes(mean), INEXACT),
    "Max": (over_axes(extreme(maximum)), ORDERED),
    "Min": (over_axes(extreme(minimum)), ORDERED),
    "Any": (over_axes(np.any), ALL),
    "All": (over_axes(np.all), ALL),
    "LogSumExp": (over_axes(log_sum_exp), FLOATS),
    "ArgMax": (lambda x, axis: widen(x).argmax(axis), ORDERED),
    "ArgMin": (lambda x, axis: widen(x).argmin(axis), ORDERED),
}
NEEDS_ELEMENTS = ("Max", "Min", "ArgMax", "ArgMin")


def closeness(op: str, dt: DType, terms: int) -> Close | None:
    if dt in BITWISE:
        return None
    return {"Sum": Close(4, terms), "Prod": Close(4 + terms), "Mean": Close(8, 2), "LogSumExp": Close(8, 1)}.get(op)


def operand(s: Suite, op: str, dt: DType, sizes: Sizes) -> Input:
    if op in ("Any", "All"):
        # Mostly zeros for Any and mostly not for All, so that both answers occur.
        rare = s.uniform(F32, sizes, 0, max(sizes, default=1) + 1).array < 1
        return Input((rare if op == "Any" else ~rare).astype(U8).astype(dt))
    if op == "Prod":
        return s.uniform(dt, sizes, 1, 5) if dt in BITWISE else s.uniform(dt, sizes, 0.5, 1.5)
    return s.any_bits(dt, sizes) if dt in BITWISE else s.uniform(dt, sizes)


def reduces(s: Suite, op: str, x: Input, *axes: Any) -> None:
    terms = math.prod(x.array.shape[axis] for axis in [a for a in axes if a != KEEP] or range(x.array.ndim))
    s.check(op, REDUCTIONS[op][0], x, *axes, close=closeness(op, x.array.dtype, terms))


def build(s: Suite) -> None:
    for op, (_, dtypes) in REDUCTIONS.items():
        for dt, sizes, axis in types_and_axes(dtypes):
            reduces(s, op, operand(s, op, dt, sizes), axis)
        for sizes, axis in (((3, 4099), 1), ((1031, 19), 0), ((3, 67, 17), 1)):
            reduces(s, op, operand(s, op, F32, sizes) if op != "Prod" else s.uniform(F32, sizes, 0.9, 1.1), axis)
        if not op.startswith("Arg"):
            several_axes(s, op)
        special(s, op)
        errors(s, op)
    large(s)
    repeats(s)
    x = s.whole(F32, (2, 3, 9)).named("a b c")
    s.check("Sum", lambda x, *_: x.sum((0, 2)), x, "c", "a", names="b")
    s.check("Sum", lambda x, *_: x.sum(1, keepdims=True), x, KEEP, "b", names="a b c")
    s.check("ArgMax", lambda x, _: x.argmax(1), x, "b", names="a c")


def several_axes(s: Suite, op: str) -> None:
    choices: list[tuple[Sizes, tuple[Any, ...]]] = [
        ((), ()),
        ((3, 9), ()),
        ((3, 9), (KEEP,)),
        ((3, 9), (0, KEEP)),
        ((3, 2, 9), (2, 0)),
        ((3, 2, 9), (0, 1)),
        ((2, 3, 2, 5), (-1, KEEP, 1)),
        ((2, 1, 2, 1, 2, 2, 1, 3), (0, 3, 4, 7)),
    ]
    for sizes, axes in choices:
        reduces(s, op, operand(s, op, F32, sizes), *axes)


def special(s: Suite, op: str) -> None:
    """Reduce every pair of special values, then long rows that hold one first, in the middle or last."""
    dtypes = REDUCTIONS[op][1]
    for dt in (F32, F64, F16, I32, I64, U8):
        if dt in dtypes:
            specials = special_values(dt)
            if op in ("Sum", "Mean", "Prod", "LogSumExp") and dt in FLOATS:
                specials = specials[(np.abs(specials) != np.finfo(dt).max)]  # what overflows depends on the order
            reduces(s, op, Input(np.stack(np.meshgrid(specials, specials), -1).reshape(-1, 2)), 1)
    for length in LENGTHS[1:]:
        places = [(value, at) for value in (np.nan, np.inf, -np.inf) for at in (0, length // 2, length - 1)]
        x = s.uniform(F32, (len(places), length), 0.5, 1.5)
        reduces(s, op, x.patched({row * length + at: value for row, (value, at) in enumerate(places)}), 1)
        if op in NEEDS_ELEMENTS:
            zeros = np.where(np.eye(length)[[0, length // 2, -1]], -0.0, 0.0).astype(F32)
            reduces(s, op, Input(np.concatenate([zeros, -zeros])), 1)
            reduces(s, op, s.whole(F32, (length, 17), 0, 2), 0)


def errors(s: Suite, op: str) -> None:
    dtypes = REDUCTIONS[op][1]
    for dt in (F32, BF16, I32, BOOL, C64):
        if dt not in dtypes:
            s.fails(op, "ErrDType", s.uniform(dt, (2,)), 0)
        elif op in NEEDS_ELEMENTS:
            s.fails(op, "ErrShape", s.uniform(dt, (2, 0)), 1)
        elif not (dt in COMPLEX and op == "Mean"):
            s.check(op, REDUCTIONS[op][0], s.uniform(dt, (2, 0)), 1)
    s.fails(op, "ErrShape", s.uniform(F32, (2,)), 1)


def repeats(s: Suite) -> None:
    """A broadcast view of these is reduced without visiting each copy."""
    for op in ("Sum", "Max", "Min", "Any"):
        for dt in (BOOL, U8, I32, BF16, F32):
            x = Input(special_values(dt)[:, None, None].repeat(3, 1).repeat(100, 2))
            for axes in ((2,), (1, 2)) if dt in FLOATS and op == "Sum" else ((2,), (0, 1), ()):
                reduces(s, op, x, *axes)


def large(s: Suite) -> None:
    """Sizes that split across workers, with sums that are exact in any order."""
    for op in ("Sum", "Max"):
        for dt in (F32, I32, BF16):
            for axes in ((), (0,), (1,)):
                s.check(op, REDUCTIONS[op][0], s.whole(dt, (263, 301), -99, 100), *axes)
    s.check("ArgMin", np.argmin, s.whole(F32, (70001,), 0, 9999), 0)
