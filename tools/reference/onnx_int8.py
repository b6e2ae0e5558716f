"""Quantise a published model to 8 bits with ONNX Runtime, for the benchmark.

A name is resnet18 or minilm; then dynamic, qdq or qoperator; and then, unless the quantiser's defaults hold, u8 or
channels. It goes to FOLDER/NAME/model.onnx, and one that is already there is left alone.
"""

import argparse
import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory


def quantize(name: str, scratch: Path) -> Path:
    # These take seconds to import, and are seldom needed.
    import torchvision
    from huggingface_hub import hf_hub_download
    from onnx_rewritten import U8, dynamic, exported, minilm, operators, static
    from safetensors.torch import load_file

    model, method, *variant = name.split("-")
    original, result = scratch / "original.onnx", scratch / "model.onnx"
    if model == "minilm":
        source = minilm(original)
    else:
        network = torchvision.models.get_model(model)
        network.load_state_dict(load_file(hf_hub_download(f"timm/{model}.a1_in1k", "model.safetensors")))
        source = exported(network, [(1, 3, 224, 224), (2, 3, 224, 224)], original)

    if method == "dynamic":
        options = {"u8": {"weight_type": U8}, "channels": {"per_channel": True}}
        dynamic(source, result, **(options[variant[0]] if variant else {}))
    else:
        options = {"u8": {"activation_type": U8}, "channels": {"activation_type": U8, "per_channel": True}}
        write = operators if method == "qoperator" else static
        write(source, result, **(options[variant[0]] if variant else {}))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in arguments.names:
        path = arguments.folder / name / "model.onnx"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=path.parent) as scratch:
                quantize(name, Path(scratch)).replace(path)


if __name__ == "__main__":
    main()
