"""Tenon's element types as NumPy's, and conversions that round once."""

from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
DType = np.dtype[Any]

NAMES: dict[DType, str] = {}


def _named(name: str, scalar: Any) -> DType:
    dt: DType = np.dtype(scalar)
    NAMES[dt] = name
    return dt


BOOL = _named("bool", np.bool_)
I4 = _named("i4", ml_dtypes.int4)
I8 = _named("i8", np.int8)
I16 = _named("i16", np.int16)
I32 = _named("i32", np.int32)
I64 = _named("i64", np.int64)
U4 = _named("u4", ml_dtypes.uint4)
U8 = _named("u8", np.uint8)
U16 = _named("u16", np.uint16)
U32 = _named("u32", np.uint32)
U64 = _named("u64", np.uint64)
F8E4M3FN = _named("f8e4m3fn", ml_dtypes.float8_e4m3fn)
F8E4M3FNUZ = _named("f8e4m3fnuz", ml_dtypes.float8_e4m3fnuz)
F8E4M3B11FNUZ = _named("f8e4m3b11fnuz", ml_dtypes.float8_e4m3b11fnuz)
F8E5M2 = _named("f8e5m2", ml_dtypes.float8_e5m2)
F8E5M2FNUZ = _named("f8e5m2fnuz", ml_dtypes.float8_e5m2fnuz)
BF16 = _named("bf16", ml_dtypes.bfloat16)
F16 = _named("f16", np.float16)
F32 = _named("f32", np.float32)
F64 = _named("f64", np.float64)
C64 = _named("c64", np.complex64)
C128 = _named("c128", np.complex128)

SIGNED = [I4, I8, I16, I32, I64]
UNSIGNED = [U4, U8, U16, U32, U64]
INTEGERS = SIGNED + UNSIGNED
F8S = [F8E4M3FN, F8E4M3FNUZ, F8E4M3B11FNUZ, F8E5M2, F8E5M2FNUZ]
FLOATS = [*F8S, BF16, F16, F32, F64]
COMPLEX = [C64, C128]
REALS = INTEGERS + FLOATS
INEXACT = FLOATS + COMPLEX
NUMBERS = REALS + COMPLEX
BITWISE = [BOOL, *INTEGERS]
ORDERED = [BOOL, *REALS]
ALL = [BOOL, *NUMBERS]


def limits(dt: DType) -> tuple[int, int]:
    """Return the least and greatest value of an integer type or Bool."""
    if dt == BOOL:
        return 0, 1
    info = ml_dtypes.iinfo(dt)
    return int(info.min), int(info.max)


def widen(x: Array) -> Array:
    """Return x in the widest type of its sort. Bool stays as it is."""
    for sort, wide in ((SIGNED, I64), (UNSIGNED, U64), (FLOATS, F64), (COMPLEX, C128)):
        if x.dtype in sort:
            return x.astype(wide)
    return x


def narrow(values: npt.ArrayLike, dt: DType) -> Array:
    """Convert to dt. Integers wrap, and floats round once."""
    x = np.asarray(values)
    if dt in FLOATS and dt.itemsize < 4:
        x = _rounded_to_odd(x.astype(np.longdouble))
    return x.astype(dt)


def _rounded_to_odd(x: Array) -> Array:
    """ml_dtypes converts by way of float32; an odd last bit keeps that from making a false tie."""
    nearest = x.astype(F32)
    truncated = np.where(np.abs(nearest) > np.abs(x), np.nextafter(nearest, np.float32(0)), nearest)
    return np.asarray(truncated.view(U32) | (truncated != x)).view(F32)


def special_values(dt: DType) -> Array:
    """Return the values of a type at which operations tend to go wrong."""
    if dt in BITWISE:
        low, high = limits(dt)
        wanted = {low, low + 1, -3, -1, 0, 1, 2, 7, high // 2 + 1, high - 1, high}
        return np.array(sorted(v for v in wanted if low <= v <= high), I64 if low else U64).astype(dt)
    if dt in COMPLEX:
        return np.array([0, 1, -1, 1j, -2.5j, 3 - 4j, -0.5 + 0.25j], dt)
    info = ml_dtypes.finfo(dt)
    sizes = [0, float(info.smallest_subnormal), float(info.smallest_normal), 1, 2.5, float(info.max), np.inf]
    return narrow([*sizes, *(-float(size) for size in sizes), np.nan], dt)
