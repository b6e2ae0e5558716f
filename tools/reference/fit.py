"""Print coefficients.go: minimax polynomials for the vectorised functions.

Usage: python tools/reference/fit.py | gofmt > internal/codegen/vecmath/coefficients.go
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpmath import mp

mp.dps = 60
Function = Callable[[Any], Any]


@dataclass
class Fit:
    """A polynomial that keeps weight * (polynomial - target) small on an interval."""

    name: str
    meaning: str
    target: Function
    weight: Function
    low: float
    high: float
    degree: int


def alternating_peaks(errors: list[Any], count: int) -> list[int]:
    peaks: list[int] = []
    for i, error in enumerate(errors):
        if not peaks or (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(fit: Fit, points: int = 600) -> tuple[list[Any], Any]:
    """Return the coefficients, the highest power first, and the greatest error."""
    half = (mp.mpf(fit.high) - fit.low) / 2
    xs = [fit.low + half * (1 - mp.cos(mp.pi * (i + 0.5) / points)) for i in range(points)]
    targets, weights = [fit.target(x) for x in xs], [fit.weight(x) for x in xs]
    count = fit.degree + 2
    chosen = [int((i + 0.5) * points / count) for i in range(count)]
    for _ in range(25):
        rows = [
            [xs[i] ** power for power in range(fit.degree, -1, -1)] + [(-1) ** k / weights[i]]
            for k, i in enumerate(chosen)
        ]
        coefficients = list(mp.lu_solve(rows, [targets[i] for i in chosen]))[:-1]
        errors = [w * (mp.polyval(coefficients, x) - t) for x, t, w in zip(xs, targets, weights, strict=True)]
        chosen, previous = alternating_peaks(errors, count), chosen
        if chosen == previous:
            break
    return coefficients, max(abs(error) for error in errors)


def expm1_fit(name: str, degree: int) -> Fit:
    return Fit(
        name, "(e^x - 1 - x) / x²", lambda x: (mp.expm1(x) - x) / x**2, lambda x: abs(x**2 / mp.expm1(x)),
        -0.3467, 0.3467, degree,
    )  # fmt: skip


def log_fit(name: str, degree: int) -> Fit:
    return Fit(
        name, "(2 atanh(s)/s - 2) / x, where x is s²", lambda x: (2 * mp.atanh(mp.sqrt(x)) / mp.sqrt(x) - 2) / x,
        lambda x: x / 2, 0, 0.02944, degree,
    )  # fmt: skip


def erf_fit(name: str, high: float, degree: int) -> Fit:
    return Fit(
        name, "log(1 - erf(x)) / x", lambda x: mp.log(mp.erfc(x)) / x, lambda x: x * mp.erfc(x) / mp.erf(x),
        0, high, degree,
    )  # fmt: skip


def atan_fit(name: str, degree: int) -> Fit:
    return Fit(
        name, "(atan(s)/s - 1) / x, where x is s²", lambda x: (mp.atan(mp.sqrt(x)) / mp.sqrt(x) - 1) / x,
        lambda x: x, 0, 1, degree,
    )  # fmt: skip


def sin_fit(name: str, degree: int) -> Fit:
    return Fit(name, "(sin(s)/s - 1) / x, where x is s²", lambda x: (mp.sinc(mp.sqrt(x)) - 1) / x, abs, 0, 0.7, degree)


def cos_fit(name: str, degree: int) -> Fit:
    return Fit(name, "(cos(s) - 1) / x, where x is s²", lambda x: (mp.cos(mp.sqrt(x)) - 1) / x, abs, 0, 0.7, degree)


def atanh_fit(name: str, degree: int) -> Fit:
    return Fit(
        name, "(atanh(s)/s - 1 - x/3) / x², where x is s²",
        lambda x: (mp.atanh(mp.sqrt(x)) / mp.sqrt(x) - 1 - x / 3) / x**2, lambda x: x**2, 0, 0.02944, degree,
    )  # fmt: skip


FITS = [
    Fit("exp2F32", "(2^x - 1) / x", lambda x: (2**x - 1) / x, lambda x: abs(x) / 2**x, -0.5, 0.5, 4),
    expm1_fit("expm1F32", 4),
    expm1_fit("expm1F64", 10),
    log_fit("logF32", 2),
    log_fit("logF64", 6),
    erf_fit("erfF32", 4, 7),
    erf_fit("erfF64", 6, 21),
    Fit(
        "normalTailF32", "(log2(Φ(-x)) + 1) / x", lambda x: (mp.log(mp.ncdf(-x), 2) + 1) / x,
        lambda x: x * mp.ncdf(-x) ** 0.6, 0, 6, 7,
    ),
    sin_fit("sinF32", 2),
    sin_fit("sinF64", 5),
    cos_fit("cosF32", 3),
    cos_fit("cosF64", 6),
    atanh_fit("atanhF32", 2),
    atanh_fit("atanhF64", 6),
    atan_fit("atanF32", 7),
    atan_fit("atanF64", 19),
]  # fmt: skip


def print_pieces(name: str, meaning: str, value: Any, count: int) -> None:
    for suffix, bits in (("F32", 24), ("F64", 53)):
        pieces, rest = [], value
        for _ in range(count):
            with mp.workprec(bits):
                pieces.append(float(rest * 1))
            rest -= pieces[-1]
        print(f"\n// {name}{suffix} adds up to {meaning}.")
        print(f"var {name}{suffix} = [...]float64{{{', '.join(map(repr, pieces))}}}")


def print_two_over_pi(words: int = 19) -> None:
    with mp.workprec(64 * words + 64):
        bits = int(mp.ldexp(2 / mp.pi, 64 * words))
    print("\n// twoOverPi is the bits of 2/π after the point.\nvar twoOverPi = [...]uint64{")
    for word in reversed(range(words)):
        print(f"\t0x{bits >> 64 * word & 2**64 - 1:016X},")
    print("}")


def main() -> None:
    print("// Code generated by fit.py. DO NOT EDIT.\n\npackage vecmath")
    for fit in FITS:
        coefficients, error = remez(fit)
        print(f"\n// {fit.name} is {fit.meaning} on [{fit.low}, {fit.high}]. Its weighted error is {float(error):.1e}.")
        print(f"var {fit.name} = polynomial{{")
        for coefficient in coefficients:
            print(f"\t{float(coefficient)!r},")
        print("}")
    print_pieces("halfPi", "π/2", mp.pi / 2, 3)
    print_pieces("third", "1/3", mp.mpf(1) / 3, 2)
    print_two_over_pi()


if __name__ == "__main__":
    main()
