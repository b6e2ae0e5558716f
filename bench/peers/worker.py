"""A peer's process: `worker.py PEER [PLATFORM PRECISION]`. The Go package internal/wire defines its messages."""

import gc
import json
import math
import os
import statistics
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from protocol import Approximate, Array, Task, Variants

Json = dict[str, Any]
SAMPLE_SECONDS = 1e-3
CACHE_LINE = 64


def open_peer(name: str) -> tuple[str, Callable[[Task], Variants]]:
    """Imports only this peer's library, and returns its version and its loader."""
    if name == "onnxruntime":
        import peer_onnxruntime

        return peer_onnxruntime.VERSION, peer_onnxruntime.load
    if name == "openvino":
        import peer_openvino

        return peer_openvino.VERSION, peer_openvino.load
    if name in ("torch", "torch.compile"):
        import peer_torch

        return peer_torch.VERSION, partial(peer_torch.load, compiled=name == "torch.compile")
    if name == "torch.operations":
        import torch_operations

        return torch_operations.VERSION, torch_operations.load
    if name == "jax":
        import peer_jax

        return peer_jax.VERSION, peer_jax.load
    if name == "numpy":
        import peer_numpy

        return peer_numpy.VERSION, peer_numpy.load
    if name == "llama.cpp":
        import peer_llama_cpp

        return peer_llama_cpp.VERSION, peer_llama_cpp.load
    if name == "ctranslate2":
        import peer_ctranslate2

        return peer_ctranslate2.VERSION, peer_ctranslate2.load
    if name == "torch.device":
        import device_torch

        in_torch = device_torch.Peer(sys.argv[2], rounds=sys.argv[3] == "bf16")
        return in_torch.version(), in_torch.load
    if name == "jax.device":
        import device_jax

        in_jax = device_jax.Peer(sys.argv[2], rounds=sys.argv[3] == "bf16")
        return in_jax.version(), in_jax.load
    raise SystemExit(f"no peer is called {name}")


def read_array(file: Json) -> Array:
    """The array starts on a cache line, as Tenon's do."""
    data = np.fromfile(file["path"], np.uint8)
    room = np.empty(data.size + CACHE_LINE, np.uint8)
    aligned = room[-room.ctypes.data % CACHE_LINE :][: data.size]
    aligned[:] = data
    return aligned.view(file["dtype"]).reshape(file["sizes"])


def write_results(prefix: Path, call: Callable[[], Any]) -> list[Json]:
    call()  # the results to check are a later call's, which reuses memory as the timed ones do
    results = call.exact if isinstance(call, Approximate) else call()
    files = []
    for i, result in enumerate(results if isinstance(results, list | tuple) else [results]):
        array = np.asarray(result.cpu() if hasattr(result, "cpu") else result)  # PyTorch will not copy unasked
        if array.dtype.kind == "i":
            array = array.astype(np.int64)
        path = f"{prefix}-{i}"
        array.tofile(path)
        files.append({"path": path, "dtype": array.dtype.name, "sizes": array.shape})
    return files


def time_call(call: Callable[[], Any], span: float) -> float:
    """The median seconds of a call, found as wire.Time finds it."""
    start, calls = perf_counter(), 0
    while calls == 0 or perf_counter() - start < span / 4:
        call()
        calls += 1
    warm_up = perf_counter() - start
    if calls == 1 and warm_up >= span:
        return warm_up
    group = max(1, math.floor(calls * SAMPLE_SECONDS / warm_up))
    samples: list[float] = []
    while not samples or perf_counter() - start < span:
        began = perf_counter()
        for _ in range(group):
            call()
        samples.append((perf_counter() - began) / group)
    return statistics.median(samples)


def time_sizes(call: Callable[[list[Array]], Any], inputs: list[Array], sizes: list[int]) -> float:
    """The mean seconds of one call at each size. Making the inputs is not timed."""
    cuts = [[np.ascontiguousarray(x[..., :size]) for x in inputs] for size in sizes]
    start = perf_counter()
    for cut in cuts:
        call(cut)
    return (perf_counter() - start) / len(sizes)


def answer(request: Json, load: Callable[[Task], Variants], variants: Variants, inputs: list[Array]) -> Json:
    task = request.get("load")
    if "sizes" in request:
        return {"seconds": time_sizes(variants[request["variant"]], inputs, request["sizes"])}
    if task is None:
        return {"seconds": time_call(variants[request["variant"]], request["nanoseconds"] / 1e9)}
    variants.clear()
    inputs[:], constants = ([read_array(file) for file in task.get(kind, [])] for kind in ("inputs", "constants"))
    model, text = task.get("model", ""), task.get("onnx", "")
    variants.update(load(Task(task["program"], list(inputs), constants, model, text, "varies" in task)))
    results = {name: write_results(Path(task["folder"], name), call) for name, call in variants.items()}
    gc.collect()  # now, rather than in a timed call
    return {"results": results}


def main() -> None:
    # Whatever a library prints goes to standard error, and not among the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    version, load = open_peer(sys.argv[1])
    print(json.dumps({"version": version}), file=replies, flush=True)
    variants: Variants = {}
    inputs: list[Array] = []
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line), load, variants, inputs)
        except Exception as error:
            reply = {"error": "".join(traceback.format_exception_only(error)).strip()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
