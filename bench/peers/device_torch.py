"""The workloads of bench/gpu in eager PyTorch. BF16 is autocast."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch_models
from device_models import WEIGHT_DECAY, is_matrix, read_model
from protocol import Task, Variants
from torch import Tensor
from torch.nn import functional

torch.set_float32_matmul_precision("highest")  # no TF32


@dataclass(frozen=True)
class Peer:
    platform: str  # "cuda" or "cpu"
    rounds: bool  # to BF16

    def version(self) -> str:
        if self.platform == "cpu":
            return f"{torch.__version__} on the CPU"
        return f"{torch.__version__} on {torch.cuda.get_device_name()}"

    def load(self, task: Task) -> Variants:
        config, stored = read_model(task.model)
        learns = task.program in ("gradients", "training")
        weights = {}
        for name, w in stored.items():
            dtype = torch.bfloat16 if self.rounds and not learns and is_matrix(name, w) else torch.float32
            weights[name] = torch.tensor(w, dtype=dtype, device=self.platform, requires_grad=learns)
        inputs = [torch.tensor(x, device=self.platform) for x in task.inputs]
        programs = {
            "encoder": self.encoder,
            "decoder": self.decoder,
            "gradients": self.gradients,
            "training": self.training,
        }
        return {name: self.finished(call) for name, call in programs[task.program](config, weights, inputs).items()}

    def finished(self, call: Callable[[], Any]) -> Callable[[], Any]:
        def run() -> Any:
            results = call()
            if self.platform == "cuda":
                torch.cuda.synchronize()
            return results

        return run

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.platform, torch.bfloat16, enabled=self.rounds)

    def encoder(self, config: dict[str, Any], weights: dict[str, Tensor], inputs: list[Tensor]) -> Variants:
        def encode() -> Tensor:
            with torch.inference_mode(), self.autocast():
                return torch_models.bert(config, inputs[0], weights)

        return {"batch": encode}

    def decoder(self, config: dict[str, Any], weights: dict[str, Tensor], inputs: list[Tensor]) -> Variants:
        prompt, following = inputs
        shape = (2, 1, config["num_key_value_heads"], config["max_position_embeddings"], config["head_dim"])
        dtype = torch.bfloat16 if self.rounds else torch.float32
        layers = [torch.zeros(shape, dtype=dtype, device=self.platform) for _ in range(config["num_hidden_layers"])]
        cache = [(keys, values) for keys, values in layers]

        def read(ids: Tensor, start: int) -> Tensor:
            with torch.inference_mode(), self.autocast():
                return torch_models.llama(config, ids, start, cache, weights).cpu()

        read(prompt, 0)
        return {
            "prompt": lambda: read(prompt, 0),
            "steps": lambda: [read(following[i : i + 1], len(prompt) + i) for i in range(len(following))],
        }

    def loss(self, config: dict[str, Any], weights: dict[str, Tensor], inputs: list[Tensor]) -> Tensor:
        ids, labels = inputs[:2]
        with self.autocast():
            return functional.cross_entropy(torch_models.bert(config, ids, weights).flatten(0, 1), labels.flatten())

    def gradients(self, config: dict[str, Any], weights: dict[str, Tensor], inputs: list[Tensor]) -> Variants:
        return {"batch": lambda: torch.autograd.grad(self.loss(config, weights, inputs), list(weights.values()))}

    def training(self, config: dict[str, Any], weights: dict[str, Tensor], inputs: list[Tensor]) -> Variants:
        optimiser = torch.optim.AdamW(weights.values(), inputs[2].item(), weight_decay=WEIGHT_DECAY, fused=True)
        losses: list[Tensor] = []

        def step() -> list[Tensor]:
            loss = self.loss(config, weights, inputs)
            torch.autograd.backward(loss)
            optimiser.step()
            optimiser.zero_grad()
            losses[:] = [*losses[-1:], loss.detach()]
            return losses

        return {"step": step}
