"""Writes small files with torch.save, and the same tensors as safetensors.

python tools/reference/pytorch_cases.py pytorch/testdata
"""

import json
import sys
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file

DTYPES = ["float64", "float16", "bfloat16", "int8", "int16", "int32", "int64", "uint8", "bool", "complex64"]
NEWER_DTYPES = ["uint16", "float8_e4m3fn"]


def tensors() -> dict[str, torch.Tensor]:
    base = torch.arange(24.0).reshape(2, 3, 4)
    marked = torch.ones(2)
    vars(marked)["note"] = "an attribute"
    return {name: torch.arange(3).to(getattr(torch, name)) for name in DTYPES} | {
        "base": base,
        "tied": base,
        "offset": base[1],
        "permuted": base.permute(2, 0, 1),
        "gaps": base[:, 1:, ::2],
        "expanded": base[0, :1].expand(3, 4),
        "row": torch.arange(5).expand(1, -1),
        "scalar": base[1, 1, 1],
        "empty": torch.zeros(0, 3),
        "parameter": torch.nn.Parameter(torch.ones(2)),
        "marked": marked,
    }


def save_layers(path: Path) -> None:
    torch.manual_seed(0)
    memory, attention = torch.nn.LSTM(3, 2, 2, bidirectional=True), torch.nn.MultiheadAttention(4, 2)
    state = torch.nn.ModuleDict({"memory": memory, "attention": attention}).state_dict()
    x = torch.randn(5, 3)
    h, _ = memory(x)
    torch.save({"state_dict": state, "input": x, "output": attention(h, h, h)[0].detach()}, path)


def main() -> None:
    folder = Path(sys.argv[1])
    save_layers(folder / "layers.bin")
    torch.manual_seed(0)
    state = torch.nn.Sequential(torch.nn.Linear(2, 2)).state_dict()
    state.update(tensors())
    newer = {name: torch.arange(3).to(getattr(torch, name)) for name in NEWER_DTYPES}
    plain = {name: t.detach().contiguous().clone() for name, t in (state | newer).items()}
    save_file(plain, folder / "expected.safetensors")

    torch.save(state, folder / "zip.bin")
    torch.save(state, folder / "legacy.bin", _use_new_zipfile_serialization=False)
    extras = {"epoch": 3, "seed": 2**70, "rate": 0.1, "tags": {"a"}, "raw": b"\xff", "size": torch.Size([1])}
    nested = {"state_dict": state, "optimizer": {0: [torch.ones(1)]}} | extras
    torch.save(nested, folder / "nested.bin", pickle_protocol=4)
    torch.save(torch.nn.Linear(1, 1), folder / "module.bin")

    torch.save(OrderedDict(newer), folder / "newer.bin")
    shard_of = dict.fromkeys(state, "zip.bin") | dict.fromkeys(newer, "newer.bin")
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shard_of}) + "\n")


if __name__ == "__main__":
    main()
