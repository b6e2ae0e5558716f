"""Fail unless Python's safetensors finds in FILE what package checkpoint's tests save."""

import json
import sys

import torch
from safetensors import safe_open

with safe_open(sys.argv[1], "pt") as file:
    assert file.get_tensor("Layers.0.Weight").tolist() == [[1, 2, 3], [4, 5, 6]]
    assert file.get_tensor("Layers.1.Weight").dtype == torch.bfloat16
    assert file.get_tensor("RNG.State").dtype == torch.uint64
    assert file.metadata()["tenon.checkpoint"] == "1"
    tree = json.loads(file.metadata()["tenon.tree"])
    assert tree["Layers"][0]["Weight"]["axes"] == ["seq", "d"]
    assert tree["Layers"][0]["Eps"] == 1e-5
