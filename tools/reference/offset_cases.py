"""Write the tokens, offsets, words and windows that Python gives, for tokenizer files and for models' folders.

cases FOLDER        small tokenizers, on a few texts
fuzz FOLDER COUNT   those and some published ones, each on COUNT generated texts
"""

import argparse
import io
import itertools
import json
import os
import random
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sentencepiece
from huggingface_hub import snapshot_download
from subword_cases import PROSE, ascii_corpus, compact, corpus, metaspace, mixed_text, part, replace, split, splitters
from tokenizer_cases import Json, flagged_tokens, random_text
from tokenizers import Encoding, Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer

TESTDATA = Path(__file__).parents[2] / "tokenizer/testdata"
FILES = [
    "config.json",
    "tokenizer*",
    "vocab.*",
    "merges.txt",
    "*.model",
    "special_tokens_map.json",
    "added_tokens.json",
]
PUBLISHED = [
    "dslim/bert-base-NER",
    "sentence-transformers/all-mpnet-base-v2",
    "answerdotai/ModernBERT-base",
    "facebook/bart-large-mnli",
    "openai/whisper-tiny",
    "FacebookAI/xlm-roberta-base",
    "google/flan-t5-small",
    "google/siglip-base-patch16-224",
]
HARD = [
    "\xad",
    "co\xadop",
    "e\u0301",
    "a\u0316\u0301\u0327",
    "\u0301",
    "👩\u200d💻",
    "👍🏽",
    "ﬁ",
    "İ",
    "각",
    "\x0b",
    "㍿",
    "\xa0",
]
PATTERNS = [
    r"(?<=\p{Ll})(?=\p{Lu})|(?=(\d{3})+(?!\d))",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s",
    r" ?[^(\s|[.,!?…。，、])]+",
    r"^\S{,2}|[\p{L}&&[^aeiou]]+|\h\h|e*",
]

# Tokenizer files


def variants() -> dict[str, Json]:
    """Return tokenizers with the parts that those in testdata lack."""
    gpt2, words = (json.loads((TESTDATA / f"{name}.json").read_text("utf-8")) for name in ("gpt2", "uncased"))
    level = words | {"model": part("WordLevel", vocab=words["model"]["vocab"], unk_token="[UNK]")}
    ends = {"cls": ["<s>", 1], "sep": ["</s>", 2], "trim_offsets": True, "add_prefix_space": True}
    flagged = gpt2["added_tokens"] + flagged_tokens()
    cutters = {
        "punctuation": splitters(part("Punctuation", behavior="MergedWithPrevious"), part("WhitespaceSplit")),
        "lengths": splitters(part("CharDelimiterSplit", delimiter=" "), part("FixedLength", length=3)),
        "scripts": part("UnicodeScripts"),
    }
    for i, behavior in enumerate(["Isolated", "Isolated", "Contiguous", "MergedWithNext"]):
        cutters[f"pattern-{i}"] = split(PATTERNS[i], behavior)
    steps = [part("Nmt"), replace(r"(?<=a) +|\bthe\b", "_", "Regex"), part("Strip", strip_left=True, strip_right=True)]
    return {name: level | {"pre_tokenizer": cutter} for name, cutter in cutters.items()} | {
        "trimmed": gpt2 | {"added_tokens": flagged, "post_processor": part("RobertaProcessing", **ends)},
        "first": level | {"normalizer": part("Sequence", normalizers=steps), "pre_tokenizer": metaspace("first")},
        "bytes": level | {"normalizer": part("ByteLevel")},
    }


# Folders with no tokenizer.json


def train_pieces(algorithm: str, **settings: Any) -> bytes:
    model = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder, "rules.tsv")  # the usual table takes 230 kB
        rules.write_text("9\t20\nA\t20\nA0\t20\nAD\t\nFB01\t66 69\n65 301\tE9\n2581\t20\n", encoding="utf-8")
        settings.setdefault("vocab_size", 200)
        sentencepiece.SentencePieceTrainer.train(
            normalization_rule_tsv=str(rules),
            sentence_iterator=iter(ascii_corpus()[:300]),
            model_writer=model,
            model_type=algorithm,
            character_coverage=0.98,
            hard_vocab_limit=False,
            minloglevel=2,
            num_threads=1,
            **settings,
        )
    return model.getvalue()


def train_pairs(suffix: str) -> dict[str, bytes]:
    special = ["<s>", "<pad>", "</s>", "<unk>", "<|startoftext|>", "<|endoftext|>"]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(False)
    trainer = trainers.BpeTrainer(
        vocab_size=480,
        special_tokens=special,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        end_of_word_suffix=suffix,
        show_progress=False,
    )
    tokenizer.train_from_iterator([PROSE * 20, *corpus()[:20]], trainer)
    with tempfile.TemporaryDirectory() as folder:
        return {Path(path).name: Path(path).read_bytes() for path in tokenizer.model.save(folder)}


def folders() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each folder's name, its model_type and its files."""
    config = "tokenizer_config.json"
    vocab = json.loads((TESTDATA / "uncased.json").read_text("utf-8"))["model"]["vocab"]
    words = {"vocab.txt": "".join(f"{token}\n" for token in [*vocab, "<s>", "</s>"]).encode()}
    old = {"added_tokens.json": {"fox": len(vocab) + 2}, "special_tokens_map.json": {"cls_token": "[MASK]"}}
    yield "bert", "bert", words | old | {config: {"do_lower_case": False}}
    yield "mpnet", "mpnet", words
    pairs = train_pairs("")
    yield "gpt2", "gpt2", pairs | {config: {"add_bos_token": True}}
    yield "roberta", "roberta", pairs | {config: {"add_prefix_space": True}}
    yield "qwen2", "qwen2", pairs
    yield "clip", "clip", train_pairs("</w>")
    unigram = train_pieces("unigram")
    yield "xlm-roberta", "xlm-roberta", {"sentencepiece.bpe.model": unigram}
    yield "camembert", "camembert", {"sentencepiece.bpe.model": unigram}
    t5 = train_pieces("unigram", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    yield "t5", "t5", {"spiece.model": t5, config: {"extra_ids": 3}}
    ids = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    names = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    deberta = {"spm.model": train_pieces("unigram", **ids, **names)}
    yield "deberta", "deberta-v2", deberta
    yield "deberta-lower", "deberta-v2", deberta | {config: {"do_lower_case": True, "split_by_punct": True}}
    llama = {
        "tokenizer.model": train_pieces("bpe", vocab_size=460, byte_fallback=True, user_defined_symbols=["fox"]),
        config: {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True},
    }
    yield "llama", "llama", llama
    yield "mistral", "mistral", llama
    yield "mistral-first", "mistral", llama | {config: {"legacy": False, "add_eos_token": True}}


# Cases


def hard_text(rng: random.Random, special: list[str]) -> str:
    """Return a text with combining marks, soft hyphens and emoji, at its ends and inside words."""
    text = mixed_text(rng, special, 5) + random_text(rng, 600 if rng.random() < 0.002 else 4)
    for _ in range(rng.randrange(5)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(HARD) + text[at:]
    return text


def rows(encoding: Encoding, texts: list[str], first: Encoding) -> list[int]:
    """Return six numbers a token: its id, type id, start and end in bytes, word and text.

    The library sets a text's type id only in the first window, and with no post-processor may lose its number.
    """
    type_ids = dict(zip(first.sequence_ids, first.type_ids, strict=True))
    starts = [[0, *itertools.accumulate(len(char.encode()) for char in text)] for text in texts]
    numbers: list[int] = []
    columns = (encoding.ids, encoding.type_ids, encoding.offsets, encoding.word_ids, encoding.sequence_ids)
    for token, type_id, (start, end), word, text in zip(*columns, strict=True):
        if word is None:
            numbers += [token, type_id, 0, 0, -1, -1]
        else:
            which = type_id if text is None else text
            numbers += [token, type_ids[which], starts[which][start], starts[which][end], word, which]
    return numbers


def case(tokenizer: Tokenizer, rng: random.Random, special: list[str], kind: int) -> Json:
    texts = [hard_text(rng, special) for _ in range(2 if kind in (1, 2) else 1)]
    given: Json = {"Texts": texts}
    tokenizer.no_truncation()
    if kind == 1:
        given["MaxLength"] = rng.randrange(6, 30)
        tokenizer.enable_truncation(given["MaxLength"])
    if kind in (2, 3):
        first = len(tokenizer.encode(texts[0])) if kind == 2 else 0
        given |= {"MaxLength": first + rng.randrange(10, 30), "Overlap": rng.randrange(4)}
        strategy = "only_second" if kind == 2 else "only_first"
        tokenizer.enable_truncation(given["MaxLength"], stride=given["Overlap"], strategy=strategy)
    encoding = tokenizer.encode(texts[0], texts[1] if len(texts) == 2 else None)
    windows = [encoding, *(encoding.overflowing if "Overlap" in given else [])]
    if kind == 0:
        given["Decoded"] = tokenizer.decode(encoding.ids, skip_special_tokens=False)
    return given | {"Windows": [rows(window, texts, encoding) for window in windows]}


def write_suite(output: Path, name: str, source: Path, count: int) -> None:
    rng = random.Random(name)
    loaded = AutoTokenizer.from_pretrained(source) if source.is_dir() else Tokenizer.from_file(str(source))
    tokenizer = getattr(loaded, "backend_tokenizer", loaded)
    if isinstance(tokenizer, Tokenizer):
        tokenizer.no_padding()
        special = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
        cases = [case(tokenizer, rng, special, i % 8) for i in range(count)]
    else:  # SigLIP's class has no offsets, and has its own rules for a special token that is typed
        texts = [f"{rng.choice(['A', ' the', 'Two,'])} {mixed_text(rng, ['photo'])}" for _ in range(count)]
        texts = [text.replace("</s>", "").replace("<unk>", "") for text in texts]
        cases = [{"Texts": [text], "IDs": tokenizer.encode(text)} for text in texts]
    suite = {"Tokenizer": os.path.relpath(source, output), "Cases": cases}
    (output / f"{name}.spans.json").write_text(compact(suite), encoding="utf-8")


def published(output: Path) -> Iterator[Path]:
    """Yield copies of each model's folder: as it is, and without its tokenizer.json if it has other files."""
    for model in PUBLISHED:
        source = Path(snapshot_download(model, allow_patterns=FILES))
        present = {path.name for pattern in FILES for path in source.glob(pattern)}
        choices = {"": present}
        if "tokenizer.json" in present and any(name.startswith("vocab.") or ".model" in name for name in present):
            choices["-older"] = present - {"tokenizer.json"}
        for suffix, names in choices.items():
            folder = output / (model.split("/")[1] + suffix)
            folder.mkdir(exist_ok=True)
            for name in names:
                shutil.copyfile(source / name, folder / name)
            yield folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["cases", "fuzz"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=8)
    parser.add_argument("--only", default="*", help="a glob for the tokenizers' names")
    arguments = parser.parse_args()
    output = arguments.folder.resolve()
    output.mkdir(exist_ok=True)
    sources = [path for path in sorted(TESTDATA.resolve().glob("*.json")) if ".cases" not in path.name]
    for name, spec in variants().items():
        sources.append(output / f"{name}.json")
        sources[-1].write_text(compact(spec), encoding="utf-8")
    for name, model_type, files in folders():
        sources.append(output / f"{name}-folder")
        sources[-1].mkdir(exist_ok=True)
        for file, data in (files | {"config.json": {"model_type": model_type}}).items():
            (sources[-1] / file).write_bytes(data if isinstance(data, bytes) else compact(data).encode())
    if arguments.command == "fuzz":
        sources += published(output)
    for source in sources:
        if source.match(arguments.only):
            write_suite(output, source.name.removesuffix(".json"), source, arguments.count)


if __name__ == "__main__":
    main()
