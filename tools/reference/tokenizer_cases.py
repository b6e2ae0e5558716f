"""Write what the Go tokenizer must reproduce, as the tokenizers library computes it.

tables FILE        the Go source of the Unicode tables (then run gofmt on it)
cases FOLDER       small made-up tokenizers, with the expected ids
fuzz FOLDER        the same tokenizers and some published ones, on many random texts
codepoints FOLDER  every code point through each normalizer and pre-tokenizer
"""

import argparse
import itertools
import json
import random
import string
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

Json = dict[str, Any]

PUBLISHED = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
]


def every_char() -> list[str]:
    return [chr(c) for c in range(0x110000) if not 0xD800 <= c <= 0xDFFF]


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value) + "\n", encoding="utf-8")


# Unicode tables


def go_table(name: str, kind: str, doc: str, rows: list[str], per_line: int) -> str:
    lines = (" ".join(rows[i : i + per_line]) for i in range(0, len(rows), per_line))
    body = "".join(f"\t{line}\n" for line in lines)
    return f"\n// {name} {doc}.\nvar {name} = {kind}{{\n{body}}}\n"


def go_set(name: str, doc: str, member: Callable[[str], bool]) -> str:
    spans: list[list[int]] = []
    for code in map(ord, filter(member, every_char())):
        if spans and spans[-1][1] == code - 1:
            spans[-1][1] = code
        else:
            spans.append([code, code])
    rows = [f"{{{first:#06x}, {last:#06x}}}," for first, last in spans]
    return go_table(name, "runeSet", doc, rows, 6)


def go_lower_cases() -> str:
    lower = normalizers.Lowercase().normalize_str
    spans: list[list[int]] = []
    for char in every_char():
        lowered = lower(char)
        if lowered == char or char == "\u0130":
            continue
        code, delta = ord(char), ord(lowered) - ord(char)
        if spans:
            first, last, stride, last_delta = spans[-1]
            gap = code - last
            if delta == last_delta and (gap == stride or (first == last and gap == 2)):
                spans[-1] = [first, code, gap, delta]
                continue
        spans.append([code, code, 1, delta])
    rows = [f"{{{a:#06x}, {b:#06x}, {stride}, {d}}}," for a, b, stride, d in spans]
    return go_table("lowerCases", "[]caseRange", "is what Lowercase changes", rows, 4)


def go_categories() -> str:
    """Return a table for each category that patterns may name, and a map of them all."""
    names = {"L": "letter", "Lu": "upper", "Ll": "lower", "Lt": "title", "Lm": "modifier", "Lo": "caseless"}
    names |= {"M": "mark", "N": "number", "Nd": "decimal", "P": "punct", "S": "symbol", "Z": "separator"}
    everything, tables, rows = "".join(every_char()), "", []
    for category, name in names.items():
        members = set(normalizers.Replace(Regex(rf"\P{{{category}}}+"), "").normalize_str(everything))
        tables += go_set(f"{name}Runes", rf"is what \p{{{category}}} matches", members.__contains__)
        rows.append(rf"`\p{{{category}}}`: {name}Runes,")
    return tables + go_table("patternClasses", "map[string]runeSet", "are the categories in patterns", rows, 4)


def bert_normalizer(clean: bool, chinese: bool, strip: bool | None, lower: bool) -> Json:
    return {
        "type": "BertNormalizer",
        "clean_text": clean,
        "handle_chinese_chars": chinese,
        "strip_accents": strip,
        "lowercase": lower,
    }


def write_tables(path: Path) -> None:
    clean = normalizers.BertNormalizer(True, False, False, False).normalize_str
    space = normalizers.BertNormalizer(False, True, False, False).normalize_str
    unaccent = normalizers.BertNormalizer(False, False, True, False).normalize_str
    strip = normalizers.StripAccents().normalize_str
    nfkd = normalizers.NFKD().normalize_str
    bert = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    words = pre_tokenizers.Whitespace().pre_tokenize_str

    digits = pre_tokenizers.Digits().pre_tokenize_str
    scripts = pre_tokenizers.UnicodeScripts().pre_tokenize_str

    def normalizes(char: str) -> bool:
        # Any mark moves when it is put between the highest and the lowest class.
        probe = f"\u0345{char}\u0334"
        return bool(nfkd(probe) != probe)

    sets: list[tuple[str, str, Callable[[str], bool]]] = [
        ("controlRunes", "is what clean_text deletes", lambda c: not clean(c)),
        ("ideographs", "is what handle_chinese_chars spaces", lambda c: space(c) != c),
        ("nonspacingMarks", "is what strip_accents deletes", lambda c: not unaccent(c)),
        ("combiningMarks", "is what StripAccents deletes", lambda c: not strip(c)),
        ("normalizingRunes", "have a decomposition or a combining class", normalizes),
        (
            "punctuationRunes",
            "is what BertPreTokenizer isolates",
            lambda c: len(bert(f"a{c}a")) == 3,
        ),
        (
            "wordRunes",
            "is what Whitespace keeps in one word with letters",
            lambda c: len(words(f"a{c}a")) == 1,
        ),
        ("digitRunes", "is what Digits isolates", lambda c: len(digits(f"a{c}a")) == 3),
        ("scriptlessRunes", "is what UnicodeScripts gives no script", lambda c: not scripts(c)),
    ]
    header = "// Code generated by tools/reference/tokenizer_cases.py tables. DO NOT EDIT.\n\npackage tokenizer\n"
    tables = "".join(go_set(*entry) for entry in sets) + go_lower_cases() + go_categories()
    path.write_text(header + tables, encoding="utf-8")


# Made-up tokenizers

WORDS = [
    "the",
    "cat",
    "cats",
    "sat",
    "un",
    "do",
    "not",
    "play",
    "hello",
    "Hello",
    "world",
    "café",
    "cafe",
    "naïve",
    "it",
]
LETTERS = string.ascii_lowercase + "AEHT0129éßσςаб中文国각\u1100\u1161\u11a8\u0301\u0307😀"


def made_up_vocab(prefix: str) -> dict[str, int]:
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *LETTERS]
    tokens += [*".,!?'\"\\-[]<>$。 ", "...", "n't", "'s", "'re"]
    tokens += [prefix + piece for piece in ["ing", "ed", "able", "play", " ", *LETTERS]]
    return {token: i for i, token in enumerate(dict.fromkeys(tokens))}


def added(content: str, *flags: str) -> Json:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": 0, "content": content} | {name: name in flags for name in names}


def template(single: str, pair: str) -> Json:
    def piece(text: str) -> Json:
        name, _, type_id = text.partition(":")
        kind = "Sequence" if name in ("A", "B") else "SpecialToken"
        return {kind: {"id": name, "type_id": int(type_id or 0)}}

    ids = {"[CLS]": [2], "[SEP]": [3], "both": [4, 3]}
    return {
        "type": "TemplateProcessing",
        "single": [piece(text) for text in single.split()],
        "pair": [piece(text) for text in pair.split()],
        "special_tokens": {
            name: {"id": name, "ids": value, "tokens": [name] * len(value)} for name, value in ids.items()
        },
    }


def made_up(extra: Iterable[Json] = (), prefix: str = "##", max_chars: int = 100, **parts: Any) -> Json:
    vocab = made_up_vocab(prefix)
    tokens = [added(token, "special") for token in list(vocab)[:5]] + list(extra)
    fresh = itertools.count(len(vocab))
    for token in tokens:
        content = token["content"]
        token["id"] = vocab[content] if content in vocab else next(fresh)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": tokens,
        "normalizer": bert_normalizer(True, True, None, True),
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": template("[CLS] A [SEP]", "[CLS] A [SEP] B:1 [SEP]:1"),
        "decoder": {"type": "WordPiece", "prefix": prefix, "cleanup": True},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": prefix,
            "max_input_chars_per_word": max_chars,
            "vocab": vocab,
        },
    } | parts


def sequence(*kinds: str) -> Json:
    return {"type": "Sequence", "normalizers": [{"type": kind} for kind in kinds]}


def flagged_tokens() -> list[Json]:
    return [
        added("<l>", "lstrip", "special"),
        added("<r>", "rstrip"),
        added("<l><r>"),
        added("ing", "single_word"),
        added("Wörld", "normalized", "single_word"),
        added("<Mask>", "normalized", "special", "lstrip", "rstrip"),
    ]


def made_up_tokenizers() -> dict[str, Json]:
    ends = {"cls": ["[CLS]", 2], "sep": ["[SEP]", 3]}
    offsets = {"trim_offsets": True, "add_prefix_space": False}
    stored = {"max_length": 4, "strategy": "LongestFirst", "stride": 0}
    return {
        "uncased": made_up(truncation=stored),
        "cased": made_up(
            normalizer=bert_normalizer(True, True, None, False),
            post_processor={"type": "BertProcessing"} | ends,
            max_chars=7,
        ),
        "accents": made_up(
            flagged_tokens(),
            normalizer=bert_normalizer(False, False, False, True),
            post_processor={"type": "RobertaProcessing"} | ends | offsets,
        ),
        "phrases": made_up(
            [added("do not", "normalized"), added("中文"), added("国", "normalized")],
            normalizer=bert_normalizer(True, True, True, False),
        ),
        "decomposed": made_up(
            prefix="@@",
            normalizer=sequence("NFKD", "Lowercase", "StripAccents"),
            pre_tokenizer={"type": "Whitespace"},
            post_processor=template("A:1 both", "B:2 both:1 A [SEP]"),
        ),
        "composed": made_up(
            normalizer=sequence("NFD", "NFC"),
            pre_tokenizer={"type": "WhitespaceSplit"},
            decoder={"type": "WordPiece", "prefix": "##", "cleanup": False},
        ),
        "unsplit": made_up(
            flagged_tokens(),
            normalizer={"type": "NFKC"},
            pre_tokenizer=None,
            post_processor=None,
            decoder=None,
        ),
    }


# Texts and their expected ids

TEXTS = [
    "",
    " \t\r\n",
    "Hello, World! The cats played... it's not unplayable?",
    "Café cafe\u0301 NAÏVE İ ΟΔΟΣ ß ﬁ Ａ① 각 \u1100\u1161\u11a8",
    "中文a国。😀 a😀 👩\u200d💻 \U0002b820\U0002b920",
    "a\0b\x0bc\x85d\xa0e\u200bf\u3000g\ufffdh\ue000i\U0010ffff",
    "[CLS] a[MASK]b [mask] [SEP [SEP]",
    "a <l> b <r> c <l><r> d <Mask> e <MASK> f",
    "ing playing ing_ ing中 (ing) wörld WÖRLD aWörld",
    "do not DO  NOT do\nnot it n't 're 's \"a\\b\" $1",
    "abcdefg abcdefgh " + "a" * 101,
    "e" + "\u0316" * 31 + "\u0301",
    "a\u1df6b \ua7c0 \u32ff \U00011935\U00011930 a\u2e43b \u0890",
]
INVALID = [
    b"a\xffb",
    b"a \xe4\xb8 b\xf0\x9f\x98",
    b"\xed\xa0\x80\xc0\xaf\x80\xef\xbf\xbd",
]
FRAGMENTS = [*WORDS, *LETTERS, *string.punctuation, *" ".join(TEXTS).split(" ")]
BLOCKS = [0x80, 0x300, 0x590, 0x900, 0xB00, 0xF00, 0x1100, 0x1E00, 0x2000, 0x3040]


def random_text(rng: random.Random, pieces: int) -> str:
    def piece() -> str:
        kind = rng.random()
        if kind < 0.7:
            return rng.choice(FRAGMENTS)
        if kind < 0.95:
            block = rng.choice(BLOCKS)
            return "".join(chr(block + rng.randrange(256)) for _ in range(3))
        return chr(rng.choice([rng.randrange(0xD800), rng.randrange(0xE000, 0x20000)]))

    gaps = rng.choice([["", " ", " ", "  ", "\n"], [""] * 50 + [" "]])
    return "".join(piece() + rng.choice(gaps) for _ in range(rng.randrange(pieces)))


def case(
    tokenizer: Tokenizer,
    text: str | bytes,
    second: str | None = None,
    max_length: int = 0,
    omit_special: bool = False,
) -> Json:
    given: Json = {"Text": text}
    if isinstance(text, bytes):
        given, text = {"Hex": text.hex()}, text.decode(errors="replace")
    if second is not None:
        given["Second"] = second
    if max_length:
        given["MaxLength"] = max_length
        tokenizer.enable_truncation(max_length)
    else:
        tokenizer.no_truncation()
    if omit_special:
        given["OmitSpecial"] = True
    encoding = tokenizer.encode(text, second, add_special_tokens=not omit_special)
    return given | {
        "IDs": encoding.ids,
        "TypeIDs": "".join(map(str, encoding.type_ids)),
        "Decoded": tokenizer.decode(encoding.ids, skip_special_tokens=False),
        "Plain": tokenizer.decode(encoding.ids, skip_special_tokens=True),
    }


def fixed_cases(tokenizer: Tokenizer) -> list[Json]:
    short, long, longer = "the cat", "a b c d e f g", "h i j k l m n o p q"
    pairs = [(short, long), (long, short), (longer, long), (long, long), ("", long)]
    texts: list[str | bytes] = [*TEXTS, *INVALID]
    return [
        *(case(tokenizer, text) for text in texts),
        *(case(tokenizer, TEXTS[2], None, limit) for limit in (2, 5)),
        *(case(tokenizer, *pair, limit) for pair in pairs for limit in (6, 11)),
        case(tokenizer, short, long),
        case(tokenizer, long, None, 3, omit_special=True),
        case(tokenizer, short, long, 5, omit_special=True),
    ]


def random_cases(tokenizer: Tokenizer, count: int) -> list[Json]:
    rng = random.Random(0)
    cases = []
    for i in range(count):
        long = i % 50 == 0
        text = random_text(rng, 2000 if long else 20)
        second = random_text(rng, 20) if rng.random() < 0.3 else None
        limit = rng.choice([0, rng.randrange(4, 1000 if long else 30)])
        cases.append(case(tokenizer, text, second, limit, rng.random() < 0.2))
    return cases


def write_suite(folder: Path, name: str, source: str, random_count: int) -> None:
    tokenizer = Tokenizer.from_str(source)
    tokenizer.no_padding()
    cases = fixed_cases(tokenizer) + random_cases(tokenizer, random_count)
    rows = ",\n".join(json.dumps(entry, separators=(",", ":")) for entry in cases)
    (folder / f"{name}.json").write_text(source, encoding="utf-8")
    (folder / f"{name}.cases.json").write_text(
        f'{{"VocabSize":{tokenizer.get_vocab_size()},"Cases":[\n{rows}\n]}}\n',
        encoding="utf-8",
    )


def write_cases(folder: Path, random_count: int = 0) -> None:
    for name, spec in made_up_tokenizers().items():
        write_suite(folder, name, json.dumps(spec) + "\n", random_count)


def write_fuzz(folder: Path) -> None:
    write_cases(folder, 600)
    for model in PUBLISHED:
        path = Path(hf_hub_download(model, "tokenizer.json"))
        write_suite(folder, model.split("/")[1], path.read_text(encoding="utf-8"), 1500)


# Every code point


def write_codepoints(folder: Path) -> None:
    """Write a text of every code point, and what each stage makes of it."""
    chars = every_char()
    known = [c for c in chars if unicodedata.category(c) not in ("Cn", "Co", "Lo")]
    decomposed = (unicodedata.normalize("NFD", c) for c in chars)
    text = "a".join(chars) + "".join(d for d in decomposed if len(d) > 1)
    text += "".join(f"a\u0345{c}\u0334\u0301" for c in known)
    (folder / "input.txt").write_bytes(text.encode())

    kinds = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"]
    stages = [("normalizer", {"type": kind}) for kind in kinds]
    stages.append(("normalizer", bert_normalizer(True, True, None, True)))
    for kind in ["BertPreTokenizer", "Whitespace"]:
        stages.append(("pre_tokenizer", {"type": kind}))
    for i, (stage, settings) in enumerate(stages):
        spec = made_up() | {"normalizer": None, "pre_tokenizer": None, stage: settings}
        tokenizer = Tokenizer.from_str(json.dumps(spec))
        if stage == "normalizer":
            result = tokenizer.normalizer.normalize_str(text)
        else:
            words = tokenizer.pre_tokenizer.pre_tokenize_str(text)
            result = " ".join(word for word, _ in words)
        name = f"{settings['type']}-{i}"
        write_json(folder / f"{name}.json", spec)
        (folder / f"{name}.txt").write_bytes(result.encode())


def main() -> None:
    commands: dict[str, Callable[[Path], None]] = {
        "tables": write_tables,
        "cases": write_cases,
        "fuzz": write_fuzz,
        "codepoints": write_codepoints,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    commands[arguments.command](arguments.path)


if __name__ == "__main__":
    main()
