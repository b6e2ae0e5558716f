"""Write models as ONNX Runtime's optimiser and quantisers rewrite them, with what it computes of each.

Each goes to FOLDER/MODEL-METHOD, in the layout of ONNX's own tests.
"""

import argparse
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
from huggingface_hub import hf_hub_download
from onnx_cases import Feed, minilm_feed, write_data_sets
from onnxruntime import GraphOptimizationLevel, quantization
from onnxruntime.quantization import QuantFormat, QuantType, matmul_nbits_quantizer
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.transformers.optimizer import optimize_model
from torch.nn import functional


@dataclass
class Source:
    path: Path
    feeds: list[Feed]


Method = Callable[[Source, Path], None]
OPSET = 21


def exported(module: torch.nn.Module, shapes: list[tuple[int, ...]], path: Path) -> Source:
    """Export a module of one input, which varies along the axes where the shapes differ."""
    rng = np.random.default_rng(0)
    feeds: list[Feed] = [{"x": rng.standard_normal(shape, np.float32)} for shape in shapes]
    example = (torch.from_numpy(feeds[0]["x"]),)
    varying = {axis: f"size_{axis}" for axis, sizes in enumerate(zip(*shapes, strict=True)) if len(set(sizes)) > 1}
    torch.onnx.export(module.eval(), example, path, input_names=["x"], dynamic_axes={"x": varying}, dynamo=False)
    return Source(path, feeds)


def image_model(architecture: str, path: Path) -> Source:
    """The weights are random. The batch norms are fitted to them, or the activations would die away."""
    model = torchvision.models.get_model(architecture)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):  # the exporter would share those that are equal, which the quantiser cannot take
            torch.nn.init.normal_(parameter, std=0.1)
    torch.optim.swa_utils.update_bn([torch.randn(8, 3, 64, 64)], model)
    return exported(model, [(1, 3, 64, 64), (3, 3, 64, 64)], path)


class SmallNetwork(torch.nn.Module):
    """Has most of what the optimiser fuses or puts in blocks of channels."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = torch.nn.Conv2d(3, 16, 3, padding=1), torch.nn.Conv2d(16, 16, 1)
        self.depthwise, self.grouped = (
            torch.nn.Conv2d(16, 16, 3, padding=1, groups=16),
            torch.nn.Conv2d(32, 16, 1, groups=2),
        )
        self.last, self.classes = torch.nn.Conv2d(16, 5, 1), torch.nn.Linear(16, 4)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x = self.first(x).relu()
        x = (self.second(functional.relu6(self.depthwise(x))) + x).relu()
        nearest = functional.interpolate(functional.max_pool2d(x, 2), scale_factor=2)
        linear = functional.interpolate(functional.avg_pool2d(x, 2), scale_factor=2, mode="bilinear")
        means = functional.adaptive_avg_pool2d(x, 1)
        x = self.grouped(torch.cat([nearest, linear], 1)).sigmoid() + means
        return self.last(x).permute(0, 2, 3, 1), self.classes(means.flatten(1)).relu()


def small_network(path: Path) -> Source:
    return exported(SmallNetwork(), [(1, 3, 4, 6), (2, 3, 6, 4), (3, 3, 8, 4)], path)


def lstm(path: Path) -> Source:
    return exported(torch.nn.LSTM(6, 8, num_layers=2, bidirectional=True), [(7, 2, 6), (12, 2, 6)], path)


def published_minilm(_: Path) -> Source:
    """Its opset is 11. Only in this form does the optimiser recognise its attention."""
    rng = np.random.default_rng(0)
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    return Source(path, [minilm_feed(rng, 1, 16), minilm_feed(rng, 3, 21)])


def minilm(path: Path) -> Source:
    """Scales for channels and 4-bit integers need a later opset."""
    published = published_minilm(path)
    model = onnx.version_converter.convert_version(onnx.load(published.path), OPSET)
    for node in model.graph.node:  # RTN needs names, and the converter gives its nodes none
        node.name = node.name or node.output[0]
    onnx.save(model, path)
    return Source(path, published.feeds)


def optimized(level: GraphOptimizationLevel, source: Source, path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(path)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(source.path, options)


def fused(source: Source, path: Path) -> None:
    optimize_model(str(source.path), opt_level=0).save_model_to_file(str(path))


def dynamic(source: Source, path: Path, **options: Any) -> None:
    # Fused operators hide types from ONNX's inference.
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(onnx.load(source.path), path, extra_options=extra, **options)


class Calibration:
    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def static(source: Source, path: Path, **options: Any) -> None:
    quantization.quantize_static(onnx.load(source.path), path, Calibration(source.feeds), **options)


def n_bits(source: Source, path: Path, **options: Any) -> None:
    quantizer = matmul_nbits_quantizer.MatMulNBitsQuantizer(onnx.load(source.path), block_size=32, **options)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def bnb4(kind: int, source: Source, path: Path) -> None:
    quantizer = MatMulBnb4Quantizer(onnx.load(source.path), kind, block_size=64)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


MODELS: dict[str, Callable[[Path], Source]] = {
    "resnet18": partial(image_model, "resnet18"),
    "mobilenet2": partial(image_model, "mobilenet_v2"),
    "mobilenet3": partial(image_model, "mobilenet_v3_small"),
    "squeezenet": partial(image_model, "squeezenet1_1"),
    "small": small_network,
    "lstm": lstm,
    "minilm": minilm,
    "minilm11": published_minilm,
}

U8, S8 = QuantType.QUInt8, QuantType.QInt8
operators = partial(static, quant_format=QuantFormat.QOperator)

# Without VNNI, ONNX Runtime's products of U8 and S8 saturate unless the weights have a reduced range.
METHODS: dict[str, Method] = {
    "basic": partial(optimized, GraphOptimizationLevel.ORT_ENABLE_BASIC),
    "extended": partial(optimized, GraphOptimizationLevel.ORT_ENABLE_EXTENDED),
    "all": partial(optimized, GraphOptimizationLevel.ORT_ENABLE_ALL),
    "fused": fused,
    "dynamic_u8": partial(dynamic, weight_type=U8),
    "dynamic_s8": partial(dynamic, weight_type=S8, per_channel=True, reduce_range=True),
    "qdq_s8": static,
    "qdq_u8": partial(static, activation_type=U8, per_channel=True, reduce_range=True),
    "qdq_16": partial(static, activation_type=QuantType.QUInt16, weight_type=QuantType.QInt16),
    "qdq_4": partial(static, activation_type=U8, weight_type=QuantType.QInt4, per_channel=True),
    "qoperator_u8": partial(operators, activation_type=U8, weight_type=U8),
    "qoperator_s8": partial(operators, activation_type=S8, per_channel=True, reduce_range=True),
    "nbits": partial(n_bits, op_types_to_quantize=("MatMul", "Gather")),
    "nbits_8": partial(n_bits, bits=8, is_symmetric=True),
    "nbits_qdq": partial(n_bits, quant_format=QuantFormat.QDQ, is_symmetric=True),
    "rtn": partial(n_bits, algo_config=matmul_nbits_quantizer.RTNWeightOnlyQuantConfig()),
    "hqq": partial(n_bits, algo_config=matmul_nbits_quantizer.HQQWeightOnlyQuantConfig(block_size=64)),
    "fp4": partial(bnb4, MatMulBnb4Quantizer.FP4),
    "nf4": partial(bnb4, MatMulBnb4Quantizer.NF4),
}


def write_case(source: Source, methods: list[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    for method in methods:
        rewritten = folder / "rewritten.onnx"
        METHODS[method](source, rewritten)
        source = Source(rewritten.replace(path), source.feeds)
    write_data_sets(path, source.feeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+", metavar="MODEL-METHOD", help="several methods are applied in order")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    sources: dict[str, Source] = {}
    with TemporaryDirectory() as originals:
        for case in arguments.cases:
            model, *methods = case.split("-")
            if model not in sources:
                torch.manual_seed(0)
                sources[model] = MODELS[model](Path(originals, model + ".onnx"))
            write_case(sources[model], methods, arguments.folder / case)


if __name__ == "__main__":
    main()
