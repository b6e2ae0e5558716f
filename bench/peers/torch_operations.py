"""Single operations in PyTorch. The program is the operands' types and an expression, from operations_table.go."""

import gc
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from peer_torch import VERSION
from protocol import Approximate, Array, Task, Variants
from torch import Tensor
from torch.nn import functional

__all__ = ["VERSION", "load"]

TYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f8e4m3fn": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
    "c128": torch.complex128,
}

# The collection before each operation then passes over what PyTorch has imported.
gc.freeze()


def operand(array: Array, dtype: torch.dtype) -> Tensor:
    values = torch.tensor(array)
    return (torch.view_as_complex(values) if dtype.is_complex else values).to(dtype)


def for_checking(result: Tensor) -> Tensor:
    """The result in one of the three types that files hold."""
    if result.is_complex():
        result = torch.view_as_real(result.resolve_conj())
    if not result.is_floating_point():
        return result.long().contiguous()
    return (result if result.dtype == torch.float64 else result.float()).contiguous()


def gradient(f: Callable[[Tensor], Tensor], x: Tensor, cotangent: Tensor) -> Tensor:
    with torch.enable_grad():
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(f(leaf), leaf, cotangent)[0]


def load(task: Task) -> Variants:
    types, expression = task.program.split(": ", 1)
    operands = [operand(array, TYPES[name]) for array, name in zip(task.inputs, types.split(), strict=True)]
    names: dict[str, Any] = {"torch": torch, "F": functional, "gradient": gradient, **TYPES}
    call = partial(eval(f"lambda {', '.join('xyz'[: len(operands)])}: {expression}", names), *operands)
    return {"plain": Approximate(call, for_checking(call()))}
