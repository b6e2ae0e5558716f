"""The six comparisons, and Where."""

import operator

import numpy as np
from suite.cases import Suite
from suite.dtypes import (
    ALL,
    BF16,
    BOOL,
    C64,
    F8E4M3FN,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    ORDERED,
    U8,
    U64,
    Array,
    narrow,
    special_values,
    widen,
)
from suite.inputs import Input
from suite.references import Reference, wide
from suite.sweeps import types_and_sizes

COMPARISONS: dict[str, Reference] = {
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
}

# Numbers that a type holds, lies either side of, or cannot reach.
NUMBERS = {
    BOOL: [0.5, 1],
    U8: [-1, 2.5, 255, 300],
    I32: [-0.5, 7, np.nan, 2.0**31],
    I64: [-(2.0**63), 2.0**62, 2.0**63],
    U64: [2.0**63, 2.0**64],
    F8E4M3FN: [2.51, 1000, -1000, np.inf],
    F16: [1.0001, 65519, 1e6, 1e-9],
    BF16: [2.5, 1.001],
    F32: [0.0, 1 + 2.0**-30, 1e-60, 1e60, -np.inf, np.nan],
    F64: [-0.0, 2.5],
}


def with_number(compare: Reference) -> Reference:
    """Python compares an int with a float exactly, where NumPy would round one of them.

    For floats the number takes their type, as in NumPy, unless that would make a NaN of it.
    """

    def reference(x: Array, number: float) -> Array:
        if x.dtype in FLOATS:
            rounded = float(narrow(number, x.dtype))
            number = number if np.isnan(rounded) else rounded
        return np.array([compare(v, number) for v in widen(x).ravel().tolist()], BOOL).reshape(x.shape)

    return reference


def build(s: Suite) -> None:
    for op, compare in COMPARISONS.items():
        dtypes = ALL if op in ("Equal", "NotEqual") else ORDERED
        for dt, sizes in types_and_sizes([F32]):
            s.check(op, compare, s.whole(dt, sizes, -1, 1), s.whole(dt, sizes, -1, 1))
        for dt in dtypes:
            s.check(op, wide(compare), Input(special_values(dt)[:, None]), Input(special_values(dt)))
            s.check(f"{op}Scalar", with_number(compare), Input(special_values(dt)), 1)
        for dt, numbers in NUMBERS.items():
            for number in numbers:
                s.check(f"{op}Scalar", with_number(compare), Input(special_values(dt)), number)
        for dt in FLOATS:
            s.check(f"{op}Scalar", with_number(compare), Input(narrow([0.05, 0.1, 0.2], dt)), 0.1)
        s.check(op, compare, s.whole(I32, (259, 1)), s.whole(I32, (131,)))
        s.fails(op, "ErrDType", s.uniform(F32, (2,)), s.uniform(F64, (2,)))
        if C64 not in dtypes:
            s.fails(op, "ErrDType", s.uniform(C64, (2,)), s.uniform(C64, (2,)))
    where(s)


def where(s: Suite) -> None:
    for dt, sizes in types_and_sizes(ALL):
        s.check("Where", np.where, s.uniform(BOOL, sizes), s.uniform(dt, sizes), s.uniform(dt, sizes))
    for dt in ALL:
        specials = special_values(dt)
        s.check("Where", np.where, Input(np.array([[True], [False]])), Input(specials), Input(specials[::-1]))
    s.check("Where", np.where, s.uniform(BOOL, (3, 1, 1)), s.uniform(F32, (2, 1)), s.uniform(F32, (9,)))
    s.check("Where", np.where, s.uniform(BOOL, (131, 259)), s.uniform(F64, (259,)), s.uniform(F64, ()))
    mask, x = s.uniform(BOOL, (3,)).named("a"), s.uniform(F32, (3, 9)).named("a b")
    y = s.uniform(F32, (9, 3)).named("b a")
    s.check("Where", lambda c, x, y: np.where(c[:, None], x, y.T), mask, x, y, names="a b")
    s.fails("Where", "ErrShape", s.uniform(BOOL, (9,)), x, x)
    s.fails("Where", "ErrDType", x, x, x)
    s.fails("Where", "ErrDType", mask, x, s.uniform(F64, ()))
