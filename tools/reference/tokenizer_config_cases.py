"""Write to FILE the ids that AutoTokenizer gives when tokenizer_config.json disagrees with tokenizer.json."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

Json = dict[str, Any]

TESTDATA = Path(__file__).parents[2] / "tokenizer/testdata"
TEXTS = ["Hello Café 中文", " the<s>fox </s> it", "the[MASK]cat <new> do"]
NEW_TOKEN = {"content": "<new>", "lstrip": True, "rstrip": True, "normalized": False, "special": False}

# The tokenizer in testdata, the model_type, the tokenizer_class and the other settings.
VARIANTS: list[tuple[str, str, str | None, Json]] = [
    ("uncased", "bert", "BertTokenizer", {"do_lower_case": False}),
    ("uncased", "bert", None, {"do_lower_case": False, "strip_accents": True}),
    ("uncased", "bert", "BertTokenizerFast", {"strip_accents": False, "tokenize_chinese_chars": False}),
    ("uncased", "distilbert", "DistilBertTokenizer", {"do_lower_case": False}),
    ("uncased", "bert", "PreTrainedTokenizerFast", {"do_lower_case": False}),
    ("uncased", "bert", "BertTokenizer", {"split_special_tokens": True}),
    ("uncased", "bert", "BertTokenizer", {"additional_special_tokens": ["<new>"]}),
    ("uncased", "bert", "BertTokenizer", {"extra_special_tokens": {"image_token": "<new>"}}),
    ("cased", "bert", "BertTokenizer", {"do_lower_case": True}),
    ("cased", "bert", "BertTokenizer", {}),
    ("llama2", "llama", "LlamaTokenizer", {"legacy": True}),
    ("llama2", "llama", "LlamaTokenizer", {"legacy": False}),
    ("llama2", "llama", "LlamaTokenizerFast", {"legacy": None, "add_prefix_space": None}),
    ("llama2", "llama", None, {}),
    ("llama2", "llama", "LlamaTokenizer", {"add_prefix_space": False}),
    ("llama2", "llama", "LlamaTokenizer", {"add_bos_token": False, "add_eos_token": True}),
    ("llama2", "llama", "PreTrainedTokenizerFast", {"legacy": False}),
    ("llama2", "mistral", "LlamaTokenizer", {"legacy": False}),
    ("mistral", "llama", "LlamaTokenizer", {"legacy": True}),
    ("mistral", "mistral", "LlamaTokenizer", {"legacy": True}),
    ("llama3", "llama", "LlamaTokenizer", {"legacy": True}),
    ("llama3", "llama", "PreTrainedTokenizerFast", {"add_prefix_space": True, "pad_token": "<new>"}),
    ("llama3", "llama", "PreTrainedTokenizerFast", {"added_tokens_decoder": {"500": NEW_TOKEN}}),
    ("gpt2", "gpt2", None, {"add_prefix_space": True}),
    ("gpt2", "gpt2", "GPT2Tokenizer", {}),
    ("qwen", "qwen2", "LlamaTokenizer", {"add_prefix_space": True}),
    ("qwen", "qwen3", "Qwen2Tokenizer", {"add_prefix_space": False}),
]


def case(name: str, model_type: str, declared: str | None, settings: Json) -> Json:
    config = {"model_max_length": 512} | settings | ({"tokenizer_class": declared} if declared else {})
    files = {"config.json": {"model_type": model_type}, "tokenizer_config.json": config}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(TESTDATA / f"{name}.json", Path(folder, "tokenizer.json"))
        for file, value in files.items():
            Path(folder, file).write_text(json.dumps(value), encoding="utf-8")
        tokenizer = AutoTokenizer.from_pretrained(folder)
    return {"Tokenizer": name, "Files": files, "IDs": {text: tokenizer.encode(text) for text in TEXTS}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    rows = ",\n".join(json.dumps(case(*variant), ensure_ascii=False) for variant in VARIANTS)
    parser.parse_args().file.write_text(f"[\n{rows}\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main()
