"""Export published models with PyTorch's two exporters, and record ONNX Runtime's results at several shapes.

Each goes to FOLDER/NAME, in the layout of ONNX's own tests. One that is already there, from the same
code and libraries, is left alone. The names are resnet50, vit, gpt2, whisper-encoder and whisper-decoder.
"""

import argparse
import hashlib
import json
import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

SOURCES = [Path(__file__).with_name(name) for name in ("onnx_exports.py", "exported_models.py")]
LIBRARIES = ["onnxruntime", "onnxscript", "torch", "transformers"]


def fingerprint() -> str:
    parts = [path.read_text() for path in SOURCES] + [version(name) for name in LIBRARIES]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def export(name: str, folder: Path) -> None:
    # These take seconds to import, and are seldom needed.
    from exported_models import PUBLISHED
    from onnx_cases import data_sets

    model = PUBLISHED[name]()
    model.write(folder / "model.onnx")
    for file, data in data_sets(folder / "model.onnx", model.feeds):
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_bytes(data)
    for file, source in model.companions.items():
        shutil.copyfile(source, folder / file)


def refresh(name: str, parent: Path) -> None:
    stamp = parent / name / "fingerprint"
    if stamp.exists() and stamp.read_text() == fingerprint():
        return
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:
        fresh = Path(scratch, name)
        fresh.mkdir()
        export(name, fresh)
        (fresh / stamp.name).write_text(fingerprint())
        if stamp.exists():
            shutil.rmtree(stamp.parent)
        fresh.rename(stamp.parent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # tracing warns of every comparison of sizes
    for name in arguments.names:
        refresh(name, arguments.folder)


if __name__ == "__main__":
    main()
