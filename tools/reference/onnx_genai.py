"""Write small random decoders as onnxruntime-genai's builder does, with what ONNX Runtime computes of each.

Each goes to FOLDER/MODEL-PRECISION, in the layout of ONNX's own tests. Its data are a prompt, and then steps of
decoding with the cache that the step before gave.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import onnxruntime_genai
import tokenizers
import torch
import transformers
from onnx_cases import Feed, write_data_sets

# The builder imports its neighbours as a script does.
sys.path.insert(0, str(Path(onnxruntime_genai.__file__).with_name("models")))
import builder

VOCABULARY, PROMPT, STEPS, WINDOW = 256, 9, 3, 4
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "initializer_range": 0.1,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
WINDOWED = {"head_dim": 16, "sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
LONG_ROPE = {"type": "longrope", "short_factor": [1.0] * 8, "long_factor": [2.0] * 8, "rope_theta": 1e4}
MODELS: dict[str, dict[str, Any]] = {
    "llama": {"tie_word_embeddings": True},
    "mistral": {"sliding_window": WINDOW},
    "qwen2": {},
    "qwen3": {"head_dim": 32},
    "gemma2": WINDOWED,
    "phi": {"num_key_value_heads": 4, "hidden_size": 128},
    "phi3": {"original_max_position_embeddings": PROMPT + 1, "rope_parameters": LONG_ROPE},
    "gpt_oss": WINDOWED | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "lfm2_moe": {
        "layer_types": ["conv", "full_attention"],
        "num_dense_layers": 1,
        "num_experts": 8,
        "moe_intermediate_size": 64,
    },
}
PRECISIONS = {
    "fp32": ("fp32", []),
    "int4": ("int4", []),
    "int4_exact": ("int4", ["accuracy_level=0"]),
    "int4_asymmetric": ("int4", ["accuracy_level=0", "is_symmetric=false", "op_types_to_quantize=MatMul/Gather"]),
    "int4_qdq": ("int4", ["use_qdq=true"]),
    "int4_k": ("int4", ["accuracy_level=0", "algo_config=k_quant_mixed"]),
    "int8": ("int8", ["accuracy_level=0"]),
}


def save_random(kind: str, folder: Path) -> None:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **(SIZES | MODELS[kind]))
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    words = tokenizers.models.WordLevel({str(i): i for i in range(VOCABULARY)}, "0")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words), eos_token="2")
    tokenizer.save_pretrained(folder)


def build(kind: str, precision: str, folder: Path) -> None:
    name, options = PRECISIONS[precision]
    with TemporaryDirectory() as source:
        save_random(kind, Path(source))
        arguments = (None, source, str(folder), name, "cpu", source)
        builder.create_model(*arguments, **builder.parse_extra_options(*arguments, ["hf_token=false", *options]))


def empty_cache(session: onnxruntime.InferenceSession, kind: str) -> Feed:
    sizes = SIZES | MODELS[kind]
    head = sizes.get("head_dim", sizes["hidden_size"] // sizes["num_attention_heads"])
    named = {"batch_size": 1, "past_sequence_length": 0, "past_sliding_length": WINDOW, "kv_cache_dim": head}
    ports = [port for port in session.get_inputs() if port.name.startswith("past")]
    return {port.name: np.zeros([named.get(size, size) for size in port.shape], np.float32) for port in ports}


def decoding(path: Path, kind: str) -> Iterator[Feed]:
    session = onnxruntime.InferenceSession(path)
    cache, ids = empty_cache(session, kind), np.random.default_rng(0).integers(3, VOCABULARY, (1, PROMPT))
    inputs = [port.name for port in session.get_inputs()]
    for total in range(PROMPT, PROMPT + STEPS + 1):
        positions = np.arange(total - ids.shape[1], total)[None]
        feed = {"input_ids": ids, "attention_mask": np.ones((1, total), np.int64), "position_ids": positions} | cache
        feed = {name: feed[name] for name in inputs}
        yield feed
        logits, *presents = session.run(None, feed)
        cache, ids = dict(zip(cache, presents, strict=True)), logits[:, -1:].argmax(-1)


def write_case(folder: Path) -> None:
    kind, precision = folder.name.split("-")
    build(kind, precision, folder)
    for unused in folder.glob("*.json"):
        unused.unlink()
    path = folder / "model.onnx"
    write_data_sets(path, list(decoding(path, kind)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+", metavar="MODEL-PRECISION")
    arguments = parser.parse_args()
    for case in arguments.cases:
        write_case(arguments.folder / case)


if __name__ == "__main__":
    main()
