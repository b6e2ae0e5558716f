"""The types and sizes over which a family tries an operation."""

from collections.abc import Iterator, Sequence

from .dtypes import F32, DType
from .inputs import LENGTHS, RANKS, Sizes


def types_and_sizes(dtypes: Sequence[DType]) -> Iterator[tuple[DType, Sizes]]:
    """Yield each type at an odd size, then F32 (or else each type in turn) at every rank and length."""
    for dt in dtypes:
        yield dt, (2, 19)
    for turn, sizes in enumerate([*RANKS, *((length,) for length in LENGTHS)]):
        yield _usual(dtypes, turn), sizes


def types_and_axes(dtypes: Sequence[DType]) -> Iterator[tuple[DType, Sizes, int]]:
    """Yield each type, then every rank, then each length as the inner and as the outer axis. No axis is empty."""
    for turn, dt in enumerate(dtypes):
        yield dt, (3, 19), turn % 2
    for turn, sizes in enumerate(RANKS):
        if axes := [axis for axis, size in enumerate(sizes) if size]:
            yield _usual(dtypes, turn), sizes, axes[turn % len(axes)]
    for turn, length in enumerate(LENGTHS):
        yield _usual(dtypes, turn), (2, length), -1
        yield _usual(dtypes, turn), (length, 9 if length < 10 else 2), 0


def _usual(dtypes: Sequence[DType], turn: int) -> DType:
    return F32 if F32 in dtypes else dtypes[turn % len(dtypes)]
