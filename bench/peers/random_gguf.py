"""Write a GGUF file of Qwen3's architecture with random weights, and no tokenizer.

The blocks are drawn directly, since quantising random numbers would take minutes and give much the same.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from protocol import Array

Kind = gguf.GGMLQuantizationType
HEAD_WIDTH = 128
GAIN = 0.5  # of each product, small enough that rounding errors do not grow from layer to layer


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    wide: int
    heads: int
    groups: int
    vocabulary: int
    experts: int = 0
    chosen: int = 0


SHAPES = {
    "qwen3": Shape(layers=28, width=1024, wide=3072, heads=16, groups=8, vocabulary=151936),  # Qwen3-0.6B's
    "qwen3moe": Shape(layers=12, width=1024, wide=768, heads=16, groups=4, vocabulary=32000, experts=32, chosen=4),
}


def half(value: float) -> Array:
    return np.array([value], np.float16).view(np.uint8)


def random_blocks(random: np.random.Generator, kind: gguf.GGMLQuantizationType, sizes: list[int], std: float) -> Array:
    """The values have a mean near 0. Each divisor is the root mean square of a block's scaled integers."""
    length, size = gguf.GGML_QUANT_SIZES[kind]
    count = int(np.prod(sizes)) // length
    blocks = random.bit_generator.random_raw(count * size // 8).view(np.uint8).reshape(count, size)
    if kind == Kind.Q8_0:
        blocks[:, :2] = half(std / 74)
        blocks[:, 2:][blocks[:, 2:] == 128] = 0  # quantisers never write -128
    elif kind == Kind.Q6_K:
        blocks[:, -2:] = half(std / (74 * 18.5))
    else:  # Q4_K, with each min equal to its scale
        blocks[:, :2] = half(std / (37 * 4.6))
        blocks[:, 2:4] = half(7.5 * std / (37 * 4.6))
        blocks[:, 8:12] = blocks[:, 4:8]
        blocks[:, 12:16] = (blocks[:, 12:16] & 15) * 17
    return blocks.reshape(*sizes[:-1], -1)


def has_more_bits(layer: int, layers: int) -> bool:
    """The layers in which llama-quantize's Q4_K_M keeps two matrices in Q6_K."""
    eighth = layers // 8
    return layer < eighth or layer >= 7 * layers // 8 or (layer - eighth) % 3 == 2


def add_config(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_context_length(40960)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.wide)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.groups)
    writer.add_key_length(HEAD_WIDTH)
    writer.add_value_length(HEAD_WIDTH)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_freq_base(1e6)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_tokenizer_model("none")
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.chosen)
        writer.add_expert_feed_forward_length(shape.wide)


def add_weights(writer: gguf.GGUFWriter, shape: Shape, mix: str) -> None:
    random = np.random.default_rng(1)
    usual, finer = (Kind.Q4_K, Kind.Q6_K) if mix == "q4_k_m" else (Kind.Q8_0, Kind.Q8_0)

    def matrix(name: str, kind: gguf.GGMLQuantizationType, *sizes: int, std: float = 0) -> None:
        blocks = random_blocks(random, kind, list(sizes), std or GAIN / sizes[-1] ** 0.5)
        writer.add_tensor(f"{name}.weight", blocks, raw_dtype=kind)

    def norm(name: str, size: int) -> None:
        writer.add_tensor(f"{name}.weight", random.uniform(0.8, 1.2, size).astype(np.float32))

    matrix("token_embd", finer, shape.vocabulary, shape.width, std=GAIN)
    norm("output_norm", shape.width)
    experts, suffix = ([shape.experts], "_exps") if shape.experts else ([], "")
    for layer in range(shape.layers):
        block = f"blk.{layer}"
        varied = finer if has_more_bits(layer, shape.layers) else usual
        norm(f"{block}.attn_norm", shape.width)
        norm(f"{block}.attn_q_norm", HEAD_WIDTH)
        norm(f"{block}.attn_k_norm", HEAD_WIDTH)
        norm(f"{block}.ffn_norm", shape.width)
        matrix(f"{block}.attn_q", usual, shape.heads * HEAD_WIDTH, shape.width)
        matrix(f"{block}.attn_k", usual, shape.groups * HEAD_WIDTH, shape.width)
        matrix(f"{block}.attn_v", varied, shape.groups * HEAD_WIDTH, shape.width)
        matrix(f"{block}.attn_output", usual, shape.width, shape.heads * HEAD_WIDTH)
        matrix(f"{block}.ffn_gate{suffix}", usual, *experts, shape.wide, shape.width)
        matrix(f"{block}.ffn_up{suffix}", usual, *experts, shape.wide, shape.width)
        matrix(f"{block}.ffn_down{suffix}", varied, *experts, shape.width, shape.wide)
        if shape.experts:
            router = random.normal(0, shape.width**-0.5, (shape.experts, shape.width))
            writer.add_tensor(f"{block}.ffn_gate_inp.weight", router.astype(np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=SHAPES)
    parser.add_argument("mix", choices=["q4_k_m", "q8_0"])
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    arguments.path.parent.mkdir(parents=True, exist_ok=True)
    partial = arguments.path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, arguments.architecture)
    add_config(writer, SHAPES[arguments.architecture])
    add_weights(writer, SHAPES[arguments.architecture], arguments.mix)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(arguments.path)


if __name__ == "__main__":
    main()
