"""Print the checksums of ml_dtypes' conversions that internal/base/dtype/testdata/minifloats.json holds."""

import json
import zlib

import numpy as np
from suite.dtypes import BF16, F8S, F16, F32, NAMES, U32, Array


def checksum(x: Array) -> int:
    """Sum x as float32, with one pattern for every NaN."""
    wide = x.astype(F32)
    return zlib.crc32(np.where(np.isnan(wide), np.uint32(0x7FC00000), wide.view(U32)).astype("<u4").tobytes())


def main() -> None:
    # Every value and tie of every format is a multiple of 2^12 as a float32 pattern. Take each with its neighbours.
    patterns = (np.arange(1 << 20, dtype=U32)[:, None] << 12) + np.array([0, 1, 0xFFF], U32)
    with np.errstate(all="ignore"):
        sums = {
            NAMES[dt]: {
                "decode": checksum(np.arange(256**dt.itemsize).astype(f"u{dt.itemsize}").view(dt)),
                "encode": checksum(patterns.view(F32).astype(dt)),
            }
            for dt in (*F8S, BF16, F16)
        }
    print(json.dumps(sums, indent=1))


if __name__ == "__main__":
    main()
