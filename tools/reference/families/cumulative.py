"""CumSum, CumProd, CumMax and CumMin."""

import numpy as np
from suite.cases import Close, Suite
from suite.dtypes import ALL, BF16, C64, F16, F32, F64, I32, ORDERED, U8, Array
from suite.inputs import values
from suite.references import Reference, maximum, minimum, totalled, wide
from suite.sweeps import types_and_axes


def running(pick: Reference) -> Reference:
    """Accumulate with a function that orders the zeros, as NumPy's own do not."""

    def accumulate(x: Array, axis: int) -> Array:
        steps = np.moveaxis(x, axis, 0).copy()
        for i in range(1, len(steps)):
            steps[i] = pick(steps[i - 1], steps[i])
        return np.moveaxis(steps, 0, axis)

    return wide(accumulate)


REFERENCES = {
    "CumSum": totalled(np.cumsum),
    "CumProd": totalled(np.cumprod),
    "CumMax": running(maximum),
    "CumMin": running(minimum),
}


def build(s: Suite) -> None:
    for dt, sizes, axis in types_and_axes(ALL):
        s.check("CumSum", REFERENCES["CumSum"], s.uniform(dt, sizes, -1, 1), axis, close=Close(8, scale=4))
        s.check("CumProd", REFERENCES["CumProd"], s.uniform(dt, sizes, -1, 2), axis, close=Close(32, scale=1))
    for turn, (dt, sizes, axis) in enumerate(types_and_axes(ORDERED)):
        for op in ("CumMax", "CumMin") if dt != F32 else (("CumMax", "CumMin")[turn // 2 % 2],):
            s.check(op, REFERENCES[op], s.uniform(dt, sizes), axis)
    for dt in (F32, F16, BF16, I32, U8):
        s.check("CumSum", REFERENCES["CumSum"], s.whole(dt, (3000,), 0, 4), 0)
    for op, reference in REFERENCES.items():
        for dt in (F32, F64):
            s.check(op, reference, values(dt, [-0.0, -0.0, 0.0, -0.0, 2, np.inf, -np.inf, 1, np.nan, 3]), 0)
        s.check(op, reference, s.uniform(F32, (2, 0)), 1)
        s.check(op, reference, s.uniform(F32, (0, 2)), 1)
        s.fails(op, "ErrShape", s.uniform(F32, (2,)), 1)
    # Any other grouping than from the left overflows.
    s.check("CumSum", REFERENCES["CumSum"], values(F64, [0, -1e308, 1e308, 1e308]), 0)
    s.check("CumProd", REFERENCES["CumProd"], values(F64, [1, 0, 1e200, 1e200]), 0)
    for op in ("CumMax", "CumMin"):
        s.fails(op, "ErrDType", s.uniform(C64, (2,)), 0)
