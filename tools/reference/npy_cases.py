"""Exchange files between NumPy and Tenon's npy.

write FOLDER  arrays of each type, order, byte order and version, and some that must be refused
check FOLDER  fail unless stored.npz, deflated.npz and f32.npy in FOLDER hold the plain arrays
"""

import io
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

CODES = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"


def plain() -> Arrays:
    """Each array counts from 0, and is named by Tenon's type and a variation."""
    arrays: Arrays = {}
    for dtype in map(np.dtype, CODES.split()):
        name = "bool" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize * 8}"
        arrays[name] = np.arange(24).reshape(2, 3, 4).astype(dtype)
    shapes = {"scalar": (), "vector": (5,), "empty": (2, 0)}
    return arrays | {f"f32-{name}": np.arange(np.prod(s), dtype="f4").reshape(s) for name, s in shapes.items()}


def write(folder: Path) -> None:
    arrays: dict[str, Any] = plain()
    np.savez(folder / "plain.npz", **arrays)
    np.save(folder / "f32.npy", arrays["f32"])
    with zipfile.ZipFile(folder / "varied.npz", "w") as archive:
        for name in [name for name in arrays if "-" not in name]:
            swapped = arrays[name].astype(arrays[name].dtype.newbyteorder(">"))
            for variation, array, major in [("big", swapped, 2), ("fortran", np.asfortranarray(arrays[name]), 3)]:
                data = io.BytesIO()
                np.lib.format.write_array(data, array, version=(major, 0))
                archive.writestr(zipfile.ZipInfo(f"{name}-{variation}.npy"), data.getvalue(), zipfile.ZIP_DEFLATED)
    refused: Arrays = {
        "objects": np.array([None]),
        "strings": np.array(["a"]),
        "dates": np.zeros(1, "datetime64[s]"),
        "records": np.zeros(1, [("a", "f4")]),
        "axes": np.zeros((1,) * 9),
    }
    for name, array in refused.items():
        np.save(folder / f"refused-{name}.npy", array)


def check(folder: Path) -> None:
    want = plain()
    np.testing.assert_array_equal(np.load(folder / "f32.npy"), want["f32"], strict=True)
    for file in ["stored.npz", "deflated.npz"]:
        with np.load(folder / file) as got:
            assert sorted(got) == sorted(want), list(got)
            for name, array in want.items():
                np.testing.assert_array_equal(got[name], array, strict=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", folder]:
            write(Path(folder))
        case ["check", folder]:
            check(Path(folder))
        case _:
            sys.exit(__doc__)
