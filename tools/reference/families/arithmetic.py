"""Arithmetic on two tensors or on a tensor and a number, Clamp, and broadcasting."""

import numpy as np
from suite.cases import Close, Suite
from suite.dtypes import (
    BF16,
    BITWISE,
    BOOL,
    C64,
    COMPLEX,
    F16,
    F32,
    F64,
    FLOATS,
    I8,
    I32,
    I64,
    INTEGERS,
    NUMBERS,
    ORDERED,
    REALS,
    U8,
    Array,
    DType,
    narrow,
    special_values,
)
from suite.inputs import Input, Sizes, values
from suite.references import Reference, maximum, minimum, wide
from suite.sweeps import types_and_sizes


def divide(x: Array, y: Array) -> Array:
    """Integers truncate."""
    return np.asarray((x - np.fmod(x, y)) // y if x.dtype in INTEGERS else x / y)


OPERATIONS: dict[str, tuple[Reference, list[DType]]] = {
    "Add": (np.add, NUMBERS),
    "Sub": (np.subtract, NUMBERS),
    "Mul": (np.multiply, NUMBERS),
    "Div": (divide, NUMBERS),
    "Rem": (np.fmod, REALS),
    "FloorDiv": (np.floor_divide, REALS),
    "Mod": (np.mod, REALS),
    "Pow": (np.power, NUMBERS),
    "Maximum": (maximum, ORDERED),
    "Minimum": (minimum, ORDERED),
    "And": (np.bitwise_and, BITWISE),
    "Or": (np.bitwise_or, BITWISE),
    "Xor": (np.bitwise_xor, BITWISE),
}
DIVISIONS = ("Div", "Rem", "FloorDiv", "Mod")


def closeness(op: str, dt: DType) -> Close | None:
    if dt in COMPLEX and op in ("Mul", "Div", "Pow"):
        return Close(32 if op == "Pow" else 4)
    if dt in FLOATS and op == "Pow":
        return Close(8 if dt == F64 else 4)
    return None


def right_operand(op: str, y: Input) -> Input:
    """Replace the integers that op refuses."""
    if y.array.dtype not in INTEGERS or op not in (*DIVISIONS, "Pow"):
        return y
    refused = y.array.astype(F64) < 0 if op == "Pow" else y.array.astype(F64) == 0
    return Input(y.patched({int(number): 3 for number in np.flatnonzero(refused)}).array)


def build(s: Suite) -> None:
    for op, (function, dtypes) in OPERATIONS.items():
        for dt, sizes in types_and_sizes(dtypes):
            x = s.any_bits(dt, sizes) if dt in BITWISE else s.uniform(dt, sizes)
            if op == "Pow" and dt in FLOATS:
                x = s.uniform(dt, sizes, -0.5, 6)
            s.check(op, wide(function), x, right_operand(op, s.uniform(dt, sizes, -5, 5)), close=closeness(op, dt))
        for dt in dtypes:
            specials = special_values(dt)
            left = specials[1:] if dt in COMPLEX and op == "Pow" else specials
            right = right_operand(op, Input(specials[1:] if dt in COMPLEX else specials))
            s.check(op, wide(function), Input(left[:, None]), right, close=closeness(op, dt))
        if F32 in dtypes:
            with_numbers(s, op, function)
    bases, exponents = values(F64, [1 + 1e-10, 1 - 1e-13, -1.000001]), values(F64, [1e11, -3e13, 2000001])
    s.check("Pow", np.power, bases, exponents, close=Close(64))
    clamps(s)
    broadcasting(s)
    errors(s)


def with_numbers(s: Suite, op: str, function: Reference) -> None:
    def reference(x: Array, number: float) -> Array:
        # Given one number, np.power turns 0.5 into a square root, which is not IEEE's pow at -inf.
        return np.asarray(wide(function)(x, narrow(np.full(x.shape, number), x.dtype)))

    for dt in OPERATIONS[op][1]:
        number = 1 if dt == BOOL else 3 if dt in INTEGERS else 1.7
        s.check(f"{op}Scalar", reference, s.uniform(dt, (11,)), number, close=closeness(op, dt))
    # The numbers that tempt a rewrite, on the values for which it would be wrong.
    for number in (0.0, -0.0, 1, -1, 2, 3, 0.5, -0.5, 1 / 7, np.inf, np.nan):
        s.check(f"{op}Scalar", reference, Input(special_values(F32)), number, close=closeness(op, F32))
    for dt in (I32, I64):
        for number in (1, 2, 8) if op == "Pow" else (1, -1, 2, 8, -7):
            s.check(f"{op}Scalar", reference, Input(special_values(dt)), number)


def clamp(x: Array, low: Array, high: Array) -> Array:
    return minimum(maximum(x, low), high)


def clamps(s: Suite) -> None:
    def with_bounds(x: Array, low: float, high: float) -> Array:
        return np.asarray(wide(clamp)(x, narrow(low, x.dtype), narrow(high, x.dtype)))

    for dt, sizes in types_and_sizes(REALS):
        low, high = s.uniform(dt, sizes, -3, 1), s.uniform(dt, sizes[-1:], 0, 3)
        s.check("Clamp", wide(clamp), s.uniform(dt, sizes), low, high)
        s.check("ClampScalar", with_bounds, s.uniform(dt, sizes), 1, 3)
    for dt in (BF16, F16, F32, F64):
        edges = narrow([np.nan, -np.inf, -0.0, 0, 1], dt)
        s.check("Clamp", wide(clamp), Input(edges[:, None, None]), Input(edges[:, None]), Input(edges))
        for bounds in ((0, 6), (-0.0, 0.0), (2, 1), (-np.inf, np.inf), (np.nan, 1)):
            s.check("ClampScalar", with_bounds, Input(special_values(dt)), *bounds)


def broadcasting(s: Suite) -> None:
    pairs: list[tuple[Sizes, Sizes]] = [
        ((), (3, 9)),
        ((5, 17), ()),
        ((5, 1), (17,)),
        ((3, 33), (3, 1)),
        ((0,), (1,)),
        ((1, 3), (0, 1)),
        ((2, 1, 9), (3, 1)),
        ((2, 1, 2, 1, 2, 1, 2, 1), (2, 1, 2, 1, 2, 1, 2)),
        ((67, 130), (130,)),
        ((70001,), (70001,)),
        ((301, 1), (1, 263)),
    ]
    for left, right in pairs:
        for dt in (F32, I32) if np.prod(left) > 100 else (F32, F64, BF16, I64, U8):
            s.check("Sub", wide(np.subtract), s.uniform(dt, left), s.uniform(dt, right))

    def named(names: str, *sizes: int) -> Input:
        return s.uniform(F32, sizes).named(names)

    s.check("Sub", wide(lambda x, y: x - y.T), named("a b", 3, 9), named("b a", 9, 3), names="a b")
    s.check("Sub", wide(lambda x, y: x[:, None] - y), named("a", 3), named("a b", 3, 9), names="a b")
    s.check("Sub", wide(lambda x, y: x - y.T[:, None]), named("a b c", 2, 3, 1), named("c a", 9, 2), names="a b c")
    s.check("Sub", wide(np.subtract), named("a _", 3, 9), named("_ b", 1, 9), names="a b")
    s.check("Sub", wide(np.subtract), named(""), named("a", 9), names="a")
    s.fails("Sub", "ErrShape", named("a", 3), named("b", 3))
    s.fails("Sub", "ErrShape", named("a", 3), named("", 3))
    s.fails("Sub", "ErrShape", named("a _", 3, 3), named("b _", 3, 3))
    s.fails("Sub", "ErrShape", named("a _", 3, 3), named("_ a", 3, 3))
    s.fails("Sub", "ErrShape", named("", 0), named("", 2))


def errors(s: Suite) -> None:
    for op, (_, dtypes) in OPERATIONS.items():
        s.fails(op, "ErrDType", s.uniform(I32, (2,)), s.uniform(I64, (2,)))
        s.fails(op, "ErrShape", s.uniform(I32, (2,)), s.uniform(I32, (3,)))
        for dt in (BOOL, F32, C64):
            if dt not in dtypes:
                s.fails(op, "ErrDType", s.uniform(dt, (2,)), s.uniform(dt, (2,)))
    for op in DIVISIONS:
        for dt in INTEGERS:
            s.fails(op, "ErrValue", s.uniform(dt, (19,)), s.uniform(dt, (19,), 1, 5).patched({18: 0}))
        s.fails(f"{op}Scalar", "ErrValue", s.uniform(I32, (3,)), 0)
    s.fails("Pow", "ErrValue", values(I32, [2, 2]), values(I32, [1, -1]))
    for dt, number in ((I32, 2.5), (U8, 300), (U8, -1), (I8, 128), (I64, 2.0**53), (I32, np.nan)):
        s.fails("AddScalar", "ErrDType", s.uniform(dt, (2,)), number)
