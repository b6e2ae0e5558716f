"""`find_plugin.py PLATFORM` prints, as JSON, where JAX would find XLA's plugin and NVIDIA's tools. It loads neither."""

import importlib.metadata
import importlib.util
import json
import os
import platform
import shutil
import sys
from pathlib import Path

PLUGINS = {"cuda": ("jax_plugins", "xla_cuda*/xla_cuda_plugin.so"), "cpu": ("xla_plugins", "*/*cpu*.so")}
REPORTED = ("jax-cuda", "xla-", "nvidia-cublas", "nvidia-cudnn", "nvidia-cuda-runtime", "nvidia-cuda-nvcc")


def within(package: str, pattern: str) -> list[Path]:
    spec = importlib.util.find_spec(package)
    folders = spec.submodule_search_locations if spec else None
    return [path for folder in folders or [] for path in sorted(Path(folder).glob(pattern))]


def main() -> None:
    toolkits = [str(ptxas.parent.parent) for ptxas in within("nvidia", "*/bin/ptxas")]
    toolkit = os.environ.get("CUDA_ROOT") or next(iter(toolkits), "")
    installed = {(d.name or "").replace("_", "-"): d.version for d in importlib.metadata.distributions()}
    found = {
        "python": f"{platform.python_version()}, {sys.executable}",
        "packages": [f"{name} {version}" for name, version in sorted(installed.items()) if name.startswith(REPORTED)],
        "plugins": [str(path) for path in within(*PLUGINS[sys.argv[1]])],
        "libraries": [str(path) for path in within("nvidia", "*/lib")],
        "toolkit": toolkit,
        "ptxas": shutil.which("ptxas", path=Path(toolkit, "bin") if toolkit else None) or "",
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
