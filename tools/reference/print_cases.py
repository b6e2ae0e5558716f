"""Writes print.json: arrays, and the text that NumPy gives for each.

Usage: python tools/reference/print_cases.py [ROUNDS] > tests/testdata/print.json
"""

import base64
import json
import sys
from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

INTEGERS = {
    f"{kind}{bits}": f"{name}{bits}" for kind, name in [("i", "int"), ("u", "uint")] for bits in [8, 16, 32, 64]
}
FLOATS = {"f16": "float16", "f32": "float32", "f64": "float64"}
COMPLEX = {"c64": "complex64", "c128": "complex128"}
NARROW = {
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e4m3b11fnuz": ml_dtypes.float8_e4m3b11fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
}
ROWS = [
    [0.0, -0.0],
    [0.1, 25.5, -3],
    [1e-5, 1, 12345.678],
    [1e-100, 1e100],
    [np.nan, 1.5, -np.inf],
    [np.nan, np.inf],
    [1e-5, np.inf],
    [1e6, 2e6],
    [0.0001, 0.1],
]
SCALARS = [0.0, -0.0, 1, 0.1, 1e-5, 1500, 1e7, 1e16, np.nan, -np.inf]


def fixed() -> Iterator[tuple[str, Array]]:
    for values in [True, False, [True, True], [[True, False], [False, True]]]:
        yield "bool", np.array(values)
    for name, kind in INTEGERS.items():
        yield name, np.array([np.iinfo(kind).min, 7, np.iinfo(kind).max], kind)
    for name, narrow in NARROW.items():
        yield name, np.array([0.1, 1, 2.5, 7] if name[0] == "u" else [0.1, -1, 2.5, 7]).astype(narrow)
    for name, kind in FLOATS.items():
        for row in [*ROWS, *SCALARS]:
            yield name, np.array(row).astype(kind)
    for name, kind in COMPLEX.items():
        for number in [
            0,
            2j,
            -2j,
            1.5 - 1e-7j,
            complex(np.nan, np.inf),
            [1 + 2j, -0.5 - 30.25j],
            [complex(1, np.nan), 1e-9j],
        ]:
            yield name, np.array(number, kind)
    for sizes in [
        (),
        (0,),
        (2, 0, 3),
        (1, 1, 1),
        (60,),
        (2, 2, 30),
        (1001,),
        (2, 501),
        (7, 6, 24),
        (1, 2, 1, 2, 1, 2, 1, 2),
    ]:
        yield "u8", np.arange(np.prod(sizes, dtype=int)).astype(np.uint8).reshape(sizes)


def drawn(rounds: int) -> Iterator[tuple[str, Array]]:
    rng = np.random.default_rng(1)
    for _ in range(rounds):
        for name, kind in (FLOATS | COMPLEX).items():
            sizes = tuple(rng.integers(1, 6, rng.integers(0, 3)))
            values = rng.normal(size=sizes) + 1j * rng.normal(size=sizes)
            values = np.round(values * 10.0 ** rng.integers(-5, 9), rng.integers(0, 12))
            yield name, np.array(values if name in COMPLEX else values.real).astype(kind)


def describe(name: str, array: Array) -> dict[str, object]:
    data = array.tobytes()
    if name in ("i4", "u4"):
        data = bytes(low & 15 | (high & 15) << 4 for low, high in zip(data[::2], data[1::2], strict=True))
    if name in NARROW:
        array = array.astype(np.int8 if name in ("i4", "u4") else np.float32)
    return {"type": name, "sizes": array.shape, "data": base64.b64encode(data).decode(), "text": str(array)}


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 8
    with np.errstate(over="ignore"):
        cases = [json.dumps(describe(name, array)) for name, array in [*fixed(), *drawn(rounds)]]
    print("[\n" + ",\n".join(cases) + "\n]")


if __name__ == "__main__":
    main()
