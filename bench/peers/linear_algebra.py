"""The workloads of package linalg, for NumPy and PyTorch alike."""

from collections.abc import Callable
from typing import Any


def programs(linalg: Any) -> dict[str, Callable[..., Any]]:
    return {
        "solve": linalg.solve,
        "inverse": linalg.inv,
        "det": linalg.det,
        "qr": linalg.qr,
        "cholesky": linalg.cholesky,
        "eigh": linalg.eigh,
        "svd": linalg.svd,
    }
