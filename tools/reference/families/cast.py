"""Cast between every pair of element types."""

import math

import ml_dtypes
import numpy as np
from suite.cases import Suite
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
    INTEGERS,
    U8,
    U64,
    Array,
    DType,
    limits,
    narrow,
    special_values,
    widen,
)
from suite.inputs import LENGTHS, RANKS, Input


def cast(x: Array, to: DType) -> Array:
    x = widen(x)
    if to == BOOL:
        return np.asarray(x != 0)
    if to in COMPLEX:
        return x.astype(to) if x.dtype in COMPLEX else narrow(x, F32 if to == C64 else F64).astype(to)
    if x.dtype in INEXACT and to in INTEGERS:
        low, high = limits(to)
        saturated = [0 if math.isnan(v) else int(min(max(v, low), high)) for v in x.real.ravel().tolist()]
        return np.array(saturated, I64 if low else U64).reshape(x.shape).astype(to)
    return narrow(x.real, to)


def hard_values(dt: DType) -> Input:
    """Return special values, the ends of each integer type, and the ties of each float type with their neighbours."""
    ties = [2 ** int(ml_dtypes.finfo(to).nmant + 1) + odd for to in FLOATS for odd in (1, 3)]
    if dt in BITWISE:
        low, high = limits(dt)
        near = {(tie << shift) + side for tie in ties for shift in (0, 6, 38, 53) for side in (0, 1)}
        extra = np.array(sorted(v for v in {*near, -129, -257, 255, 65520} if low <= v <= high), I64 if low else U64)
    else:
        ends = [float(end) + step for to in INTEGERS for end in limits(to) for step in (-0.75, 1)]
        near_ties = [tie * (1 + side) / 16 for tie in ties for side in (0, 2.0**-40, -(2.0**-22))]
        overflows = [float(ml_dtypes.finfo(to).max) * by for to in FLOATS[:-1] for by in (1.0001, 1.05, 1.2)]
        underflows = [float(ml_dtypes.finfo(to).smallest_subnormal) * by for to in FLOATS[:-1] for by in (-0.5, 0.6)]
        # Which of two zeros np.unique keeps depends on the processor, and special_values has both.
        extra = np.unique(widen(narrow([*ends, *near_ties, *overflows, *underflows], dt)) + 0.0)
    return Input(np.concatenate([special_values(dt), extra.astype(dt)]))


def there_and_back(x: Array, through: DType) -> Array:
    return cast(cast(x, through), x.dtype)


def build(s: Suite) -> None:
    for source in ALL:
        x = hard_values(source)
        for to in ALL:
            s.check("Cast", cast, x, to)
    usual = [F32, F64, F16, BF16, I32, I64, U8, BOOL]
    pairs = [(source, to) for source in usual for to in usual if source != to]
    shapes = [*RANKS, *((length,) for length in LENGTHS)]
    for turn, (source, to) in enumerate(pairs):
        s.check("Cast", cast, s.uniform(source, shapes[turn % len(shapes)], -300, 300), to)
        s.check("Cast", cast, s.any_bits(source, (1031,)) if source in BITWISE else s.uniform(source, (1031,)), to)
        s.check("CastAndBack", there_and_back, hard_values(source), to)
