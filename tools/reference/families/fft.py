"""FFT, IFFT, RFFT and IRFFT."""

import math
from typing import Any

import numpy as np
from suite.cases import Close, Suite
from suite.dtypes import BF16, C64, C128, F16, F32, F64, I32, Array
from suite.inputs import Sizes, values

# Every radix, products of them, and primes too large to be one.
LENGTHS = (1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 16, 17, 30, 37, 64, 91)
# The usual frames of a spectrogram, and both sides of the length at which a row is split into columns.
LONG_LENGTHS = (400, 512, 1009, 4096, 4099, 6006, 10_000, 1 << 14, 20_011)
SAMPLED = 23


def reference(name: str) -> Any:
    def transform(x: Array, *args: Any) -> Any:
        axes = list(args[1:] if name == "IRFFT" else args) or [-1]
        sizes = [x.shape[axis] for axis in axes]
        precise = x.dtype in (F64, C128)
        if name == "IRFFT":
            return np.fft.irfftn(x.astype(C128), [*sizes[:-1], args[0]], axes).astype(F64 if precise else F32)
        function = {"FFT": np.fft.fftn, "IFFT": np.fft.ifftn, "RFFT": np.fft.rfftn}[name]
        return function(x.astype(F64 if name == "RFFT" else C128), sizes, axes).astype(C128 if precise else C64)

    return transform


def sampled(name: str) -> Any:
    """Keep a few terms, each of which depends on the whole input."""

    def transform(x: Array, *args: Any) -> Any:
        y = reference(name)(x, *args)
        return y[..., :: y.shape[-1] // SAMPLED + 1]

    return transform


def all_four(s: Suite, real: Any, sizes: Sizes, *axes: int, sample: bool = False) -> None:
    spectral = C128 if real == F64 else C64
    halved = axes[-1] if axes else -1
    terms = math.prod(sizes[axis] for axis in axes or (-1,))
    half = list(sizes)
    half[halved] = sizes[halved] // 2 + 1
    for name, x, args in (
        ("FFT", s.uniform(spectral, sizes, -1, 1), axes),
        ("IFFT", s.uniform(spectral, sizes, -1, 1), axes),
        ("RFFT", s.uniform(real, sizes, -1, 1), axes),
        ("IRFFT", s.uniform(spectral, half, -1, 1), (sizes[halved], *axes)),
    ):
        close = Close(16, terms ** (-0.5 if name.startswith("I") else 0.5))
        if sample:
            s.check("Sampled" + name, sampled(name), x, *args, close=close)
        else:
            s.check(name, reference(name), x, *args, close=close)


def spoilt(name: str) -> Any:
    """A line that holds a NaN or an infinity gives NaN throughout. Which terms NumPy spares depends on its method."""

    def transform(x: Array, *args: Any) -> Any:
        y = sampled(name)(np.where(np.isfinite(x), x, 0), *args)
        y[~np.isfinite(x).all(-1)] = np.nan if name == "IRFFT" else complex(np.nan, np.nan)
        return y

    return transform


def not_finite(s: Suite) -> None:
    for real, n in ((F32, 4), (F64, 6), (F32, 37), (F32, 512), (F64, 4099)):
        spectral = C128 if real == F64 else C64
        for name in ("FFT", "IFFT", "RFFT", "IRFFT"):
            terms, args = (n // 2 + 1, [n]) if name == "IRFFT" else (n, [])
            last = np.nan if name == "RFFT" else complex(1, -np.inf)
            x = s.uniform(real if name == "RFFT" else spectral, (3, terms), -1, 1)
            x = x.patched({0: np.inf, 2 * terms + 1: last})
            close = Close(16, n ** (-0.5 if name.startswith("I") else 0.5))
            s.check("Sampled" + name, spoilt(name), x, *args, close=close)


def build(s: Suite) -> None:
    for turn, n in enumerate(LENGTHS):
        all_four(s, F32, (n,))
        all_four(s, F64 if turn % 2 else F32, (3 if n > 16 else 19, n))
    for turn, n in enumerate(LONG_LENGTHS):
        all_four(s, F64 if turn % 3 == 2 else F32, (17 if n < 1000 else 1 + turn % 2, n), sample=True)
    all_four(s, F32, (6, 17), 0)
    all_four(s, F32, (5, 2, 6), 2, 0)
    all_four(s, F64, (3, 4, 5), 0, 1, 2)
    all_four(s, F32, (2, 1, 2, 1, 3, 1, 2, 2), 4)
    all_four(s, F32, (0, 4))
    for dt in (F16, BF16, F32, F64):
        for name in ("FFT", "IFFT", "RFFT"):
            s.check(name, reference(name), s.uniform(dt, (2, 12), -1, 1), close=Close(16, 4))
    x = s.uniform(F32, (8, 3), -1, 1).named("time chan")
    s.check("RFFT", lambda x, _: reference("RFFT")(x, 0), x, "time", names="time chan", close=Close(16, 4))
    s.check("IRFFT", reference("IRFFT"), values(C64, [4 + 1e30j, 0, 8 - 1e30j]), 4)
    not_finite(s)
    s.fails("FFT", "ErrShape", s.uniform(C64, ()))
    s.fails("FFT", "ErrShape", s.uniform(C64, (2, 0)))
    s.fails("IFFT", "ErrShape", s.uniform(C64, (2, 2)), 1, -1)
    s.fails("FFT", "ErrDType", s.uniform(I32, (2,)))
    s.fails("RFFT", "ErrDType", s.uniform(C64, (2,)))
    s.fails("IRFFT", "ErrShape", s.uniform(C64, (3,)), 6)
    s.fails("IRFFT", "ErrShape", s.uniform(C64, (1,)), 0)
