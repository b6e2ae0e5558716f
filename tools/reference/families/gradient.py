"""Derivatives in reverse and forward mode, from PyTorch's autograd."""

from typing import Any

import torch
from suite.cases import Close, Suite
from suite.dtypes import BF16, C64, F32, F64, DType
from suite.inputs import Input, Sizes
from suite.references import Reference, from_torch
from torch.nn import functional

REPEATS = torch.tensor([2, 0, 2, 2])

FUNCTIONS: dict[str, Reference] = {
    **{name: getattr(torch, name.lower()) for name in ("Abs", "Exp", "Tanh", "Sin", "Cos", "Sum", "Prod")},
    **{name: getattr(torch, name.lower()) for name in ("Expm1", "Sigmoid", "Erf", "Tan", "Asin", "Asinh")},
    **{name: getattr(functional, name.lower()) for name in ("Relu", "Gelu", "Silu", "Softplus")},
    "GeluTanh": lambda x: functional.gelu(x, approximate="tanh"),
    "Max": torch.amax,
    "LogSumExp": lambda x: x.flatten().logsumexp(0),
    "Softmax": lambda x: x.softmax(-1),
    "LogSoftmax": lambda x: x.log_softmax(0),
    "CumSum": lambda x: x.cumsum(1),
    "CumProd": lambda x: x.cumprod(1),
    "Sort": lambda x: x.sort(dim=1, descending=True, stable=True).values,
    "Views": lambda x: torch.cat([x.T, x.flip(0, 1).T])[1:9:2],
    "Take": lambda x: x[REPEATS],
}


def scattered(how: str) -> Reference:
    return lambda x, updates: x.scatter_reduce(0, REPEATS[:, None].expand_as(updates), updates, how)


def solve(a: torch.Tensor, b: torch.Tensor) -> Any:
    return torch.linalg.solve_triangular(torch.linalg.cholesky(a @ a.T + torch.eye(len(a))), b, upper=False)


def recurrent(xs: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    states = [xs[0]]
    for x in xs:
        states.append((w @ states[-1] + x).tanh())
    return torch.stack(states[1:])


def causal(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


# The function, and the sizes of its arguments.
SIZED: list[tuple[str, Reference, list[Sizes]]] = [
    ("MatMul", torch.matmul, [(2, 5, 19), (19, 17)]),
    ("LayerNorm", lambda x, w: functional.layer_norm(x, w.shape, w, eps=0.01), [(3, 37), (37,)]),
    ("RMSNorm", lambda x, w: functional.rms_norm(x, w.shape, w, eps=0.01), [(3, 37), (37,)]),
    ("CumMax", lambda x: x.cummax(1).values, [(2, 13)]),
    ("ScatterAdd", scattered("sum"), [(3, 5), (4, 5)]),
    ("ScatterMul", scattered("prod"), [(3, 5), (4, 5)]),
    ("ScatterMax", scattered("amax"), [(3, 5), (4, 5)]),
    ("Conv", lambda x, w: functional.conv2d(x, w, None, (2, 1), (1, 2), (1, 2), 2), [(2, 4, 6, 5), (10, 2, 3, 3)]),
    ("MaxPool", lambda x: functional.max_pool2d(x, 3, 2, 1), [(2, 6, 7)]),
    ("AvgPool", lambda x: functional.avg_pool2d(x, 2), [(2, 6, 7)]),
    ("Attention", causal, [(2, 9, 8), (2, 9, 8), (2, 9, 5)]),
    ("Attention", causal, [(1, 150, 2), (1, 150, 2), (1, 150, 2)]),
    ("RFFT", lambda x: torch.fft.rfft(x).abs(), [(2, 7)]),
    ("IRFFT", lambda re, im: torch.fft.irfft(torch.complex(re, im), 8), [(2, 5), (2, 5)]),
    ("Solve", solve, [(4, 4), (4, 3)]),
    ("Scan", recurrent, [(5, 3), (3, 3)]),
]


def check(s: Suite, name: str, f: Reference, dt: DType, sizes: list[Sizes], low: float = -0.9) -> None:
    def derivatives(cotangent: torch.Tensor, *inputs: torch.Tensor) -> list[torch.Tensor]:
        gradients = torch.autograd.functional.vjp(f, inputs, cotangent)[1]
        return [*gradients, torch.autograd.functional.jvp(f, inputs, inputs)[1]]

    # A repeated input would make ties, whose gradient PyTorch's pooling and scans do not share.
    inputs = [Input(s.uniform(dt, each, low, 0.9).array) for each in sizes]
    result = from_torch(f)(*(x.array for x in inputs))
    cotangent = s.uniform(result.dtype, result.shape, -1, 1)
    s.check(name, from_torch(derivatives), cotangent, *inputs, close=Close(32, 2))


def build(s: Suite) -> None:
    for dt in (F32, F64):
        for name, f in FUNCTIONS.items():
            check(s, name, f, dt, [(3, 19)])
        for name in ("Sqrt", "Log", "Log1p"):
            check(s, name, getattr(torch, name.lower()), dt, [(19,)], low=0.1)
        for name in ("Add", "Sub", "Mul", "Div", "Pow", "Atan2", "Maximum", "Minimum"):
            check(s, name, getattr(torch, name.lower()), dt, [(2, 9), (9,)], low=0.1)
        check(s, "Mod", torch.remainder, dt, [(9,), (9,)], low=0.1)
        for name, f, sizes in SIZED:
            check(s, name, f, dt, sizes)
    for name in ("Exp", "Tanh", "Sin", "Prod", "CumProd"):
        check(s, name, FUNCTIONS[name], C64, [(2, 5)])
    for name in ("Mul", "Div", "Pow", "MatMul"):
        check(s, name, getattr(torch, name.lower()), C64, [(3, 3), (3, 3)], low=0.1)
    for name in ("Gelu", "Silu", "Sin", "Softmax", "Take"):
        check(s, name, FUNCTIONS[name], BF16, [(3, 19)])
