"""Write classical models and operators on strings, with what ONNX Runtime computes for them.

stored ZIP   the single operators, and a few converted models
all ZIP      those, and every converted model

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
from onnx_ml_operators import Case


def encoded(value: Any) -> dict[str, Any]:
    """Tensors, of strings too, are TensorProtos in base 64. A map is two of them."""
    if value is None:
        return {}
    if isinstance(value, dict):
        return {"keys": encoded(np.array(list(value))), "values": encoded(map_values(value))}
    if isinstance(value, list):
        return {"sequence": [encoded(item) for item in value]}
    array = np.asarray(value)
    tensor = onnx.numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array)
    return {"tensor": base64.b64encode(tensor.SerializeToString()).decode()}


def map_values(entries: dict[Any, Any]) -> Any:
    values = np.array(list(entries.values()))
    return values.astype(np.float32) if values.dtype.kind == "f" else values


def files(case: Case) -> Iterator[tuple[str, bytes]]:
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
        runs.append(
            {
                "inputs": {name: encoded(value) for name, value in feed.items()},
                "outputs": {name: encoded(value) for name, value in outputs.items()},
            }
        )
    yield f"{case.name}/model.onnx", model
    yield f"{case.name}/runs.json", json.dumps(runs).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["stored", "all"])
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # small models do not converge
    with zipfile.ZipFile(arguments.path, "w") as archive:
        for case in chain(onnx_ml_operators.cases(), onnx_ml_estimators.cases(arguments.command == "all")):
            try:
                for name, data in files(case):
                    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
            except Exception as error:
                error.add_note(f"in case {case.name}")
                raise


if __name__ == "__main__":
    main()
