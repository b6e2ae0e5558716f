"""Interpolation, grid sampling and the short-time Fourier transform, from PyTorch."""

from itertools import product
from typing import Any

import numpy as np
import torch
from suite.cases import AUTO, Close, Suite
from suite.derivatives import check_second_order
from suite.dtypes import BF16, C64, C128, F32, F64, I32, U8, Array
from suite.inputs import Input, values
from suite.references import from_torch, wide
from torch.nn import functional

LINEAR, CUBIC, NEAREST, NEAREST_EXACT, AREA = range(5)
PADDINGS = ["zeros", "border", "reflection"]
Options = dict[str, Any]


def interpolate(x: torch.Tensor, o: Options, *to: tuple[Any, int]) -> Any:
    modes = [["linear", "bilinear", "trilinear"][len(to) - 1], "bicubic", "nearest", "nearest-exact", "area"]
    size = None if "Scales" in o else [size for _, size in to]
    corners = o.get("AlignCorners", False) if o["Mode"] <= CUBIC else None
    return functional.interpolate(x, size, o.get("Scales"), modes[o["Mode"]], corners, None, o.get("Antialias", False))


def unwidened(x: Array, *args: Any) -> Any:
    return interpolate(torch.tensor(x), *args).numpy()


def grid_sample(x: torch.Tensor, grid: torch.Tensor, o: Options) -> Any:
    mode = ["bilinear", "bicubic", "nearest"][o["Mode"]]
    return functional.grid_sample(x, grid, mode, PADDINGS[o["Padding"]], o["AlignCorners"])


def fourier_arguments(length: int, hop: int, o: Options) -> Options:
    window = o.get("Window", torch.ones(length, dtype=torch.float64))
    return {
        "n_fft": length,
        "hop_length": hop,
        "win_length": len(window),
        "window": window,
        "center": not o.get("Uncentered"),
        "normalized": bool(o.get("Normalized")),
        "onesided": not o.get("TwoSided"),
    }


def stft(x: torch.Tensor, _: Any, length: int, hop: int, o: Options) -> torch.Tensor:
    padding = "constant" if o.get("ZeroPadded") else "reflect"
    return torch.stft(x, **fourier_arguments(length, hop, o), pad_mode=padding, return_complex=True)


def istft(x: torch.Tensor, _bins: Any, _frames: Any, length: int, hop: int, o: Options) -> torch.Tensor:
    arguments = fourier_arguments(length, hop, o)
    return torch.istft(x, **arguments, length=o.get("Samples"), return_complex=not arguments["onesided"])


def interpolations(s: Suite) -> None:
    close, resized = Close(32, 4), from_torch(interpolate)
    choices: list[Options] = [{"Mode": mode} for mode in range(5)]
    choices += [{"Mode": mode, flag: True} for mode in (LINEAR, CUBIC) for flag in ("AlignCorners", "Antialias")]
    for o in choices:
        for dt, height, width in ((F32, 11, 4), (F64, 3, 20), (F32, 1, 9), (BF16, 12, 18)):
            s.check("Interpolate", resized, s.uniform(dt, (1, 2, 6, 9)), o, (2, height), (-1, width), close=close)
        if o["Mode"] != AREA:
            scaled = {**o, "Scales": [1.7, 0.5]}
            s.check("Interpolate", resized, s.uniform(F64, (1, 1, 6, 9)), scaled, (2, AUTO), (3, AUTO), close=close)
        if o["Mode"] != CUBIC and "Antialias" not in o:
            # The type decides the nearest element at a tie, so the reference must not widen it.
            for dt in (F32, F64) if o["Mode"] in (NEAREST, NEAREST_EXACT) else (F64,):
                s.check("Interpolate", unwidened, s.uniform(dt, (2, 1, 14)), o, (2, 46), close=close)
            s.check("Interpolate", resized, s.uniform(F32, (1, 1, 2, 3, 4)), o, (2, 3), (3, 2), (4, 7), close=close)
    x, linear = s.uniform(F32, (1, 2, 4, 5)), {"Mode": LINEAR}
    s.check("Interpolate", resized, x.named("n c h w"), linear, ("h", 3), ("w", 8), close=close, names="n c h w")
    s.check("Interpolate", resized, x.patched({12: np.nan, 33: np.inf}), linear, (2, 8), (3, 10), close=close)
    s.check("Interpolate", resized, s.uniform(F32, (0, 2, 4)), linear, (2, 3))
    s.check("Interpolate", lambda x, *_: x.repeat(2, 0), s.whole(U8, (3, 2), 0, 9), {"Mode": NEAREST}, (0, 6))
    s.fails("Interpolate", "ErrDType", s.whole(I32, (3,)), linear, (0, 6))
    s.fails("Interpolate", "ErrShape", s.uniform(F32, (0,)), linear, (0, 6))
    s.fails("Interpolate", "ErrShape", x, linear, (2, AUTO))
    s.fails("Interpolate", "ErrValue", x, {"Mode": NEAREST, "AlignCorners": True}, (2, 6))

    @wide
    def between(x: Array, _: int, at: Array, __: None) -> Any:
        return np.interp(at, np.arange(len(x)), x)

    at = values(F32, [-np.inf, -0.5, 0, 1.25, 3, 4, 4.5, 1e30, np.nan])
    s.check("InterpolateAt", between, s.uniform(F32, (5,)), 0, at, None, close=close)
    for name, o in (("Bicubic", {"Mode": CUBIC}), ("Antialiased", {"Mode": LINEAR, "Antialias": True})):
        check_second_order(s, name, lambda x, o=o: interpolate(x, o, (2, 7), (3, 2)), [x], close)


def bilinear(x: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
    """Use PyTorch's own decomposition of grid_sample, since its kernel has no second derivative."""
    from torch._decomp.decompositions import grid_sampler_2d

    return torch.as_tensor(grid_sampler_2d(x, grid, 0, 0, False))


def grids(s: Suite) -> None:
    close, sampled = Close(64, 4), from_torch(grid_sample)
    # Ties, edges and mirrors, on axes of 4 and 5 elements.
    steps = np.arange(-20, 21) / 8
    ties = values(F32, np.stack([steps, steps[::-1]], -1)[None, None])
    for mode, padding, corners in product(range(3), range(3), (False, True)):
        o = {"Mode": mode, "Padding": padding, "AlignCorners": corners}
        x, grid = s.uniform(F64, (2, 2, 4, 5)), s.uniform(F64, (2, 3, 3, 2), -2.5, 2.5)
        s.check("GridSample", sampled, x, grid, o, close=close)
        s.check("GridSample", sampled, s.uniform(F32, (1, 1, 4, 5)), ties, o, close=close)
        s.check("GridSample", sampled, s.uniform(F32, (1, 1, 1, 2)), ties, o, close=close)
        if mode != CUBIC:
            volume = s.uniform(F32, (1, 2, 2, 3, 4))
            s.check("GridSample", sampled, volume, s.uniform(F32, (1, 2, 1, 5, 3), -1.5, 1.5), o, close=close)
        if mode != NEAREST:
            gradients = from_torch(torch.func.grad(lambda x, g, o: grid_sample(x, g, o).sin().sum(), (0, 1)))
            s.check("GridSampleGradients", gradients, x, grid, o, close=Close(256, 8))
    o = {"Mode": LINEAR, "Padding": 0, "AlignCorners": False}
    x, grid = s.uniform(F32, (1, 2, 4, 5)), s.uniform(F32, (1, 3, 3, 2), -1.2, 1.2)
    s.check("GridSample", sampled, x.named("n c h w"), grid.named("n y x i"), o, close=close, names="n c y x")
    odd = values(F32, np.array([[[[-3, -3], [np.nan, 0], [1e30, 0], [-0.9, -0.9]]]]))
    s.check("GridSample", sampled, x.patched({0: np.inf}), odd, o, close=close)
    s.check("GridSample", sampled, s.uniform(F32, (0, 2, 4, 5)), s.uniform(F32, (0, 3, 3, 2)), o)
    s.fails("GridSample", "ErrShape", x, s.uniform(F32, (1, 3, 3, 3)), o)
    s.fails("GridSample", "ErrShape", x, s.uniform(F32, (2, 3, 3, 2)), o)
    s.fails("GridSample", "ErrValue", x, grid, {"Mode": AREA})
    inputs = [s.uniform(F64, (1, 2, 4, 5)), s.uniform(F64, (1, 3, 3, 2), -1.2, 1.2)]
    check_second_order(s, "GridSample", bilinear, inputs, Close(256, 8))


def transforms(s: Suite) -> None:
    close = Close(16, 16)

    def forward(x: Array, *args: Any) -> Array:
        return np.asarray(from_torch(stft)(x, *args)).astype(C128 if x.dtype == F64 else C64)

    for dt, length, hop in ((F32, 8, 2), (F64, 9, 4)):
        window = Input(s.uniform(dt, (length,), 0.5, 1).array)
        flags = ("Uncentered", "ZeroPadded", "Normalized", "TwoSided")
        choices: list[Options] = [{}, {"Window": values(dt, [0.5, 1, 1, 1, 1, 0.75]), "Samples": 3 * length}]
        for o in [*choices, *({"Window": window, flag: True} for flag in flags), {"Samples": 60}]:
            s.check("STFT", forward, s.uniform(dt, (2, 25)), 1, length, hop, o, close=close)
            spectrum = s.uniform(C64 if dt == F32 else C128, (2, length if "TwoSided" in o else length // 2 + 1, 13))
            s.check("ISTFT", from_torch(istft), spectrum, 1, 2, length, hop, o, close=close)
    x = s.uniform(F32, (20, 2)).named("time mic")
    s.check(
        "STFT", lambda x, *a: forward(x.T, *a).transpose(1, 2, 0), x, "time", 8, 4, {}, close=close, names="_ time mic"
    )
    inverse = from_torch(lambda x, *a: istft(x.permute(1, 2, 0), *a).T)
    spectrum = s.uniform(C64, (4, 2, 5)).named("time mic bin")
    s.check("ISTFT", inverse, spectrum, "bin", "time", 8, 4, {}, close=close, names="time mic")
    s.check("STFT", forward, s.uniform(C64, (20,)), 0, 6, 3, {"TwoSided": True}, close=close)
    s.check("STFT", lambda *_: np.zeros((0, 5, 6), C64), s.uniform(F32, (0, 20)), 1, 8, 4, {})
    s.fails("STFT", "ErrDType", s.uniform(C64, (20,)), 0, 6, 3, {})
    s.fails("STFT", "ErrShape", x, 0, 32, 4, {"Uncentered": True})
    s.fails("STFT", "ErrValue", x, 0, 8, 0, {})
    s.fails("ISTFT", "ErrShape", spectrum, 2, 0, 10, 4, {})

    def filtered(x: torch.Tensor, window: torch.Tensor) -> torch.Tensor:
        spectrum = stft(x, 0, 8, 2, {"Window": window})
        return istft(spectrum * spectrum, 0, 1, 8, 2, {"Window": window})

    inputs = [s.uniform(F64, (20,), -0.5, 0.5), s.uniform(F64, (8,), 0.5, 1)]
    check_second_order(s, "Filtered", filtered, inputs, Close(256, 16))


def build(s: Suite) -> None:
    interpolations(s)
    grids(s)
    transforms(s)
