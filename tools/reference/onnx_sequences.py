"""Export recurrent and windowed networks with random weights, for the benchmark.

Each goes to FOLDER/NAME/model.onnx, unless a file that is newer than this script is there.
The names are bilstm, bilstm-8, gru, rnn, crnn and swin.
"""

import argparse
import warnings
from pathlib import Path


def export(name: str, path: Path) -> None:
    # These take seconds to import, and are seldom needed.
    import torch
    import torchvision
    from torch import nn

    class Outputs(nn.Module):
        """A recurrent layer without its last state."""

        def __init__(self, layer: nn.Module) -> None:
            super().__init__()
            self.layer = layer

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            y: torch.Tensor = self.layer(x)[0]
            return y

    def bilstm(features: int) -> nn.Module:
        return Outputs(nn.LSTM(features, 256, num_layers=2, bidirectional=True, batch_first=True))

    def crnn() -> nn.Module:
        """Reads a line of text that is 32 pixels high: convolutions, then an LSTM along its columns."""
        layers: list[nn.Module] = []
        widths = [1, 64, 128, 256, 256, 512, 512]
        for i, pool in enumerate([(2, 2), (2, 2), None, (2, 1), None, (2, 1)]):
            layers += [nn.Conv2d(widths[i], widths[i + 1], 3, padding=1), nn.ReLU()]
            layers += [nn.MaxPool2d(pool)] if pool else []
        columns = [nn.Conv2d(512, 512, (2, 1)), nn.ReLU(), nn.Flatten(2), torchvision.ops.Permute([0, 2, 1])]
        return nn.Sequential(*layers, *columns, bilstm(512), nn.Linear(512, 97))

    build, sizes = {
        "bilstm": (lambda: bilstm(128), (1, 100, 128)),
        "bilstm-8": (lambda: bilstm(128), (8, 100, 128)),
        "gru": (lambda: Outputs(nn.GRU(128, 256, num_layers=2, batch_first=True)), (1, 100, 128)),
        "rnn": (lambda: Outputs(nn.RNN(128, 256, num_layers=2, batch_first=True)), (1, 100, 128)),
        "crnn": (crnn, (1, 1, 32, 160)),
        "swin": (torchvision.models.swin_t, (1, 3, 224, 224)),
    }[name]
    torch.manual_seed(0)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    torch.onnx.export(build().eval(), (torch.zeros(sizes),), unfinished, opset_version=20, dynamo=False)
    unfinished.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # tracing warns of every comparison of sizes
    for name in arguments.names:
        path = arguments.folder / name / "model.onnx"
        if not path.exists() or path.stat().st_mtime < Path(__file__).stat().st_mtime:
            export(name, path)


if __name__ == "__main__":
    main()
