"""Input tensors. Random ones are stored as a recipe, which inputs_test.go follows too."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from .dtypes import BITWISE, COMPLEX, F32, F64, I64, U8, U64, Array, DType, limits, narrow

Sizes = Sequence[int]

# Lengths on both sides of each vector and unroll width.
LENGTHS = [1, 7, 8, 9, 17, 33, 67, 130]
# Ranks 0 to 8, with sizes 0 and 1.
RANKS: list[Sizes] = [
    (),
    (0,),
    (3, 9),
    (2, 0, 3),
    (3, 1, 5),
    (2, 1, 3, 2),
    (1, 2, 2, 1, 3),
    (2, 1, 1, 2, 1, 3),
    (1, 2, 1, 3, 1, 2, 1),
    (2, 1, 2, 1, 1, 2, 1, 3),
]


@dataclass(frozen=True, eq=False)
class Input:
    """A tensor argument. Without a recipe, its values are stored."""

    array: Array
    recipe: Mapping[str, Any] = field(default_factory=dict)
    names: str = ""

    def named(self, names: str) -> "Input":
        """Name the axes, as in "batch _ d", where _ is no name."""
        return replace(self, names=names)

    def patched(self, values: Mapping[int, complex]) -> "Input":
        """Overwrite the elements with the given row-major numbers."""
        array = self.array.copy()
        for number, value in values.items():
            array.reshape(-1)[number] = narrow(value, array.dtype)
        if not self.recipe or "repeat" in self.recipe:
            return Input(array, names=self.names)
        patches = {number % array.size: array.flat[number].tobytes().hex() for number in values}
        return Input(array, {**self.recipe, "patches": {**self.recipe.get("patches", {}), **patches}}, self.names)

    def repeated(self, axis: int) -> "Input":
        """Repeat the first slice along an axis, so that a broadcast view can hold the values."""
        array = np.broadcast_to(self.array.take([0], axis), self.array.shape).copy()
        keeps_recipe = self.recipe and "repeat" not in self.recipe
        return Input(array, {**self.recipe, "repeat": axis % array.ndim} if keeps_recipe else {}, self.names)


def values(dt: DType, data: npt.ArrayLike) -> Input:
    """Return an input with exactly these values."""
    return Input(np.array(data, dt) if dt in BITWISE else narrow(data, dt))


def _splitmix64(seed: int, count: int) -> Array:
    z: Array = (np.arange(count, dtype=U64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ z >> np.uint64(31))


def uniform(seed: int, dt: DType, sizes: Sizes, low: float, high: float) -> Input:
    """Return values from low to high; for integers, both are included and cut to the type's range."""
    words = _splitmix64(seed, math.prod(sizes) * (2 if dt in COMPLEX else 1))
    if dt in BITWISE:
        low, high = max(math.ceil(low), limits(dt)[0]), min(math.floor(high), limits(dt)[1])
        array = ((words % np.uint64(high - low + 1)).astype(np.int64) + low).astype(dt)
    else:
        array = (words >> np.uint64(11)).astype(F64) * 2.0**-53 * (high - low) + low
        array = (array.view(np.complex128) if dt in COMPLEX else array if dt == F64 else array.astype(F32)).astype(dt)
    return Input(array.reshape(sizes), {"seed": seed, "range": [low, high]})


def whole(seed: int, dt: DType, sizes: Sizes, low: int, high: int) -> Input:
    """Return whole numbers from low to high in any real type."""
    if dt in BITWISE:
        return uniform(seed, dt, sizes, low, high)
    integers = uniform(seed, I64, sizes, low, high)
    return Input(narrow(integers.array, dt), {**integers.recipe, "whole": True})


def any_bits(seed: int, dt: DType, sizes: Sizes) -> Input:
    """Return bit patterns from a type's whole range."""
    if dt in BITWISE and dt.itemsize == 1:
        return uniform(seed, dt, sizes, *limits(dt))
    size = math.prod(sizes) * dt.itemsize
    return Input(_splitmix64(seed, size // 8 + 1).view(U8)[:size].view(dt).reshape(sizes), {"seed": seed})
