"""The cases of one family, and the file that holds them."""

import gzip
import json
import math
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import inputs
from .dtypes import I4, NAMES, U4, U8, Array, DType
from .inputs import Input, Sizes
from .references import Reference, map_leaves

KEEP = "Keep"
AUTO = -1
# An exact result of more bytes than this is stored as a checksum.
LONGEST_STORED = 1024


@dataclass(frozen=True)
class Close:
    """Allows an error of ulps * epsilon * (|want| + scale).

    For a type narrower than F32, epsilon is F32's, and one step of the type itself is allowed too.
    """

    ulps: float
    scale: float = 0


@dataclass(frozen=True)
class Shape:
    """A tenon.Shape argument."""

    dtype: DType
    sizes: Sizes
    names: str = ""


class Suite:
    """Collects cases. Arguments are those of the Go function, the receiver first."""

    def __init__(self) -> None:
        self.cases: list[dict[str, Any]] = []
        self._blob = bytearray()
        self._offsets: dict[bytes, int] = {}
        self._seed = 0
        self._repeatable: Counter[str] = Counter()

    def uniform(self, dt: DType, sizes: Sizes, low: float = -4, high: float = 4) -> Input:
        """Return fresh random values in a range."""
        self._seed += 1
        return inputs.uniform(self._seed, dt, sizes, low, high)

    def whole(self, dt: DType, sizes: Sizes, low: int = -4, high: int = 4) -> Input:
        """Return fresh random whole numbers, whose sums are exact in any order."""
        self._seed += 1
        return inputs.whole(self._seed, dt, sizes, low, high)

    def any_bits(self, dt: DType, sizes: Sizes) -> Input:
        """Return fresh random bit patterns."""
        self._seed += 1
        return inputs.any_bits(self._seed, dt, sizes)

    def check(self, op: str, reference: Reference, *args: Any, close: Close | None = None, names: str = "") -> None:
        """Expect what reference returns for args: an array or a list of them, whose axes have the given names.

        Without close the results must be exact, -0 included. Some cases get a twin
        in which a random input repeats along an axis, to be replayed as a broadcast view.
        """
        for variant in (args, *self._twin(op, args)):
            results = reference(*map_leaves(variant, Input, lambda x: x.array))
            results = results if isinstance(results, list | tuple) else [results]
            want = [self._result(np.asarray(result), names, close is None) for result in results]
            self._add(op, variant, want=want, **({"close": vars(close)} if close else {}))

    def fails(self, op: str, error: str, *args: Any) -> None:
        """Expect an error of a kind, such as "ErrShape"."""
        self._add(op, args, error=error)

    def write(self, path: Path) -> None:
        """Write a line of JSON and then the bytes that it points into, compressed."""
        text = json.dumps(self.cases, separators=(",", ":"), allow_nan=False)
        draft = path.with_suffix(".tmp")
        draft.write_bytes(gzip.compress(text.encode() + b"\n" + self._blob, mtime=0))
        draft.replace(path)

    def _twin(self, op: str, args: Any) -> list[Any]:
        tensors: list[Input] = []
        map_leaves(args, Input, tensors.append)
        choices = [(x, axis) for x in tensors if x.recipe for axis, size in enumerate(x.array.shape) if size > 1]
        if not choices:
            return []
        turn, rest = divmod(self._repeatable[op], 5)
        self._repeatable[op] += 1
        if rest:
            return []
        chosen, axis = choices[-1 - turn % len(choices)]
        return [map_leaves(args, Input, lambda x: x.repeated(axis) if x is chosen else x)]

    def _add(self, op: str, args: Any, **expected: Any) -> None:
        tensors: list[Input] = []
        encoded = _encode(args, tensors)
        described = [self._tensor(x.array, x.names, dict(x.recipe)) for x in tensors]
        self.cases.append({"op": op, "args": encoded, "inputs": described, **expected})

    def _result(self, array: Array, names: str, exact: bool) -> dict[str, Any]:
        # The bits of a NaN are not fixed, and 4-bit elements are packed in Go.
        if exact and array.nbytes > LONGEST_STORED and array.dtype not in (I4, U4) and (array == array).all():
            return {**_encode(Shape(array.dtype, array.shape, names), []), "digest": zlib.crc32(array.tobytes())}
        return self._tensor(array, names, {})

    def _tensor(self, array: Array, names: str, recipe: dict[str, Any]) -> dict[str, Any]:
        data = (array.view(U8) & 15 if array.dtype == I4 else array).tobytes()
        shape = _encode(Shape(array.dtype, array.shape, names), [])
        if recipe:
            return {**shape, **recipe, "crc": zlib.crc32(data) & 0xFFFF}
        if data not in self._offsets:
            self._offsets[data] = len(self._blob)
            self._blob += data
        return {**shape, "at": self._offsets[data]}


def _encode(value: Any, tensors: list[Input]) -> Any:
    """Return value as JSON, with each tensor as its position in tensors."""
    match value:
        case Input():
            if value not in tensors:
                tensors.append(value)
            return f"${tensors.index(value)}"
        case Shape(dt, sizes, names):
            return {"dtype": NAMES[dt], "sizes": list(sizes), **({"names": names.split()} if names else {})}
        case np.dtype():
            return NAMES[value]
        case float() if not math.isfinite(value):
            return str(value)
        case dict():
            return {key: _encode(part, tensors) for key, part in value.items()}
        case list() | tuple():
            return [_encode(part, tensors) for part in value]
    return value
