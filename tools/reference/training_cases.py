"""Write PyTorch's values and gradients for packages nn and optim, under the given root of the repository."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn, optim
from torch.nn import functional
from torch.nn.utils import rnn
from torch.optim import lr_scheduler

Tensors = dict[str, Tensor]


def under(prefix: str, tensors: Iterable[tuple[Any, Tensor]]) -> Tensors:
    return {f"{prefix}.{name}": tensor.detach().clone().contiguous() for name, tensor in tensors}


def decayed(params: list[Tensor], decay: float) -> dict[str, Any]:
    return {"params": params, "weight_decay": decay}


def layer_case(name: str, layer: nn.Module, inputs: Sequence[Tensor], apply: Callable[..., Any]) -> Tensors:
    """The gradients are those of the sum of each output's elements times cos(0), cos(1), ..."""
    for tensor in layer.state_dict().values():
        if tensor.is_floating_point():
            tensor.add_(0.2 * torch.rand_like(tensor))
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    case = under(f"{name}.at.Layer", layer.state_dict().items()) | under(f"{name}.at.In", enumerate(inputs))
    outputs = apply(layer, *inputs)
    outputs = [outputs] if isinstance(outputs, Tensor) else outputs
    torch.stack([(y.flatten() * torch.arange(y.numel()).cos()).sum() for y in outputs]).sum().backward()
    state = layer.state_dict(keep_vars=True)
    grads = {key: torch.zeros_like(p) if p.grad is None else p.grad for key, p in state.items()}
    return (
        case
        | under(f"{name}.out", enumerate(outputs))
        | under(f"{name}.grad.Layer", grads.items())
        | under(f"{name}.grad.In", [(i, x.grad) for i, x in enumerate(inputs) if x.grad is not None])
    )


def lstm(layer: nn.Module, x: Tensor, *state: Tensor) -> list[Tensor]:
    y, (hidden, cell) = layer(x, tuple(s[None] for s in state) or None)
    return [y, hidden[0], cell[0]]


def gru(layer: nn.Module, x: Tensor, state: Tensor) -> list[Tensor]:
    y, last = layer(x, state[None])
    return [y, last[0]]


def stacked_lstm(layer: nn.Module, x: Tensor, *state: Tensor) -> list[Tensor]:
    y, (hidden, cell) = layer(x, state or None)
    return [y, hidden, cell]


def padded(layer: nn.Module, x: Tensor, lengths: Tensor, *state: Tensor) -> list[Tensor]:
    """Run a batch, whose entries come first, as packed sequences."""
    packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    y, last = layer(packed, state if len(state) == 2 else next(iter(state), None))
    y, _ = rnn.pad_packed_sequence(y, batch_first=True, total_length=x.shape[1])
    return [y, last] if isinstance(last, Tensor) else [y, *last]


def variants() -> Tensors:
    random, call, lengths = torch.randn, nn.Module.__call__, torch.tensor([2, 5, 1])
    cases: dict[str, tuple[nn.Module, Sequence[Tensor], Callable[..., Any]]] = {
        "groupnorm": (nn.GroupNorm(2, 6), [5 + random(2, 6, 3, 2)], call),
        "deep_lstm": (nn.LSTM(3, 4, 3, bias=False), [random(5, 2, 3)], stacked_lstm),
        "projected_lstm": (
            nn.LSTM(3, 4, 2, bidirectional=True, proj_size=2),
            [random(3, 6, 3), lengths, random(4, 3, 2), random(4, 3, 4)],
            padded,
        ),
        "padded_gru": (nn.GRU(3, 2, 2, bidirectional=True), [random(3, 5, 3), lengths, random(4, 3, 2)], padded),
        "cell": (nn.GRUCell(3, 2), [random(2, 3)], call),
        "unbiased": (nn.MultiheadAttention(4, 2, bias=False), [random(3, 2, 4)], lambda m, x: m(x, x, x)[0]),
        "unequal": (
            nn.MultiheadAttention(4, 2, kdim=3, vdim=5),
            [random(3, 2, 4), random(4, 2, 3), random(4, 2, 5)],
            lambda m, *inputs: m(*inputs)[0],
        ),
        "extra_key": (nn.MultiheadAttention(2, 1, add_bias_kv=True), [random(1, 2)], lambda m, x: m(x, x, x)[0]),
    }
    return {key: value for name, case in cases.items() for key, value in layer_case(name, *case).items()}


def layers() -> Tensors:
    random, call = torch.randn, nn.Module.__call__
    later = torch.ones(5, 5, dtype=torch.bool).triu(1)
    visible = torch.arange(4) < torch.tensor([[4], [2]])
    cases: dict[str, tuple[nn.Module, Sequence[Tensor], Callable[..., Any]]] = {
        "linear": (nn.Linear(5, 3), [random(2, 4, 5)], call),
        "embedding": (nn.Embedding(7, 3), [torch.tensor([[1, 6, 1], [0, 1, 4]])], call),
        "conv1": (nn.Conv1d(3, 4, 4, padding=3, dilation=2), [random(2, 3, 9)], call),
        "conv2": (nn.Conv2d(4, 6, (3, 2), stride=2, padding=1, groups=2), [random(2, 4, 6, 5)], call),
        "conv3": (nn.Conv3d(2, 2, 2), [random(2, 3, 4, 3)], call),
        "transposed1": (nn.ConvTranspose1d(3, 2, 4, stride=2, padding=1), [random(2, 3, 5)], call),
        "transposed2": (
            nn.ConvTranspose2d(4, 6, (3, 2), (3, 2), (1, 0), (2, 1), 2, True, 2),
            [random(2, 4, 3, 4)],
            call,
        ),
        "layernorm": (nn.LayerNorm(6), [random(2, 3, 6)], call),
        "rmsnorm": (nn.RMSNorm(6, eps=1e-5), [random(2, 3, 6)], call),
        "batchnorm": (nn.BatchNorm1d(3).eval(), [random(4, 3, 5)], call),
        "batchnorm_train": (nn.BatchNorm1d(3), [random(4, 3, 5)], lambda m, x: [m(x), m.running_mean, m.running_var]),
        "causal": (nn.MultiheadAttention(8, 2), [random(5, 2, 8)], lambda m, x: m(x, x, x, attn_mask=later)[0]),
        "cross": (
            nn.MultiheadAttention(8, 4, batch_first=True),
            [random(2, 3, 8), random(2, 4, 8), visible],
            lambda m, x, memory, mask: m(x, memory, memory, key_padding_mask=~mask)[0],
        ),
        "lstm": (nn.LSTM(3, 4, batch_first=True), [random(2, 5, 3), random(2, 4), random(2, 4)], lstm),
        "lstm_from_zeros": (nn.LSTM(3, 4), [random(5, 2, 3)], lstm),
        "gru": (nn.GRU(3, 4, batch_first=True), [random(2, 5, 3), random(2, 4)], gru),
    }
    return {key: value for name, case in cases.items() for key, value in layer_case(name, *case).items()}


def losses() -> Tensors:
    x, y, logits = 2 * torch.randn(3, 4), torch.randn(3, 4), 3 * torch.randn(2, 5, 3)
    extreme = torch.tensor([[-200.0, 0, 90, 1.5]]).repeat(3, 1)
    labels, weights = torch.tensor([[4, 0, 2], [2, 1, 4]]), torch.rand(5) + 0.5
    masked = logits.index_fill(1, torch.tensor([3]), -torch.inf)
    sparse = y.softmax(1) * (y > -0.5)
    cross_entropy = functional.cross_entropy
    cases: dict[str, tuple[Callable[..., Tensor], Sequence[Tensor]]] = {
        "mse": (functional.mse_loss, [x, y]),
        "l1": (functional.l1_loss, [x, y]),
        "huber": (partial(functional.huber_loss, delta=1.5), [x, y]),
        "binary": (functional.binary_cross_entropy_with_logits, [extreme, y.sigmoid()]),
        "kl": (lambda x, y, **o: functional.kl_div(x, y.detach(), **o), [x.log_softmax(1), sparse]),
        "labels": (cross_entropy, [masked, labels.masked_fill(labels == 0, -100)]),
        "smoothed": (
            lambda x, y, w, **o: cross_entropy(x, y, w.detach(), ignore_index=2, label_smoothing=0.2, **o),
            [logits, labels, weights],
        ),
        "probabilities": (
            lambda x, y, w, **o: cross_entropy(x, y, w.detach(), label_smoothing=0.1, **o),
            [logits, torch.randn(2, 5, 3).softmax(1), weights],
        ),
    }
    tensors: Tensors = {}
    for name, (loss, inputs) in cases.items():
        tensors |= layer_case(name, nn.Identity(), inputs, partial(each_reduction, loss))
    return tensors


def each_reduction(loss: Callable[..., Tensor], _: nn.Module, *inputs: Tensor) -> list[Tensor]:
    return [loss(*inputs, reduction=reduction) for reduction in ("mean", "sum", "none")]


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.Tokens, self.Places = nn.Embedding(19, 16), nn.Embedding(12, 16)
        block = partial(nn.TransformerEncoderLayer, 16, 2, 32, 0, "gelu", batch_first=True, norm_first=True)
        self.Blocks = nn.ModuleList([block(), block()])
        self.Norm, self.Head = nn.LayerNorm(16), nn.Linear(16, 19)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.Tokens(tokens) + self.Places.weight
        for block in self.Blocks:
            x = block(x, torch.ones(12, 12, dtype=torch.bool).triu(1))
        logits: Tensor = self.Head(self.Norm(x))
        return logits.transpose(1, 2)


class CNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.First, self.Norm = nn.Conv2d(1, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8)
        self.Second, self.Head = nn.Conv2d(8, 12, 3, padding=1), nn.Linear(48, 4)

    def forward(self, pixels: Tensor) -> Tensor:
        x = functional.max_pool2d(self.Norm(self.First(pixels / 255)).relu(), 2)
        logits: Tensor = self.Head(functional.max_pool2d(self.Second(x).relu(), 2).flatten(1))
        return logits


def training_run(name: str, model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensors:
    run = under(f"{name}.Model", model.state_dict().items())
    adam, history = optim.AdamW(model.parameters(), 3e-3, weight_decay=0.1), []
    for x, y in zip(inputs, labels, strict=True):
        adam.zero_grad()
        history.append(functional.cross_entropy(model(x), y))
        history[-1].backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        adam.step()
    return run | under(name, [("Inputs", inputs), ("Labels", labels), ("Losses", torch.stack(history))])


def training() -> Tensors:
    """50 steps on data that can be learnt: counting in random strides, and finding the brighter row."""
    counting = (torch.randint(19, (50, 4, 1)) + torch.randint(1, 3, (50, 4, 1)) * torch.arange(13)) % 19
    rows = torch.randint(4, (50, 8))
    pixels = torch.randint(150, (50, 8, 1, 8, 8)) + 100 * (rows[..., None, None, None] == torch.arange(8)[:, None] // 2)
    transformer = training_run("transformer", Transformer(), counting[..., :-1], counting[..., 1:])
    return transformer | training_run("cnn", CNN(), pixels.to(torch.uint8), rows)


def updates() -> Tensors:
    start = [torch.randn(3, 4, dtype=torch.float64), torch.randn(4, dtype=torch.float64)]
    grads = [torch.randn(8, *p.shape, dtype=torch.float64) for p in start]
    optimisers: dict[str, Callable[[list[Tensor]], optim.Optimizer]] = {
        "sgd": partial(optim.SGD, lr=0.1),
        "momentum": partial(optim.SGD, lr=0.1, momentum=0.9, weight_decay=0.01),
        "nesterov": partial(optim.SGD, lr=0.1, momentum=0.8, nesterov=True),
        "adam": partial(optim.Adam, lr=0.1),
        "adam_l2": partial(optim.Adam, lr=0.1, betas=(0.0, 0.9), eps=1e-3, weight_decay=0.1),
        "adamw": partial(optim.AdamW, lr=0.1, weight_decay=0.2),
        "adamw_matrices": lambda p: optim.AdamW([decayed(p[:1], 0.01), decayed(p[1:], 0)], 0.1),
    }
    tensors = under("start", enumerate(start)) | under("grads", enumerate(grads))
    for name, make in optimisers.items():
        params = [p.clone() for p in start]
        optimiser = make(params)
        for step in range(8):
            for p, g in zip(params, grads, strict=True):
                p.grad = g[step].clone()
            optimiser.step()
        tensors |= under(name, enumerate(params))
    for name, limit in {"clipped": 2, "unclipped": 100}.items():
        for p, g in zip(start, grads, strict=True):
            p.grad = g[0].clone()
        tensors["norm"] = nn.utils.clip_grad_norm_(start, limit)
        tensors |= under(name, [(i, p.grad) for i, p in enumerate(start) if p.grad is not None])
    return tensors


def schedules() -> Tensors:
    def warmup(o: optim.Optimizer) -> lr_scheduler.LRScheduler:
        parts = [lr_scheduler.LinearLR(o, 1 / 4, 1, 3), lr_scheduler.CosineAnnealingLR(o, 8, 0.01)]
        return lr_scheduler.SequentialLR(o, parts, [3])

    makers: dict[str, Callable[[optim.Optimizer], lr_scheduler.LRScheduler]] = {
        "linear": lambda o: lr_scheduler.LinearLR(o, 1, 0.2, 7),
        "staircase": lambda o: lr_scheduler.StepLR(o, 3, 0.5),
        "warmup_cosine": warmup,
    }
    tensors = {}
    for name, make in makers.items():
        optimiser = optim.SGD([torch.zeros(1)], 0.1)
        schedule, rates = make(optimiser), []
        for _ in range(12):
            rates += schedule.get_last_lr()
            optimiser.step()
            schedule.step()
        tensors[name] = torch.tensor(rates, dtype=torch.float64)
    return tensors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    root = parser.parse_args().root
    torch.set_num_threads(1)
    for package, writers in {"nn": [layers, variants, losses, training], "optim": [updates, schedules]}.items():
        (root / package / "testdata").mkdir(parents=True, exist_ok=True)
        for write in writers:
            torch.manual_seed(0)
            save_file(write(), root / package / "testdata" / f"{write.__name__}.safetensors")
