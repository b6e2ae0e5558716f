"""BERT and Llama in PyTorch alone, for a machine without transformers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Cache = list[tuple[Tensor, Tensor]]  # each layer's keys and values, as (1, groups, positions, head width)


def bert(config: dict[str, Any], ids: Tensor, weights: dict[str, Tensor]) -> Tensor:
    batch, length = ids.shape

    def linear(x: Tensor, name: str) -> Tensor:
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(x: Tensor, name: str) -> Tensor:
        scale, bias = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(x, scale.shape, scale, bias, config["layer_norm_eps"])

    def by_head(x: Tensor, name: str) -> Tensor:
        return linear(x, name).view(batch, length, config["num_attention_heads"], -1).transpose(1, 2)

    words, positions, types = (weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type"))
    x = norm(functional.embedding(ids, words) + positions[:length] + types[0], "embeddings")
    for i in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{i}"
        q, k, v = (by_head(x, f"{at}.attention.self.{name}") for name in ("query", "key", "value"))
        seen = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = norm(x + linear(seen, f"{at}.attention.output.dense"), f"{at}.attention.output")
        wide = functional.gelu(linear(x, f"{at}.intermediate.dense"))
        x = norm(x + linear(wide, f"{at}.output.dense"), f"{at}.output")
    return x


def llama(config: dict[str, Any], ids: Tensor, start: int, cache: Cache, weights: dict[str, Tensor]) -> Tensor:
    """Reads a prompt, or one token after the first `start` of the cache, and gives the last token's logits."""
    width, end = config["head_dim"], start + len(ids)
    frequencies = config["rope_theta"] ** (-torch.arange(0, width, 2, device=ids.device) / width)
    angles = (torch.arange(start, end, device=ids.device)[:, None] * frequencies).repeat(1, 2)
    cos, sin = angles.cos(), angles.sin()

    def linear(x: Tensor, name: str) -> Tensor:
        return functional.linear(x, weights[f"{name}.weight"])

    def norm(x: Tensor, name: str) -> Tensor:
        return functional.rms_norm(x, [x.shape[-1]], weights[f"{name}.weight"], config["rms_norm_eps"])

    def by_head(x: Tensor, name: str) -> Tensor:
        return linear(x, name).view(1, len(ids), -1, width).transpose(1, 2)

    def rotated(x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return torch.add(x * cos, torch.cat([-second, first], -1) * sin)

    x = functional.embedding(ids, weights["model.embed_tokens.weight"])
    for i, (keys, values) in enumerate(cache):
        at = f"model.layers.{i}"
        normed = norm(x, f"{at}.input_layernorm")
        q, k, v = (by_head(normed, f"{at}.self_attn.{name}_proj") for name in "qkv")
        keys[:, :, start:end], values[:, :, start:end] = rotated(k), v
        seen = functional.scaled_dot_product_attention(
            rotated(q), keys[:, :, :end], values[:, :, :end], is_causal=start == 0, enable_gqa=True
        )
        x = x + linear(seen[0].transpose(0, 1).flatten(1), f"{at}.self_attn.o_proj")
        normed = norm(x, f"{at}.post_attention_layernorm")
        wide = functional.silu(linear(normed, f"{at}.mlp.gate_proj")) * linear(normed, f"{at}.mlp.up_proj")
        x = x + linear(wide, f"{at}.mlp.down_proj")
    return linear(norm(x[-1], "model.norm"), "lm_head").float()
