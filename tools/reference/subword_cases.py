"""Write what the BPE and Unigram tokenizers must reproduce, as the tokenizers library computes it.

cases FOLDER        small tokenizers trained here, with the expected ids
fuzz FOLDER COUNT   larger ones, and some published ones, each on COUNT random texts
"""

import argparse
import base64
import json
import random
import struct
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizer_cases import INVALID, TEXTS, Json, added, case, random_text
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

PUBLISHED = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "FacebookAI/xlm-roberta-base",
]

SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES
QWEN = LLAMA3.replace("{1,3}", "")
CASED = r"[^\r\n\p{L}\p{N}]?\p{Lu}*\p{Ll}+|\d{1,2}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + SPACES

SPECIAL = ["<unk>", "<s>", "</s>"]
SUBWORD_TEXTS = [
    "def f(x):\n\tif x:\r\n        return x ** 2  # it's\n\n\n  \n }",
    "I'M we'LL 'ſ don't 'Re 'x ''s",
    "1 22 333 4444 1234567 ٣٤٥٦ ½²Ⅷ 3.14",
    "   lead and   trail \u00a0\u2003 ",
    "<s>a</s> b <s> <unk><tool>c <0x41> ▁ ▁▁d Ġ",
    "你好，世界。こんにちは 👍🏽🇫🇷 ª\u0301 Ａ\u0301 ......",
]
PROSE = "the quick brown fox thinks that there is nothing in these other things and then returns home"
CODE = ["for (i = 0; i < n; i++) {", "}", "x += f(y[0]);", "// TODO", "==", "->", '"""', "self.name", "\n    ", "\r\n"]


def mixed_text(rng: random.Random, special: list[str], pieces: int = 12) -> str:
    """Return runs of spaces, code, digits, CJK, emoji, special tokens and prose, mixed."""

    def run(alphabet: str, longest: int) -> str:
        return "".join(rng.choices(alphabet, k=rng.randint(1, longest)))

    def block(first: int, size: int) -> str:
        return "".join(chr(first + rng.randrange(size)) for _ in range(rng.randint(1, 4)))

    kinds = [
        lambda: " " * rng.randint(1, 20),
        lambda: run(" \t\n\r\u00a0\u3000", 5),
        lambda: rng.choice(CODE),
        lambda: run("0123456789", 9),
        lambda: rng.choice(".-=a0") * rng.randint(2, 20),
        lambda: block(*rng.choice([(0x4E00, 40), (0x4E00, 0x5000), (0x3040, 0xC0), (0xAC00, 0x2B00)])),
        lambda: block(0x1F300, 0x350) + rng.choice(["", "\u200d", "\ufe0f"]),
        lambda: rng.choice(special),
        lambda: " ".join(rng.choices(PROSE.split(), k=3)) + rng.choice(["", "'s", "'LL", ".", ", "]),
        lambda: rng.choice(" ".join(SUBWORD_TEXTS).split(" ")),
        lambda: random_text(rng, 3),
    ]
    return "".join(rng.choice(kinds)() + rng.choice(["", " "]) for _ in range(rng.randrange(pieces)))


def corpus() -> list[str]:
    rng = random.Random(1)
    return [mixed_text(rng, ["and"]) for _ in range(1500)]


def ascii_corpus() -> list[str]:
    """Return the corpus with few other characters, so that most are unknown to a model trained on it."""
    return ["".join(c for c in text if c.isascii() or c in "你好é") for text in corpus()]


def part(kind: str, **settings: object) -> Json:
    return {"type": kind} | settings


def split(pattern: str, behavior: str = "Isolated", invert: bool = False) -> Json:
    return part("Split", pattern={"Regex": pattern}, behavior=behavior, invert=invert)


def byte_level(use_regex: bool = False, prefix: bool = False) -> Json:
    return part("ByteLevel", add_prefix_space=prefix, trim_offsets=True, use_regex=use_regex)


def metaspace(scheme: str, splits: bool = True) -> Json:
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)


def replace(old: str, new: str, kind: str = "String") -> Json:
    return part("Replace", pattern={kind: old}, content=new)


def splitters(*parts: Json) -> Json:
    return part("Sequence", pretokenizers=list(parts))


def with_bos() -> Json:
    def pieces(name: str, type_id: int) -> list[Json]:
        return [{"SpecialToken": {"id": "<s>", "type_id": type_id}}, {"Sequence": {"id": name, "type_id": type_id}}]

    tokens = {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}}
    first = pieces("A", 0)
    return part("TemplateProcessing", single=first, pair=first + pieces("B", 1), special_tokens=tokens)


def precompiled(rules: dict[str, str]) -> Json:
    """Return SentencePiece's double array for rules, with a block of 256 units for each node."""
    units, blocks, replacements = [256 << 10] + [0] * 511, {b"": 256}, b""
    for old, new in rules.items():
        key = old.encode()
        for i, byte in enumerate(key):
            node = blocks[key[:i]] ^ byte
            if key[: i + 1] not in blocks:
                blocks[key[: i + 1]] = len(units)
                units[node] = (node ^ len(units)) << 10 | byte
                units += [0] * 256
        units[node] |= 1 << 8
        units[blocks[key]] = 1 << 31 | len(replacements)
        replacements += new.encode() + b"\0"
    data = struct.pack(f"<I{len(units)}I", 4 * len(units), *units) + replacements
    return part("Precompiled", precompiled_charsmap=base64.b64encode(data).decode())


def train(model: models.Model, words: pre_tokenizers.PreTokenizer, trainer: trainers.Trainer, texts: list[str]) -> Json:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = words
    tokenizer.train_from_iterator(texts, trainer)
    trained: Json = json.loads(tokenizer.to_str())["model"]
    return trained


def assemble(model: Json, **parts: object) -> Json:
    tokens = [added(token, "special") | {"id": i} for i, token in enumerate(SPECIAL)]
    tokens.append(added("<tool>") | {"id": len(model["vocab"])})
    return {"version": "1.0", "added_tokens": tokens, "model": model} | parts


def byte_level_tokenizers(size: int) -> dict[str, Json]:
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    # Merges that cross words show up any word that is split in the wrong place.
    model = train(models.BPE(), pre_tokenizers.ByteLevel(False, use_regex=False), trainer, corpus())
    lines = model | {"merges": [" ".join(pair) for pair in model["merges"]]}
    some_unreachable = model | {"merges": model["merges"][::2], "ignore_merges": True}
    digits = part("Digits", individual_digits=True)
    variants: dict[str, Json] = {
        "gpt2": assemble(lines, pre_tokenizer=byte_level(True), post_processor=byte_level()),
        "smollm": assemble(model, pre_tokenizer=splitters(digits, byte_level(True))),
        "llama3": assemble(
            some_unreachable,
            pre_tokenizer=splitters(split(LLAMA3), byte_level()),
            post_processor=part("Sequence", processors=[byte_level(), with_bos()]),
        ),
        "qwen": assemble(model, normalizer=part("NFC"), pre_tokenizer=splitters(split(QWEN), byte_level())),
        "other-pattern": assemble(model, pre_tokenizer=splitters(split(CASED), byte_level(prefix=True))),
    }
    return {name: spec | {"decoder": byte_level()} for name, spec in variants.items()}


def sentencepiece_tokenizers(size: int) -> dict[str, Json]:
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=SPECIAL + byte_tokens, limit_alphabet=size // 6, show_progress=False
    )
    settings: Json = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    by_word = train(models.BPE(), pre_tokenizers.Metaspace(), trainer, corpus()) | settings
    across_words = train(models.BPE(), pre_tokenizers.Metaspace(split=False), trainer, corpus()) | settings
    few_bytes = by_word | {"vocab": {token.replace("<0xE", "<E"): i for token, i in by_word["vocab"].items()}}
    steps = [replace("▁", " "), part("ByteFallback"), part("Fuse"), part("Strip", content=" ", start=1, stop=0)]
    ends = {"decoder": part("Sequence", decoders=steps), "post_processor": with_bos()}
    marks = part("Sequence", normalizers=[part("Prepend", prepend="▁"), replace(" ", "▁")])
    behaviors = splitters(
        split("e", "MergedWithPrevious"),
        split(" ", "MergedWithNext"),
        split(r"[^\t,]+", "Removed", invert=True),
        part("Digits", individual_digits=False),
    )
    return {
        "llama2": assemble(by_word, normalizer=marks, **ends),
        "mistral": assemble(across_words, pre_tokenizer=metaspace("first", splits=False), **ends),
        "fused": assemble(few_bytes, pre_tokenizer=metaspace("never"), decoder=metaspace("never")),
        "unfused": assemble(by_word | {"fuse_unk": False, "byte_fallback": False}, pre_tokenizer=behaviors),
    }


def unigram_tokenizers(size: int) -> dict[str, Json]:
    trainer = trainers.UnigramTrainer(vocab_size=size, special_tokens=SPECIAL, unk_token="<unk>", show_progress=False)
    model = train(models.Unigram(), pre_tokenizers.Metaspace(), trainer, ascii_corpus())
    with_bytes = model | {"vocab": model["vocab"] + [[f"<0x{b:02X}>", -30.0] for b in range(240)]}
    rules = precompiled({"\t": " ", "\r": " ", "\x0b": "", "ª": "a", "e\u0301": "é", "Ａ": "A"})
    tidy = [rules, part("Strip", strip_left=False, strip_right=True), replace(" {2,}", "▁", "Regex")]
    return {
        "t5": assemble(
            model,
            normalizer=rules,
            pre_tokenizer=splitters(part("WhitespaceSplit"), metaspace("always")),
            decoder=metaspace("always"),
        ),
        "unigram-bytes": assemble(
            with_bytes | {"byte_fallback": True},
            normalizer=part("Sequence", normalizers=tidy),
            pre_tokenizer=metaspace("always"),
            decoder=part("Sequence", decoders=[part("ByteFallback"), metaspace("always")]),
        ),
    }


def write_suite(folder: Path, name: str, source: str, count: int) -> None:
    tokenizer = Tokenizer.from_str(source)
    tokenizer.no_padding()
    special = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    rng = random.Random(name)
    fixed: list[str | bytes] = [*TEXTS[:6], *SUBWORD_TEXTS, *INVALID]
    cases = [case(tokenizer, text) for text in fixed]
    cases.append(case(tokenizer, "the fox", "then returns home"))
    for i in range(count):
        text = mixed_text(rng, special, 500 if i % 500 == 499 else 12)
        if i % 10 == 0:
            cases.append(case(tokenizer, text, mixed_text(rng, special), rng.randrange(4, 30), i % 20 == 0))
        cases.append(case(tokenizer, text))
    for entry in cases:
        entry["Shuffled"] = rng.sample(entry["IDs"], min(8, len(entry["IDs"])))
        entry["ShuffledText"] = tokenizer.decode(entry["Shuffled"], skip_special_tokens=False)
    suite = {"VocabSize": tokenizer.get_vocab_size(), "Cases": cases}
    (folder / f"{name}.json").write_text(source, encoding="utf-8")
    (folder / f"{name}.cases.json").write_text(compact(suite), encoding="utf-8")


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


def write_trained(folder: Path, size: int, count: int) -> None:
    specs = byte_level_tokenizers(size) | sentencepiece_tokenizers(size) | unigram_tokenizers(size // 2)
    for name, spec in specs.items():
        write_suite(folder, name, compact(spec), count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["cases", "fuzz"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=10)
    arguments = parser.parse_args()
    write_trained(arguments.folder, 500 if arguments.command == "cases" else 3000, arguments.count)
    if arguments.command == "fuzz":
        for model in PUBLISHED:
            source = Path(hf_hub_download(model, "tokenizer.json")).read_text(encoding="utf-8")
            write_suite(arguments.folder, model.replace("/", "-"), source, arguments.count)


if __name__ == "__main__":
    main()
