"""Write what sentence-transformers gives for small embedders that are built on language models, in FOLDER."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import torch
from bert_cases import Json, rounded, write_json
from encoder_cases import BASE, SMALL_TEXTS
from lm_cases import seeded
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoConfig, AutoModel

SIZES = {"vocab_size": 120, "hidden_size": 12, "intermediate_size": 20, "num_hidden_layers": 2, "head_dim": 8}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 48}
CONFIGS: dict[str, Json] = {
    "qwen3-embedding": SIZES | {"model_type": "qwen3", "architectures": ["Qwen3ForCausalLM"]},
    "embedding-gemma": SIZES
    | {"model_type": "gemma3_text", "architectures": ["Gemma3TextModel"], "use_bidirectional_attention": True}
    | {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"], "query_pre_attn_scalar": 5},
}


def later_modules(name: str) -> list[torch.nn.Module]:
    if name == "qwen3-embedding":
        return [modules.Pooling(12, "lasttoken"), modules.Normalize()]
    dense = [
        modules.Dense(*sizes, bias=False, activation_function=torch.nn.Identity()) for sizes in [(12, 20), (20, 12)]
    ]
    return [modules.Pooling(12, "mean"), *dense, modules.Normalize()]


def embedder_case(name: str, folder: Path, kept: Path) -> Json:
    """Keeps only the files that sentence-transformers adds. The model's weights come from seeds."""
    AutoModel.from_config(AutoConfig.for_model(**CONFIGS[name])).save_pretrained(folder)
    sizes = {tensor: list(values.shape) for tensor, values in load_file(folder / "model.safetensors").items()}
    save_file({tensor: seeded(tensor, size) for tensor, size in sizes.items()}, folder / "model.safetensors")
    write_json(folder / "config.json", CONFIGS[name])
    shutil.copy(BASE / "tokenizer.json", folder)
    settings = json.loads((BASE / "tokenizer_config.json").read_text())
    write_json(folder / "tokenizer_config.json", settings | {"model_input_names": ["input_ids", "attention_mask"]})
    parts = [modules.Transformer(str(folder)), *later_modules(name)]
    model = SentenceTransformer(modules=parts, prompts={"query": "the fox, "}, device="cpu")
    model.save_pretrained(str(kept), create_model_card=False)
    for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        (kept / file).unlink()
    return {
        "Config": CONFIGS[name],
        "Tensors": sizes,
        "Vectors": rounded(model.encode(SMALL_TEXTS, batch_size=1)),
        "Queries": rounded(model.encode(SMALL_TEXTS, batch_size=1, prompt_name="query")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    target = parser.parse_args().folder
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    cases = {}
    for name in CONFIGS:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name] = embedder_case(name, Path(scratch), target / name)
    write_json(target / "embedders.json", {"Texts": SMALL_TEXTS, "Models": cases})


if __name__ == "__main__":
    main()
