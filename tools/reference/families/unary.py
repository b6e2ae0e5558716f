"""Functions of one argument, and the activations that work element by element."""

import numpy as np
import torch
from suite.cases import Close, Suite
from suite.dtypes import (
    ALL,
    BITWISE,
    BOOL,
    COMPLEX,
    F32,
    F64,
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    REALS,
    Array,
    DType,
    special_values,
)
from suite.inputs import Input, values
from suite.references import Reference, from_torch, wide
from suite.sweeps import types_and_sizes
from torch.nn import functional


def sign(x: Array) -> Array:
    """NumPy's sign loses that of -0."""
    return np.where(x == 0, x, np.sign(x))


def relu(x: Array) -> Array:
    """-0 is less than +0."""
    return np.where(x <= 0, np.zeros_like(x), x)


EXACT: dict[str, tuple[Reference, list[DType]]] = {
    "Neg": (np.negative, NUMBERS),
    "Abs": (np.abs, REALS),
    "Sign": (sign, REALS),
    "Floor": (np.floor, REALS),
    "Ceil": (np.ceil, REALS),
    "Trunc": (np.trunc, REALS),
    "Round": (np.round, REALS),
    "Relu": (relu, REALS),
    "Not": (np.invert, BITWISE),
    "IsNaN": (np.isnan, ALL),
    "IsFinite": (np.isfinite, ALL),
}

# Each has the range of its random inputs.
ROUNDED: dict[str, tuple[Reference, list[DType], tuple[float, float]]] = {
    "Sqrt": (wide(np.sqrt), INEXACT, (-1, 20)),
    "Rsqrt": (from_torch(torch.rsqrt), INEXACT, (-1, 20)),
    "Exp": (wide(np.exp), INEXACT, (-12, 12)),
    "Expm1": (wide(np.expm1), INEXACT, (-3, 3)),
    "Log": (wide(np.log), INEXACT, (-1, 20)),
    "Log1p": (wide(np.log1p), INEXACT, (-1.2, 3)),
    "Tanh": (wide(np.tanh), INEXACT, (-5, 5)),
    "Sigmoid": (from_torch(torch.sigmoid), INEXACT, (-12, 12)),
    "Erf": (from_torch(torch.erf), FLOATS, (-4, 4)),
    "Sin": (wide(np.sin), INEXACT, (-10, 10)),
    "Cos": (wide(np.cos), INEXACT, (-10, 10)),
}

ACTIVATIONS: dict[str, Reference] = {
    "Gelu": from_torch(functional.gelu),
    "GeluTanh": from_torch(lambda x: functional.gelu(x, approximate="tanh")),
    "Silu": from_torch(functional.silu),
}


def build(s: Suite) -> None:
    exact(s)
    rounded(s)
    activations(s)
    for op, reference in (("Abs", np.abs), ("Sign", np.sign)):
        for dt in COMPLEX:
            for x in (s.uniform(dt, (2, 9)), Input(special_values(dt))):
                s.check(op, wide(reference), x, close=Close(4))
    for op, dt in (("Neg", BOOL), ("Not", F32), ("Floor", COMPLEX[0]), ("Relu", COMPLEX[0])):
        s.fails(op, "ErrDType", s.uniform(dt, (2,)))
    for op in (*ROUNDED, *ACTIVATIONS):
        s.fails(op, "ErrDType", s.uniform(INTEGERS[3], (2,)))


def exact(s: Suite) -> None:
    ties = [0.5, 1.5, -0.5, -2.5, 0.49999997, -0.25, 2.0**23 - 0.5, 2.0**23 + 1, -3e9, 2.0**52 - 0.5, 2.0**63]
    for op, (function, dtypes) in EXACT.items():
        for dt, sizes in types_and_sizes(dtypes):
            s.check(op, wide(function), s.uniform(dt, sizes))
        for dt in dtypes:
            s.check(op, wide(function), Input(special_values(dt)))
        for dt in (F32, F64) if F32 in dtypes else ():
            s.check(op, wide(function), values(dt, ties))
            s.check(op, wide(function), s.any_bits(dt, (17,)))
    for op, function in (("IsNaN", np.isnan), ("IsFinite", np.isfinite)):
        for dt in COMPLEX:
            s.check(op, function, values(dt, [1, complex(0, np.nan), complex(np.nan, 0), complex(1, np.inf)]))


def closeness(dt: DType) -> Close:
    return Close(16, scale=1) if dt in COMPLEX else Close(4)


def rounded(s: Suite) -> None:
    for op, (reference, dtypes, (low, high)) in ROUNDED.items():
        for dt, sizes in types_and_sizes(dtypes):
            s.check(op, reference, s.uniform(dt, sizes, low, high), close=closeness(dt))
        for dt in FLOATS:
            s.check(op, reference, Input(special_values(dt)), close=closeness(dt))
            s.check(op, reference, values(dt, [0.0, -0.0, np.inf, -np.inf, np.nan]))
    for dt in COMPLEX:
        for op, function in (("Expm1", torch.expm1), ("Log1p", torch.log1p)):
            s.check(op, from_torch(function), s.uniform(dt, (5,), -1e-9, 1e-9), close=Close(4))
    s.check("Exp", wide(np.exp), values(F32, [88.72, 88.73, -87.4, -100, -103.9, -104.1]), close=Close(4))
    s.check("Exp", wide(np.exp), values(F64, [709.78, 709.79, -708.5, -730, -745.1, -745.2]), close=Close(4))


def activations(s: Suite) -> None:
    # 1 + erf and 1 + tanh cancel on the left, in PyTorch too, so the error there is absolute.
    close = Close(8, scale=1)
    for op, reference in ACTIVATIONS.items():
        for dt, sizes in types_and_sizes(FLOATS):
            s.check(op, reference, s.uniform(dt, sizes, -6, 6), close=close)
        for dt in FLOATS:
            s.check(op, reference, values(dt, [0, -0.0, np.nan, 1e-30, 20, -20, 200, -200, 1e30, -1e30]), close=close)
