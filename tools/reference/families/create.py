"""Tensors made from a description."""

import numpy as np
from suite.cases import Close, Shape, Suite
from suite.dtypes import ALL, BF16, F32, F64, FLOATS, I32, I64, INTEGERS, NUMBERS, REALS, U8, Array, DType, narrow
from suite.inputs import LENGTHS
from suite.sweeps import types_and_axes, types_and_sizes


def full(shape: Shape, value: float) -> Array:
    return narrow(np.full(shape.sizes, value), shape.dtype)


def iota(shape: Shape, axis: int) -> Array:
    return narrow(np.indices(shape.sizes)[axis], shape.dtype)


def arange(dt: DType, start: float, end: float, step: float) -> Array:
    return narrow(np.arange(start, end, step), dt)


def linspace(dt: DType, first: float, last: float, count: int) -> Array:
    return narrow(np.linspace(first, last, count, dtype=I64 if dt in INTEGERS else F64), dt)


def build(s: Suite) -> None:
    for dt, sizes in types_and_sizes(ALL):
        s.check("Zeros", lambda dt, *sizes: full(Shape(dt, sizes), 0), dt, *sizes)
        s.check("Ones", lambda dt, *sizes: full(Shape(dt, sizes), 1), dt, *sizes)
    for dt in FLOATS:
        for value in (1 / 7, -0.0, -np.inf, np.nan):
            s.check("Full", full, Shape(dt, (9,)), value)
    for dt, sizes, axis in types_and_axes(NUMBERS):
        s.check("Iota", iota, Shape(dt, sizes), axis)
    s.check("Iota", iota, Shape(BF16, (70001,)), 0)
    s.check("Iota", lambda shape, _: iota(shape, 0), Shape(I32, (3, 2), "a b"), "a", names="a b")
    for dt, size in [*((dt, 3) for dt in ALL), *((F32, size) for size in (0, *LENGTHS))]:
        s.check("Eye", lambda dt, size: narrow(np.eye(size, dtype=U8), dt), dt, size)
    for dt in REALS:
        s.check("Arange", arange, dt, 7, 0, -2)
        s.check("Linspace", linspace, dt, 0, 7, 5)
    for length in (0, *LENGTHS):
        s.check("Arange", arange, F32, -1, length / 10 - 1.05, 0.1, close=Close(1, 1))
        s.check("Linspace", linspace, F32, -1, 2.3, length, close=Close(1, 1))
    s.check("Arange", arange, I64, 2**52, 2**52 + 9, 2)
    s.check("Linspace", linspace, I32, -3, 2, 4)
    s.fails("Arange", "ErrValue", F32, 0, 1, 0)
    s.fails("Arange", "ErrDType", U8, 0, 300, 1)
    s.fails("Full", "ErrDType", Shape(I32, (2,)), 0.5)
    s.fails("Zeros", "ErrShape", F32, -2)
