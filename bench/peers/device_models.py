"""What the peers of bench/gpu share. It needs only NumPy, which comes with JAX."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from protocol import Array

WEIGHT_DECAY = 0.01  # of AdamW, as in gpu/tenon.go
HEADER_START = 8


def read_model(folder: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """The config, and the F32 tensors of model.safetensors in the order of their names."""
    content = np.fromfile(Path(folder, "model.safetensors"), np.uint8)
    data_start = HEADER_START + int.from_bytes(content[:HEADER_START].tobytes(), "little")
    header = json.loads(content[HEADER_START:data_start].tobytes())
    header.pop("__metadata__", None)
    weights = {}
    for name, entry in sorted(header.items()):
        start, end = entry["data_offsets"]
        weights[name] = content[data_start + start : data_start + end].view(np.float32).reshape(entry["shape"])
    return json.loads(Path(folder, "config.json").read_text()), weights


def is_matrix(name: str, weight: Array) -> bool:
    """Whether a weight is only ever multiplied by, so that inference in BF16 may round it beforehand."""
    return weight.ndim == 2 and "embed" not in name
