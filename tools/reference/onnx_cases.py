"""Write what package onnx must reproduce, as ONNX Runtime computes it, in the layout of ONNX's own tests.

cases ZIP         the small models of onnx_graphs/
published FOLDER  published models, at several shapes
"""

import argparse
import copy
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

Feed = dict[str, NDArray[Any]]

GRAPHS = Path(__file__).with_name("onnx_graphs")
HEADER = '<ir_version: 10, opset_import: ["": {}, "com.microsoft": 1, "local": 1]>\n'
# All of these are within one power of two, and between them they leave every remainder by 4.
MANY_SIZES = [18, 19, 17, 32, 25, 28, 22]
NEWEST_IN_RUNTIME = 28  # opset


def data_set(number: int, inputs: Any, outputs: Any) -> Iterator[tuple[str, bytes]]:
    for kind, arrays in {"input": inputs, "output": outputs}.items():
        for i, array in enumerate(arrays):
            tensor = onnx.numpy_helper.from_array(np.asarray(array))
            yield f"test_data_set_{number}/{kind}_{i}.pb", tensor.SerializeToString()


def data_sets(model: bytes | Path, feeds: list[Feed]) -> Iterator[tuple[str, bytes]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(model, options)
    for number, feed in enumerate(feeds):
        yield from data_set(number, [feed[port.name] for port in session.get_inputs()], session.run(None, feed))


def write_data_sets(model: Path, feeds: list[Feed]) -> None:
    for file, data in data_sets(model, feeds):
        (model.parent / file).parent.mkdir(exist_ok=True)
        (model.parent / file).write_bytes(data)


def reference_data_sets(model: onnx.ModelProto, feeds: list[Feed]) -> Iterator[tuple[str, bytes]]:
    """data_sets by ONNX's reference evaluator, for an opset that ONNX Runtime does not have yet."""
    evaluator = ReferenceEvaluator(model)
    for number, feed in enumerate(feeds):
        yield from data_set(number, [feed[port.name] for port in model.graph.input], evaluator.run(None, feed))


def random_feed(graph: onnx.GraphProto, rng: np.random.Generator, free_size: int) -> Feed:
    """Floats are normal, bytes take any value, and other integers are 0, 1 or 2."""
    feed = {}
    for port in graph.input:
        declared = port.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        sizes = [free_size if dim.dim_param else dim.dim_value for dim in declared.shape.dim]
        values: NDArray[Any]
        if dtype.kind == "f":
            values = rng.standard_normal(sizes)
        else:
            values = rng.integers(0, 2 if dtype.kind == "b" else 256 if dtype.itemsize == 1 else 3, sizes)
        feed[port.name] = np.asarray(values).astype(dtype)
    return feed


def store_weights(graph: onnx.GraphProto, rng: np.random.Generator) -> None:
    """Turn the inputs whose names start with stored_ into initializers."""
    for port in [port for port in graph.input if port.name.startswith("stored_")]:
        graph.initializer.append(onnx.numpy_helper.from_array(random_feed(graph, rng, 1)[port.name], port.name))
        graph.input.remove(port)


def small_cases() -> Iterator[tuple[str, bytes]]:
    """A case starts with "== NAME OPSET". One with a named axis runs at three sizes, or in varying.txt at many.

    If ONNX Runtime cannot run it on a CPU, a graph with the same meaning follows, after "-- computed as".
    """
    for path in sorted(GRAPHS.glob("*.txt")):
        parts = re.split(r"^== (\w+) (\d+)\n", path.read_text(), flags=re.MULTILINE)[1:]
        for name, opset, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            try:
                graphs = text.split("-- computed as\n")
                model, reference = (onnx.parser.parse_model(HEADER.format(opset) + graphs[i]) for i in (0, -1))
                varies = any(dim.dim_param for port in model.graph.input for dim in port.type.tensor_type.shape.dim)
                rng = np.random.default_rng(list(name.encode()))
                store_weights(reference.graph, copy.deepcopy(rng))
                store_weights(model.graph, rng)
                sizes = MANY_SIZES if path.stem == "varying" else [3, 1, 6] if varies else [0]
                feeds = [random_feed(model.graph, rng, size) for size in sizes]
                if int(opset) > NEWEST_IN_RUNTIME:
                    sets = reference_data_sets(reference, feeds)
                else:
                    sets = data_sets(reference.SerializeToString(), feeds)
                for file, contents in [("model.onnx", model.SerializeToString()), *sets]:
                    yield f"{name}/{file}", contents
            except Exception as error:
                error.add_note(f"in case {name} of {path.name}")
                raise


def write_cases(path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in small_cases():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def minilm_feed(rng: np.random.Generator, batch: int, length: int) -> Feed:
    lengths = np.linspace(length, 1, batch).astype(np.int64)
    return {
        "input_ids": rng.integers(1000, 30000, (batch, length)),
        "attention_mask": (np.arange(length) < lengths[:, None]).astype(np.int64),
        "token_type_ids": rng.integers(0, 2, (batch, length)),
    }


def piper_feed(rng: np.random.Generator, phonemes: int, slowness: float) -> Feed:
    spoken = np.stack([rng.integers(14, 60, phonemes), np.zeros(phonemes, np.int64)], axis=1)
    ids = np.concatenate([[1, 0], spoken.ravel(), [2]])
    scales = np.array([0, slowness, 0], np.float32)  # the others are the two noises
    return {"input": ids[None], "input_lengths": np.array([len(ids)]), "scales": scales}


def write_published(folder: Path) -> None:
    rng = np.random.default_rng(0)
    models = {
        "minilm": (
            hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
            [minilm_feed(rng, *sizes) for sizes in [(1, 1), (1, 16), (3, 37), (1, 128)]],
        ),
        "piper": (
            hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
            [piper_feed(rng, *arguments) for arguments in [(1, 1.0), (4, 1.3), (9, 0.8)]],
        ),
    }
    for name, (path, feeds) in models.items():
        for file, data in data_sets(Path(path).read_bytes(), feeds):
            (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / file).write_bytes(data)
        (folder / name / "model.onnx").symlink_to(path)


def main() -> None:
    commands = {"cases": write_cases, "published": write_published}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    commands[arguments.command](arguments.path)


if __name__ == "__main__":
    main()
