"""Exchange files between Python's safetensors and Tenon's.

write FILE  a tensor of each type that both have, and some odd shapes
check FILE  fail unless FILE holds the same
"""

import argparse
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

METADATA = {"format": "pt", "note": 'é "quoted"\n'}
TYPES = {
    "bool": torch.bool,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "u8": torch.uint8,
    "u16": torch.uint16,
    "u32": torch.uint32,
    "u64": torch.uint64,
    "f8e4m3fn": torch.float8_e4m3fn,
    "f8e4m3fnuz": torch.float8_e4m3fnuz,
    "f8e5m2": torch.float8_e5m2,
    "f8e5m2fnuz": torch.float8_e5m2fnuz,
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
}


def tensors() -> dict[str, torch.Tensor]:
    counting = torch.arange(6).reshape(2, 3)
    typed = {f"types.{name}": counting.to(dtype, copy=True) for name, dtype in TYPES.items()}
    return typed | {"scalar": torch.tensor(-2.5), "empty": torch.zeros(2, 0, 3)}


def check(path: Path) -> None:
    got, want = load_file(path), tensors()
    assert got.keys() == want.keys(), got.keys()
    for name, tensor in want.items():
        assert (got[name].dtype, got[name].shape) == (tensor.dtype, tensor.shape), name
        assert got[name].tolist() == tensor.tolist(), name
    with safe_open(path, "pt") as file:
        assert file.metadata() == METADATA, file.metadata()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["write", "check"])
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    if arguments.command == "write":
        save_file(tensors(), arguments.file, METADATA)
    else:
        check(arguments.file)
