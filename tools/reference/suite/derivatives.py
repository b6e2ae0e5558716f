"""Cases for derivatives to second order, from PyTorch's autograd."""

import torch

from .cases import Close, Suite
from .inputs import Input
from .references import Reference, from_torch


def check_second_order(s: Suite, name: str, f: Reference, inputs: list[Input], close: Close) -> None:
    """Expect the gradients of the sum of sin(f), and then the product of its Hessian and cos(inputs)."""

    def derivatives(*xs: torch.Tensor) -> list[torch.Tensor]:
        leaves = [x.requires_grad_() for x in xs]
        first = torch.autograd.grad(f(*leaves).sin().sum(), leaves, create_graph=True)
        along = torch.stack([(g * x.detach().cos()).sum() for g, x in zip(first, leaves, strict=True)]).sum()
        return [*first, *torch.autograd.grad(along, leaves, materialize_grads=True)]

    s.check(name + "SecondOrder", from_torch(derivatives), *(Input(x.array) for x in inputs), close=close)
