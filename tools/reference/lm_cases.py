"""Write what transformers gives for language models.

cases FOLDER            logits of small models, in FOLDER/{llama,gpt2}/testdata; their weights come from seeds
greedy FOLDER MODEL...  64 greedy tokens from each published model, in FOLDER/greedy.json
"""

import argparse
import copy
import json
import math
import zlib
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

Json = dict[str, Any]

VOCAB, CONTEXT, WIDTH, WIDE, HEADS, LAYERS = 24, 96, 32, 64, 4, 2
IDS = [(7 * i * i + i) // 3 % VOCAB for i in range(90)]
ROWS = [0, 1, 15, 16, 63, 64, 70, 89]

LLAMA: Json = {
    "model_type": "llama",
    "vocab_size": VOCAB,
    "max_position_embeddings": CONTEXT,
    "hidden_size": WIDTH,
    "intermediate_size": WIDE,
    "num_attention_heads": HEADS,
    "num_hidden_layers": LAYERS,
    "rms_norm_eps": 0.01,
}
GROUPED = LLAMA | {"num_key_value_heads": 2, "rope_theta": 100.0}
STRETCHED = {"factor": 4.0, "original_max_position_embeddings": 24}
LLAMAS: dict[str, Json] = {
    "llama2": LLAMA,
    "llama3": GROUPED
    | {"rope_scaling": STRETCHED | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 3.0}},
    "smollm2": GROUPED | {"tie_word_embeddings": True},
    "biases": GROUPED | {"attention_bias": True, "mlp_bias": True, "rope_scaling": {"type": "linear", "factor": 2.0}},
    "dynamic": LLAMA | {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 50.0}},
    "qwen2": GROUPED | {"model_type": "qwen2", "rope_scaling": STRETCHED | {"type": "yarn"}},
    "qwen3": GROUPED | {"model_type": "qwen3", "head_dim": 16, "num_key_value_heads": 1},
}
GPT2: Json = {
    "model_type": "gpt2",
    "vocab_size": VOCAB,
    "n_positions": CONTEXT,
    "n_embd": WIDTH,
    "n_head": HEADS,
    "n_layer": LAYERS,
    "bos_token_id": 2,
    "eos_token_id": 2,
}
GPT2S: dict[str, Json] = {
    "gpt2": GPT2,
    "untied": GPT2 | {"tie_word_embeddings": False, "n_inner": 40, "activation_function": "relu"},
    "scaled": GPT2 | {"scale_attn_weights": False, "scale_attn_by_inverse_layer_idx": True, "layer_norm_epsilon": 0.1},
}


def seeded(name: str, sizes: list[int]) -> torch.Tensor:
    """The values of models/internal/modeltest, which BF16 holds exactly."""
    x = (np.arange(math.prod(sizes), dtype=np.uint64) + np.uint64(zlib.crc32(name.encode()))) * 0x9E3779B97F4A7C15
    top = ((x ^ (x >> 32)) * 0xBF58476D1CE4E5B9) >> 57
    values = (top.astype(np.float32) - 64) / (64 if len(sizes) == 1 else 256)
    return torch.from_numpy(values.reshape(sizes))


def build(config: Json) -> Any:
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(**copy.deepcopy(config))).eval()


def logits(model: Any) -> list[list[float]]:
    return [[round(v, 5) for v in row] for row in model(torch.tensor([IDS])).logits[0, ROWS].tolist()]


def safetensors_case(config: Json) -> Json:
    model = build(config)
    tensors = {name: list(weight.shape) for name, weight in model.named_parameters()}
    for name, weight in model.named_parameters():
        weight.copy_(seeded(name, tensors[name]))
    case = {"Config": config, "Tensors": tensors, "Logits": logits(model)}
    for name, weight in model.named_parameters():
        if weight.dim() == 2 and "wpe" not in name:
            rows = weight.T if ".h." in name else weight  # GPT-2 keeps its layers' matrices transposed
            if rows.shape[1] % 32:
                return case
            blocks = rows.reshape(-1, 32)
            step = (blocks.abs().amax(1, keepdim=True) / 127).half().float()
            rows.copy_(((blocks / step).round() * step).reshape(rows.shape))
    return case | {"Quantized": logits(model)}


def add_settings(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_context_length(CONTEXT)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDE)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_eos_token_id(2)
    writer.add_eot_token_id(5)
    if "head_dim" in config:
        writer.add_key_length(config["head_dim"])
        writer.add_value_length(config["head_dim"])
    scaling = config.get("rope_scaling", {})
    if "type" in scaling:
        writer.add_rope_scaling_type(gguf.RopeScalingType(scaling["type"]))
        writer.add_rope_scaling_factor(scaling["factor"])
        writer.add_rope_scaling_orig_ctx_len(scaling.get("original_max_position_embeddings", CONTEXT))


def gguf_case(config: Json, path: Path) -> Json:
    """Writes the start of a file. The tensors in Appended, as F32, complete it."""
    model, kind = build(config), config["model_type"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[kind.upper()], LAYERS)
    writer = gguf.GGUFWriter(path, kind)
    add_settings(writer, config)
    half, stored = WIDTH // HEADS // 2, {}
    if config.get("rope_scaling", {}).get("rope_type") == "llama3":
        stored["rope_freqs.weight"] = build(GROUPED).model.rotary_emb.inv_freq / model.model.rotary_emb.inv_freq
    given = len(stored)
    for name, weight in model.named_parameters():
        own = str(names.get_name(name, try_suffixes=[".weight", ".bias"]))
        values = stored[own] = seeded(own, list(weight.shape))
        if kind == "llama" and (".q_proj." in name or ".k_proj." in name):  # the file pairs neighbours
            values = values.reshape(-1, half, 2, *weight.shape[1:]).transpose(1, 2).reshape(weight.shape)
        weight.copy_(values)
    for name, values in stored.items():
        writer.add_tensor(name, values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    entries = gguf.GGUFReader(path).tensors
    path.write_bytes(path.read_bytes()[: entries[given].data_offset])
    tensors = {name: list(values.shape) for name, values in list(stored.items())[given:]}
    return {"Tensors": tensors, "Appended": list(tensors), "Logits": logits(model)}


def write_cases(folder: Path) -> None:
    for package, configs in {"llama": LLAMAS, "gpt2": GPT2S}.items():
        target = folder / package / "testdata"
        target.mkdir(parents=True, exist_ok=True)
        cases = {name: safetensors_case(config) for name, config in configs.items()}
        for name in sorted(configs.keys() & {"llama3", "smollm2", "biases", "qwen2", "qwen3"}):
            cases[f"{name}.gguf"] = gguf_case(configs[name], target / f"{name}.gguf.start")
        text = json.dumps(
            {name: case | {"IDs": IDS, "Rows": ROWS} for name, case in cases.items()}, separators=(",", ":")
        )
        (target / "cases.json").write_text(text + "\n", encoding="utf-8")


def greedy(name: str) -> Json:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompt = "A mortise and tenon joint connects two pieces of wood. Woodworkers have used it since"
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    model.generation_config.eos_token_id = None
    tokens = model.generate(ids, max_new_tokens=64, do_sample=False)[0, ids.shape[1] :]
    text = tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return {"Prompt": prompt, "IDs": ids[0].tolist(), "Tokens": tokens.tolist(), "Text": text}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["cases", "greedy"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    if arguments.command == "cases":
        write_cases(arguments.folder)
    else:
        results = {name: greedy(name) for name in arguments.models}
        (arguments.folder / "greedy.json").write_text(json.dumps(results), encoding="utf-8")


if __name__ == "__main__":
    main()
