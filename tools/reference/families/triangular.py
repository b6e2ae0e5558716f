"""Cholesky and TriangularSolve."""

import itertools
from typing import Any

import numpy as np
from suite.cases import Close, Suite
from suite.dtypes import BF16, C64, C128, F16, F32, F64, I32, Array
from suite.inputs import values
from suite.references import wide

CLOSE = Close(16, 1)
OPTIONS = ("Upper", "UnitDiagonal", "Right", "Transpose", "Conjugate")
Options = dict[str, bool]


def dominant(x: Array) -> Any:
    """Make any matrices positive definite and well conditioned, as triangular_test.go does."""
    n = x.shape[-1]
    return np.where(np.eye(n, dtype=bool), np.array(4, x.dtype), x * np.array(2.0 ** -(n.bit_length() - 1), x.dtype))


@wide
def cholesky(a: Array, o: Options | None) -> Any:
    return np.linalg.cholesky(a, upper=bool(o))


@wide
def solve(a: Array, b: Array, options: Options | None) -> Any:
    upper, unit, right, transpose, conjugate = (bool(options and options.get(name)) for name in OPTIONS)
    a = np.triu(a) if upper else np.tril(a)
    a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a) if unit else a
    a = a.conj() if conjugate else a
    inverse = np.linalg.inv(a.mT if transpose else a)
    return b @ inverse if right else inverse @ b


def check_cholesky(s: Suite, dt: Any, batch: tuple[int, ...], n: int, upper: bool) -> None:
    step = n // 12 + 1
    o = {"Upper": True} if upper else None
    x = s.uniform(dt, (*batch, n, n), -1, 1)
    s.check("DominantCholesky", lambda x, o: cholesky(dominant(x), o)[..., ::step, ::step], x, o, close=CLOSE)


def check_solve(s: Suite, dt: Any, left: tuple[int, ...], right: tuple[int, ...], o: Options | None) -> None:
    a, b = s.uniform(dt, left, -1, 1), s.uniform(dt, right, -1, 1)
    s.check("DominantSolve", lambda a, b, o: solve(dominant(a), b, o), a, b, o, close=CLOSE)


def build(s: Suite) -> None:
    for dt, upper in itertools.product((F16, BF16, F32, F64, C64, C128), (False, True)):
        check_cholesky(s, dt, (2,), 5, upper)
        check_cholesky(s, dt, (), 37, upper)
        check_solve(s, dt, (35, 35), (35, 2), {"Upper": upper})
    for turn, n in enumerate((0, 1, 2, 32, 33, 64, 67, 130)):
        check_cholesky(s, F32, (2,) * (turn % 3), n, turn % 2 == 1)
        check_solve(s, F32, (2, n, n), (2, n, 3), {"Upper": turn % 2 == 0})
    check_cholesky(s, F32, (2, 1, 1, 2, 1, 1), 3, False)
    check_cholesky(s, F32, (0,), 3, False)
    for flags in itertools.product((False, True), repeat=len(OPTIONS)):
        o = dict(zip(OPTIONS, flags, strict=True))
        dt, n = (C64, 6) if o["Conjugate"] else (F32, 41)
        check_solve(s, dt, (n, n), (2, n) if o["Right"] else (n, 2), o)
    for left, right in (((3, 3), (3,)), ((2, 3, 3), (3, 67)), ((2, 1, 3, 3), (4, 3, 1)), ((3, 3), (3, 0))):
        check_solve(s, F32, left, right, None)
    check_solve(s, F32, (2, 3, 3), (3,), {"Right": True})
    unread(s)
    for bad in ([[1, 2], [2, 1]], [[0]], [[np.nan]]):
        s.fails("Cholesky", "ErrValue", values(F32, bad), None)
    s.fails("Cholesky", "ErrShape", s.uniform(F32, (2, 3)), None)
    s.fails("Cholesky", "ErrDType", s.uniform(I32, (2, 2)), None)
    s.fails("TriangularSolve", "ErrShape", s.uniform(F32, (2, 2)), s.uniform(F32, (3, 2)), None)
    s.fails("TriangularSolve", "ErrShape", s.uniform(F32, (2, 2, 2)), s.uniform(F32, (3, 2, 2)), None)
    s.fails("TriangularSolve", "ErrShape", s.uniform(F32, (1, 1)), s.uniform(F32, ()), None)
    s.fails("TriangularSolve", "ErrDType", s.uniform(F32, (2, 2)), s.uniform(F64, (2,)), None)


def unread(s: Suite) -> None:
    """What lies outside the triangle never reaches the result, even across blocks."""
    for n in (3, 40):
        a = np.where(np.tri(n, dtype=bool), np.eye(n) * 4, np.nan)
        s.check("Cholesky", lambda a, o: cholesky(np.tril(a), o), values(F32, a), None, close=CLOSE)
        np.fill_diagonal(a, np.nan)
        s.check("TriangularSolve", solve, values(F32, a), s.uniform(F32, (n,)), {"UnitDiagonal": True}, close=CLOSE)
