"""Softmax, LogSoftmax, LayerNorm and RMSNorm."""

from typing import Any

import numpy as np
import torch
from suite.cases import Close, Suite
from suite.dtypes import BF16, F16, F32, F64, FLOATS, I32
from suite.inputs import LENGTHS, Input, values
from suite.references import Reference, from_torch
from suite.sweeps import types_and_axes
from torch.nn import functional

# In a row of equal values, 1/sqrt(eps) magnifies the rounding of the mean.
EPS = 0.01


def along(norm: Reference) -> Reference:
    def reference(x: torch.Tensor, axis: int, eps: float) -> Any:
        return norm(x.movedim(axis, -1), (x.shape[axis],), eps=eps).movedim(-1, axis)

    return from_torch(reference)


# The reference, the arguments after the axis, and the tolerance. Exp magnifies the rounding of x - max.
OPERATIONS: dict[str, tuple[Reference, list[float], Close]] = {
    "Softmax": (from_torch(torch.softmax), [], Close(16)),
    "LogSoftmax": (from_torch(torch.log_softmax), [], Close(8, 1)),
    "LayerNorm": (along(functional.layer_norm), [EPS], Close(16, 4)),
    "RMSNorm": (along(functional.rms_norm), [EPS], Close(8)),
}


def build(s: Suite) -> None:
    for op, (reference, rest, close) in OPERATIONS.items():
        for dt, sizes, axis in types_and_axes(FLOATS):
            s.check(op, reference, s.uniform(dt, sizes), axis, *rest, close=close)
        for sizes, axis in (((1031,), 0), ((2, 5, 17), 1), ((2, 0), 1)):
            s.check(op, reference, s.uniform(F32, sizes), axis, *rest, close=close)
        # One special value in each row but the first, which the others must not touch.
        for length in LENGTHS[:-2]:
            places = [(np.nan, 0), (np.nan, length - 1), (np.inf, length // 2), (-np.inf, 0), (-np.inf, length - 1)]
            patches = {(row + 1) * length + at: value for row, (value, at) in enumerate(places)}
            s.check(op, reference, s.uniform(F32, (6, length)).patched(patches), 1, *rest, close=close)
        x = s.uniform(F32, (3, 9)).named("a b")
        s.check(op, lambda x, _, *rest, f=reference: f(x, 0, *rest), x, "a", *rest, close=close, names="a b")
        s.fails(op, "ErrDType", s.uniform(I32, (2,)), 0, *rest)
        s.fails(op, "ErrShape", s.uniform(F32, ()), 0, *rest)
    extremes(s)
    fused(s)


def extremes(s: Suite) -> None:
    for op in ("Softmax", "LogSoftmax"):
        reference, _, close = OPERATIONS[op]
        for dt in (F32, F64, F16, BF16):
            rows = [[6e4, 6e4, -6e4], [-6e4, -6e4, -6e4], [-np.inf, -np.inf, -np.inf], [0, -200, -np.inf]]
            s.check(op, reference, values(dt, rows), 1, close=close)
        s.check(op, reference, values(F32, [[3e38, 1e38, 3e38], [1e-45, 0, -0.0]]), 1, close=close)
    for op in ("LayerNorm", "RMSNorm"):
        reference, _, close = OPERATIONS[op]
        for eps in (0, 1e-12, 0.5):
            s.check(op, reference, values(F32, [[0, 0, 0, 0], [3, 3, 3, 3], [1, 2, 3, 6]]), 1, eps, close=close)
        s.check(op, reference, Input(s.uniform(F16, (2, 67), -6e4, 6e4).array), 1, 1e-5, close=close)  # huge squares
        s.fails(op, "ErrValue", s.uniform(F32, (2,)), 0, -1)
    # The mean is rounded at the size of the values. A variance from raw squares would be off by thousands of that.
    far = Input(s.uniform(F32, (2, 130), 996, 1004).array)
    s.check("LayerNorm", OPERATIONS["LayerNorm"][0], far, 1, 1e-5, close=Close(4, 500))


def fused(s: Suite) -> None:
    """The compositions of normalize_test.go."""
    block = from_torch(lambda x, r, scale, bias: functional.layer_norm(x + r, scale.shape, scale, bias, EPS))
    masked = from_torch(lambda x, mask: (x * 0.5).masked_fill(mask <= 0, -np.inf).softmax(-1))
    for length in (1, 9, 33, 130):
        x, other, scale, bias = (s.uniform(F32, sizes) for sizes in ((2, length), (2, length), (length,), (length,)))
        s.check("ResidualNorm", block, x, other, scale, bias, close=Close(16, 32))
        s.check("MaskedSoftmax", masked, x, scale, close=Close(16))
        s.check("SoftmaxByHand", from_torch(lambda x: x.softmax(-1)), x, close=Close(16))
        s.check("NormByHand", lambda x: OPERATIONS["LayerNorm"][0](x, -1, EPS), x, close=Close(16, 4))
