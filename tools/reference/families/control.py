"""Cond, While and Scan, with the bodies of conformance/control_test.go, against loops in NumPy."""

from typing import Any

import numpy as np
from suite.cases import Close, Suite
from suite.dtypes import BOOL, F32, F64, I32, NUMBERS, Array
from suite.inputs import values
from suite.references import wide


def delay(first: Array, xs: Array, axis: int) -> Any:
    steps = np.concatenate([first[None], np.moveaxis(xs, axis, 0)])
    return [steps[-1], steps[:-1]]


def recur(h: Array, xs: Array, w: Array) -> Any:
    ys = np.zeros_like(xs)
    for t, x in enumerate(xs):
        ys[t] = h = np.tanh(h @ w + x)
    return [h, ys]


def rotate(times: Array, x: Array) -> Any:
    return np.roll(x, -max(int(times), 0), 0)


def build(s: Suite) -> None:
    for dt in (BOOL, *NUMBERS):
        s.check("Delay", delay, s.uniform(dt, (3,)), s.uniform(dt, (5, 3)), 0)
        s.check("Rotate", rotate, values(I32, 3), s.uniform(dt, (5,)))
        for pred in (False, True):
            a, b = s.uniform(dt, (3,)), s.uniform(dt, (3,))
            s.check("Order", lambda p, a, b: [a, b] if p else [b, a], values(BOOL, pred), a, b)
    for sizes, axis in (
        ((0, 2), 0),
        ((1,), 0),
        ((4,), 0),
        ((2, 0), 0),
        ((3, 4, 17), 1),
        ((2, 1, 2, 1, 1, 2, 1, 3), -1),
    ):
        s.check("Delay", delay, s.uniform(F32, np.delete(sizes, axis).tolist()), s.uniform(F32, sizes), axis)
    first, xs = s.uniform(F32, (2, 3)).named("d b"), s.uniform(F32, (3, 4, 2)).named("b t d")
    s.check("DelayedOutputs", lambda a, b, _: delay(a, b.T, 1)[1], first, xs, "t", names="t d b")
    for times in (-1, 0, 1, 2):
        s.check("Rotate", rotate, values(I32, times), s.uniform(F32, (3, 17)))
    for dt, steps, batch, width in ((F32, 9, 1, 33), (F32, 6, 13, 17), (F64, 7, 2, 9), (F32, 0, 2, 3)):
        h, xs, w = (s.uniform(dt, z, -0.25, 0.25) for z in ((batch, width), (steps, batch, width), (width, width)))
        s.check("Recur", wide(recur), h, xs, w, close=Close(16, 1))
    s.fails("Delay", "ErrShape", s.uniform(F32, (3,)), s.uniform(F32, (5, 2)), 0)
    s.fails("Delay", "ErrShape", s.uniform(F32, ()), s.uniform(F32, ()), 0)
    s.fails("Delay", "ErrDType", s.uniform(F32, ()), s.uniform(F64, (2,)), 0)
    s.fails("Order", "ErrShape", values(BOOL, True), s.uniform(F32, (2,)), s.uniform(F32, (3,)))
