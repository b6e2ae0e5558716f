"""Conv in each of its forms, alone and with what fuses into it."""

import math
from typing import Any

import jax
import numpy as np
import torch
from suite.cases import Close, Suite
from suite.dtypes import BF16, BOOL, F16, F32, F64, I8, I32, INTEGERS, NUMBERS, U8, Array, DType
from suite.inputs import Sizes, values
from suite.references import from_jax, from_torch, wide

Options = dict[str, Any]
F = torch.nn.functional
CHANNELS_LAST: Options = {"Input": [3, 1, 2], "Kernel": [3, 2, 0, 1]}


def per_axis(o: Options, name: str, count: int, usual: Any) -> list[Any]:
    given = list(o.get(name, [usual]))
    return given * count if len(given) == 1 else given


def paddings(o: Options, lengths: Sizes, extents: Sizes, strides: Sizes) -> list[tuple[int, int]]:
    if o.get("Same"):
        return list(jax.lax.padtype_to_pads(lengths, extents, strides, "SAME"))
    before = per_axis(o, "Padding", len(lengths), 0)
    return list(
        zip(before, per_axis(o, "PaddingAfter", len(lengths), 0) if "PaddingAfter" in o else before, strict=True)
    )


def spread(x: Array, axis: int, before: int, after: int, step: int = 1, fill: Any = 0) -> Array:
    """Set the elements of an axis step apart, and add to each end or remove from it."""
    x = np.moveaxis(x, axis, 0)
    length, start = max((len(x) - 1) * step + 1, 0), max(before, 0)
    y = np.full((start + length + max(after, 0), *x.shape[1:]), fill, x.dtype)
    y[start : start + length : step] = x
    return np.moveaxis(y[max(-before, 0) : len(y) - max(-after, 0)], 0, axis)


@wide
def conv(x: Array, w: Array, o: Options) -> Any:
    """PyTorch's convolution, after NumPy has done what it has no option for."""
    count = w.ndim - 2
    given, last = o.get("Input", range(-count - 1, 0)), range(-count - 1, 0)
    x, w = np.moveaxis(x, given, last), w.transpose(o.get("Kernel", range(w.ndim)))
    strides, dilations, steps = (per_axis(o, name, count, 1) for name in ("Stride", "Dilation", "InputDilation"))
    for axis, flip in enumerate(per_axis(o, "Reverse", count, False)):
        w = spread(np.flip(w, axis + 2) if flip else w, axis + 2, 0, 0, dilations[axis])
    lengths = [(size - 1) * step + 1 for size, step in zip(x.shape[-count:], steps, strict=True)]
    for axis, (before, after) in enumerate(paddings(o, lengths, w.shape[2:], strides)):
        x = spread(x, axis - count, before, after, steps[axis])
    batch = x.shape[: -count - 1]
    operands = (x.reshape(math.prod(batch), *x.shape[len(batch) :]), w)
    signed = [torch.tensor(a.astype(np.int64) if a.dtype == np.uint64 else a.copy()) for a in operands]
    y = getattr(F, f"conv{count}d")(*signed, stride=strides, groups=o.get("Groups", 1)).numpy().astype(x.dtype)
    return np.moveaxis(y.reshape(*batch, *y.shape[1:]), last, given)


def exact(s: Suite, x: Sizes, w: Sizes, dt: DType = F32, **o: Any) -> None:
    """Whole numbers sum exactly in any order. With positive weights, no product is -0."""
    s.check("Conv", conv, s.whole(dt, x, -9, 9), s.whole(dt, w, 1, 9), o)


def build(s: Suite) -> None:
    for dt in NUMBERS:
        x, w = (s.any_bits(dt, z) if dt in INTEGERS else s.uniform(dt, z, -1, 1) for z in ((1, 3, 4, 5), (2, 3, 2, 3)))
        s.check("Conv", conv, x, w, {"Padding": [1]}, close=Close(8, 6))
    for dt in (F64, F16, BF16, I32, I8, U8):
        exact(s, (2, 5, 6, 7), (17, 5, 3, 3), dt, Padding=[1])
        exact(s, (1, 17, 5, 5), (9, 17, 1, 1), dt)
        exact(s, (1, 19, 7, 6), (19, 1, 3, 3), dt, Padding=[1], Stride=[2], Groups=19)
    for part in (dense, grouped, transposed, other_ranks, layouts, batch_groups, special, fused, failures):
        part(s)


def dense(s: Suite) -> None:
    """Leave every kind of remainder in the channels and along a row."""
    for inputs, outputs, width in (
        (1, 1, 1),
        (3, 7, 2),
        (8, 16, 7),
        (17, 33, 13),
        (5, 67, 15),
        (33, 8, 29),
        (2, 130, 6),
    ):
        exact(s, (1, inputs, 3, width), (outputs, inputs, 3, 3), Padding=[1])
        exact(s, (2, inputs, 3, width), (outputs, inputs, 1, 1))
    exact(s, (1, 3, 23, 21), (16, 3, 7, 7), Stride=[2], Padding=[3])
    exact(s, (2, 32, 14, 14), (32, 32, 3, 3), Padding=[1])
    exact(s, (1, 300, 3, 3), (20, 300, 3, 3), Padding=[1])
    exact(s, (1, 3, 16, 16), (24, 3, 8, 8), Stride=[8])
    exact(s, (1, 9, 7, 7), (17, 9, 1, 1), Stride=[2])
    exact(s, (1, 9, 3, 3), (17, 9, 1, 1), Padding=[2])
    exact(s, (3, 4, 5, 6), (9, 4, 5, 6))
    for o in (
        {"Stride": [2, 3]},
        {"Stride": [5], "Padding": [4]},
        {"Dilation": [3, 2], "Padding": [1, 3]},
        {"Padding": [0, 2], "PaddingAfter": [3, 0], "Stride": [2]},
        {"Padding": [-1, 2], "PaddingAfter": [1, -3]},
        {"Same": True},
        {"Same": True, "Stride": [2, 3], "Dilation": [2, 1]},
        {"Reverse": [True, False]},
        {"Reverse": [True], "Dilation": [2], "InputDilation": [2, 3], "Stride": [3, 2], "Padding": [-1, 4]},
    ):
        exact(s, (2, 3, 8, 11), (9, 3, 2, 3), **o)


def grouped(s: Suite) -> None:
    for groups, inputs, outputs in ((2, 3, 5), (3, 8, 17), (4, 4, 4), (5, 1, 2), (7, 3, 1)):
        exact(s, (2, groups * inputs, 5, 7), (groups * outputs, inputs, 3, 3), Groups=groups, Padding=[1])
        exact(s, (1, groups * inputs, 5, 7), (groups * outputs, inputs, 1, 1), Groups=groups)
    for turn, channels in enumerate((2, 7, 8, 16, 17, 33, 67)):
        side = (3, 5, 7)[turn % 3]
        exact(s, (2, channels, 6, 13), (channels, 1, side, side), Groups=channels, Padding=[side // 2])
        exact(
            s, (1, channels, 9, 8), (channels, 1, 3, 3), Groups=channels, Stride=[2], Dilation=[1 + turn % 2], Same=True
        )


def transposed(s: Suite) -> None:
    """Give the options that stand for PyTorch's transposed convolution, and compare with that."""
    for x, w, stride, padding, extra, dilation in (
        ((2, 3, 9), (3, 5, 4), 2, 1, 0, 1),
        ((1, 8, 5, 7), (8, 17, 2, 2), 2, 0, 0, 1),
        ((2, 17, 4, 5), (17, 9, 4, 4), 2, 1, 0, 1),
        ((1, 3, 4, 5), (3, 16, 3, 3), 2, 1, 1, 1),
        ((1, 3, 3, 4), (3, 2, 2, 2), 3, 2, 2, 1),
        ((1, 3, 4, 3), (3, 4, 3, 2), 2, 1, 0, 2),
        ((1, 2, 2, 3, 4), (2, 3, 3, 2, 3), 2, 0, 1, 1),
    ):
        function = getattr(F, f"conv_transpose{len(w) - 2}d")
        settings = (None, stride, padding, extra, 1, dilation)
        before = [(size - 1) * dilation - padding for size in w[2:]]
        o = {"Kernel": [1, 0, *range(2, len(w))], "Reverse": [True], "InputDilation": [stride], "Dilation": [dilation]}
        o |= {"Padding": before, "PaddingAfter": [n + extra for n in before]}
        reference = from_torch(lambda x, w, _, f=function, settings=settings: f(x, w, *settings))
        s.check("Conv", reference, s.whole(F32, x, -9, 9), s.whole(F32, w, 1, 9), o)
    exact(s, (1, 17, 4, 5), (17, 1, 4, 4), Groups=17, InputDilation=[2], Padding=[2], Reverse=[True])
    exact(s, (1, 6, 4, 5), (4, 3, 3, 3), Groups=2, InputDilation=[3, 2], Same=True)


def other_ranks(s: Suite) -> None:
    exact(s, (3, 67), (9, 3, 5))
    exact(s, (2, 17, 130), (8, 17, 3), Stride=[2], Padding=[1])
    exact(s, (2, 9, 33), (9, 1, 4), Groups=9, Padding=[3], PaddingAfter=[0])
    exact(s, (1, 1, 67), (1, 1, 9), Dilation=[4], Same=True)
    exact(s, (3, 4, 5), (2, 3, 2, 2))
    exact(s, (2, 3, 4, 5, 9), (17, 3, 3, 3, 3), Padding=[1])
    exact(s, (1, 8, 5, 4, 7), (8, 1, 3, 1, 2), Groups=8, Stride=[2, 1, 3], Dilation=[1, 1, 2], Padding=[2, 0, 1])
    exact(s, (2, 1, 3, 2, 2, 3, 2, 4), (3, 2, 2, 1, 3))
    exact(s, (0, 3, 5), (2, 3, 2))
    for x, w, result in (
        ((2, 0, 5), (3, 0, 2), (2, 3, 4)),
        ((2, 3, 5), (0, 3, 2), (2, 0, 4)),
        ((2, 3, 0), (4, 3, 2), (2, 4, 0)),
    ):
        s.check("Conv", lambda *_, result=result: np.zeros(result, F32), s.whole(F32, x), s.whole(F32, w), {})


def layouts(s: Suite) -> None:
    exact(s, (2, 7, 9, 5), (3, 3, 5, 17), Padding=[1], **CHANNELS_LAST)
    exact(s, (2, 7, 9, 17), (1, 1, 17, 33), **CHANNELS_LAST)
    exact(s, (1, 7, 9, 33), (3, 3, 1, 33), Groups=33, Same=True, **CHANNELS_LAST)
    exact(s, (6, 3, 2, 5), (2, 4, 3, 3), Input=[1, 3, 0], Kernel=[1, 2, 3, 0], Stride=[1, 2])
    x, w = s.whole(F32, (2, 9, 3), -9, 9), s.whole(F32, (2, 3, 5), 1, 9)
    for kernel_names, result in (("tap c out", "b t out"), ("_ _ _", "b t c")):
        s.check(
            "Conv",
            lambda x, w, _: conv(x, w, {"Input": [2, 1], "Kernel": [2, 1, 0]}),
            x.named("b t c"),
            w.named(kernel_names),
            {"Input": ["c", "t"], "Kernel": [2, 1, 0]},
            names=result,
        )


def batch_groups(s: Suite) -> None:
    @from_jax
    def reference(x: Any, w: Any, o: Options) -> Any:
        return jax.lax.conv_general_dilated(x, w, (1, 1), "VALID", batch_group_count=o["BatchGroups"])

    for groups, x, w in ((2, (4, 3, 5, 6), (6, 3, 2, 3)), (9, (9, 2, 6, 6), (9, 2, 4, 4))):
        s.check("Conv", reference, s.whole(F32, x, -9, 9), s.whole(F32, w, 1, 9), {"BatchGroups": groups})


def special(s: Suite) -> None:
    """A NaN or an infinity spoils the windows that hold it, and no others."""
    for groups in (1, 3):
        for value, at in ((np.nan, 0), (np.inf, 31), (-np.inf, -1)):
            x, w = s.whole(F32, (1, 3, 4, 7), 1, 9), s.whole(F32, (3, 3 // groups, 3, 3), 1, 9)
            s.check("Conv", conv, x.patched({at: value}), w, {"Padding": [1], "Groups": groups})
    s.check("Conv", conv, values(F32, [[1, 2, 3, 4, 5, np.nan]]), values(F32, [[[1, 10, 100]]]), {"Stride": [2]})

    def padded(x: Array, w: Array, o: Options) -> Any:
        """Padding is zeros, and 0 times an infinite weight is NaN."""
        ends = [(0, 0), (0, 0)] + [(o["Padding"][0],) * 2] * (x.ndim - 2)
        return conv(np.pad(x, ends), w, {**o, "Padding": [0]})

    for groups, inputs, outputs in ((1, 1, 1), (1, 3, 20), (19, 1, 1), (3, 2, 2), (1, 20, 40), (1, 20, 1)):
        for spatial in ((21,), (3, 5)):
            x = s.whole(F32, (1, groups * inputs, *spatial), 1, 9)
            w = s.whole(F32, (groups * outputs, inputs, *(3 for _ in spatial)), 1, 9)
            for value, at in ((np.inf, 0), (np.nan, -1)):
                s.check("Conv", padded, x, w.patched({at: value}), {"Padding": [len(spatial)], "Groups": groups})
    s.check("Conv", conv, s.whole(F16, (3000, 2), 1, 1), s.whole(F16, (1, 3000, 1), 1, 1), {})


def fused(s: Suite) -> None:
    """The compositions of conv_test.go."""

    def residual(x: Array, w: Array, bias: Array) -> Any:
        return np.maximum(conv(x, w, {"Padding": [1]}) + bias + x, 0)

    def bottleneck(x: Array, expand: Array, depthwise: Array, project: Array) -> Any:
        y = np.clip(conv(x, expand, {}), 0, 6)
        y = conv(y, depthwise, {"Padding": [1], "Stride": [2], "Groups": len(depthwise)})
        return [y, conv(y, project, {}).sum((2, 3))]

    for batch, channels, width in ((1, 3, 5), (2, 17, 9), (1, 32, 14)):
        x, inner = s.whole(F32, (batch, channels, 6, width)), 2 * channels
        s.check("Residual", residual, x, s.whole(F32, (channels, channels, 3, 3), 1, 4), s.whole(F32, (channels, 1, 1)))
        kernels = ((inner, channels, 1, 1), (inner, 1, 3, 3), (7, inner, 1, 1))
        s.check("Bottleneck", bottleneck, x, *(s.whole(F32, sizes, 1, 3) for sizes in kernels))


def failures(s: Suite) -> None:
    o: Options
    x, w = s.uniform(F32, (2, 4, 5)), s.uniform(F32, (6, 4, 3))
    for o in (
        {"Groups": 2},
        {"Groups": 3},
        {"BatchGroups": 3},
        {"Dilation": [3]},
        {"Padding": [-2]},
        {"Input": [1, 1]},
    ):
        s.fails("Conv", "ErrShape", x, w, o)
    for o in ({"Stride": [0]}, {"Stride": [1, 1]}, {"Same": True, "Padding": [1]}, {"Groups": 2, "BatchGroups": 2}):
        s.fails("Conv", "ErrValue", x, w, o)
    for sizes in ((6, 3, 3), (6, 4), (6, 4, 0), (6, 2, 1, 1, 1)):
        s.fails("Conv", "ErrShape", x, s.uniform(F32, sizes), {})
    s.fails("Conv", "ErrDType", x, s.uniform(F64, (6, 4, 3)), {})
    s.fails("Conv", "ErrDType", s.uniform(BOOL, (1, 3)), s.uniform(BOOL, (1, 1, 1)), {})
