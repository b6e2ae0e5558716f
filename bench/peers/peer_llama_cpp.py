"""llama.cpp, through the bare C functions of llama-cpp-python."""

import ctypes
import os
import weakref
from functools import partial

import llama_cpp as c
import numpy as np
from protocol import Array, Task, Variants

VERSION = f"of llama-cpp-python {c.__version__}"
c.llama_backend_init()


class Model:
    def __init__(self, path: str) -> None:
        self.handle = c.llama_model_load_from_file(path.encode(), c.llama_model_default_params())
        if not self.handle:
            raise OSError(f"llama.cpp cannot load {path}")
        weakref.finalize(self, c.llama_model_free, self.handle)
        self.vocabulary = c.llama_model_get_vocab(self.handle)

    def tokenize(self, text: bytes) -> list[int]:
        ids = (c.llama_token * len(text))()
        return list(ids[: c.llama_tokenize(self.vocabulary, text, len(text), ids, len(text), True, True)])


class Sequence:
    def __init__(self, model: Model, length: int, flash: bool, users: int = 1) -> None:
        options = c.llama_context_default_params()
        options.n_ctx = options.n_batch = length * users
        options.n_seq_max = users
        options.n_threads = options.n_threads_batch = int(os.environ["OMP_NUM_THREADS"])
        options.flash_attn_type = c.LLAMA_FLASH_ATTN_TYPE_ENABLED if flash else c.LLAMA_FLASH_ATTN_TYPE_DISABLED
        self.model, self.context = model, c.llama_init_from_model(model.handle, options)
        weakref.finalize(self, c.llama_free, self.context)

    def batch(self, start: int, ids: list[int], all_logits: bool, users: int = 1) -> c.llama_batch:
        """The ids are those of each user in turn."""
        batch = c.llama_batch_init(len(ids), 0, 1)
        weakref.finalize(self, c.llama_batch_free, batch)
        batch.n_tokens, each = len(ids), len(ids) // users
        for i, token in enumerate(ids):
            user, place = divmod(i, each)
            batch.token[i], batch.pos[i], batch.n_seq_id[i], batch.seq_id[i][0] = token, start + place, 1, user
            batch.logits[i] = all_logits or place == each - 1
        return batch

    def read(self, batch: c.llama_batch, rows: int = 1) -> Array:
        """Replaces the tokens from the batch's first position on, and returns rows of logits, joined."""
        c.llama_memory_seq_rm(c.llama_get_memory(self.context), -1, batch.pos[0], -1)
        if status := c.llama_decode(self.context, batch):
            raise RuntimeError(f"llama_decode gave {status}")
        logits = ctypes.c_float * (rows * c.llama_vocab_n_tokens(self.model.vocabulary))
        return np.frombuffer(ctypes.cast(c.llama_get_logits(self.context), ctypes.POINTER(logits)).contents, np.float32)

    def read_steps(self, batches: list[c.llama_batch], users: int) -> list[Array]:
        """Returns each user's logits after the last step."""
        for batch in batches:
            logits = self.read(batch, users)
        return list(logits.reshape(users, -1))

    def perplexity(self, batch: c.llama_batch, ids: list[int]) -> Array:
        rows = self.read(batch, len(ids)).reshape(len(ids), -1)
        losses = [
            np.log(np.exp(row - row.max()).sum()) + row.max() - row[i] for row, i in zip(rows, ids[1:], strict=False)
        ]
        return np.array([np.exp(np.mean(losses))], np.float32)


ATTENTIONS = {"flash attention": True, "plain attention": False}


def load_users(task: Task) -> Variants:
    """All the users share each step, as in llama.cpp's server."""
    model, ids, (before, step) = Model(task.model), task.inputs[0], task.inputs[1].tolist()
    users, length = ids.shape
    variants: Variants = {}
    for name, flash in ATTENTIONS.items():
        sequence = Sequence(model, length, flash, users)
        if before:
            sequence.read(sequence.batch(0, ids[:, :before].ravel().tolist(), False, users))
        starts = range(before, length, step)
        batches = [sequence.batch(at, ids[:, at : at + step].ravel().tolist(), False, users) for at in starts]
        variants[name] = partial(sequence.read_steps, batches, users)
    return variants


def load(task: Task) -> Variants:
    if task.program == "users":
        return load_users(task)
    if task.program not in ("append", "perplexity"):
        return {}
    model, (before, count) = Model(task.model), task.inputs[1].tolist()
    ids = model.tokenize(task.inputs[0].astype(np.uint8).tobytes())[: before + count]
    variants: Variants = {}
    for name, flash in ATTENTIONS.items():
        sequence = Sequence(model, len(ids), flash)
        if before:
            sequence.read(sequence.batch(0, ids[:before], all_logits=False))
        if task.program == "append":
            variants[name] = partial(sequence.read, sequence.batch(before, ids[before:], all_logits=False))
        else:
            variants[name] = partial(sequence.perplexity, sequence.batch(0, ids, all_logits=True), ids)
    return variants
