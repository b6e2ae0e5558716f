"""The error and gamma functions' relatives, and their first two derivatives, from mpmath."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mpmath import mp
from suite.cases import Close, Suite
from suite.dtypes import BF16, F16, F32, F64, I32, Array, DType
from suite.inputs import values
from suite.references import Reference, from_torch, wide

Exact = Callable[[Any], Any]


def mills(x: Any) -> Any:
    return mp.npdf(x) / mp.ncdf(x)


def polygamma(order: int) -> Exact:
    def reflected(x: Any) -> Any:
        if x > 0:
            return mp.psi(order, x)
        cotangent, pole = mp.cospi(x) / mp.sinpi(x), (mp.pi / mp.sinpi(x)) ** 2
        return (-1) ** order * mp.psi(order, 1 - x) + [-mp.pi * cotangent, pole, -2 * mp.pi * cotangent * pole][order]

    return reflected


# Each function, and its first two derivatives.
EXACT: dict[str, list[Exact]] = {
    "Erfc": [
        mp.erfc,
        lambda x: -2 / mp.sqrt(mp.pi) * mp.exp(-x * x),
        lambda x: 4 * x / mp.sqrt(mp.pi) * mp.exp(-x * x),
    ],
    "ErfInv": [
        mp.erfinv,
        lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(mp.erfinv(x) ** 2),
        lambda x: mp.pi / 2 * mp.erfinv(x) * mp.exp(2 * mp.erfinv(x) ** 2),
    ],
    "NormalLogCDF": [
        lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)),
        mills,
        lambda x: -mills(x) * (x + mills(x)),
    ],
    "Lgamma": [lambda x: mp.loggamma(x).real, polygamma(0), polygamma(1)],
    "Digamma": [polygamma(0), polygamma(1), polygamma(2)],
}

TORCH: dict[str, Reference] = {
    "Erfc": torch.erfc,
    "ErfInv": torch.erfinv,
    "NormalLogCDF": torch.special.log_ndtr,
    "Lgamma": torch.lgamma,
    "Digamma": torch.digamma,
}


def exactly(*functions: Exact) -> Reference:
    def each(x: Array) -> list[Array]:
        with mp.workdps(60):
            return [np.array([float(f(mp.mpf(float(v)))) for v in x]) for f in functions]

    return wide(each)


def around(centre: float, dt: DType) -> Array:
    """Return points on both sides, from far away down to the nearest that the type has."""
    distances = np.geomspace(np.finfo(dt).eps * abs(centre), 0.3, 16)
    return np.concatenate([centre - distances, centre + distances])


def domains(dt: DType) -> dict[str, Array]:
    """Return the arguments at which each function's relative error is small, and its result is normal."""
    tiny, huge, end = (1e-36, 1e36, 9) if dt == F32 else (1e-300, 1e300, 26)
    small, signs = np.geomspace(tiny, 0.1, 24), np.resize([1, -1], 24)
    positive = np.concatenate([np.linspace(0.02, 12, 199), small, np.geomspace(12, huge, 40)])
    edge = 1 - np.geomspace(np.finfo(dt).epsneg, 0.1, 96)
    tails = [-np.geomspace(9, huge**0.5, 40), np.linspace(-9, end * 1.4, 199)]
    return {
        "Erfc": np.concatenate([np.linspace(-6, end, 199), small * signs]),
        "ErfInv": np.concatenate([np.linspace(-0.99, 0.99, 100), small * signs, edge, -edge[::4]]),
        "NormalLogCDF": np.concatenate([*tails, small * signs]),
        "Lgamma": np.concatenate([positive, around(1, dt), around(2, dt), -small, around(-1, dt)]),
        "Digamma": np.concatenate([positive, around(1.4616321449683623, dt), -small, around(-1, dt)]),
    }


def build(s: Suite) -> None:
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan]
    for dt in (F32, F64):
        for name, x in domains(dt).items():
            s.check(name, exactly(EXACT[name][0]), values(dt, x), close=Close(4))
            # ErfInv's slope is e^y², which magnifies the rounding of y.
            moderate = values(dt, x[(abs(x) > 1e-8) & (abs(x) < 1e8)])
            close = Close(128 if name == "ErfInv" else 32)
            s.check(name + "Derivatives", exactly(*EXACT[name][1:]), moderate, close=close)
        # Between the negative integers both cross zero, where the terms of the reflection formula cancel.
        negative = values(dt, np.concatenate([np.linspace(-12.01, -0.1, 150), around(-7, dt), [-1000.3, -65536.5]]))
        s.check("Lgamma", exactly(EXACT["Lgamma"][0]), negative, close=Close(4, 2))
        s.check("Digamma", exactly(EXACT["Digamma"][0]), negative, close=Close(4, 2))
        s.check("LgammaDerivatives", exactly(*EXACT["Lgamma"][1:]), negative, close=Close(8, 1))
        s.check("DigammaDerivatives", exactly(*EXACT["Digamma"][1:]), negative, close=Close(32, 4))

        greatest = np.finfo(dt).max
        for name, more in {
            "Erfc": [50, -50, greatest, -greatest],
            "ErfInv": [1, -1, 1.5, -greatest],
            "NormalLogCDF": [50, greatest, -greatest],
            "Lgamma": [1, 2, -1, -2, -1e20, greatest, -greatest],
            "Digamma": [-1, -2, -1e20, greatest],
        }.items():
            s.check(name, from_torch(TORCH[name]), values(dt, edges + more), close=Close(4))
    for name, f in TORCH.items():
        for dt in (F16, BF16, F32):
            s.check(name, from_torch(f), s.uniform(dt, (3, 7), 0.1, 0.9).named("a b"), close=Close(4), names="a b")
        s.check(name, from_torch(f), s.uniform(F32, (0, 3)))
        s.fails(name, "ErrDType", s.whole(I32, (3,)))
