"""Train a classifier of the benchmark and convert it, unless FOLDER has it already.

FOLDER/NAME gets a model.onnx, whose probabilities are a tensor. It is written only if ONNX Runtime gives the
classifier's own probabilities with it.
"""

import argparse
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ROWS, FEATURES, CLASSES = 5000, 30, 3
CLASSIFIERS: dict[str, Any] = {
    "forest": RandomForestClassifier(random_state=0),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "lightgbm": lightgbm.LGBMClassifier(random_state=0, verbose=-1),
}


def converted(name: str) -> bytes:
    """The features are scaled like the standard normal rows that the benchmark gives them."""
    x, y = make_classification(ROWS, FEATURES, n_informative=12, n_classes=CLASSES, random_state=0)
    x = (x / x.std(0)).astype(np.float32)
    classifier = CLASSIFIERS[name].fit(x, y)
    if name == "lightgbm":
        types = [("X", FloatTensorType([None, FEATURES]))]
        model = onnxmltools.convert_lightgbm(classifier, initial_types=types, zipmap=False)
        model.graph.output[0].type.tensor_type.shape.dim[0].Clear()  # the converter declares one label
    else:
        model = to_onnx(classifier, x[:1], options={"zipmap": False})
    data = bytes(model.SerializeToString())
    rows = np.random.default_rng(0).standard_normal((1000, FEATURES), np.float32)
    _, probabilities = onnxruntime.InferenceSession(data).run(None, {"X": rows})
    np.testing.assert_allclose(probabilities, classifier.predict_proba(rows), atol=1e-5)
    return data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", choices=CLASSIFIERS, nargs="+")
    arguments = parser.parse_args()
    for name in arguments.names:
        path = arguments.folder / name / "model.onnx"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            staged = path.with_suffix(".partial")
            staged.write_bytes(converted(name))
            staged.rename(path)


if __name__ == "__main__":
    main()
