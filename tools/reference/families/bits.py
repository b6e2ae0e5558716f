"""Shifts, bit counts, bit casts and reduced precision."""

from collections.abc import Callable

import jax
import numpy as np
from suite.cases import Suite
from suite.dtypes import (
    BF16,
    BOOL,
    C64,
    C128,
    F8S,
    F16,
    F32,
    F64,
    I4,
    I32,
    INTEGERS,
    NUMBERS,
    U4,
    U8,
    U16,
    U64,
    Array,
    DType,
    special_values,
    widen,
)
from suite.inputs import Input, values
from suite.references import Reference
from suite.sweeps import types_and_sizes


def width(dt: DType) -> int:
    return 4 if dt in (I4, U4) else 8 * dt.itemsize


def on_bits(function: Callable[..., int]) -> Reference:
    """Call function with the width and then each operand's bits, as Python's unbounded integers."""

    def reference(*arrays: Array) -> Array:
        dt, operands = arrays[0].dtype, np.broadcast_arrays(*map(widen, arrays))
        size = 2 ** width(dt)
        rows = zip(*(x.flat for x in operands), strict=True)
        results = [function(width(dt), *(int(v) % size for v in row)) % size for row in rows]
        return np.array(results, U64).astype(dt).reshape(operands[0].shape)

    return reference


COUNTS = {
    "LeadingZeros": on_bits(lambda bits, x: bits - x.bit_length()),
    "OnesCount": on_bits(lambda _, x: x.bit_count()),
}
SHIFTS = {
    "ShiftLeft": on_bits(lambda bits, x, by: x << min(by, bits)),
    "ShiftRightLogical": on_bits(lambda _, x, by: x >> by),
    "ShiftRightArithmetic": on_bits(lambda bits, x, by: (x - (x >> bits - 1 << bits)) >> by),
}


def build(s: Suite) -> None:
    for op, reference in COUNTS.items():
        for dt, sizes in types_and_sizes(INTEGERS):
            s.check(op, reference, s.any_bits(dt, sizes))
        for dt in INTEGERS:
            s.check(op, reference, Input(np.append(special_values(dt), (2 ** np.arange(64, dtype=U64)).astype(dt))))
        for dt in (BOOL, F32):
            s.fails(op, "ErrDType", s.uniform(dt, (2,)))
    for op, reference in SHIFTS.items():
        for dt, sizes in types_and_sizes(INTEGERS):
            s.check(op, reference, s.any_bits(dt, sizes), s.uniform(dt, sizes, -1, width(dt) + 1))
        for dt in INTEGERS:
            s.check(op, reference, Input(special_values(dt)[:, None]), Input(special_values(dt)))
        s.fails(op, "ErrDType", s.uniform(F32, (2,)), s.uniform(F32, (2,)))
        s.fails(op, "ErrDType", s.uniform(I32, (2,)), s.uniform(U8, (2,)))
        s.fails(op, "ErrShape", s.uniform(I32, (2,)), s.uniform(I32, (3,)))
    bit_casts(s)
    reduced_precision(s)


def bit_cast(x: Array, dt: DType) -> Array:
    """NumPy's view, but for 4-bit types, which it does not pack."""
    data = np.ascontiguousarray(x).reshape(-1).view(U8)
    nibbles = data & 15 if width(x.dtype) == 4 else np.stack([data & 15, data >> 4], -1).reshape(-1)
    flat = nibbles.astype(dt) if width(dt) == 4 else (nibbles[0::2] | nibbles[1::2] << 4).view(dt)
    if width(dt) > width(x.dtype):
        return flat.reshape(x.shape[:-1])
    return flat.reshape(x.shape if width(dt) == width(x.dtype) else (*x.shape, width(x.dtype) // width(dt)))


def bit_casts(s: Suite) -> None:
    for turn, source in enumerate(NUMBERS):
        alike = [dt for dt in NUMBERS if width(dt) == width(source)]
        for target in dict.fromkeys([*alike, U8, F32, NUMBERS[(7 * turn + 3) % len(NUMBERS)]]):
            pieces = width(target) // width(source)
            s.check("BitCast", bit_cast, s.any_bits(source, (3, pieces) if pieces > 1 else (19,)), target)
    for dt, sizes in types_and_sizes([F32]):
        s.check("BitCast", bit_cast, s.any_bits(dt, sizes), I32)
    for dt in (F16, BF16):
        s.check("BitCastAndBack", lambda x, _: x, values(U16, [0x7C01, 0x7F81, 0xFFFF, 0x8000, 1] * 7), dt)
    s.check("BitCast", bit_cast, s.any_bits(F32, (3,)).named("a"), U8, names="a _")
    s.fails("BitCast", "ErrShape", s.uniform(U8, (3,)), F32)
    s.fails("BitCast", "ErrShape", s.uniform(C64, ()), C128)
    s.fails("BitCast", "ErrShape", s.uniform(F32, (1,) * 8), U8)
    s.fails("BitCast", "ErrDType", s.uniform(U8, (3,)), BOOL)
    s.fails("BitCast", "ErrDType", s.uniform(BOOL, (3,)), U8)


def reduce_precision(x: Array, exponent_bits: int, mantissa_bits: int) -> Array:
    with jax.enable_x64(True):
        reduced = jax.lax.reduce_precision(x.astype(F32) if x.dtype in F8S else x, exponent_bits, mantissa_bits)
    return np.asarray(reduced).astype(x.dtype)


def reduced_precision(s: Suite) -> None:
    for dt, sizes in types_and_sizes([*F8S, BF16, F16, F32, F64]):
        s.check("ReducePrecision", reduce_precision, s.uniform(dt, sizes, -20, 20), 3, 1)
    ties = [0, -0.0, np.inf, -np.inf, np.nan, 1.125, 1.375, 1 + 2**-8, 65504, 65520, 2.0**-14, -(2.0**-15)]
    for dt in (BF16, F16, F32, F64):
        for bits in ((5, 10), (8, 7), (4, 2), (2, 1), (11, 52)):
            s.check("ReducePrecision", reduce_precision, values(dt, ties), *bits)
    s.fails("ReducePrecision", "ErrValue", s.uniform(F32, (2,)), 0, 3)
    s.fails("ReducePrecision", "ErrValue", s.uniform(F32, (2,)), 3, -1)
    s.fails("ReducePrecision", "ErrDType", s.uniform(I32, (2,)), 3, 3)
