"""The scatters and DynamicUpdate. Each reference applies one update after another."""

from collections.abc import Callable
from typing import Any

import numpy as np
from suite.cases import Suite
from suite.dtypes import ALL, BF16, BOOL, C64, F8E4M3FN, F8S, F16, F32, F64, I8, I32, I64, INTEGERS, U8, Array
from suite.inputs import LENGTHS, Input, values
from suite.sweeps import types_and_axes

from families.gather import gather_nd, gather_slices, window
from families.take import take_along

COMBINES: dict[str, Callable[[Any, Any], Any]] = {
    "Overwrite": lambda _, update: update,
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Or": np.logical_or,
    "Distance": lambda old, update: np.abs(old - update) + np.ones_like(old),
}


def numbered(x: Array) -> Array:
    return np.arange(x.size).reshape(x.shape)


def combined(x: Array, places: Array, updates: Array, combine: str, fresh: bool = False) -> Array:
    """Combine updates into the elements with the given row-major numbers."""
    if x.dtype in (*F8S, F16, BF16) and combine != "Overwrite":
        return combined(x.astype(F32), places, updates.astype(F32), combine, fresh).astype(x.dtype)
    result, seen = x.flatten(), set()
    for place, update in zip(places.flat, np.broadcast_to(updates, places.shape).flat, strict=True):
        result[place] = update if fresh and place not in seen else COMBINES[combine](result[place], update)
        seen.add(place)
    return result.reshape(x.shape)


def scatter(x: Array, axis: int, indices: Array, updates: Array, combine: str, fresh: bool = False) -> Array:
    if indices.ndim != x.ndim:
        return combined(x, np.asarray(numbered(x).take(indices.astype(I64), axis)), updates, combine, fresh)
    return combined(x, take_along(numbered(x), axis, indices), updates, combine, fresh)


def scatter_fresh(x: Array, axis: int, indices: Array, updates: Array, combine: str) -> Array:
    return scatter(x, axis, indices, updates, combine, fresh=True)


def scatter_nd(x: Array, batch: int, coords: Array, updates: Array, combine: str) -> Array:
    return combined(x, gather_nd(numbered(x), batch, coords), updates, combine)


def scatter_slices(x: Array, axes: list[int], starts: Array, updates: Array, combine: str) -> Array:
    sizes = [updates.shape[axis % x.ndim - x.ndim] for axis in axes]
    return combined(x, gather_slices(numbered(x), axes, starts, *sizes), updates, combine)


def dynamic_update(x: Array, update: Array, *at: tuple[int, Array]) -> Array:
    starts = np.zeros(x.ndim, I64)
    for axis, start in at:
        starts[axis] = int(start)
    result = x.copy()
    result[window(x, list(range(x.ndim)), starts, list(update.shape))] = update
    return result


def scatter_sequence(x: Array, sequence: int, batch: int, starts: Array, update: Array, _: Any) -> Array:
    result = x.copy()
    entries, parts = (np.moveaxis(a, (batch, sequence), (0, 1)) for a in (result, update))
    for entry, part, start in zip(entries, parts, starts.tolist(), strict=True):
        entry[(start + np.arange(len(part))) % len(entry)] = part
    return result


def build(s: Suite) -> None:
    for dt, sizes, axis in types_and_axes(ALL):
        x, size, changed = s.uniform(dt, sizes), sizes[axis], list(sizes)
        changed[axis] = 4
        updates = s.uniform(dt, changed)
        s.check("Scatter", scatter, x, axis, s.uniform(I32, changed, -size, size - 1), updates, "Overwrite")
        s.check("Scatter", scatter, x, axis, s.uniform(I64, (4,), -size, size - 1), updates, "Overwrite")
        changed[axis] = size - size // 2
        s.check("DynamicUpdate", dynamic_update, x, s.uniform(dt, changed), (axis, values(I32, size // 3)))
    s.check("DynamicUpdate", dynamic_update, s.uniform(F32, ()), s.uniform(F32, ()))
    combining(s)
    narrow_floats(s)
    by_coordinates(s)
    by_name(s)
    errors(s)


def combining(s: Suite) -> None:
    arithmetic = ["Add", "Sub", "Maximum", "Minimum", "Mul", "Distance"]
    cases = [(dt, combine) for dt in (F32, F64, F16, BF16, I8, I32, I64) for combine in arithmetic]
    for dt, combine in [*cases, (BOOL, "Or"), (U8, "Add"), (C64, "Add")]:
        x, updates = (s.uniform(dt, (rows, 19), 0.5 if dt == C64 else -4) for rows in (3, 5))
        s.check("Scatter", scatter, x, 0, s.uniform(I64, (5,), 0, 2), updates, combine)
        s.check("Scatter", scatter, x, 0, s.uniform(I64, (5, 19), 0, 2), updates, combine)
        fewer = Input(updates.array[:4, :7].copy())
        s.check("ScatterFresh", scatter_fresh, x, 0, s.uniform(I64, (4, 7), 0, 2), fewer, combine)
    for length in (0, *LENGTHS):
        x, updates = s.uniform(F32, (5, length)), s.uniform(F32, (9, length))
        s.check("Scatter", scatter, x, 0, s.uniform(I32, (9,), -5, 4), updates, "Add")
        s.check("Scatter", scatter, s.uniform(F32, (5,)), 0, s.uniform(I32, (length,), -5, 4), values(F32, 1), "Add")
    x = s.uniform(F32, (7, 9))
    for dt in INTEGERS:
        s.check("Scatter", scatter, x, 1, s.uniform(dt, (3, 5), -8, 7), s.uniform(F32, (3, 5)), "Add")
    special = values(F32, [np.nan, 1, -0.0, -0.0, np.inf])
    for combine in ("Add", "Maximum"):
        s.check(
            "ScatterFresh",
            scatter_fresh,
            special,
            0,
            values(I64, [0, 1, 1, 2]),
            values(F32, [2, np.nan, 3, -0.0]),
            combine,
        )


def narrow_floats(s: Suite) -> None:
    """Many updates meet, in a small target and in one so large that only their places are widened."""
    for dt, rows in ((BF16, 4), (BF16, 3000), (F16, 3000), (F8E4M3FN, 3000)):
        x = s.whole(dt, (rows, 3, 4), 1, 3)
        for combine in ("Add", "Sub", "Mul", "Distance"):
            low, high = (0.8, 1.2) if combine == "Mul" else (0, 1)
            updates = s.uniform(dt, (40, 3, 4), low, high)
            s.check("Scatter", scatter, x, 0, s.uniform(I64, (40,), -2, 1), updates, combine)
            s.check("Scatter", scatter, x, 0, s.uniform(I64, (40, 3, 4), -2, 1), updates, combine)
        s.check("ScatterND", scatter_nd, x, 0, s.uniform(I64, (40, 2), 0, 1), s.uniform(dt, (40, 4)), "Add")
        starts = s.uniform(I64, (20, 2), 0, 1)
        s.check("ScatterSlices", scatter_slices, x, [2, 0], starts, s.uniform(dt, (20, 2, 3, 2)), "Add")


def by_coordinates(s: Suite) -> None:
    x = s.uniform(F32, (4, 5, 36))
    for combine in ("Overwrite", "Add", "Sub"):
        s.check("ScatterND", scatter_nd, x, 0, s.uniform(I64, (30, 2), -4, 3), s.uniform(F32, (30, 36)), combine)
        s.check("ScatterND", scatter_nd, x, 1, s.uniform(I32, (4, 7, 2), 0, 2), s.uniform(F32, (4, 7)), combine)
        starts = s.uniform(I64, (6, 2), 0, 3)
        s.check("ScatterSlices", scatter_slices, x, [2, 1], starts, s.uniform(F32, (6, 4, 2, 33)), combine)
        s.check("ScatterSlices", scatter_slices, x, [0], values(I32, [[-2], [1]]), s.uniform(F32, (2, 1, 36)), combine)
    s.check("DynamicUpdate", dynamic_update, x, s.uniform(F32, (2, 3, 9)), (2, values(I64, -9)), (0, values(U8, 1)))
    s.check("DynamicUpdate", dynamic_update, x, s.uniform(F32, (4, 0, 36)), (1, values(I64, 5)))
    update = s.uniform(F32, (4, 3, 36))
    s.check("ScatterSequence", scatter_sequence, x, 1, 0, values(I64, [0, 2, -3, 1]), update, None)
    s.check("ScatterSequence", scatter_sequence, x, 2, 0, s.uniform(I32, (4,), 0, 33), s.uniform(F32, (4, 5, 3)), None)
    s.check(
        "ScatterSequence", scatter_sequence, x, 1, 0, values(I64, [4, 13, -1, 2**63 - 9]), update, {"Circular": True}
    )


def by_name(s: Suite) -> None:
    x, ids = s.uniform(F32, (3, 5, 9)).named("batch seq d"), s.uniform(I64, (4, 3), 0, 4).named("n batch")

    def each_entry(x: Array, _: Any, ids: Array, updates: Array, combine: str) -> Array:
        return np.stack([scatter(x[i], 0, ids[:, i].ravel(), updates[:, :, i].T, combine) for i in range(len(x))])

    updates = s.uniform(F32, (9, 4, 3)).named("d n batch")
    s.check("Scatter", each_entry, x, "seq", ids, updates, "Add", names="batch seq d")
    starts = Input(ids.array[..., None]).named("n batch _")
    s.check("ScatterSlices", each_entry, x, ["seq"], starts, updates, "Sub", names="batch seq d")

    def one_position(x: Array, update: Array, at: tuple[str, Array]) -> Array:
        return dynamic_update(x, update.T[:, None], (1, at[1]))

    token = s.uniform(F32, (9, 3)).named("d batch")
    s.check("DynamicUpdate", one_position, x, token, ("seq", values(I32, 3)), names="batch seq d")


def errors(s: Suite) -> None:
    x, one = s.uniform(F32, (3, 17)), values(F32, 1)
    for bad in (17, -18, 2**32):
        s.fails("Scatter", "ErrIndex", x, 1, s.uniform(I64, (19,), 0, 16).patched({18: bad}), one, "Add")
        s.fails("ScatterFresh", "ErrIndex", x, 1, values(I64, [[bad]]), one, "Sub")
        s.fails("ScatterND", "ErrIndex", x, 0, values(I64, [1, bad]), one, "Overwrite")
    update = s.uniform(F32, (3, 3))
    for start in (15, -2, -18):
        s.fails("DynamicUpdate", "ErrIndex", x, update, (1, values(I64, start)))
        s.fails("ScatterSlices", "ErrIndex", x, [1], values(I64, [start]), update, "Add")
        s.fails("ScatterSequence", "ErrIndex", x, 1, 0, values(I64, [start, 0, 0]), update, None)
    s.fails("DynamicUpdate", "ErrShape", x, s.uniform(F32, (4, 3)), (1, values(I64, 0)))
    s.fails("DynamicUpdate", "ErrDType", x, s.uniform(F64, (3, 3)), (1, values(I64, 0)))
    s.fails("Scatter", "ErrShape", x, 0, values(I64, [0, 1]), update, "Add")
    for op in ("Scatter", "ScatterFresh"):
        for sizes in ((3, 1), (2, 3)):
            s.fails(op, "ErrShape", x, 0, s.uniform(I64, sizes, 0, 2), update, "Overwrite")
    s.fails("Scatter", "ErrDType", x, 0, values(F32, [0]), one, "Add")
    s.fails("Scatter", "ErrValue", x, 0, values(I64, [0]), one, None)
    s.fails("Scatter", "ErrValue", values(I32, [[4] * 40]), 0, values(I64, [0]), values(I32, 0), "Div")
