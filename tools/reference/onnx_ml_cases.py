"""Write classical models and operators on strings, with what ONNX Runtime computes for them.

stored ZIP   the single operators, and a few converted models
all ZIP      those, every converted model, and the onnx package's node tests that are not all tensors of numbers

Each case is a model.onnx, and a runs.json that lists inputs and outputs.
"""

import argparse
import base64
import json
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ml_estimators
import onnx_ml_operators
import onnxruntime
from onnx.backend.test.case import node
from onnx_ml_operators import Case, Feed


def encoded(value: Any) -> dict[str, Any]:
    """Tensors, of strings too, are TensorProtos in base 64. A map is two of them."""
    if value is None:
        return {}
    if isinstance(value, dict):
        return {"keys": encoded(np.array(list(value))), "values": encoded(map_values(value))}
    if isinstance(value, list):
        return {"sequence": [encoded(item) for item in value]}
    array = onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    tensor = onnx.numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array)
    return {"tensor": base64.b64encode(tensor.SerializeToString()).decode()}


def map_values(entries: dict[Any, Any]) -> Any:
    values = np.array(list(entries.values()))
    return values.astype(np.float32) if values.dtype.kind == "f" else values


def files(name: str, model: bytes, runs: list[tuple[Feed, Feed]]) -> Iterator[tuple[str, bytes]]:
    def by_name(values: Feed) -> Feed:
        return {port: encoded(value) for port, value in values.items()}

    listed = [{"inputs": by_name(inputs), "outputs": by_name(outputs)} for inputs, outputs in runs]
    yield f"{name}/model.onnx", model
    yield f"{name}/runs.json", json.dumps(listed).encode()


def node_test_files() -> Iterator[tuple[str, bytes]]:
    def named(ports: Any, values: Any) -> Feed:
        return dict(zip([port.name for port in ports], values, strict=True))

    for case in node.collect_testcases():
        assert case.model is not None and case.data_sets is not None
        graph = case.model.graph
        elements = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
        if elements & {onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING}:
            runs = [(named(graph.input, inputs), named(graph.output, outputs)) for inputs, outputs in case.data_sets]
            yield from files(case.name, case.model.SerializeToString(), runs)


def case_files(case: Case) -> Iterator[tuple[str, bytes]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    model = case.model.SerializeToString()
    session = onnxruntime.InferenceSession(model, options)
    runs = []
    for feed in case.feeds:
        outputs = dict(zip([port.name for port in session.get_outputs()], session.run(None, feed), strict=True))
        # Where the library that trained the model gives its own answers, those count.
        outputs.update(case.answers(feed, outputs))
        runs.append((feed, outputs))
    yield from files(case.name, model, runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["stored", "all"])
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # small models do not converge
    everything = arguments.command == "all"
    cases = chain(onnx_ml_operators.cases(), onnx_ml_estimators.cases(everything))
    with zipfile.ZipFile(arguments.path, "w") as archive:
        for name, data in chain(*map(case_files, cases), node_test_files() if everything else []):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
