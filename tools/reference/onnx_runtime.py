"""Checks ONNX files and runs them in ONNX Runtime, for internal/testing/onnxtest.

Each line of input is the path of a model, beside which lies inputs.npz. The results go to outputs.npz,
and a line of output is then a JSON string: the error, or an empty one.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def run(model: Path) -> None:
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    with np.load(model.parent / "inputs.npz") as inputs:
        results = session.run(None, dict(inputs))
    names = [output.name for output in session.get_outputs()]
    np.savez(model.parent / "outputs.npz", **dict(zip(names, results, strict=True)))


def main() -> None:
    for line in sys.stdin:
        try:
            run(Path(line.rstrip("\n")))
            failure = ""
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            failure = f"{type(error).__name__}: {error}"
        print(json.dumps(failure), flush=True)


if __name__ == "__main__":
    main()
