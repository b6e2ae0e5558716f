"""Write what Pillow, torchvision and transformers give for images.

pictures FOLDER            small image files, with checksums of their pixels as decoded and as preprocessed
cases FOLDER               results of small models, whose weights come from seeds
published FOLDER MODEL...  photos in several formats, and each model's results for them in FOLDER/results.json
"""

import argparse
import io
import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from lm_cases import seeded
from PIL import Image, PngImagePlugin
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers.image_utils import load_image

Json = dict[str, Any]

ORIENTATION = 0x0112


def drawing(width: int, height: int) -> Image.Image:
    """Waves, hard edges and noise, with an alpha channel."""
    y, x = np.mgrid[:height, :width]
    planes = [np.sin(x / 3 + y / 7), np.cos(y / 4), (x // 5 + y // 6) % 2 * 2 - 1, np.sin(x / 2)]
    noise = np.random.default_rng(1).normal(0, 4, (height, width, 4))
    return Image.fromarray((128 + 140 * np.stack(planes, -1) + noise).clip(0, 255).astype(np.uint8))


def turned(orientation: int) -> Image.Exif:
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    exif.endian = "<>"[orientation % 2]
    return exif


def encoded(image: Image.Image, name: str, **options: Any) -> tuple[str, bytes]:
    buffer = io.BytesIO()
    image.save(buffer, Image.registered_extensions()[Path(name).suffix], **options)
    return name, buffer.getvalue()


def resampled(name: str, data: bytes, factors: int) -> tuple[str, bytes]:
    """Rearrange the luma blocks of a square JPEG, for a subsampling that Pillow does not write."""
    at = data.index(b"\xff\xc0") + 11
    return name, data[:at] + bytes([factors]) + data[at + 1 :]


def samples() -> Iterator[tuple[str, bytes]]:
    alpha = drawing(37, 27)
    rgb = alpha.convert("RGB")
    inks = Image.frombytes("CMYK", alpha.size, alpha.tobytes())
    for level, name in enumerate(["444", "422", "420"]):
        yield encoded(rgb, f"{name}.jpg", subsampling=level)
        yield encoded(rgb, f"{name}-progressive.jpg", subsampling=level, progressive=True, quality=90)
        yield encoded(rgb.crop((0, 0, 4, 9)), f"{name}-narrow.jpg", subsampling=level)
    square = drawing(32, 32).convert("RGB")
    yield encoded(square, "even.jpg", quality=100, optimize=True)
    yield resampled("440.jpg", encoded(square, "a.jpg", subsampling=1)[1], 0x12)
    yield resampled("411.jpg", encoded(square, "a.jpg", subsampling=2)[1], 0x41)
    yield encoded(rgb, "restarts.jpg", restart_marker_blocks=1)
    yield encoded(rgb, "restarts-progressive.jpg", restart_marker_blocks=2, progressive=True, quality=20)
    yield encoded(rgb, "rgb.jpg", keep_rgb=True)
    yield encoded(rgb.convert("L"), "grey.jpg")
    yield encoded(inks, "cmyk.jpg")
    yield "ycck.jpg", encoded(inks, "a.jpg")[1].replace(b"Adobe\0d\0\0\0\0\0", b"Adobe\0d\0\0\0\0\2")
    for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]:
        yield encoded(alpha.convert(mode), f"{mode}.png")
    yield encoded(rgb.convert("P"), "transparent.gif", transparency=3)
    yield encoded(rgb, "plain.bmp")
    yield encoded(rgb, "lossy.webp")
    yield encoded(square, "even.webp")
    yield encoded(alpha, "lossy-alpha.webp")
    yield encoded(alpha, "lossless-alpha.webp", lossless=True, exact=True)
    for orientation in range(1, 9):
        suffix = ["jpg", "png", "webp"][orientation % 3]
        yield encoded(rgb.crop((0, 0, 11, 7)), f"turned-{orientation}.{suffix}", exif=turned(orientation))
    xmp, chunks, corner = b'<x tiff:Orientation="6"/>', PngImagePlugin.PngInfo(), rgb.crop((0, 0, 11, 7))
    chunks.add_itxt("XML:com.adobe.xmp", xmp)
    yield encoded(corner, "xmp.png", pnginfo=chunks)
    yield encoded(corner, "xmp.webp", xmp=xmp)
    yield encoded(corner, "xmp.jpg", xmp=xmp)
    yield encoded(corner, "xmp-and-exif.jpg", xmp=xmp, exif=turned(1))


CROP = {"do_center_crop": True, "crop_size": {"height": 12, "width": 15}}
PREPROCESSORS: list[Json] = [
    {"image_processor_type": "ViTImageProcessor", "size": 16},
    {"image_processor_type": "ViTImageProcessorFast", "size": {"height": 50, "width": 37}, "do_normalize": False},
    {"image_processor_type": "ViTImageProcessor", "size": [10, 45], "resample": 0, "do_rescale": False},
    {"image_processor_type": "ViTImageProcessor", "size": 9, "resample": 1, "image_mean": 0.25, "image_std": 2.0},
    {"image_processor_type": "ViTImageProcessor", "do_resize": False} | CROP,
    {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 17}} | CROP,
    {"image_processor_type": "BitImageProcessor", "size": 9, "rescale_factor": 0.5} | CROP,
    {"feature_extractor_type": "CLIPFeatureExtractor", "size": 40, "crop_size": 40},
    {"feature_extractor_type": "DeiTFeatureExtractor", "size": 20, "crop_size": 15},
    {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 20, "crop_pct": 0.9},
    {"image_processor_type": "ConvNextImageProcessor"},
    {"image_processor_type": "SiglipImageProcessor"},
]


def preprocessor(config: Json) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "preprocessor_config.json").write_text(json.dumps(config))
        return transformers.AutoImageProcessor.from_pretrained(folder)


def write_pictures(folder: Path) -> None:
    images, cases = {}, []
    with zipfile.ZipFile(folder / "pictures.zip", "w") as archive:
        for name, data in samples():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
            images[name] = load_image(Image.open(io.BytesIO(data)))
    for config in PREPROCESSORS:
        for name in ["RGB.png", "turned-7.png"]:
            pixels = preprocessor(config)(images[name], return_tensors="np").pixel_values.astype("<f4")
            cases.append({"File": name, "Config": config, "Checksum": zlib.crc32(pixels.tobytes())})
    decoded = {name: [*image.size, zlib.crc32(image.tobytes())] for name, image in images.items()}
    (folder / "cases.json").write_text(json.dumps({"Decoded": decoded, "Preprocessed": cases}) + "\n")


TEXTS = ["a dog", "a photo of a red flower", "temple"]
WORDS = ["<pad>", "<unk>", "<s>", "a", "dog", "photo", "of", "red", "flower", "temple", "</s>"]
STACK = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
PATCHES = STACK | {"image_size": 16, "patch_size": 4}
TEXT = STACK | {"vocab_size": len(WORDS), "max_position_embeddings": 12, "bos_token_id": 2, "pad_token_id": 0}
LABELS: Json = {"id2label": {"0": "one", "1": "two", "2": "three"}}
DINO = PATCHES | {"image_size": 28, "mlp_ratio": 2}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 2]}
CLIP = {"vision_config": PATCHES, "text_config": TEXT | {"eos_token_id": 10}, "projection_dim": 6}
SIGLIP = {"vision_config": PATCHES | {"patch_size": 5}, "text_config": TEXT | {"eos_token_id": 10}}
MODELS: dict[str, tuple[str, Json]] = {
    "vit": ("ViTForImageClassification", PATCHES | LABELS),
    "vit-bare": ("ViTModel", PATCHES | {"qkv_bias": False, "hidden_act": "relu", "patch_size": [4, 8]}),
    "vit-multi": ("ViTForImageClassification", PATCHES | {"problem_type": "multi_label_classification"}),
    "dinov2": ("Dinov2Model", DINO),
    "dinov2-swiglu": ("Dinov2ForImageClassification", DINO | LABELS | {"use_swiglu_ffn": True, "image_size": 12}),
    "dinov2-registers": ("Dinov2WithRegistersForImageClassification", DINO | LABELS),
    "resnet": ("ResNetForImageClassification", RESNET | LABELS),
    "resnet-basic": ("ResNetModel", RESNET | {"layer_type": "basic", "downsample_in_first_stage": True}),
    "resnet-v1": ("ResNetModel", RESNET | {"downsample_in_bottleneck": True, "hidden_act": "silu"}),
    "clip": ("CLIPModel", CLIP),
    "clip-early": ("CLIPModel", CLIP | {"text_config": TEXT | {"eos_token_id": 2}}),
    "clip-images": ("CLIPVisionModelWithProjection", PATCHES | {"projection_dim": 6}),
    "clip-classifier": ("CLIPForImageClassification", CLIP | LABELS),
    "siglip": ("SiglipModel", SIGLIP),
    "siglip-images": ("SiglipVisionModel", PATCHES),
    "siglip-classifier": ("SiglipForImageClassification", SIGLIP | LABELS),
}
STORED = ["vit", "clip"]  # as whole folders, for the tests of the command and the examples


def word_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece({word: i for i, word in enumerate(WORDS)}, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 2), ("</s>", 10)])
    return tokenizer


def embeddings(model: Any, pixels: torch.Tensor) -> Any:
    if hasattr(model, "get_image_features"):
        return model.get_image_features(pixel_values=pixels).pooler_output
    if hasattr(model, "visual_projection"):
        return model(pixels).image_embeds
    if hasattr(model, "timm_model"):
        return model.timm_model.forward_features(pixels).mean((2, 3))
    out = getattr(model, "vision_model", model.base_model)(pixels)
    return out.last_hidden_state[:, 0] if model.config.model_type == "vit" else out.pooler_output.flatten(1)


def results(model: Any, pixels: torch.Tensor, tokenizer: Any) -> Json:
    """Scores are in the order of the labels, which for a model with a text side are TEXTS."""
    found = {"Embeddings": embeddings(model, pixels)}
    if hasattr(model, "text_model"):
        siglip = model.config.model_type == "siglip"
        length = model.config.text_config.max_position_embeddings
        tokens = tokenizer(TEXTS, padding="max_length", max_length=length, return_tensors="pt")
        logits = model(pixel_values=pixels, **tokens).logits_per_image
        found["Texts"] = model.get_text_features(**tokens).pooler_output
        found["Scores"] = logits.sigmoid() if siglip else logits.softmax(-1)
    elif type(model).__name__.endswith("ForImageClassification"):
        logits = model(pixels).logits
        found["Scores"] = logits.sigmoid() if model.config.problem_type else logits.softmax(-1)
    return {name: [[float(f"{v:.7g}") for v in row] for row in rows.tolist()] for name, rows in found.items()}


def small_case(kind: str, settings: Json, pixels: torch.Tensor, tokenizer: Any, copy_to: Path | None) -> Json:
    model_class = getattr(transformers, kind)
    with tempfile.TemporaryDirectory() as folder:
        model_class(model_class.config_class(**settings)).save_pretrained(folder)
        path = Path(folder, "model.safetensors")
        sizes = {name: list(t.shape) for name, t in load_file(path).items() if t.is_floating_point()}
        weights = {name: seeded(name, shape) for name, shape in sizes.items()}
        save_file({name: t.abs() + 0.5 if name.endswith("running_var") else t for name, t in weights.items()}, path)
        model = model_class.from_pretrained(folder).eval()
        if copy_to:
            shutil.copytree(folder, copy_to, dirs_exist_ok=True)
    config = settings | {"model_type": model.config.model_type, "architectures": [kind]}
    return {"Config": config, "Tensors": sizes} | results(model, pixels, tokenizer)


def write_cases(folder: Path) -> None:
    config = {"image_processor_type": "ViTImageProcessor", "size": 16}
    tokenizer_config = {"pad_token": "<pad>", "model_input_names": ["input_ids"]}
    (folder / "preprocessor_config.json").write_text(json.dumps(config) + "\n")
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config) + "\n")
    word_tokenizer().save(str(folder / "tokenizer.json"), pretty=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=word_tokenizer(), **tokenizer_config)
    drawing(40, 30).convert("RGB").save(folder / "0.jpg", exif=turned(6))
    drawing(13, 19).save(folder / "1.png")
    images = [load_image(str(folder / name)) for name in ["0.jpg", "1.png"]]
    pixels = preprocessor(config)(images, return_tensors="pt").pixel_values
    cases = {}
    for name, (kind, settings) in MODELS.items():
        cases[name] = small_case(kind, settings, pixels, tokenizer, folder / name if name in STORED else None)
    for name in STORED:
        for file in ["preprocessor_config.json", "tokenizer.json"]:
            shutil.copy(folder / file, folder / name)
    (folder / "cases.json").write_text(json.dumps(cases, separators=(",", ":")) + "\n")


def write_published(folder: Path, names: list[str]) -> None:
    photos = files("sklearn.datasets.images")
    (folder / "0.jpg").write_bytes((photos / "china.jpg").read_bytes())
    flower = Image.open(io.BytesIO((photos / "flower.jpg").read_bytes()))
    flower.resize((2001, 1333)).save(folder / "1.jpg", progressive=True, exif=turned(6))
    flower.save(folder / "2.webp")
    flower.convert("P").save(folder / "3.png")
    images = [load_image(str(path)) for path in sorted(folder.glob("[0-9].*"))]
    found = {}
    for name in names:
        config = transformers.AutoConfig.from_pretrained(name)
        kind = config.architectures[0] if config.architectures else "AutoModelForImageClassification"
        model = getattr(transformers, kind).from_pretrained(name).eval()
        tokenizer = transformers.AutoTokenizer.from_pretrained(name) if hasattr(model, "text_model") else None
        pixels = transformers.AutoImageProcessor.from_pretrained(name)(images, return_tensors="pt").pixel_values
        found[name] = results(model, pixels, tokenizer)
    (folder / "results.json").write_text(json.dumps(found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["pictures", "cases", "published"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.set_grad_enabled(False)
    if arguments.what == "pictures":
        write_pictures(arguments.folder)
    elif arguments.what == "cases":
        write_cases(arguments.folder)
    else:
        write_published(arguments.folder, arguments.models)
