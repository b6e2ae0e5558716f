"""From texts to vectors or scores, in sentence-transformers and in ONNX Runtime. Both sort the texts by length."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from protocol import Array, Task, Variants

PROGRAMS = ("embed", "rerank")
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
# 32 is the default of sentence-transformers. A smaller batch has less padding.
BATCHES = (8, 32)


def texts_of(task: Task) -> list[Any]:
    """Returns the texts, or for reranking their pairs with the query."""
    texts = [line for array in task.inputs for line in array.astype(np.uint8).tobytes().decode().split("\n")]
    return texts if task.program == "embed" else [(texts[0], text) for text in texts[1:]]


def in_sentence_transformers(task: Task) -> Variants:
    from sentence_transformers import CrossEncoder, SentenceTransformer

    run: Any
    if task.program == "embed":
        run = SentenceTransformer(task.model, device="cpu").encode
    else:
        run = CrossEncoder(task.model, device="cpu").predict
    return {f"batch{size}": partial(run, texts_of(task), batch_size=size) for size in BATCHES}


def export(task: Task, path: Path) -> None:
    import torch
    import transformers

    build = transformers.AutoModel if task.program == "embed" else transformers.AutoModelForSequenceClassification

    class Network(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = build.from_pretrained(task.model, attn_implementation="eager")

        def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> Any:
            return self.model(input_ids=ids, attention_mask=mask, token_type_ids=types)[0]

    example = tuple(torch.tensor([[1, 1, 1], [1, 1, 0]]) for _ in INPUTS)
    axes = {name: {0: "batch", 1: "seq"} for name in INPUTS}
    torch.onnx.export(Network().eval(), example, path, input_names=INPUTS, dynamic_axes=axes, dynamo=False)


def in_onnxruntime(task: Task, open_session: Callable[[bytes], Any], published: Callable[[], list[bytes]]) -> Variants:
    """Embeds with the published export and its optimised form. The reranker is exported here."""
    from onnxruntime.transformers.optimizer import optimize_model
    from tokenizers import Tokenizer

    if task.program == "embed":
        forms = published()
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            export(task, path)
            forms = [path.read_bytes(), optimize_model(str(path), "bert", opt_level=0).model.SerializeToString()]
    tokenizer, texts = Tokenizer.from_file(str(Path(task.model, "tokenizer.json"))), texts_of(task)
    tokenizer.no_padding()
    tokenizer.no_truncation()

    def run_batch(session: Any, encodings: list[Any]) -> Array:
        ids, mask, types = feed = np.zeros((3, len(encodings), len(encodings[0])), np.int64)
        for row, e in enumerate(encodings):
            ids[row, : len(e)], mask[row, : len(e)], types[row, : len(e)] = e.ids, 1, e.type_ids
        out = session.run(None, dict(zip(INPUTS, feed, strict=True)))[0]
        if task.program == "rerank":
            return np.asarray(out[:, 0])
        sums = (mask[:, None].astype(np.float32) @ out)[:, 0]
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    def run(session: Any, size: int) -> Array:
        encodings = tokenizer.encode_batch_fast(texts)
        order = np.argsort([-len(e) for e in encodings])
        batches = [[encodings[i] for i in order[start : start + size]] for start in range(0, len(order), size)]
        return np.concatenate([run_batch(session, batch) for batch in batches])[np.argsort(order)]

    sessions = [open_session(form) for form in forms]
    return {f"form{i}-batch{size}": partial(run, s, size) for i, s in enumerate(sessions) for size in BATCHES}
