"""Write what models/bert must reproduce, as transformers and sentence-transformers compute it.

cases FOLDER              a tiny random BERT, variations on it, and their outputs
published FOLDER MODEL... the vectors of published models
"""

import argparse
import json
import shutil
import string
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import BertConfig, BertModel, BertTokenizer

Json = dict[str, Any]
Weights = dict[str, torch.Tensor]

WIDTH = 12
TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "",
    "a",
    "Crème brûlée, naïve façade, Ångström",
    "東京は日本の首都です。 我爱北京天安门",
    "Ship it 🚀🎉 👩‍👩‍👧",
    "  Tabs\tand   [SEP] Spaces ",
    "The fox",
    "A text far too long for any model, over and over. " * 60,
]
ACTIVATIONS = "gelu_python gelu_new gelu_fast gelu_accurate gelu_pytorch_tanh"
ACTIVATIONS += " quick_gelu relu silu swish tanh"
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n", encoding="utf-8")


def update_json(path: Path, **fields: object) -> None:
    write_json(path, json.loads(path.read_text(encoding="utf-8")) | fields)


def rounded(values: Any) -> list[list[float]]:
    return [[round(float(v), 6) for v in row] for row in values]


def embed(model: str) -> list[list[float]]:
    loaded = SentenceTransformer(model, device="cpu", model_kwargs={"dtype": "float32"})
    return rounded(loaded.encode(TEXTS))


def averaged(model: str) -> list[list[float]]:
    """Returns for each text the mean of its windows' vectors, weighted by its tokens in each."""
    loaded: Any = SentenceTransformer(model, device="cpu", model_kwargs={"dtype": "float32"}).eval()
    tokenizer = loaded.tokenizer
    prompt = loaded.prompts.get(loaded.default_prompt_name) or ""
    opening = [tokenizer.cls_token_id, *tokenizer(prompt, add_special_tokens=False).input_ids]
    room = loaded.max_seq_length - len(opening) - 1
    vectors = []
    for text in TEXTS:
        ids = tokenizer(prompt + text).input_ids[len(opening) : -1]
        parts = [ids[start : start + room] for start in range(0, len(ids), room)] or [[]]
        features = tokenizer.pad({"input_ids": [[*opening, *part, tokenizer.sep_token_id] for part in parts]})
        windows = loaded({name: torch.tensor(rows) for name, rows in features.items()})["sentence_embedding"]
        weights = torch.tensor([max(len(part), 1) for part in parts]).float()
        mean = weights @ windows / weights.sum()
        if isinstance(loaded[-1], modules.Normalize):
            mean /= mean.norm()
        vectors.append(mean[: loaded.truncate_dim])
    return rounded(vectors)


def gradients(model: str) -> dict[str, list[float]]:
    """Differentiates the sum of the sines of the texts' vectors, by each weight that counts."""
    loaded: Any = SentenceTransformer(model, device="cpu").eval()
    with torch.enable_grad():
        loaded(loaded.preprocess(TEXTS))["sentence_embedding"].sin().sum().backward()
    weights = loaded[0].auto_model.named_parameters()
    return {name: rounded([w.grad.flatten()])[0] for name, w in weights if w.grad is not None}


def write_base(folder: Path) -> Json:
    """Saves a plain BERT, and returns its states for a padded batch of two segments."""
    letters = [*string.ascii_letters, *"è京"]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "fox", ".", ","]
    tokens += letters + ["##" + letter for letter in letters]
    vocab = {token: i for i, token in enumerate(tokens)}
    tokenizer = BertTokenizer(vocab=vocab, do_lower_case=False, model_max_length=40)
    tokenizer.save_pretrained(folder)
    sizes: Json = {
        "vocab_size": len(tokens),
        "hidden_size": WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 3,
        "intermediate_size": 20,
        "max_position_embeddings": 48,
        "layer_norm_eps": 1e-3,
    }
    build: Any = BertModel
    model = build(BertConfig(**sizes)).eval()
    for parameter in model.parameters():
        parameter.copy_(torch.randn_like(parameter) * 0.5)
    for name, parameter in model.named_parameters():
        parameter += name.endswith("LayerNorm.weight")
    model.save_pretrained(folder)

    ids, types = torch.randint(len(tokens), (3, 7)), torch.randint(2, (3, 7))
    lengths = torch.tensor([7, 1, 4])
    mask = torch.arange(7) < lengths[:, None]
    padded = model(input_ids=ids, token_type_ids=types, attention_mask=mask)
    return {
        "ids": ids.flatten().tolist(),
        "types": types.flatten().tolist(),
        "lengths": lengths.tolist(),
        "padded": rounded(padded.last_hidden_state.flatten(0, 1)),
        "plain": rounded(model(input_ids=ids).last_hidden_state.flatten(0, 1)),
    }


def change_weights(folder: Path, change: Callable[[Weights], Weights]) -> None:
    path = folder / "model.safetensors"
    weights = {name: t.clone() for name, t in load_file(path).items()}
    save_file(change(weights), path, {"format": "pt"})


def old_names(folder: Path) -> None:
    def old(name: str) -> str:
        name = name.replace("Norm.weight", "Norm.gamma")
        return "bert." + name.replace("Norm.bias", "Norm.beta")

    change_weights(folder, lambda w: {old(k): t.half() for k, t in w.items()})


def sharded(folder: Path) -> None:
    model = BertModel.from_pretrained(folder, dtype=torch.bfloat16)
    with tempfile.TemporaryDirectory() as scratch:
        model.save_pretrained(scratch, max_shard_size="5KB")
        shutil.copytree(scratch, folder, dirs_exist_ok=True)
    (folder / "model.safetensors").unlink()


def old_spelling(folder: Path) -> None:
    classes = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    package = "sentence_transformers.models."
    entries = [
        {"idx": i, "name": str(i), "path": path, "type": package + name}
        for i, (path, name) in enumerate(classes.items())
    ]
    write_json(folder / "modules.json", entries)
    flags = "lasttoken weightedmean_tokens mean_sqrt_len_tokens max_tokens cls_token"
    pooling: Json = {"pooling_mode_" + flag: True for flag in flags.split()}
    pooling |= {"pooling_mode_mean_tokens": False, "word_embedding_dimension": WIDTH}
    write_json(folder / "1_Pooling/config.json", pooling)
    settings = {"max_seq_length": 17, "do_lower_case": True}
    write_json(folder / "sentence_bert_config.json", settings)


def saved(*after: Any, **options: Any) -> Callable[[Path], None]:
    """Returns a change that saves the model as sentence-transformers does today."""

    def change(folder: Path) -> None:
        first = modules.Transformer(str(folder), max_seq_length=23)
        model = SentenceTransformer(modules=[first, *after], device="cpu", **options)
        with tempfile.TemporaryDirectory() as scratch:
            model.save(scratch, create_model_card=False)
            for unchanged in ["model.safetensors", "config.json", "tokenizer.json"]:
                Path(scratch, unchanged).unlink()
            shutil.copytree(scratch, folder, dirs_exist_ok=True)

    return change


def variations() -> dict[str, Callable[[Path], None]]:
    every_mode: Any = MODES[::-1]
    return {
        "old-names-f16": old_names,
        "sharded-bf16": sharded,
        "old-spelling": old_spelling,
        "every-pooling": saved(modules.Pooling(WIDTH, every_mode)),
        "dense-prompt": saved(
            modules.Pooling(WIDTH, "cls"),
            modules.Dense(WIDTH, 9),
            modules.Dense(9, 7, bias=False, activation_function=None),
            modules.Normalize(),
            prompts={"query": "the fox, "},
            default_prompt_name="query",
            truncate_dim=5,
        ),
    }


def write_cases(folder: Path) -> None:
    """Each variation's folder holds only the files that differ from those in base."""
    torch.manual_seed(0)
    base = folder / "base"
    states = write_base(base)
    vectors = {"base": embed(str(base))}
    means = {"base": averaged(str(base))}
    for name, change in variations().items():
        whole = Path(shutil.copytree(base, folder / name))
        change(whole)
        vectors[name] = embed(str(whole))
        means[name] = averaged(str(whole))
        for original in base.iterdir():
            copy = whole / original.name
            if copy.exists() and copy.read_bytes() == original.read_bytes():
                copy.unlink()
    activations = {}
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(base, scratch, dirs_exist_ok=True)
        for name in ACTIVATIONS.split():
            update_json(Path(scratch, "config.json"), hidden_act=name)
            activations[name] = embed(scratch)[0]
    cases: Json = {"texts": TEXTS, "vectors": vectors, "averaged": means, "activations": activations}
    cases["tokens"] = [len(ids) for ids in BertTokenizer.from_pretrained(base)(TEXTS).input_ids]
    cases["gradients"] = gradients(str(base))
    write_json(folder / "cases.json", cases | states)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["cases", "published"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    if arguments.command == "cases":
        for name in ["base", *variations()]:
            shutil.rmtree(arguments.folder / name, ignore_errors=True)
        write_cases(arguments.folder)
    else:
        vectors = {name: embed(name) for name in arguments.models}
        means = {name: averaged(name) for name in arguments.models}
        write_json(arguments.folder / "cases.json", {"texts": TEXTS, "vectors": vectors, "averaged": means})


if __name__ == "__main__":
    main()
