"""From JPEG files to vectors in transformers, with the decoding spread over threads."""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from protocol import Task, Variants


def load(task: Task) -> Variants:
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel
    from transformers.image_utils import load_image

    processor = AutoImageProcessor.from_pretrained(task.model)
    model = AutoModel.from_pretrained(task.model).eval().to(memory_format=torch.channels_last)
    files = [array.astype(np.uint8).tobytes() for array in task.inputs]
    pool = ThreadPoolExecutor(torch.get_num_threads())

    def vectors(images: list[Any]) -> Any:
        pixels = processor(images, return_tensors="pt").pixel_values
        out = model(pixels.contiguous(memory_format=torch.channels_last))
        return out.last_hidden_state[:, 0] if model.config.model_type == "vit" else out.pooler_output.flatten(1)

    def embed(batch: int) -> torch.Tensor:
        images = list(pool.map(lambda file: load_image(Image.open(io.BytesIO(file))), files))
        return torch.cat([vectors(images[i : i + batch]) for i in range(0, len(images), batch)])

    return {"one by one": partial(embed, 1), "one batch": partial(embed, len(files))}
