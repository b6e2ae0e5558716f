"""Layers and models in JAX."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

MatMul = Callable[[Array, Array], Array]
Cache = list[tuple[Array, Array]]  # each layer's keys and values, as (groups, positions, head width)


def layer_norm(x: Array, scale: Array, bias: Array, epsilon: float = 1e-5) -> Array:
    return jax.nn.standardize(x, epsilon=epsilon) * scale + bias


def attention(q: Array, k: Array, v: Array, visible: Array, matmul: MatMul = jnp.matmul) -> Array:
    return matmul(jax.nn.softmax(jnp.where(visible, matmul(q * q.shape[-1] ** -0.5, k.mT), -1e30)), v)


def bert(
    config: dict[str, Any], ids: Array, mask: Array, weights: dict[str, Array], matmul: MatMul = jnp.matmul
) -> Array:
    batch, length = ids.shape

    def linear(x: Array, name: str) -> Array:
        return matmul(x, weights[f"{name}.weight"]) + weights[f"{name}.bias"]

    def norm(x: Array, name: str) -> Array:
        name += ".LayerNorm"
        return layer_norm(x, weights[f"{name}.weight"], weights[f"{name}.bias"], config["layer_norm_eps"])

    def by_head(x: Array, name: str) -> Array:
        return linear(x, name).reshape(batch, length, config["num_attention_heads"], -1).swapaxes(1, 2)

    words, positions, types = (weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type"))
    x = norm((words[ids] + positions[:length] + types[0]).reshape(batch * length, -1), "embeddings")
    for i in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{i}"
        q, k, v = (by_head(x, f"{at}.attention.self.{name}") for name in ("query", "key", "value"))
        seen = attention(q, k, v, mask[:, None, None, :] != 0, matmul).swapaxes(1, 2).reshape(x.shape)
        x = norm(x + linear(seen, f"{at}.attention.output.dense"), f"{at}.attention.output")
        wide = jax.nn.gelu(linear(x, f"{at}.intermediate.dense"), approximate=False)
        x = norm(x + linear(wide, f"{at}.output.dense"), f"{at}.output")
    return x.reshape(batch, length, -1)


def llama(
    config: dict[str, Any], ids: Array, start: Array, cache: Cache, weights: dict[str, Array], matmul: MatMul
) -> tuple[Array, Cache]:
    """Reads tokens that follow the first `start` of the cache, and gives the last one's logits."""
    groups, width = config["num_key_value_heads"], config["head_dim"]
    positions = start + jnp.arange(len(ids))
    angles = positions[:, None] * config["rope_theta"] ** (-jnp.arange(0, width, 2) / width)
    visible = jnp.arange(config["max_position_embeddings"]) <= positions[:, None]

    def linear(x: Array, name: str) -> Array:
        return matmul(x, weights[f"{name}.weight"].T)

    def norm(x: Array, name: str) -> Array:
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[f"{name}.weight"]

    def by_head(x: Array, name: str) -> Array:
        return linear(x, name).reshape(len(ids), -1, width).swapaxes(0, 1)

    def rotated(x: Array) -> Array:
        first, second = jnp.split(x, 2, -1)
        cos, sin = jnp.cos(angles), jnp.sin(angles)
        return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)

    x, updated = weights["model.embed_tokens.weight"][ids], []
    for i, (keys, values) in enumerate(cache):
        at = f"model.layers.{i}"
        normed = norm(x, f"{at}.input_layernorm")
        q, k, v = (by_head(normed, f"{at}.self_attn.{name}_proj") for name in "qkv")
        keys = jax.lax.dynamic_update_slice_in_dim(keys, rotated(k), start, 1)
        values = jax.lax.dynamic_update_slice_in_dim(values, v, start, 1)
        updated.append((keys, values))
        queries = rotated(q).reshape(groups, -1, len(ids), width)
        seen = attention(queries, keys[:, None], values[:, None], visible, matmul)
        x += linear(seen.transpose(2, 0, 1, 3).reshape(len(ids), -1), f"{at}.self_attn.o_proj")
        normed = norm(x, f"{at}.post_attention_layernorm")
        wide = jax.nn.silu(linear(normed, f"{at}.mlp.gate_proj")) * linear(normed, f"{at}.mlp.up_proj")
        x += linear(wide, f"{at}.mlp.down_proj")
    return linear(norm(x[-1], "model.norm"), "lm_head"), updated
