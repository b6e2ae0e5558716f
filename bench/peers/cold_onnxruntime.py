"""ONNX Runtime's first result for a task, given as JSON: `cold_onnxruntime.py TASK`. cold.go reads what it prints."""

import json
import os
import re
import sys
import time
from pathlib import Path

import onnxruntime
from worker import read_array


def memory(field: str) -> int:
    """In bytes, or 0 where the system does not tell."""
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else 0


def main() -> None:
    task = json.loads(sys.argv[1])
    imports, began = memory("VmRSS"), time.time()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    session = onnxruntime.InferenceSession(task["model"], options, ["CPUExecutionProvider"])
    ports = session.get_inputs()
    session.run(None, {port.name: read_array(file) for port, file in zip(ports, task["inputs"], strict=True)})
    print(json.dumps({"began": began, "ended": time.time(), "peak": memory("VmHWM") - imports}))


if __name__ == "__main__":
    main()
