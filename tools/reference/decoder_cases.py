"""Write what transformers and llama.cpp give for small models of each architecture. Their weights come from seeds.

transformers FOLDER    logits and greedy tokens, in FOLDER/cases.json
headers FOLDER SOURCE  the starts of GGUF files, as the converter in llama.cpp's SOURCE writes them
llama.cpp FOLDER OUT   logits and greedy tokens for those files, in OUT/cases.json; needs llama-cpp-python
"""

import argparse
import copy
import importlib
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from lm_cases import GROUPED, IDS, VOCAB, seeded
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

Json = dict[str, Any]

ROWS = [0, 15, 16, 64, 89]
PROMPT, GREEDY = 40, 16

BASE = GROUPED | {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None, "max_position_embeddings": 128}
WINDOW = {"sliding_window": 10}
SLIDING, FULL = "sliding_attention", "full_attention"
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
PHI = BASE | {"model_type": "phi3", "partial_rotary_factor": 0.75, "max_position_embeddings": 512}
LONG = {"type": "longrope", "short_factor": [1.0, 1.5, 2.0], "long_factor": [2.0, 5.0, 9.0]}
GEMMA = BASE | WINDOW | {"head_dim": 16, "query_pre_attn_scalar": 7}
GEMMA3 = GEMMA | {
    "model_type": "gemma3_text",
    "num_hidden_layers": 6,
    "rope_local_base_freq": 30.0,
    "rope_scaling": {"rope_type": "linear", "factor": 2.0},
}
GEMMA4 = (
    BASE
    | WINDOW
    | {
        "model_type": "gemma4_text",
        "head_dim": 8,
        "global_head_dim": 16,
        "layer_types": [SLIDING, FULL],
        "num_kv_shared_layers": 0,
        "hidden_size_per_layer_input": 0,
        "rope_parameters": {
            SLIDING: {"rope_type": "default", "rope_theta": 30.0},
            FULL: {"rope_type": "proportional", "rope_theta": 100.0, "partial_rotary_factor": 0.5},
        },
    }
)
GEMMA4_SMALL = GEMMA4 | {
    "num_hidden_layers": 4,
    "layer_types": [SLIDING, FULL] * 2,
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
    "hidden_size_per_layer_input": 8,
    "vocab_size_per_layer_input": VOCAB,
    "final_logit_softcapping": 2.0,
}
QWEN35 = BASE | {
    "model_type": "qwen3_5_text",
    "head_dim": 32,
    "layer_types": ["linear_attention", FULL],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_conv_kernel_dim": 4,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 100.0,
        "partial_rotary_factor": 0.25,
        "mrope_section": [2, 1, 1],
        "mrope_interleaved": True,
    },
}
EYE = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}

CONFIGS: dict[str, Json] = {
    "mistral": BASE | WINDOW | {"model_type": "mistral", "head_dim": 16},
    "mixtral": BASE | WINDOW | {"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2},
    "phi3": PHI | WINDOW | {"original_max_position_embeddings": 128, "rope_scaling": LONG},
    "phi3-long": PHI | {"original_max_position_embeddings": 48, "rope_scaling": LONG},
    "gemma2": GEMMA | {"model_type": "gemma2", "attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0},
    "gemma3": GEMMA3,
    "gemma3-images": {
        "model_type": "gemma3",
        "text_config": GEMMA3 | {"num_hidden_layers": 2, "sliding_window_pattern": 2},
        "vision_config": EYE | {"image_size": 8, "patch_size": 4},
        "mm_tokens_per_image": 1,
    },
    "gemma4": GEMMA4_SMALL,
    "gemma4-experts": GEMMA4
    | {"enable_moe_block": True, "num_experts": 6, "top_k_experts": 2, "moe_intermediate_size": 32}
    | {"attention_k_eq_v": True, "num_global_key_value_heads": 1},
    "gemma4-images": {"model_type": "gemma4", "text_config": GEMMA4, "vision_config": None, "audio_config": None},
    "smollm3": BASE | WINDOW | {"model_type": "smollm3", "num_hidden_layers": 4, "use_sliding_window": True},
    "granite": BASE
    | {"model_type": "granite", "embedding_multiplier": 3.0, "attention_multiplier": 0.2}
    | {"residual_multiplier": 0.4, "logits_scaling": 2.0},
    "qwen2-window": BASE | WINDOW | {"model_type": "qwen2", "use_sliding_window": True, "max_window_layers": 1},
    "qwen3-moe": BASE | EXPERTS | {"model_type": "qwen3_moe", "norm_topk_prob": True},
    "qwen3-moe-mixed": BASE | EXPERTS | {"model_type": "qwen3_moe", "mlp_only_layers": [0]},
    "qwen3.5": QWEN35,
    "qwen3.5-moe": QWEN35 | EXPERTS | {"model_type": "qwen3_5_moe_text", "shared_expert_intermediate_size": 64},
    "qwen3.5-images": {
        "model_type": "qwen3_5",
        "text_config": QWEN35 | {"linear_value_head_dim": 16},
        "vision_config": {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "patch_size": 2}
        | {"out_hidden_size": 32, "num_position_embeddings": 4},
    },
    "lfm2": BASE
    | {"model_type": "lfm2", "layer_types": ["conv", FULL], "conv_L_cache": 3, "norm_eps": 0.01}
    | {"block_ff_dim": 80, "block_multiple_of": 32, "block_auto_adjust_ff_dim": True, "block_ffn_dim_multiplier": 1.0},
    "lfm2-biases": BASE
    | {"model_type": "lfm2", "full_attn_idxs": [0], "conv_bias": True, "block_auto_adjust_ff_dim": False},
    "yarn-extended": BASE | {"max_position_embeddings": 32, "rope_scaling": {"type": "yarn", "factor": 4.0}},
    "dynamic-extended": BASE | {"max_position_embeddings": 32, "rope_scaling": {"type": "dynamic", "factor": 4.0}},
}
CONVERTED = [
    *("mistral", "mixtral", "phi3-long", "gemma2", "gemma3", "gemma4", "gemma4-experts"),
    *("smollm3", "granite", "qwen3-moe", "qwen3.5", "qwen3.5-moe", "lfm2"),
]


def save(config: Json, folder: Path) -> tuple[Any, Json]:
    """Writes a checkpoint with the names of a published one. Returns the model that is read from it, and its sizes."""
    auto: Any = AutoModelForImageTextToText if "text_config" in config else AutoModelForCausalLM
    model = auto.from_config(AutoConfig.for_model(**copy.deepcopy(config)))
    model.save_pretrained(folder)
    sizes = {name: list(values.shape) for name, values in load_file(folder / "model.safetensors").items()}
    save_file({name: seeded(name, size) for name, size in sizes.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config | {"architectures": [type(model).__name__]}))
    return auto.from_pretrained(folder, attn_implementation="eager", dtype=torch.float32).eval(), sizes


def results(name: str, logits: Callable[[list[int]], Any]) -> Json:
    # Under LongRoPE a token's logits depend on whether the whole sequence is past the original context.
    rows = ROWS[-2:] if name == "phi3-long" else ROWS
    ids = IDS[:PROMPT]
    for _ in range(GREEDY):
        ids.append(int(logits(ids)[-1].argmax()))
    kept = [[round(v, 5) for v in row] for row in logits(IDS)[rows].tolist()]
    return {"IDs": IDS, "Rows": rows, "Logits": kept, "Prompt": ids[:PROMPT], "Greedy": ids[PROMPT:]}


def transformers_case(name: str, folder: Path) -> Json:
    model, sizes = save(CONFIGS[name], folder)

    def token_by_token(ids: list[int]) -> torch.Tensor:
        cache: Any = None
        rows = []
        for token in ids:
            output = model(torch.tensor([[token]]), cache=cache, use_cache=True)
            cache = output.cache
            rows.append(output.logits[0, 0])
        return torch.stack(rows)

    def at_once(ids: list[int]) -> Any:
        return model(input_ids=torch.tensor([ids])).logits[0]

    text = {name: size for name, size in sizes.items() if "vision" not in name and "visual" not in name}
    logits = token_by_token if name == "dynamic-extended" else at_once
    return {"Config": CONFIGS[name], "Tensors": text} | results(name, logits)


def convert(name: str, folder: Path) -> Path:
    conversion = importlib.import_module("conversion")
    model, _ = save(CONFIGS[name], folder)
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": [0] * VOCAB}, "added_tokens": []}))
    converter = conversion.get_model_class(type(model).__name__)
    converter.no_mtp = True
    path = folder / "model.gguf"
    job = converter(folder, conversion.base.gguf.LlamaFileType.ALL_F32, path, eager=True, model_name=name)

    def no_vocabulary() -> None:
        job.gguf_writer.add_tokenizer_model("none")
        job.gguf_writer.add_vocab_size(VOCAB)

    job.set_vocab = no_vocabulary
    job.write()
    return path


def write_header(converted: Path, path: Path) -> Json:
    """Keeps the metadata, and the tensors that seeded values would not suit. Those in Appended complete the file."""
    reader = gguf.GGUFReader(converted)
    writer = gguf.GGUFWriter(path, reader.fields["general.architecture"].contents())
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.")):
            writer.add_key_value(key, field.contents(), field.types[0], field.types[-1])
    given = [t for t in reader.tensors if t.name.startswith("rope_") or t.name.endswith(".ssm_a")]
    rest = [t for t in reader.tensors if t.name not in {kept.name for kept in given}]
    for tensor in given + rest:
        writer.add_tensor(tensor.name, np.array(tensor.data))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    path.write_bytes(path.read_bytes()[: gguf.GGUFReader(path).tensors[len(given)].data_offset])
    return {"Tensors": {t.name: list(t.data.shape) for t in rest}, "Appended": [t.name for t in rest]}


def llama_cpp_case(name: str, case: Json, start: Path, folder: Path) -> Json:
    llama_cpp = importlib.import_module("llama_cpp")
    data = start.read_bytes()
    for tensor in case["Appended"]:
        data += seeded(tensor, case["Tensors"][tensor]).numpy().tobytes()
        data += bytes(-len(data) % gguf.GGUF_DEFAULT_ALIGNMENT)
    (folder / "model.gguf").write_bytes(data)
    internals = llama_cpp._internals
    llama_cpp._logger.set_verbose(False)
    model = internals.LlamaModel(
        path_model=str(folder / "model.gguf"), params=llama_cpp.llama_model_default_params(), verbose=False
    )
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = 256, 1, 1
    settings.type_k = settings.type_v = llama_cpp.GGML_TYPE_F32
    settings.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    context = internals.LlamaContext(model=model, params=settings, verbose=False)
    batch = internals.LlamaBatch(n_tokens=len(IDS), embd=0, n_seq_max=1, verbose=False)

    def logits(ids: list[int]) -> Any:
        context.kv_cache_clear()
        batch.set_batch(ids, n_past=0, logits_all=True)
        context.decode(batch)
        return np.ctypeslib.as_array(context.get_logits(), (len(ids), VOCAB)).copy()

    case = case | results(name, logits)
    if name == "phi3-long":  # llama.cpp takes the long factors for short sequences too, if its context is long
        del case["Prompt"], case["Greedy"]
    return case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["transformers", "headers", "llama.cpp"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("other", type=Path, nargs="?")
    parser.add_argument("--library", help="the folder that llama-cpp-python is installed in")
    arguments = parser.parse_args()
    if arguments.library:
        sys.path.append(arguments.library)
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    target, cases = arguments.folder, {}
    if arguments.command == "headers":
        sys.path[:0] = [str(arguments.other), str(arguments.other / "gguf-py")]
        for module in [name for name in sys.modules if name.split(".")[0] == "gguf"]:
            del sys.modules[module]  # the converter needs its own release
    for name in CONFIGS if arguments.command == "transformers" else CONVERTED:
        start = arguments.folder / f"{name}.start"
        with tempfile.TemporaryDirectory() as scratch:
            if arguments.command == "transformers":
                cases[name] = transformers_case(name, Path(scratch))
            elif arguments.command == "headers":
                cases[name] = write_header(convert(name, Path(scratch)), start)
            else:
                stored, target = json.loads((arguments.folder / "cases.json").read_text()), arguments.other
                cases[name] = llama_cpp_case(name, stored[name], start, Path(scratch))
    (target / "cases.json").write_text(json.dumps(cases, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
