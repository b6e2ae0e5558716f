"""Inverse and hyperbolic functions, the less common activations, complex parts, and arguments of every size."""

import numpy as np
import torch
from suite.cases import Close, Suite
from suite.dtypes import (
    ALL,
    BF16,
    C64,
    C128,
    COMPLEX,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INEXACT,
    NUMBERS,
    REALS,
    U32,
    U64,
    Array,
    narrow,
    special_values,
)
from suite.inputs import Input, values
from suite.references import Reference, from_torch, wide
from suite.sweeps import types_and_sizes
from torch.nn import functional

# Each has the range of its random inputs.
TRIGONOMETRY: dict[str, tuple[Reference, tuple[float, float]]] = {
    "Tan": (np.tan, (-10, 10)),
    "Asin": (np.arcsin, (-1.1, 1.1)),
    "Acos": (np.arccos, (-1.1, 1.1)),
    "Atan": (np.arctan, (-5, 5)),
    "Sinh": (np.sinh, (-5, 5)),
    "Cosh": (np.cosh, (-5, 5)),
    "Asinh": (np.arcsinh, (-5, 5)),
    "Acosh": (np.arccosh, (0.5, 9)),
    "Atanh": (np.arctanh, (-1.1, 1.1)),
}


def build(s: Suite) -> None:
    trigonometry(s)
    activations(s)
    complex_parts(s)
    classes_and_rounding(s)
    whole_range(s)


def trigonometry(s: Suite) -> None:
    on_the_cuts = [complex(a, b) for size in (2, -2, 0.5) for z in (0.0, -0.0) for a, b in ((size, z), (z, size))]
    for op, (function, (low, high)) in TRIGONOMETRY.items():
        for dt, sizes in types_and_sizes(INEXACT):
            close = Close(16, scale=1) if dt in COMPLEX else Close(4)
            s.check(op, wide(function), s.uniform(dt, sizes, low, high), close=close)
        for dt in (F16, BF16, F32, F64):
            s.check(op, wide(function), Input(special_values(dt)), close=Close(4))
            s.check(op, wide(function), values(dt, [0.0, -0.0, np.inf, -np.inf, np.nan]))
        for dt in COMPLEX:
            s.check(op, wide(function), values(dt, on_the_cuts), close=Close(16, scale=1))
        s.fails(op, "ErrDType", s.uniform(I32, (2,)))
    for dt, sizes in types_and_sizes(FLOATS):
        s.check("Atan2", wide(np.arctan2), s.uniform(dt, sizes), s.uniform(dt, sizes), close=Close(4))
    for dt in FLOATS:
        s.check(
            "Atan2", wide(np.arctan2), Input(special_values(dt)[:, None]), Input(special_values(dt)), close=Close(4)
        )
    s.fails("Atan2", "ErrDType", s.uniform(C64, (2,)), s.uniform(C64, (2,)))


def activations(s: Suite) -> None:
    softplus, leaky_relu = wide(lambda x: np.logaddexp(x, 0)), from_torch(functional.leaky_relu)
    quick_gelu = from_torch(lambda x: x * torch.sigmoid(1.702 * x))
    swiglu = from_torch(lambda gate, value: functional.silu(gate) * value)
    inputs = [s.uniform(dt, sizes, -6, 6) for dt, sizes in types_and_sizes(FLOATS)]
    inputs += [values(dt, [0, -0.0, np.nan, np.inf, 1e-30, 200, 1e30, -1e30]) for dt in (BF16, F32, F64)]
    for x in inputs:
        s.check("Softplus", softplus, x, close=Close(4))
        s.check("LeakyRelu", leaky_relu, x, 0.1, close=Close(1))
        s.check("GeluQuick", quick_gelu, x, close=Close(8, scale=1))
        s.check("SwiGLU", swiglu, x, s.uniform(x.array.dtype, x.array.shape[-1:]), close=Close(8))
    s.check("LeakyRelu", leaky_relu, values(F32, [-0.6884, 1.6795]), 3, close=Close(1))
    integers = s.uniform(I32, (2,))
    for op, *more in (("Softplus",), ("GeluQuick",), ("LeakyRelu", 0.1), ("SwiGLU", integers)):
        s.fails(str(op), "ErrDType", integers, *more)


def joined(real: Array, imaginary: Array) -> Array:
    """Multiplying by 1j would spread NaN from one part to the other."""
    z = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), C128 if real.dtype == F64 else C64)
    z.real, z.imag = real.astype(F64), imaginary.astype(F64)
    return z


def complex_parts(s: Suite) -> None:
    for dt, sizes in types_and_sizes(FLOATS):
        s.check("Complex", joined, s.uniform(dt, sizes), s.uniform(dt, sizes[-1:]))
    s.check("Complex", joined, Input(special_values(F32)[:, None]), Input(special_values(F32)))
    s.fails("Complex", "ErrDType", s.uniform(I32, (2,)), s.uniform(I32, (2,)))
    s.fails("Complex", "ErrDType", s.uniform(F32, (2,)), s.uniform(F64, (2,)))
    for op, function in (("Real", np.real), ("Imag", np.imag), ("Conj", np.conj)):
        for dt, sizes in (*types_and_sizes(COMPLEX), *((dt, (3,)) for dt in NUMBERS)):
            s.check(op, wide(function), s.uniform(dt, sizes))
        s.check(op, function, values(C64, [complex(-0.0, 0.0), complex(np.inf, -0.0), complex(1, np.nan)]))


def round_away(x: Array) -> Array:
    if x.dtype != F64:
        return x
    fraction, whole = np.modf(x)
    return np.where(np.abs(fraction) >= 0.5, whole + np.sign(x), whole)


def classes_and_rounding(s: Suite) -> None:
    for dt, sizes in types_and_sizes(REALS):
        s.check("RoundAway", wide(round_away), s.uniform(dt, sizes))
    ties = [0.5, -0.5, 2.5, -0.25, 0.49999997, 0.49999999999999994, 2**23 - 0.5, 2**23 + 1, 2**52 - 0.5, np.inf, np.nan]
    for dt in FLOATS:
        s.check("RoundAway", wide(round_away), values(dt, ties))
    for dt in ALL:
        s.check("IsInf", wide(np.isinf), Input(special_values(dt)))
    s.check("IsInf", np.isinf, values(C64, [complex(1, np.inf), complex(-np.inf, np.nan), complex(np.nan, 0)]))


def whole_range(s: Suite) -> None:
    """Random bits reach the long paths of generated code, beside lanes that do not need them."""
    for op, function in (("Sin", np.sin), ("Cos", np.cos), ("Tan", np.tan)):
        s.check(op, function, s.any_bits(F64, (300,)), close=Close(4))
    s.check("Atan2", np.arctan2, s.any_bits(F64, (99,)), s.any_bits(F64, (99,)), close=Close(4))
    s.check("Pow", np.power, s.uniform(F64, (99,), 0.6, 1.5), s.uniform(F64, (99,), -1000, 1000), close=Close(4))
    s.check("Pow", np.power, s.uniform(F64, (99,), 0.99, 1.01), s.uniform(F64, (99,), -6e4, 6e4), close=Close(4))
    s.check("Pow", np.power, s.any_bits(F64, (99,)), s.uniform(F64, (99,), -1, 1), close=Close(4))
    for dt in (F32, F64):
        s.check("Pow", wide(np.power), values(dt, np.arange(-15, 16)[:, None]), values(dt, np.arange(7)))
    divisions(s)
    double_rounding(s)


def divisions(s: Suite) -> None:
    for op, function in (("Rem", np.fmod), ("Mod", np.mod), ("FloorDiv", np.floor_divide)):
        for dt in (F16, BF16, F32, F64):
            s.check(op, wide(function), s.any_bits(dt, (17, 1)), s.any_bits(dt, (19,)))
        for dt in (I32, U32, I64, U64):
            bits = 8 * dt.itemsize
            divisors = s.any_bits(dt, (bits,)).array >> np.arange(bits, dtype=dt) | dt.type(1)
            s.check(op, function, s.any_bits(dt, (40, 1)), Input(divisors))
            s.check(op, function, Input(divisors[:, None]), Input(divisors[::-3].copy()))


def double_rounding(s: Suite) -> None:
    near_ties = [sign * (2**30 + 2**22 * odd + nudge) for sign in (1, -1) for odd in (1, 3) for nudge in (-1, 0, 1)]
    for dt in (I32, I64, F64):
        s.check("Cast", lambda x, to: narrow(x, to), values(dt, near_ties), BF16)
