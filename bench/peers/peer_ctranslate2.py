"""CTranslate2, through faster-whisper, with weights converted from the same folder."""

import os
import tempfile
from importlib.metadata import version

import numpy as np
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel
from protocol import Array, Task, Variants

VERSION = f"{version('ctranslate2')}, with faster-whisper {version('faster-whisper')}"


def load(task: Task) -> Variants:
    if task.program != "transcribe":
        return {}
    with tempfile.TemporaryDirectory() as folder:
        TransformersConverter(task.model, copy_files=["tokenizer.json"]).convert(folder, force=True)
        model = WhisperModel(folder, "cpu", compute_type="float32", cpu_threads=int(os.environ["OMP_NUM_THREADS"]))
    path = task.inputs[0].astype(np.uint8).tobytes().decode()

    def transcribe() -> Array:
        # Its defaults do more: five beams, retries at higher temperatures, and the last window's text as a prompt.
        segments, _ = model.transcribe(path, "en", beam_size=1, temperature=0, condition_on_previous_text=False)
        return np.frombuffer("".join(segment.text for segment in segments).encode(), np.uint8).astype(np.int64)

    return {"float32": transcribe}
