"""The workloads in PyTorch, eager or through torch.compile with its constants frozen."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import linear_algebra
import lower_precision
import texts
import torch
import torch_lora
import torch_photos
import torch_training
from protocol import Task, Variants, in_turn
from torch import Tensor
from torch.nn import functional

VERSION = str(torch.__version__)
torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
torch.set_grad_enabled(False)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    # Only four axes reach the fused kernel.
    return functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]


def experts(x: Tensor, table: Tensor, ids: Tensor) -> Tensor:
    """One product for each expert that some token picks, as transformers' models have it."""
    out = x.new_empty(*ids.shape, table.shape[1])
    for expert in set(ids.flatten().tolist()):
        tokens, choices = torch.where(ids == expert)
        out[tokens, choices] = functional.linear(x[tokens], table[expert])
    return out


def decoding(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor) -> Tensor:
    """The heads that share keys go in as queries, which saves repeating the keys."""
    visible = torch.arange(k.shape[2]) < lengths[:, None, None, None]
    return functional.scaled_dot_product_attention(q, k, v, visible)


def paged(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor, pages: Tensor) -> Tensor:
    heads = torch.arange(k.shape[1])[:, None]
    return decoding(q, k[pages[:, None], heads].flatten(2, 3), v[pages[:, None], heads].flatten(2, 3), lengths)


def windowed(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    visible = torch.ones(q.shape[1], k.shape[1], dtype=torch.bool).tril().triu(-255)
    return functional.scaled_dot_product_attention(q[None], k[None], v[None], visible)[0]


# Each takes the inputs, and then the constants.
PROGRAMS: dict[str, Callable[..., Any]] = {
    "matmul": torch.mm,
    "linear": torch.mm,
    "gelu-chain": lambda x, a, b: functional.gelu(torch.addcmul(b, x, a), approximate="tanh"),
    "softmax": lambda x: torch.softmax(x, -1),
    "layernorm": lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
    "attention": attention,
    "attention-paged": paged,
    "attention-paged-f16": paged,
    "attention-contiguous": decoding,
    "attention-contiguous-f16": decoding,
    "attention-window": windowed,
    "conv": lambda x, kernel: functional.conv2d(x, kernel, padding=1).relu_(),
    "sort": lambda x: torch.sort(x).values,
    "topk": lambda x: tuple(torch.topk(x, 50)),
    "cumsum": lambda x: torch.cumsum(x, -1),
    "tiny-mlp": lambda x, w1, b1, w2, b2: torch.addmm(b2, torch.addmm(b1, x, w1).relu_(), w2),
}


class Program(torch.nn.Module):
    """Holds the constants as parameters, which is what freezing packs."""

    def __init__(self, function: Callable[..., Any], constants: list[Tensor]) -> None:
        super().__init__()
        self.function = function
        self.constants = torch.nn.ParameterList(constants)

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs, *self.constants)


class Encoder(torch.nn.Module):
    def __init__(self, folder: str) -> None:
        from transformers import AutoModel

        super().__init__()
        self.model = AutoModel.from_pretrained(folder, add_pooling_layer=False, attn_implementation="sdpa")

    def forward(self, ids: Tensor, mask: Tensor) -> Any:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state


encoder = cache(Encoder)


class ResNet(torch.nn.Module):
    """With its channels last, which is the faster on a CPU."""

    def __init__(self) -> None:
        from transformers import AutoModelForImageClassification

        super().__init__()
        model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
        self.model = model.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Any:
        return self.model(images.contiguous(memory_format=torch.channels_last)).logits


def other_layout(constant: Tensor) -> Tensor:
    if constant.dim() == 4:
        return constant.contiguous(memory_format=torch.channels_last)
    return constant.T.contiguous().T if constant.dim() == 2 else constant


def in_bf16(call: Callable[[], Tensor]) -> Callable[[], list[Tensor]]:
    """Under autocast. Without BF16 instructions this is slower than F32."""

    def run() -> list[Tensor]:
        with torch.autocast("cpu", torch.bfloat16):
            return [call().float()]

    return run


def load(task: Task, compiled: bool) -> Variants:
    if task.program == "minilm-bf16":
        calls = load(replace(task, program="minilm"), compiled)
        exact = encoder(task.model)(*map(torch.tensor, task.inputs))
        return lower_precision.checked({name: in_bf16(call) for name, call in calls.items()}, [exact.numpy()])
    inputs, constants = ([torch.tensor(a) for a in arrays] for arrays in (task.inputs, task.constants))
    if task.program in torch_training.NETWORKS:
        return torch_training.load(task.program, inputs, constants, compiled)
    if task.program in texts.PROGRAMS and not compiled:
        return texts.in_sentence_transformers(task)
    if task.program == "lora" and not compiled:
        return torch_lora.load(task.model, inputs[0], inputs[1])
    if task.program == "photos" and not compiled:
        return torch_photos.load(task)
    if task.program == "experts" and not compiled:
        return {"plain": in_turn(partial(experts, inputs[0], constants[0]), list(inputs[1]))}
    if (factorise := linear_algebra.programs(torch.linalg).get(task.program)) and not compiled:
        return {"plain": partial(factorise, *inputs)}
    module: torch.nn.Module
    if task.program in ("minilm", "minilm-mixed"):
        module = encoder(task.model).eval()
    elif task.program == "resnet50":
        module = ResNet().eval()
    elif task.program not in PROGRAMS:
        return {}
    elif compiled:
        module = Program(PROGRAMS[task.program], constants).eval()
    else:
        variants: Variants = {"plain": partial(PROGRAMS[task.program], *inputs, *constants)}
        if any(constant.dim() > 1 for constant in constants):
            variants["other-layout"] = partial(PROGRAMS[task.program], *inputs, *map(other_layout, constants))
        return variants
    if not compiled:
        return {"plain": partial(module, *inputs)}

    from torch._inductor import config

    config.freezing = True
    # Earlier workloads would count towards the limit on recompiling, past which it runs eagerly.
    torch.compiler.reset()
    return {"frozen": partial(torch.compile(module, dynamic=False, fullgraph=True), *inputs)}
