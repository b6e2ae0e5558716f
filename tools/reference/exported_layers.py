"""Write ZIP: small layers as the exporters of PyTorch spell them, with the results of ONNX Runtime."""

import sys
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from exported_models import Export, Feed, normal
from onnx_cases import data_sets
from torch import Tensor
from transformers import AutoConfig
from transformers.models.bert import modeling_bert as bert
from transformers.models.gpt2 import modeling_gpt2 as gpt2
from transformers.models.llama import modeling_llama as llama

WIDTH, HEADS, WIDE = 16, 4, 24


def transformer(layer: torch.nn.Module, forward: Callable[..., Tensor], attention: str, rotary: bool = False) -> Export:
    """SDPA takes a mask of Bool, and eager attention one to add. In both, some query sees no key."""

    def feed(batch: int, length: int) -> Feed:
        visible = normal(batch, 1, length, length) > -0.5
        visible[0, 0, -1] = False
        mask = visible if attention == "sdpa" else np.where(visible, 0, np.finfo(np.float32).min).astype(np.float32)
        angles = normal(batch, length, WIDTH // HEADS)
        rotation = {"cos": np.cos(angles), "sin": np.sin(angles)} if rotary else {}
        return {"x": normal(batch, length, WIDTH), "mask": mask} | rotation

    tokens = {0: "batch", 1: "length"}
    inputs = {"x": tokens, "mask": {0: "batch", 2: "length", 3: "length"}}
    inputs |= {"cos": tokens, "sin": tokens} if rotary else {}
    return Export(layer, forward, inputs, {"y": tokens}, [feed(2, 7), feed(1, 1)])


def first(result: Tensor | tuple[Tensor, ...]) -> Tensor:
    return result[0] if isinstance(result, tuple) else result


def bert_layer(attention: str) -> Export:
    sizes: dict[str, Any] = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "intermediate_size": WIDE}
    layer = bert.BertLayer(AutoConfig.for_model("bert", **sizes, attn_implementation=attention))
    return transformer(layer, lambda x, mask: first(layer(x, attention_mask=mask)), attention)


def gpt2_layer(attention: str) -> Export:
    sizes: dict[str, Any] = {"n_embd": WIDTH, "n_head": HEADS, "n_inner": WIDE, "n_positions": 8}
    layer = gpt2.GPT2Block(AutoConfig.for_model("gpt2", **sizes, attn_implementation=attention), 0)
    return transformer(layer, lambda x, mask: first(layer(x, attention_mask=mask)), attention)


def llama_layer(attention: str) -> Export:
    sizes: dict[str, Any] = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "intermediate_size": WIDE}
    config: Any = AutoConfig.for_model("llama", **sizes, num_key_value_heads=2, attn_implementation=attention)
    layer = llama.LlamaDecoderLayer(config, 0)

    def forward(x: Tensor, mask: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        return first(layer(x, attention_mask=mask, position_embeddings=(cos, sin)))

    return transformer(layer, forward, attention, rotary=True)


def convolution() -> Export:
    norm = torch.nn.BatchNorm2d(8)
    norm.running_mean, norm.running_var = torch.randn(8), torch.rand(8) + 0.5
    layer = torch.nn.Sequential(torch.nn.Conv2d(4, 8, 3), norm, torch.nn.SiLU(), torch.nn.Conv2d(8, 8, 3, bias=False))
    return Export(layer, layer, {"x": {0: "batch"}}, {"y": {0: "batch"}}, [{"x": normal(2, 4, 7, 7)}])


def spellings() -> Iterator[tuple[str, Export, dict[str, Any]]]:
    for name, build in {"bert": bert_layer, "gpt2": gpt2_layer, "llama": llama_layer}.items():
        for attention in ("sdpa", "eager"):
            export = build(attention)
            # Before opset 17 a LayerNorm is written out.
            yield f"{name}-{attention}-script", export, {"opset_version": 14}
            if attention == "sdpa":
                yield f"{name}-{attention}-dynamo", replace(export, dynamo=True), {}
    # Folding would leave no batch norm.
    yield "conv-script", convolution(), {"do_constant_folding": False}


def without_notes(path: Path) -> bytes:
    """The exporter notes the source file and line of every node."""
    model = onnx.load(path)
    parts: list[Any] = [model, model.graph, *model.graph.node, *model.graph.input, *model.graph.output]
    for part in parts:
        del part.metadata_props[:]
    del model.graph.value_info[:]
    return bytes(model.SerializeToString())


def main() -> None:
    warnings.simplefilter("ignore")  # tracing warns of every comparison of sizes
    torch.manual_seed(0)
    with zipfile.ZipFile(sys.argv[1], "w") as archive, tempfile.TemporaryDirectory() as scratch:
        for name, export, options in spellings():
            # Equal weights, such as a new norm's, would be merged.
            for weights in export.model.parameters():
                torch.nn.init.normal_(weights, std=0.3)
            export.write(Path(scratch, name), **options)
            model = without_notes(Path(scratch, name))
            for file, data in [("model.onnx", model), *data_sets(model, export.feeds)]:
                archive.writestr(zipfile.ZipInfo(f"{name}/{file}"), data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
