"""Attention, with each option and with the ways in which its axes broadcast."""

import itertools
from typing import Any

import numpy as np
import torch
from suite.cases import Close, Suite
from suite.dtypes import BF16, BOOL, F16, F32, F64, FLOATS, I32, I64, U8, Array, DType
from suite.inputs import Input, Sizes, values
from suite.references import from_torch, wide
from torch.nn.functional import scaled_dot_product_attention

CLOSE = Close(32, 1)
Options = dict[str, Any]


def visible_keys(shape: Sizes, options: Options) -> Array:
    def per_batch(x: Any) -> Array:
        return np.reshape(x, np.shape(x) + (1,) * (len(shape) - np.ndim(x))).astype(I64)

    queries, keys = shape[-2:]
    visible = np.ones(shape, BOOL) & options.get("Mask", True)
    if options.get("Causal"):
        visible &= np.arange(keys) - np.arange(queries)[:, None] <= per_batch(options.get("QueryStart", keys - queries))
    return np.asarray(visible & (np.arange(keys) < per_batch(options.get("KeyLength", keys))))


def attend(q: Array, k: Array, v: Array, options: Options) -> Array:
    """Take [..., row, feature]. PyTorch lets a hidden NaN through, so it gets only the keys that each query sees."""
    batch = np.broadcast_shapes(q.shape[:-2], k.shape[:-2], v.shape[:-2])
    q, k, v = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (q, k, v))
    scores = (*batch, q.shape[-2], k.shape[-2])
    visible, bias = visible_keys(scores, options), np.broadcast_to(options.get("Bias", 0.0), scores)
    result = np.zeros((*scores[:-1], v.shape[-1]))
    for row in np.ndindex(scores[:-1]):
        if (seen := visible[row]).any():
            parts = (q[row][None], k[row[:-1]][seen], v[row[:-1]][seen], bias[row][None, seen])
            query, keys, vals, added = map(torch.tensor, parts)
            result[row] = scaled_dot_product_attention(query, keys, vals, added, scale=options.get("Scale"))[0]
    return result


def check(s: Suite, q: Input, k: Input, v: Input, **options: Any) -> None:
    reference = wide(lambda q, k, v, *rest: attend(q, k, v, rest[-1]))
    s.check("Attention", reference, q, k, v, -2, -2, -1, options, close=CLOSE)


def operands(s: Suite, batch: Sizes, queries: int, keys: int, width: int, value: int, dt: DType = F32) -> list[Input]:
    return [s.uniform(dt, (*batch, *sizes), -2, 2) for sizes in ((queries, width), (keys, width), (keys, value))]


def build(s: Suite) -> None:
    for dt in FLOATS:
        check(s, *operands(s, (2,), 3, 9, 8, 5, dt))
        check(s, *operands(s, (), 5, 7, 4, 3, dt), Causal=True, Bias=s.uniform(dt, (7,)))
    sizes(s)
    options(s)
    hidden(s)
    by_name(s)
    by_hand(s)
    errors(s)


def sizes(s: Suite) -> None:
    for queries, keys, width, value in (
        (1, 1, 1, 1),
        (1, 130, 64, 64),
        (1, 1031, 33, 17),
        (7, 9, 17, 33),
        (9, 67, 32, 32),
        (17, 33, 8, 16),
        (33, 17, 7, 9),
        (67, 67, 64, 3),
        (130, 263, 16, 2),
        (263, 130, 9, 1),
        (2, 8, 130, 130),
        (0, 3, 4, 2),
        (3, 0, 4, 2),
        (3, 2, 4, 0),
    ):
        for causal in (False, True):
            check(s, *operands(s, (), queries, keys, width, value), Causal=causal)
    for batch in ((0,), (1,), (3, 4), (2, 1, 2, 1, 1, 2)):
        check(s, *operands(s, batch, 3, 9, 8, 2), Causal=True)
    q, k, v = operands(s, (2, 3), 5, 9, 8, 4)
    check(s, q, s.uniform(F32, (2, 1, 9, 8), -2, 2), s.uniform(F32, (2, 1, 9, 4)))
    check(s, s.uniform(F32, (5, 8), -2, 2), k, v)
    check(s, q, s.uniform(F32, (9, 8), -2, 2), v)
    # A late, much greater score rescales all that came before it.
    q, k, v = operands(s, (), 7, 263, 8, 3)
    check(s, q, k, v, Bias=values(F32, np.where(np.arange(263) == 259, 300, -300)))


def options(s: Suite) -> None:
    queries, keys = 5, 19
    choices: Options = {
        "Scale": 0.25,
        "Causal": True,
        "KeyLength": values(I32, [keys, 6]),
        "Bias": s.uniform(F32, (2, queries, keys)),
        "Mask": s.uniform(BOOL, (2, 1, 1, keys)),
    }
    for chosen in itertools.product((False, True), repeat=len(choices)):
        check(s, *operands(s, (2, 2), queries, keys, 8, 3), **dict(itertools.compress(choices.items(), chosen)))
    q, k, v = operands(s, (2,), 9, 67, 8, 3)
    for start in (0, 31, 66, 1000, -4, -1000, 2**63 - 1, -(2**63), [3, 50]):
        check(s, q, k, v, Causal=True, QueryStart=values(I64, start))
    for length in (0, 1, 16, 67, [0, 33]):
        check(s, q, k, v, KeyLength=values(U8, length))
        check(s, q, k, v, KeyLength=values(I64, length), Causal=True, QueryStart=values(I32, [12, 30]))
    for shape in ((), (67,), (9, 1), (9, 67), (2, 9, 67)):
        check(s, q, k, v, Mask=s.uniform(BOOL, shape))
        check(s, q, k, v, Bias=s.uniform(F32, shape), Scale=-0.5)
    check(s, q, k, v, Mask=Input(np.arange(67) > 64))
    check(s, q, k, v, Bias=values(F32, np.where(np.arange(67) > 64, 0, -np.inf)))


def hidden(s: Suite) -> None:
    """A NaN or an infinity in one key or value reaches just the queries that see it."""
    for dt, keys in ((F32, 7), (F32, 17), (F32, 67), (F64, 9), (F16, 9), (BF16, 9)):
        q, k, v = operands(s, (), 5, keys, 4, 3, dt)
        for at in (0, keys // 2, keys - 1):
            bad_key, bad_value = k.patched({4 * at: np.nan}), v.patched({3 * at: np.nan, 3 * at + 1: np.inf})
            mask = (np.arange(keys) != at) | (np.arange(5) == 2)[:, None]
            check(s, q, bad_key, v, Mask=Input(mask))
            check(s, q, k, bad_value, Mask=Input(mask))
            check(s, q, bad_key, bad_value, KeyLength=values(I64, at))
            check(s, q, k, bad_value, Causal=True, QueryStart=values(I64, at - 2))
            check(s, q, k, v, Mask=Input(mask), Bias=s.uniform(dt, (keys,)).patched({at: np.nan}))


def by_name(s: Suite) -> None:
    """Heads, grouped queries, one key for all heads, and values of another width."""
    check_named(s, "bqhc", "bkhc", "bkhc", "bk", "bqhc")
    check_named(s, "bqhgc", "bkhc", "bkhc", "kq", "bqhgc")
    check_named(s, "ghqc", "hck", "hke", "hqk", "ghqe")
    check_named(s, "qhc", "kc", "ek", "k", "qhe")
    check_named(s, "cq", "bkc", "bkc", "kb", "bcq")


def check_named(s: Suite, of_q: str, of_k: str, of_v: str, of_mask: str, result: str) -> None:
    """Each letter is the name of an axis."""
    size = {"b": 2, "h": 2, "g": 3, "q": 5, "k": 9, "c": 8, "e": 3}
    value = "e" if "e" in of_v else "c"

    def named(dt: DType, names: str) -> Input:
        return s.uniform(dt, [size[name] for name in names], -2, 2).named(" ".join(names))

    def arranged(x: Array, names: str, order: str) -> Any:
        present = "".join(name for name in order if name in names)
        return np.einsum(f"{names}->{present}", x).reshape([size[name] if name in names else 1 for name in order])

    def reference(q: Array, k: Array, v: Array, *rest: Any) -> Any:
        q, k, v = arranged(q, of_q, "bhgqc"), arranged(k, of_k, "bhgkc"), arranged(v, of_v, f"bhgk{value}")
        mask = arranged(rest[-1]["Mask"], of_mask, "bhgqk")
        return np.einsum(f"bhgq{value}->{result}", attend(q, k, v, {**rest[-1], "Mask": mask}))

    for causal in (False, True):
        tensors = (named(F32, names) for names in (of_q, of_k, of_v))
        chosen = {"Causal": causal, "Mask": named(BOOL, of_mask)}
        s.check("Attention", wide(reference), *tensors, "q", "k", "c", chosen, close=CLOSE, names=" ".join(result))


def by_hand(s: Suite) -> None:
    """The compositions of attention_test.go. The rewriter must keep their NaN for a row that is all -inf."""

    def weights(q: torch.Tensor, k: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return (q @ k.mT / 3 + bias).softmax(-1)

    def in_heads(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        scores = torch.einsum("qhgc,khc->hqgk", q, k) * 0.25
        return torch.einsum("hqgk,khc->hqgc", scores.softmax(-1), v)

    result = from_torch(lambda q, k, v, bias: weights(q, k, bias) @ v)
    both = from_torch(lambda q, k, v, bias: [weights(q, k, bias) @ v, weights(q, k, bias)])
    for batch, queries, keys in (((), 1, 1), ((), 3, 67), ((2,), 1, 9), ((2, 3), 5, 17)):
        q, k, v = operands(s, batch, queries, keys, 8, 3)
        bias = s.uniform(F32, (queries, keys))
        s.check("ByHand", result, q, k, v, bias, close=CLOSE)
        s.check("ByHand", result, q, k, v, bias.patched(dict.fromkeys(range(keys), -np.inf)), close=CLOSE)
        s.check("ByHand", result, q, k, v.patched({0: np.nan}), bias.patched({0: -np.inf}), close=CLOSE)
        s.check("ByHandWithWeights", both, q, k, v, bias, close=CLOSE)
        q, k = s.uniform(F32, (queries, 2, 3, 8), -2, 2).named("q h g c"), s.uniform(F32, (keys, 2, 8), -2, 2)
        v = s.uniform(F32, (keys, 2, 8)).named("k h c")
        s.check("ByHandInHeads", from_torch(in_heads), q, k.named("k h c"), v, close=CLOSE, names="h q g c")


def errors(s: Suite) -> None:
    q, k, v = operands(s, (2,), 3, 5, 4, 6)
    for error, tensors, chosen in (
        ("ErrShape", (q, v, v), {}),
        ("ErrShape", (q, k, q), {}),
        ("ErrShape", (q, k, v), {"Mask": s.uniform(BOOL, (3,))}),
        ("ErrDType", (q, k, v), {"Mask": s.uniform(F32, (5,))}),
        ("ErrDType", (q, k, v), {"Bias": s.uniform(F64, (5,))}),
        ("ErrDType", operands(s, (), 3, 5, 4, 6, I32), {}),
        ("ErrIndex", (q, k, v), {"KeyLength": values(I64, [5, 6])}),
        ("ErrValue", (q, k, v), {"QueryStart": values(I64, 0)}),
    ):
        s.fails("Attention", error, *tensors, -2, -2, -1, chosen)
