"""Norms, quantiles, histograms, segment sums, Jacobians and Hessians, from NumPy and PyTorch."""

from functools import partial
from typing import Any

import numpy as np
import torch
from suite.cases import KEEP, Close, Suite
from suite.derivatives import check_second_order
from suite.dtypes import BF16, C64, C128, F32, F64, I8, I32, I64, Array
from suite.inputs import Input, values
from suite.references import from_torch, totalled, wide

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]
IDS = [2, 0, 2, 3, 0]


def reduced(axes: tuple[Any, ...]) -> dict[str, Any]:
    return {"axis": tuple(a for a in axes if a != KEEP) or None, "keepdims": KEEP in axes}


@from_torch
def norm(x: torch.Tensor, p: float, *axes: Any) -> Any:
    return torch.linalg.vector_norm(x, p, reduced(axes)["axis"], KEEP in axes)


@wide
def quantile(x: Array, q: float, o: dict[str, int], *axes: Any) -> Any:
    return np.quantile(x, q, method=METHODS[o["Method"]], **reduced(axes))  # type: ignore[call-overload]


@wide
def median(x: Array, *axes: Any) -> Any:
    return np.median(x, **reduced(axes))


def histogram(x: Array, edges: Array, o: dict[str, Array] | None) -> Array:
    return np.histogram(x, edges, weights=np.broadcast_to(o["Weights"], x.shape) if o else None)[0]


@totalled
def segment_sum(x: Array, axis: int, ids: Array, count: int) -> Array:
    rows = np.moveaxis(x, axis, 0)
    sums = np.zeros((count, *rows.shape[1:]), x.dtype)
    np.add.at(sums, ids, rows)
    return np.moveaxis(sums, 0, axis)


def norms(s: Suite) -> None:
    for p in (2, 1, 0, 3, 0.5, -1, np.inf, -np.inf):
        for dt, axes in ((F32, ()), (F64, (0, 2)), (BF16, (1, KEEP)), (C64, (-1,))):
            s.check("Norm", norm, s.uniform(dt, (3, 4, 19)), p, *axes, close=Close(16))
        s.check("Norm", norm, values(F32, np.array([[0, 0], [np.inf, 1], [0, 2], [-3, 3]])), p, 1, close=Close(4))
        s.check("Norm", norm, values(F32, -2), p, close=Close(4))
        if p != 0:
            s.check("Norm", norm, values(F32, [[np.nan, 1], [np.inf, np.nan]]), p, 1, close=Close(4))
    for p in (2, 3, -1):
        s.check("Norm", norm, values(F32, [[1e38, -2e38], [1e-37, 3e-37], [1e30, 1e-30]]), p, 1, close=Close(4))
    s.check("Norm", lambda x, *_: np.hypot(*x), values(F64, [[1e308, 1e-300], [1e308, 2e-300]]), 2, 0, close=Close(2))
    s.check("Norm", norm, values(F32, [5, 12]), 2)
    s.check("Norm", norm, s.uniform(F32, (3, 0)), 2, 1)
    s.check("Norm", lambda x, *_: norm(x, 2, 0), s.uniform(F32, (3, 4)).named("a b"), 2, "a", close=Close(4), names="b")
    s.fails("Norm", "ErrValue", s.uniform(F32, (3,)), np.nan)
    s.fails("Norm", "ErrShape", s.uniform(F32, (0,)), np.inf)
    s.fails("Norm", "ErrDType", s.whole(I32, (3,)), 2)
    for dt in (F32, F64):
        for name, p in (("Norm1", 1), ("Norm2", 2), ("Norm3", 3), ("NormInf", np.inf)):
            x = s.uniform(dt, (3, 7), -1, 1).patched({3: 0, 8: 1, 9: -1})
            check_second_order(s, name, partial(torch.linalg.vector_norm, ord=p, dim=1), [x], Close(32, 1))
    for p in (2, 3, 1):
        gradient = from_torch(lambda x, p: torch.func.grad(lambda v: torch.linalg.vector_norm(v, p, 1).sum())(x))
        s.check("NormGradient", gradient, values(F32, [[0.0, 0.0], [1e38, -2e38], [1e-37, 3e-37]]), p, close=Close(8))


def quantiles(s: Suite) -> None:
    for method in range(len(METHODS)):
        for q in (0, 0.125, 0.3, 0.375, 1):
            for dt, axes in ((F32, (1,)), (F64, (2, 0, KEEP))):
                s.check("Quantile", quantile, s.uniform(dt, (3, 5, 4)), q, {"Method": method}, *axes, close=Close(4, 4))
        s.check("Quantile", quantile, s.whole(F32, (3, 9)).patched({4: np.nan}), 0.25, {"Method": method}, 1)
    for dt in (F32, F64, BF16):
        for sizes in ((), (1,), (6,), (7, 31)):
            s.check("Median", median, s.whole(dt, sizes, 1, 9))
    s.check("Median", median, values(F32, [[1, np.inf], [-np.inf, np.inf], [np.inf] * 2, [-3e38, 3e38]]), 1)
    s.check("Median", median, values(F32, [[1, 2, np.inf], [1, np.inf, np.inf], [np.nan, 1, 2]]), 1)
    s.check("Median", lambda x, _: np.full(2, np.nan, F32), s.uniform(F32, (2, 0)), 1)
    s.check("Median", lambda x, _: median(x, 0), s.whole(F32, (3, 4), 1, 9).named("a b"), "a", names="b")
    s.fails("Quantile", "ErrValue", s.uniform(F32, (3,)), 1.5, None)
    s.fails("Median", "ErrDType", s.whole(I32, (3,)))
    for dt in (F32, F64):
        check_second_order(s, "Quantile", lambda x: x.quantile(0.3, 1), [s.uniform(dt, (3, 6))], Close(32, 1))

    def among_ties(x: torch.Tensor) -> torch.Tensor:
        """Name the tied elements that get the gradient, which torch.quantile leaves open."""
        return x.sort(dim=1, stable=True).values[:, 1:3].mean(1)

    check_second_order(s, "Quantile", among_ties, [s.whole(F32, (3, 6), 1, 3)], Close(32, 1))


def sums(s: Suite) -> None:
    for dt in (F32, F64, I32):
        edges = values(dt, [-3, -1, 0, 0, 2, 3])
        for sizes in ((), (0,), (5, 41)):
            s.check("Histogram", histogram, s.whole(dt, sizes), edges, None)
        s.check("Histogram", histogram, s.whole(dt, (5, 41)), edges, {"Weights": s.whole(F64, (41,))})
    odd = s.uniform(F32, (300,)).patched({0: np.nan, 1: np.inf, 2: -np.inf, 3: 2.0, 4: -2.0})
    s.check("Histogram", histogram, odd.named("a"), values(F32, np.linspace(-2, 2, 11)).named("b"), None, names="b")
    s.fails("Histogram", "ErrShape", odd, values(F32, [1]), None)
    s.fails("Histogram", "ErrDType", odd, values(F64, [1, 2]), None)
    ids = values(I64, IDS)
    for dt in (F32, BF16, I8):
        for shape, axis in (((5,), 0), ((5, 19), 0), ((2, 5, 3), 1)):
            s.check("SegmentSum", segment_sum, s.whole(dt, shape, 1, 100), axis, ids, 5)
    s.check("SegmentSum", segment_sum, values(C128, [1j, 2, 3 - 1j, 4, 5]), 0, ids, 4)
    s.check("SegmentSum", segment_sum, s.whole(F32, (0, 2)), 0, values(I32, []), 3)
    s.check("SegmentSum", segment_sum, values(F32, [np.inf, np.nan, -np.inf, 1, 2]), 0, ids, 4)
    s.check("SegmentSum", segment_sum, s.whole(F32, (2, 5), 1, 9).named("a b"), 1, ids.named("b"), 4, names="a b")
    s.fails("SegmentSum", "ErrIndex", s.whole(F32, (5,)), 0, ids, 3)
    s.fails("SegmentSum", "ErrShape", s.whole(F32, (4,)), 0, ids, 4)

    def added(x: torch.Tensor) -> torch.Tensor:
        return x.new_zeros(4, 3).index_add(0, torch.tensor(IDS), x)

    check_second_order(s, "SegmentSum", added, [s.uniform(F64, (5, 3))], Close(32, 1))


def jacobians(s: Suite) -> None:
    def layer(w: torch.Tensor, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return (w @ x).tanh(), x.erfc().sum()

    def loss(w: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return layer(w, x)[0].exp().sum() * layer(w, x)[1]

    def spread(w: torch.Tensor, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return w[:, :, None] * x.sin(), x.erfc()

    for dt in (F32, F64):
        for rows in (2, 1, 0):
            at = [Input(s.uniform(dt, sizes, -1, 1).array) for sizes in ((rows, 3), (3,))]
            for name, transform in (
                ("JacobianOfFew", torch.func.jacfwd(layer, (0, 1))),
                ("JacobianOfMany", torch.func.jacfwd(spread, (0, 1))),
                ("Hessian", torch.func.hessian(loss, (0, 1))),
            ):
                blocks = from_torch(lambda *xs, f=transform: [block for row in f(*xs) for block in row])
                s.check(name, blocks, *at, close=Close(32, 1))


def build(s: Suite) -> None:
    norms(s)
    quantiles(s)
    sums(s)
    jacobians(s)
