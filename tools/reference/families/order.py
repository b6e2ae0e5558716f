"""Sort, ArgSort, TopK and SearchSorted."""

import numpy as np
import torch
from suite.cases import Suite
from suite.dtypes import BF16, C64, F16, F32, F64, I32, I64, ORDERED, U8, U32, Array, widen
from suite.inputs import Input, values
from suite.sweeps import types_and_axes

ORDERS = ("Ascending", "Descending")


def arg_sort(x: Array, axis: int, order: str) -> Array:
    """NumPy sorts only upwards: a stable sort downwards is its mirror image on the mirrored input."""
    if order == "Ascending":
        return np.argsort(widen(x), axis, stable=True)
    return np.asarray(x.shape[axis] - 1 - np.flip(np.argsort(np.flip(widen(x), axis), axis, stable=True), axis))


def sort(x: Array, axis: int, order: str) -> Array:
    return np.take_along_axis(x, arg_sort(x, axis, order), axis)


def top_k(x: Array, axis: int, k: int, order: str) -> list[Array]:
    positions = arg_sort(x, axis, order).take(np.arange(k), axis)
    return [np.take_along_axis(x, positions, axis), positions]


def search_sorted(x: Array, axis: int, wanted: Array, options: dict[str, bool]) -> Array:
    if x.ndim == 1:
        return np.asarray(np.searchsorted(widen(x), widen(wanted), "right" if options["Right"] else "left"))
    rows, row_values = (torch.tensor(np.moveaxis(widen(a), axis, -1).copy()) for a in (x, wanted))
    return np.moveaxis(torch.searchsorted(rows, row_values, right=options["Right"]).numpy(), -1, axis)


def check_all(s: Suite, x: Input, axis: int, k: int, order: str) -> None:
    s.check("Sort", sort, x, axis, order)
    s.check("ArgSort", arg_sort, x, axis, order)
    s.check("TopK", top_k, x, axis, k, order)


def sorts(s: Suite) -> None:
    for turn, (dt, sizes, axis) in enumerate(types_and_axes(ORDERED)):
        check_all(s, s.uniform(dt, sizes), axis, (sizes[axis] + 2) // 3, ORDERS[turn % 2])
    for turn, dt in enumerate(ORDERED):
        check_all(s, s.any_bits(dt, (70,)), 0, 5, ORDERS[turn % 2])
    for turn, dt in enumerate((F32, BF16, F64, I32, U32, I64, U8)):
        check_all(s, s.whole(dt, (2, 1100), 0, 100), 1, 7, ORDERS[turn % 2])
    for order in ORDERS:
        for dt in (F32, F16, F64):
            check_all(s, values(dt, [0.0, -0.0, np.nan, 1, -0.0, -np.inf, 0.0, -np.nan, np.inf, 0.0]), 0, 6, order)
        check_all(s, s.uniform(F32, (0, 3)), 1, 2, order)
        check_all(s, s.uniform(F32, (2, 0)), 1, 0, order)
        check_all(s, s.uniform(F32, (2, 3)), 1, 0, order)
        check_all(s, s.uniform(F32, (2, 3)), 1, 3, order)
    for op in ("Sort", "ArgSort"):
        s.fails(op, "ErrShape", s.uniform(F32, ()), 0, "Ascending")
        s.fails(op, "ErrDType", s.uniform(C64, (2,)), 0, "Ascending")
        s.fails(op, "ErrValue", s.uniform(F32, (2,)), 0, "NoOrder")
    for k in (-1, 3):
        s.fails("TopK", "ErrShape", s.uniform(F32, (2,)), 0, k, "Descending")


def searches(s: Suite) -> None:
    def in_order(x: Input, axis: int) -> Input:
        return Input(sort(x.array, axis, "Ascending"))

    for right in (False, True):
        options = {"Right": right}
        for dt in ORDERED:
            s.check("SearchSorted", search_sorted, in_order(s.uniform(dt, (9,)), 0), 0, s.uniform(dt, (2, 5)), options)
        for length in (0, 1, 2, 3, 8, 33):
            s.check(
                "SearchSorted", search_sorted, in_order(s.whole(F32, (length,)), 0), 0, s.whole(F32, (19,)), options
            )
        for axis, sizes in ((0, (4, 7)), (1, (5, 3))):
            s.check(
                "SearchSorted", search_sorted, in_order(s.whole(I32, (5, 7)), axis), axis, s.whole(I32, sizes), options
            )
        for dt in (F32, F16, F64):
            special = values(dt, [-np.inf, 0.0, -0.0, 1, np.inf, np.nan, np.nan])
            s.check("SearchSorted", search_sorted, special, 0, special, options)
    s.fails("SearchSorted", "ErrDType", s.uniform(F32, (2,)), 0, s.uniform(I32, (2,)), None)
    s.fails("SearchSorted", "ErrShape", s.uniform(F32, (2, 3)), 1, s.uniform(F32, (3, 3)), None)


def build(s: Suite) -> None:
    sorts(s)
    searches(s)
