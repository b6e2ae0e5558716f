"""MatMul and Dot, alone and with what fuses into them."""

import math
from typing import Any

import numpy as np
import torch
from suite.cases import Close, Suite
from suite.dtypes import BF16, BOOL, F16, F32, F64, I32, INTEGERS, NUMBERS, Array
from suite.inputs import LENGTHS, Sizes, values
from suite.references import from_torch, wide

matmul = wide(np.matmul)


def closeness(terms: int) -> Close:
    """Suits a sum of products of numbers from -1 to 1."""
    return Close(8, math.sqrt(terms) + terms / 16)


def build(s: Suite) -> None:
    for dt in NUMBERS:
        for m, k, n in ((3, 19, 5), (1, 9, 17)):
            a, b = (s.any_bits(dt, z) if dt in INTEGERS else s.uniform(dt, z, -1, 1) for z in ((m, k), (k, n)))
            s.check("MatMul", matmul, a, b, close=closeness(k))
    for k in (*LENGTHS, 1031):
        s.check("MatMul", matmul, s.uniform(F32, (7, k), -1, 1), s.uniform(F32, (k, 9), -1, 1), close=closeness(k))
    tiles(s)
    ranks(s)
    special(s)
    by_name(s)
    fused(s)
    s.fails("MatMul", "ErrShape", s.uniform(F32, (2, 3)), s.uniform(F32, (1, 3)))
    s.fails("MatMul", "ErrShape", s.uniform(F32, (2, 2, 3)), s.uniform(F32, (3, 3, 2)))
    s.fails("MatMul", "ErrShape", s.uniform(F32, ()), s.uniform(F32, (1,)))
    s.fails("MatMul", "ErrDType", s.uniform(F32, (2,)), s.uniform(F64, (2,)))
    s.fails("MatMul", "ErrDType", s.uniform(BOOL, (2,)), s.uniform(BOOL, (2,)))


def exact(s: Suite, dt: Any, left: Sizes, right: Sizes) -> None:
    """Whole numbers multiply exactly in any order. With no zero on either side, no sum is -0."""
    s.check("MatMul", matmul, s.whole(dt, left, 1, 9), s.whole(dt, right, -9, -1))


def tiles(s: Suite) -> None:
    """Leave every kind of remainder after the tiles, panels and blocks of a kernel."""
    for turn, m in enumerate((1, 2, 3, 4, 5, 6, 7, 12, 13, 33, 67)):
        for step, n in enumerate((1, 2, 7, 8, 16, 17, 48, 63, 64, 65, 130)):
            k = LENGTHS[(turn + step) % len(LENGTHS)]
            exact(s, F32, (m, k), (k, n))
    for m, k, n in ((131, 257, 199), (1, 1031, 263), (263, 1031, 1), (7, 4099, 19), (601, 3, 67), (5, 17, 2053)):
        exact(s, F32, (m, k), (k, n))
    for dt in (F64, F16, BF16, I32):
        for m, k, n in ((1, 67, 130), (13, 33, 67), (67, 130, 17)):
            exact(s, dt, (m, k), (k, n))


def ranks(s: Suite) -> None:
    pairs: list[tuple[Sizes, Sizes]] = [
        ((17,), (17,)),
        ((17,), (17, 9)),
        ((9, 17), (17,)),
        ((17,), (2, 17, 9)),
        ((2, 3, 17), (17,)),
        ((3, 7, 17), (17, 33)),
        ((7, 17), (3, 17, 33)),
        ((3, 7, 17), (3, 17, 33)),
        ((2, 1, 7, 9), (3, 9, 17)),
        ((2, 12, 33, 8), (2, 12, 8, 33)),
        ((67, 1, 9), (67, 9, 1)),
        ((2, 1, 2, 1, 1, 2, 3, 5), (2, 1, 1, 3, 2, 5, 2)),
        ((0, 3), (3, 2)),
        ((2, 3), (3, 0)),
        ((2, 0), (0, 17)),
        ((0,), (0,)),
        ((0, 2, 3), (1, 3, 2)),
    ]
    for left, right in pairs:
        exact(s, F32, left, right)


def special(s: Suite) -> None:
    """A NaN or an infinity spoils its own row or column and no other, and a zero does not hide it."""

    def summed(a: Array, b: Array) -> Any:
        return (a[:, :, None] * b).sum(1)

    for dt in (F32, F64, BF16):
        for m, k, n in ((3, 9, 17), (1, 33, 7), (7, 17, 1)):
            a, b = s.whole(dt, (m, k), 1, 5), s.whole(dt, (k, n), 1, 5)
            s.check("MatMul", wide(summed), a.patched({-1: np.nan}), b)
            s.check("MatMul", wide(summed), a.patched({0: 0}), b.patched({0: np.inf}))
            s.check("MatMul", wide(summed), a, b.patched({-1: -np.inf}))
    s.check("MatMul", matmul, values(F32, [[2.0**-140, 2.0**-149]]), values(F32, [[1], [2]]))


def by_name(s: Suite) -> None:
    sizes = {"b": 2, "h": 3, "q": 7, "k": 9, "d": 17, "c": 8, "z": 0}
    for left, right, over, result in (
        ("qd", "dk", "d", "qk"),
        ("dq", "kd", "d", "qk"),
        ("bqd", "dhc", "d", "bqhc"),
        ("bqhc", "bkhc", "c", "bhqk"),
        ("bhqk", "bkhc", "k", "bhqc"),
        ("bhqc", "dhc", "hc", "bqd"),
        ("hcq", "cdh", "ch", "qd"),
        ("qd", "dq", "d", "q"),
        ("qd", "dq", "qd", ""),
        ("qzd", "dzk", "dz", "qk"),
    ):
        a, b = (s.whole(F32, [sizes[name] for name in names], 1, 9).named(" ".join(names)) for names in (left, right))
        spec = f"{left},{right}->{result}"
        s.check("Dot", lambda a, b, *_, spec=spec: np.einsum(spec, a, b), a, b, *over, names=" ".join(result))
    a, b = s.whole(F32, (7, 17), 1, 9), s.whole(F32, (9, 17), 1, 9)
    s.check("Dot", lambda a, b, _: a @ b.T, a, b, -1)
    s.fails("Dot", "ErrShape", a, b)
    s.fails("Dot", "ErrShape", a, b, 0)
    s.fails("Dot", "ErrShape", a.named("q d"), b.named("k c"), "d")


def fused(s: Suite) -> None:
    """The compositions of dot_test.go."""
    for m, k, n in ((1, 9, 1), (1, 33, 67), (7, 17, 9), (13, 8, 33), (67, 130, 130), (3, 0, 5)):
        x, w, bias, residual = (s.whole(F32, sizes) for sizes in ((m, k), (k, n), (n,), (m, n)))
        s.check("ReluResidual", lambda x, w, b, r: np.maximum(x @ w + b, 0) * 0.5 + r, x, w, bias, residual)
        s.check("WidenedWeights", lambda x, w: x @ w.astype(F32) + 1, x, s.whole(BF16, (k, n)))
        s.check("UsedTwice", lambda x, w: [x @ w + 1, (x @ w + 1).T, (x @ w + 1).sum(1)], x, w)
        if m * n < 1000:
            x, w, bias = (s.uniform(F32, sizes, -1, 1) for sizes in ((m, k), (k, n), (n,)))
            gelu = from_torch(lambda x, w, b: torch.nn.functional.gelu(x @ w + b))
            s.check("LinearGelu", gelu, x, w, bias, close=closeness(k + 4))
