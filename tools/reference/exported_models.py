"""The models that onnx_exports.py exports, each with its inputs at several shapes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from torch import Tensor

Feed = dict[str, NDArray[Any]]
Axes = dict[int, str]


@dataclass
class Export:
    model: torch.nn.Module
    forward: Callable[..., Tensor | tuple[Tensor, ...]]
    inputs: dict[str, Axes]  # the dynamic axes of each
    outputs: dict[str, Axes]
    feeds: list[Feed]  # the first is traced, so none of its dynamic sizes is 0 or 1
    dynamo: bool = False
    companions: dict[str, str] = field(default_factory=dict)  # the paths of files to put beside it, by name

    def write(self, path: Path, **options: Any) -> None:
        example = tuple(torch.from_numpy(self.feeds[0][name]) for name in self.inputs)
        if self.dynamo:
            options |= {"dynamic_shapes": (tuple(self.inputs.values()),)}
        else:
            options = {"dynamic_axes": self.inputs | self.outputs, "opset_version": 17} | options
        with torch.no_grad():
            torch.onnx.export(
                Positional(self).eval(),
                example,
                path,
                input_names=list(self.inputs),
                output_names=list(self.outputs),
                dynamo=self.dynamo,
                verbose=False,
                **options,
            )


class Positional(torch.nn.Module):
    """The exporters want a module that takes and returns plain tensors."""

    def __init__(self, export: Export) -> None:
        super().__init__()
        self.model, self.function = export.model, export.forward

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.function(*inputs)


def normal(*sizes: int) -> NDArray[np.float32]:
    return np.random.default_rng(sizes).standard_normal(sizes, np.float32)


def tokens(*sizes: int) -> NDArray[np.int64]:
    return np.random.default_rng(sizes).integers(0, 50000, sizes)


def classifier(name: str, axes: Axes, shapes: list[tuple[int, ...]]) -> Export:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    feeds = [{"pixel_values": normal(*sizes)} for sizes in shapes]
    inputs, outputs = {"pixel_values": axes}, {"logits": {0: "batch"}}
    companions = {file: hf_hub_download(name, file) for file in ("config.json", "preprocessor_config.json")}
    return Export(model, lambda x: model(x).logits, inputs, outputs, feeds, companions=companions)


def resnet50() -> Export:
    shapes: list[tuple[int, ...]] = [(2, 3, 64, 96), (1, 3, 224, 224), (3, 3, 101, 75)]
    return classifier("microsoft/resnet-50", {0: "batch", 2: "height", 3: "width"}, shapes)


def vit() -> Export:
    return classifier("google/vit-base-patch16-224", {0: "batch"}, [(2, 3, 224, 224), (1, 3, 224, 224)])


def gpt2() -> Export:
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    entries = [f"{layer}.{kind}" for layer in range(model.config.n_layer) for kind in ("key", "value")]

    def forward(ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache: Any = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    def feed(batch: int, past: int, length: int) -> Feed:
        mask = np.ones((batch, past + length), np.int64)
        mask[1:, : past // 2] = 0
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, past:]
        arrays = normal(len(entries), batch, 12, past, 64)
        cached = {f"past.{name}": array for name, array in zip(entries, arrays, strict=True)}
        return {"input_ids": tokens(batch, length), "attention_mask": mask, "position_ids": positions, **cached}

    new = {0: "batch", 1: "length"}
    inputs = {"input_ids": new, "attention_mask": {0: "batch", 1: "total"}, "position_ids": new}
    inputs |= {f"past.{name}": {0: "batch", 2: "past"} for name in entries}
    outputs = {"logits": new} | {f"present.{name}": {0: "batch", 2: "total"} for name in entries}
    feeds = [feed(2, 5, 3), feed(1, 0, 9), feed(1, 9, 1), feed(3, 40, 1)]
    return Export(model, forward, inputs, outputs, feeds)


def spectrograms(batch: int) -> NDArray[np.float32]:
    """Of a voice-like tone."""
    rate = 16000
    seconds = np.arange(30 * rate) / rate
    pitch = 140 + 40 * np.sin(seconds * np.arange(2, 2 + batch)[:, None])
    tone = sum(np.sin(2 * np.pi * k * pitch.cumsum(1) / rate) / k for k in range(1, 12))
    sound = 0.1 * tone * np.sin(7 * seconds) ** 2 + 0.002 * normal(batch, len(seconds))
    return np.asarray(transformers.WhisperFeatureExtractor()(sound, sampling_rate=rate).input_features, np.float32)


def whisper_encoder() -> Export:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    feeds = [{"input_features": spectrograms(batch)} for batch in (2, 1)]
    inputs, outputs = {"input_features": {0: "batch"}}, {"last_hidden_state": {0: "batch"}}
    return Export(model, lambda x: model(x).last_hidden_state, inputs, outputs, feeds, dynamo=True)


def whisper_decoder() -> Export:
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def forward(ids: Tensor, heard: Tensor) -> Tensor:
        logits: Tensor = model(decoder_input_ids=ids, encoder_outputs=(heard,), use_cache=False).logits
        return logits

    new = {0: "batch", 1: "length"}
    inputs = {"input_ids": new, "encoder_hidden_states": {0: "batch", 1: "frames"}}
    feeds: list[Feed] = [
        {"input_ids": tokens(batch, length), "encoder_hidden_states": normal(batch, frames, 384)}
        for batch, length, frames in [(2, 5, 40), (1, 1, 1500), (1, 23, 301)]
    ]
    return Export(model, forward, inputs, {"logits": new}, feeds, dynamo=True)


PUBLISHED = {
    "resnet50": resnet50,
    "vit": vit,
    "gpt2": gpt2,
    "whisper-encoder": whisper_encoder,
    "whisper-decoder": whisper_decoder,
}
