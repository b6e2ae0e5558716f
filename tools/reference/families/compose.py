"""What is composed of views, products and reductions: diagonals, stacks, Einsum, Rope and statistics."""

import functools
import warnings
from typing import Any

import numpy as np
from suite.cases import KEEP, Close, Shape, Suite
from suite.dtypes import ALL, BF16, BOOL, C64, F32, F64, FLOATS, I32, I64, INEXACT, NUMBERS, REALS, SIGNED, U8, Array
from suite.inputs import Sizes, values
from suite.references import totalled, wide
from suite.sweeps import types_and_axes


def build(s: Suite) -> None:
    for part in (diagonals, joins, products, einsums, ropes, statistics, reductions):
        part(s)


def diag(x: Array, offset: int) -> Array:
    rows = x.reshape(int(np.prod(x.shape[:-1])), x.shape[-1])
    side = x.shape[-1] + abs(offset)
    return np.array([np.diag(row, offset) for row in rows], x.dtype).reshape(*x.shape[:-1], side, side)


def diagonals(s: Suite) -> None:
    shapes: list[Sizes] = [(1, 1), (0, 3), (3, 0), (2, 9, 17), (33, 3), (2, 1, 2, 1, 1, 2, 3, 2)]
    cases = [(dt, (3, 5), turn % 5 - 2) for turn, dt in enumerate(ALL)]
    for dt, sizes, offset in [*cases, *((F32, sizes, offset) for sizes in shapes for offset in (0, 2, -1, 40, -40))]:
        x = s.uniform(dt, sizes)
        s.check("Triu", wide(np.triu), x, offset)
        s.check("Tril", wide(np.tril), x, offset)
        s.check("Diagonal", lambda x, rows, columns, k: np.diagonal(x, k, rows, columns), x, -1, 0, offset)
        if len(sizes) < 3 and abs(offset) < 3:
            s.check("Diag", diag, x, offset)
    s.check("Tril", wide(np.tril), values(F32, [[1, np.nan], [np.inf, 2]]), 0)
    s.check("Diag", diag, values(F32, [np.nan, -np.inf]).named("d"), 0, names="d _")
    s.fails("Triu", "ErrShape", s.uniform(F32, (3,)), 0)
    s.fails("Diag", "ErrShape", s.uniform(F32, ()), 0)
    s.fails("Diag", "ErrShape", s.uniform(F32, (1,) * 8), 0)
    s.fails("Diagonal", "ErrShape", s.uniform(F32, (3, 3)), 1, -1, 0)


def joins(s: Suite) -> None:
    def stack(axis: int, *parts: Array) -> Array:
        return np.stack(parts, axis)

    for turn, (dt, sizes, axis) in enumerate(types_and_axes(ALL)):
        x = s.uniform(dt, sizes)
        s.check("Roll", lambda x, axis, shift: np.roll(x, shift, axis), x, axis, turn * 7 % 45 - 22)
        if len(sizes) < 8 and turn % 2:
            s.check("Stack", stack, axis, x, s.uniform(dt, sizes), x)
        elif sizes[axis] < 10:
            s.check("Chunk", lambda x, axis, n: np.split(x, n, axis), x, axis, 3 if sizes[axis] % 3 == 0 else 1)
    x = s.uniform(F32, (2, 3))
    s.check("Stack", stack, 0, s.uniform(F32, ()), s.uniform(F32, ()))
    flipped = s.uniform(F32, (3, 2)).named("b a")
    s.check("Stack", lambda _, x, y: stack(1, x, y.T), "b", x.named("a b"), flipped, names="a _ b")
    s.check("Roll", lambda x, *_: x, s.uniform(F32, (0, 2)), 0, 3)
    vectors = (s.uniform(F32, (3,)).named("y"), s.uniform(I32, (17,)).named("x"), s.uniform(U8, ()))
    s.check("Meshgrid", lambda *v: np.meshgrid(*v, indexing="ij"), *vectors, names="y x _")
    s.check("BroadcastAlong", lambda x, *_: np.stack([x.T] * 5, 1), x, Shape(I32, (3, 5, 2)), 2, 0)
    s.fails("BroadcastAlong", "ErrShape", x, Shape(F32, (3, 5, 2)), 0, 2)
    s.fails("Stack", "ErrShape", 0, x, s.uniform(F32, (1, 3)))
    s.fails("Stack", "ErrDType", 0, x, s.uniform(F64, (2, 3)))
    s.fails("Chunk", "ErrShape", x, 1, 2)
    s.fails("Meshgrid", "ErrShape", x)


def products(s: Suite) -> None:
    for dt in NUMBERS:
        a, b = (s.uniform(dt, (n,), 1, 3) for n in (3, 17))
        s.check("Outer", wide(np.multiply.outer), a, b, close=Close(2, 9))
    for left, right in (((), ()), ((), (3,)), ((0,), (2,)), ((2, 1, 2, 3), (1, 2, 1, 2))):
        s.check("Outer", np.multiply.outer, s.uniform(F32, left), s.uniform(F32, right))
    a, b = s.whole(F32, (5, 2), 1, 9), s.whole(F32, (2, 9), 1, 9)
    s.check("Outer", lambda a, b: np.einsum("ib,bj->bij", a, b), a.named("i b"), b.named("b j"), names="b i j")
    s.fails("Outer", "ErrShape", a.named("b i"), b.named("b j"))
    a, b = s.whole(F32, (3, 2, 17, 5), 1, 9), s.whole(F32, (17, 9, 3, 2), 1, 9)
    for spec, over, batch in (
        ("bcki,kjbc->bcij", [(2, 0)], [(0, 2), (1, 3)]),
        ("bcki,kjbc->cij", [(0, -2), (2, 0)], [(1, -1)]),
        ("bcki,kjbc->kbcij", [], [(2, 0), (0, 2), (1, 3)]),
    ):
        s.check("DotGeneral", lambda a, b, *_, spec=spec: np.einsum(spec, a, b), a, b, over, batch)
    s.fails("DotGeneral", "ErrShape", a, b, [(0, 0)], [])
    s.fails("DotGeneral", "ErrShape", a, b, [(2, 0)], [(2, 0)])


def einsums(s: Suite) -> None:
    size = {"i": 3, "j": 17, "k": 5, "l": 2, "B": 4, "o": 1, "z": 0}
    for dt in NUMBERS:
        operands = (s.uniform(dt, sizes, 0, 1) for sizes in ((2, 9), (9, 3), (3,)))
        s.check("Einsum", wide(np.einsum), "ij,jk,k", *operands, close=Close(16, 9))
    for spec in ("ij->j", "ii"):
        total = totalled(lambda x, spec=spec: np.einsum(spec, x))
        s.check("Einsum", lambda _, x, total=total: total(x), spec, s.whole(U8, (5, 5), 100, 200))
    s.check("Einsum", np.einsum, "ii->i", s.whole(U8, (5, 5), 100, 200))
    for spec in (
        *("ij", "ji", "jB", "ij->", "ij->j", "ii", "ii->i", "iji->ji", "iii->i", "ijij", ",ij", ",", "j,j", "i,j"),
        *("ij,ij->ij", "ij,jk", "ij, kj -> ki", "Bij,Bjk->Bik", "ij,jk,kl,li", "ik,jkl,il->ij", "iij,jkk->ik"),
        *("io,oj", "iz,zj", "zi,ij", "ij,kl->il", "i,i,i->i", "iloB,Blko->ik"),
    ):
        terms = spec.replace(" ", "").split("->")[0].split(",")
        s.check("Einsum", np.einsum, spec, *(s.whole(F32, [size[c] for c in term], 1, 3) for term in terms))
    for spec, *shapes in (
        ("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
        ("i...,i...->...", (3, 2, 4), (3, 4)),
        ("i...i->...i", (3, 2, 3)),
        ("ij,jk", (2, 1), (3, 4)),
        ("...", (2, 1, 2, 1, 1, 2, 1, 3)),
    ):
        s.check("Einsum", np.einsum, str(spec), *(s.whole(F32, sizes, 1, 3) for sizes in shapes))
    x = s.whole(F32, (2, 3), 1, 3)
    s.check("Einsum", np.einsum, "ij,kj", x.named("a b"), x.named("a b"), names="a _")
    s.fails("Einsum", "ErrShape", "ii", x)
    s.fails("Einsum", "ErrShape", "ij,jk", x, x)
    s.fails("Einsum", "ErrShape", "ijk", x)
    s.fails("Einsum", "ErrDType", "ij,ij", x, s.uniform(F64, (2, 3)))
    for spec in ("ij->k", "ij->ii", "i1", "i..j", "ij,jk", "ij->i->j"):
        s.fails("Einsum", "ErrValue", spec, x)


@wide
def rope(x: Array, axis: int, positions: Array, o: Any) -> Array:
    """Each pair is a complex number, which is turned by multiplying."""
    x = np.moveaxis(x, axis, -1).copy()
    width = o.get("Width", x.shape[-1])
    frequencies = o.get("Frequencies", o.get("Base", 10000.0) ** (-np.arange(0, width, 2) / max(width, 1)))
    halves = (slice(0, width // 2), slice(width // 2, width))
    real, imaginary = (slice(0, width, 2), slice(1, width, 2)) if o.get("Interleaved") else halves
    turned = (x[..., real] + 1j * x[..., imaginary]) * np.exp(1j * positions[..., None] * frequencies)
    x[..., real], x[..., imaginary] = turned.real, turned.imag
    return np.moveaxis(x, -1, axis)


def ropes(s: Suite) -> None:
    close = Close(8, 16)
    for turn, dt in enumerate(FLOATS):
        s.check(
            "Rope",
            rope,
            s.uniform(dt, (3, 18)),
            -1,
            s.whole(I64, (3,), 0, 9),
            {"Interleaved": turn % 2 == 0},
            close=close,
        )
    shapes: list[tuple[Sizes, int, Sizes, dict[str, Any]]] = [
        ((2, 3, 66), -1, (2, 1), {"Base": 500.0}),
        ((10, 3), 0, (3,), {"Width": 4}),
        ((2,), 0, (), {}),
        ((0, 4), 1, (0,), {}),
        ((2, 0), 1, (2,), {}),
        ((2, 1, 2, 1, 1, 2, 1, 6), -1, (2, 1), {"Width": 4}),
        ((3, 6), 1, (3,), {"Frequencies": values(F32, [1, 0.25, 0])}),
    ]
    for sizes, axis, at, o in shapes:
        for interleaved in (False, True):
            x, positions = s.uniform(F32, sizes), s.uniform(F32, at, 0, 9)
            s.check("Rope", rope, x, axis, positions, {**o, "Interleaved": interleaved}, close=close)
    s.check("Rope", rope, values(BF16, [[1, 0]]), 1, values(I32, [1001]), {})
    x, positions = s.uniform(F32, (3, 2, 4)), s.whole(I32, (3,), 0, 9)
    named: list[Any] = [x.named("t h d"), "d", positions.named("t"), {}]
    s.check("Rope", lambda x, _, p, o: rope(x, -1, p[:, None], o), *named, close=close, names="t h d")
    s.fails("Rope", "ErrShape", x, -1, positions, {})
    for o in ({"Width": 3}, {"Width": 6}, {"Frequencies": values(F32, [1])}):
        s.fails("Rope", "ErrShape", x, -1, values(I32, 0), o)
    s.fails("Rope", "ErrValue", x, -1, values(I32, 0), {"Base": -1.0})
    s.fails("Rope", "ErrDType", s.uniform(I32, (2,)), 0, values(I32, 0), {})


def statistics(s: Suite) -> None:
    def spread_of(function: Any) -> Any:
        return wide(lambda x, o, *axes: function(x, axes or None, ddof=o.get("Correction", 0)))

    warnings.filterwarnings("ignore", "Degrees of freedom")
    variance, deviation = spread_of(np.var), spread_of(np.std)
    for turn, (dt, sizes, axis) in enumerate(types_and_axes(INEXACT)):
        op, reference = ("Var", variance) if turn % 2 else ("Std", deviation)
        s.check(op, reference, s.uniform(dt, sizes), {"Correction": turn % 3 / 2}, axis, close=Close(16, 4))
    s.check("Var", variance, values(F32, [30000, 30001, 30002]), {"Correction": 1})
    s.check("Var", variance, values(F32, [3]), {"Correction": 1})
    s.check("Var", variance, s.uniform(F32, (0,)), {})
    s.check(
        "Std", lambda x, *_: x.std((0, 2), keepdims=True), s.uniform(F64, (2, 3, 4)), {}, 0, KEEP, 2, close=Close(8)
    )
    s.fails("Var", "ErrDType", s.uniform(I32, (3,)), {})
    greatest = wide(lambda x, *axes: np.abs(x).max(axes or None))
    for dt, sizes, axis in types_and_axes(REALS):
        s.check("MaxAbs", greatest, s.uniform(dt, sizes), axis)
    s.check("MaxAbs", greatest, s.uniform(C64, (3, 9)), 1, close=Close(2))
    s.check("MaxAbs", greatest, s.uniform(F32, (33,)).patched({-1: np.nan}))
    s.fails("MaxAbs", "ErrShape", s.uniform(F32, (0,)))


def reductions(s: Suite) -> None:
    """FirstNonzero, of compose_test.go, is associative but not commutative."""

    def first_nonzero(x: Array, _: str, axis: int) -> Any:
        return functools.reduce(lambda old, update: np.where(old != 0, old, update), np.moveaxis(x, axis, 0))

    for dt, sizes, axis in types_and_axes([*SIGNED, BF16, F32, F64]):
        s.check("Reduce", first_nonzero, s.whole(dt, sizes, -1, 2), "FirstNonzero", axis)
    s.check("Reduce", lambda x, *_: x[-1, :, -1], s.uniform(F32, (3, 2, 7)), "Overwrite", 2, 0)
    for name, ufunc in (
        ("Add", np.add),
        ("Mul", np.multiply),
        ("And", np.bitwise_and),
        ("Or", np.bitwise_or),
        ("Xor", np.bitwise_xor),
    ):
        for dt, sizes in ((I32, (2, 19)), (U8, (2, 0)), (BOOL, (9, 3))):
            if dt != BOOL or name not in ("Add", "Mul"):
                result = I64 if dt == U8 and name in ("Add", "Mul") else dt
                s.check("Reduce", lambda x, *_, f=ufunc, to=result: f.reduce(x, 1, to), s.any_bits(dt, sizes), name, 1)
    s.fails("Reduce", "ErrShape", s.uniform(F32, (0,)), "FirstNonzero")
    s.fails("Reduce", "ErrDType", s.uniform(F32, (2,)), "Less")
    s.fails("Reduce", "ErrValue", s.uniform(F32, (2,)), None)
