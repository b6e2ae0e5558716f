"""Write the node tests of the installed onnx package, which has only the programs that make them.

cases CACHE               all of them, unless CACHE has this version's; prints their folder
runtime FOLDER CASE...    ONNX Runtime's outputs for the cases in those folders
"""

import argparse
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase

SUB_BYTE_INTEGERS = (onnx.TensorProto.INT4, onnx.TensorProto.UINT4, onnx.TensorProto.INT2, onnx.TensorProto.UINT2)


def serialized(value: Any) -> bytes:
    tensor = value if isinstance(value, onnx.TensorProto) else onnx.numpy_helper.from_array(np.asarray(value))
    return bytes(tensor.SerializeToString())


def write_case(case: TestCase, folder: Path) -> None:
    """A case with sequences, maps or optional values gets no data, since it must not load."""
    assert case.model is not None and case.data_sets is not None
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    (folder / "tolerance.txt").write_text(f"{case.rtol} {case.atol}")
    if not all(port.type.HasField("tensor_type") for port in [*case.model.graph.input, *case.model.graph.output]):
        return
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir(exist_ok=True)
        for kind, values in {"input": inputs, "output": outputs}.items():
            for i, value in enumerate(values):
                (data_set / f"{kind}_{i}.pb").write_bytes(serialized(value))


def write_cases(folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # some cases overflow on purpose
        staged = Path(temporary, "cases")
        staged.mkdir()
        for case in node.collect_testcases():
            write_case(case, staged / case.name)
        staged.rename(folder)


def runtime_outputs(case: Path) -> list[Any]:
    """Inputs become initializers, and outputs of under 8 bits bytes, as ONNX Runtime's Python API needs."""
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    for i, port in enumerate(graph.input):
        graph.initializer.append(onnx.load_tensor(case / "test_data_set_0" / f"input_{i}.pb"))
        graph.initializer[-1].name = port.name
    del graph.input[:]
    dtypes = [onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type) for port in graph.output]
    for port in graph.output:
        if port.type.tensor_type.elem_type in SUB_BYTE_INTEGERS:
            graph.node.append(onnx.helper.make_node("Cast", [port.name], [port.name + "_8"], to=onnx.TensorProto.INT8))
            port.name += "_8"
            port.type.tensor_type.elem_type = onnx.TensorProto.INT8
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    outputs = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {})
    return [np.asarray(output).astype(dtype) for output, dtype in zip(outputs, dtypes, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["cases", "runtime"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", type=Path, nargs="*")
    arguments = parser.parse_args()
    if arguments.command == "cases":
        folder = arguments.folder / version("onnx")
        if not folder.exists():
            write_cases(folder)
        print(folder)
    for case in arguments.cases:
        (arguments.folder / case.name).mkdir()
        for i, output in enumerate(runtime_outputs(case)):
            (arguments.folder / case.name / f"output_{i}.pb").write_bytes(serialized(output))


if __name__ == "__main__":
    main()
