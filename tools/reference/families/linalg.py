"""Package linalg's direct methods, with their first and second derivatives, from PyTorch."""

import itertools
import math
from typing import Any

import numpy as np
import torch
from suite.cases import Close, Suite
from suite.dtypes import F16, F32, F64, I32, Array, DType
from suite.inputs import Input, Sizes, values
from suite.references import Reference, from_torch
from torch import Tensor

FUNCTIONS: dict[str, Reference] = {
    "Solve": torch.linalg.solve,
    "Inverse": torch.linalg.inv,
    "Det": torch.linalg.det,
    "LogDet": torch.linalg.slogdet,
    "QR": torch.linalg.qr,
    "LU": torch.linalg.lu,
    "Exp": torch.linalg.matrix_exp,
    # A factor by itself gets a tolerance for its own magnitude.
    "Q": lambda a: torch.linalg.qr(a)[0],
    "R": lambda a: torch.linalg.qr(a)[1],
    "L": lambda a: torch.linalg.lu(a)[1],
    "U": lambda a: torch.linalg.lu(a)[2],
}
SQUARE = ("Inverse", "Det", "LogDet", "Exp")
ULPS = 16
RANDOM = np.random.default_rng(1)


def conditioned(sizes: Sizes, condition: float = 2) -> Array:
    """Matrices whose singular values spread evenly about 1, on a logarithmic scale."""
    u, s, vt = np.linalg.svd(RANDOM.normal(size=sizes), full_matrices=False)
    # The factors are rounded and multiplied without BLAS, so that every machine makes the same bits.
    u, vt = (np.round(factor * 2.0**20) / 2.0**20 for factor in (u, vt))
    a, count = np.zeros(sizes), s.shape[-1]
    for k in range(count):
        a += u[..., :, k, None] * vt[..., None, k, :] * condition ** (0.5 - k / max(count - 1, 1))
    return a


def add(s: Suite, op: str, f: Reference, inputs: list[Input], ulps: float, names: str = "") -> None:
    results = from_torch(f)(*(x.array for x in inputs))
    parts = results if isinstance(results, list) else [results]
    scale = max(float(np.abs(part[np.isfinite(part)]).max(initial=0)) for part in parts)
    scale = float(f"{scale:.2g}")  # its last digits differ between machines
    s.check(op, from_torch(f), *inputs, close=Close(ulps, scale), names=names)


def check(s: Suite, op: str, dt: DType, *arrays: Any, ulps: float = ULPS) -> None:
    add(s, op, FUNCTIONS[op], [values(dt, array) for array in arrays], ulps)


def pattern(like: Tensor) -> Tensor:
    """Fixed weights from -1 to 1, as in linalg_test.go."""
    return (torch.arange(like.numel(), dtype=like.dtype).reshape(like.shape) * 5 + 3) % 17 / 8 - 1


def derivatives(s: Suite, op: str, dt: DType, *arrays: Any, f: Reference | None = None, order: int = 2) -> None:
    """The gradient of a weighted sum and its slope, or two ways to a Hessian's product and then its curvature."""

    def loss(*inputs: Tensor) -> Any:
        results = (f or FUNCTIONS[op])(*inputs)
        return sum((x * pattern(x)).sum() for x in (results if isinstance(results, tuple) else [results]))

    def reference(*inputs: Tensor) -> list[Any]:
        along = tuple(pattern(x) for x in inputs)
        first = torch.autograd.functional.vjp(loss, inputs)[1]
        last = first if order == 1 else torch.autograd.functional.vhp(loss, inputs, along)[1]
        return [*(last * order), sum((x * d).sum() for x, d in zip(last, along, strict=True))]

    add(s, op + "'" * order, reference, [values(dt, array) for array in arrays], 4 * ULPS)


def leibniz(a: Tensor) -> Any:
    """The determinant as a polynomial. PyTorch's own has no true second derivative at a singular matrix."""
    n = a.shape[-1]
    return sum(
        round(np.linalg.det(np.eye(n)[list(order)])) * math.prod(a[..., i, j] for i, j in enumerate(order))
        for order in itertools.permutations(range(n))
    )


def shapes(s: Suite) -> None:
    for turn, sizes in enumerate([(1, 1), (9, 3, 3), (2, 1, 8, 8), (35, 35), (0, 0), (2, 0, 0), (0, 3, 3)]):
        for number, op in enumerate(SQUARE):
            check(s, op, (F32, F64)[(turn + number) % 2], conditioned(sizes))
    for turn, sizes in enumerate(
        [(1, 1), (9, 4, 4), (2, 7, 3), (2, 3, 7), (40, 9), (9, 40), (3, 0), (0, 3), (0, 2, 3)]
    ):
        check(s, "QR", (F32, F64)[turn % 2], conditioned(sizes))
        check(s, "LU", (F64, F32)[turn % 2], conditioned(sizes))
    for sizes in [(70, 67), (3, 140)]:  # devices halve these
        check(s, "QR", F32, conditioned(sizes))
        check(s, "LU", F32, conditioned(sizes))
    systems = [((3, 3), (3,)), ((2, 1, 4, 4), (3, 4, 2)), ((3, 3), (3, 40)), ((34, 34), (2, 34, 2)), ((67, 67), (67,))]
    for turn, (left, right) in enumerate([*systems, ((3, 3), (3, 0)), ((0, 0), (0, 2)), ((0, 2, 2), (2, 1))]):
        check(s, "Solve", (F32, F64)[turn % 2], conditioned(left), RANDOM.normal(size=right))
    a, b = values(F32, conditioned((2, 3, 3))), values(F32, RANDOM.normal(size=(4, 2, 3, 1)))
    named = [a.named("head row column"), b.named("item head row side")]
    add(s, "Solve", torch.linalg.solve, named, ULPS, "item head row side")
    add(s, "Det", torch.linalg.det, named[:1], ULPS, "head")


def hard(s: Suite) -> None:
    for dt, condition, exponent, n in ((F32, 1e4, 120, 5), (F64, 1e11, 1015, 5), (F32, 1e3, 120, 33)):
        ill, b = conditioned((n, n), condition), RANDOM.normal(size=(n, 1))
        check(s, "Solve", dt, ill, b, ulps=2 * condition)
        for op in ("Inverse", "Det", "LogDet"):
            check(s, op, dt, ill, ulps=2 * condition)
        check(s, "R", dt, ill)
        for scale in (2.0**exponent, 2.0 ** (20 - exponent)):
            a = conditioned((n, n)) * scale
            check(s, "Solve", dt, a, b * scale)
            for op in ("Inverse", "LogDet", "Q", "R", "L", "U")[: 6 if n < 32 else 4]:
                check(s, op, dt, a)
    check(s, "Det", F32, np.diag([1e30, 1e30, 1e-30, -1e-30]))
    check(s, "Det", F32, [np.eye(3) * 1e30, np.eye(3) * 1e-30])
    short = [[[1, 2, 3], [2, 4, 6], [4, 0, 2]], [[0, 1, 2], [0, 2, 1], [0, 4, 4]], np.zeros((3, 3))]
    for op in ("Det", "LogDet", "LU"):
        check(s, op, F32, short)
    check(s, "QR", F32, short[1:])
    turn = np.array([[0, 1], [-1, 0]])
    check(s, "Exp", F64, [turn * 20, turn * 1e-9, [[0, 30], [0, 0]], [[-40, 3], [0, -1]], turn * 0], ulps=4 * ULPS)
    check(s, "Exp", F32, [[-1e30, 1], [0, -1e29]])


def gradients(s: Suite) -> None:
    for order, dt in ((1, F32), (2, F64)):
        derivatives(s, "Solve", dt, conditioned((2, 4, 4)), RANDOM.normal(size=(4, 3)), order=order)
        for op in SQUARE:
            derivatives(s, op, dt, conditioned((2, 3, 3)), order=order)
        # What matters for a wide matrix is the condition of its leading square.
        wide = np.hstack([conditioned((3, 3)), conditioned((3, 2))])
        for op, a in itertools.product(("QR", "LU"), (conditioned((2, 5, 3)), wide)):
            derivatives(s, op, dt, a, order=order)
        by_rank = [RANDOM.integers(-2, 3, (4, rank)) @ RANDOM.integers(-2, 3, (rank, 4)) for rank in range(5)]
        derivatives(s, "Det", dt, [*by_rank, np.eye(4, k=1)], f=leibniz, order=order)
    derivatives(s, "LU", F64, conditioned((4, 4)))
    derivatives(s, "Det", F64, [np.zeros((2, 2)), [[1, 2], [2, 4]]], f=leibniz)
    derivatives(s, "Det", F32, conditioned((2, 2)) * 1e-25, order=1)
    derivatives(s, "Solve", F64, conditioned((33, 33)), RANDOM.normal(size=33), order=1)


def build(s: Suite) -> None:
    shapes(s)
    hard(s)
    gradients(s)
    for singular in ([[1, 2], [2, 4]], [[[1]], [[0]]], np.diag(np.arange(40))):
        a = values(F32, singular)
        s.fails("Inverse", "ErrValue", a)
        s.fails("Solve", "ErrValue", a, values(F32, np.ones(a.array.shape[-1])))
    for op in (*SQUARE, "QR", "LU"):
        s.fails(op, "ErrShape", s.uniform(F32, (2, 3) if op in SQUARE else (3,)))
        s.fails(op, "ErrDType", s.uniform(F16 if op in SQUARE else I32, (2, 2)))
    for left, right in (((2, 2), (3,)), ((2, 2), ()), ((2, 2, 2), (3, 2, 1)), ((3, 2), (3,))):
        s.fails("Solve", "ErrShape", s.uniform(F32, left), s.uniform(F32, right))
    s.fails("Solve", "ErrDType", s.uniform(F32, (2, 2)), s.uniform(F64, (2,)))
