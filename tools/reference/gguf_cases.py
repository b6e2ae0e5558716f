"""Write GGUF files with the gguf package, and what the Go reader must find in them.

tensors FOLDER           every type of metadata and of tensor, and a model in parts
tokenizers FOLDER COUNT  tokenizers, with the ids that tokenizers or sentencepiece gives for COUNT random texts
"""

import argparse
import io
import json
import random
from pathlib import Path

import gguf
import numpy as np
import sentencepiece
from huggingface_hub import hf_hub_download
from subword_cases import SUBWORD_TEXTS, ascii_corpus, byte_level_tokenizers, compact, mixed_text
from tokenizer_cases import Json
from tokenizers import Tokenizer

Kind = gguf.GGMLQuantizationType
BLOCK_TYPES = "BF16 Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4"
CHAT = "{{ bos_token }}{% for m in messages %}[{{ m.role }}] {{ m.content }}{{ eos_token }}{% endfor %}"


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def random_blocks(rng: np.random.Generator, kind: Kind) -> np.ndarray:
    """Return rows of one block each, with any bytes that give finite values."""
    rows = 4 if kind == Kind.MXFP4 else 2
    while True:
        blocks = rng.integers(0, 256, (rows, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
        if kind == Kind.MXFP4:
            blocks[:3, 0] = [0, 1, 2]  # around the subnormal scales
        with np.errstate(all="ignore"):
            if np.isfinite(gguf.dequantize(blocks, kind)).all():
                return blocks


def write_tensors(folder: Path) -> None:
    writer = gguf.GGUFWriter(folder / "tensors.gguf", "test")
    writer.add_custom_alignment(64)
    for bits in (8, 16, 32, 64):
        getattr(writer, f"add_uint{bits}")(f"u{bits}", 2**bits - 1)
        getattr(writer, f"add_int{bits}")(f"i{bits}", -(2 ** (bits - 1)))
    writer.add_float32("f32", 0.5)
    writer.add_float64("f64", 0.1)
    writer.add_bool("bool", True)
    writer.add_array("strings", ["", "é\n"])
    writer.add_array("ints", [1, -2])
    writer.add_array("floats", [1.5])

    rng = np.random.default_rng(0)
    values: dict[str, list[float]] = {}
    for dtype in ("float32", "float16", "float64", "int8", "int16", "int32", "int64"):
        array = (rng.normal(size=(2, 1, 3)) * 20).astype(dtype)
        writer.add_tensor(dtype, array)
        values[dtype] = array.ravel().tolist()
    for kind in (getattr(Kind, name) for name in [*BLOCK_TYPES.split(), "TQ2_0"]):
        blocks = random_blocks(rng, kind)
        writer.add_tensor(kind.name, blocks, raw_dtype=kind)
        values[kind.name] = gguf.dequantize(blocks, kind).ravel().tolist()
    finish(writer)
    entries = [
        {
            "Name": t.name,
            "DType": t.tensor_type.name,
            "Sizes": t.shape.tolist()[::-1],
            "Bytes": t.n_bytes,
            "Values": [] if t.name == "TQ2_0" else values[t.name],
        }
        for t in sorted(gguf.GGUFReader(folder / "tensors.gguf").tensors, key=lambda t: t.name)
    ]
    (folder / "tensors.json").write_text(compact(entries), encoding="utf-8")


def write_parts(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    writer = gguf.GGUFWriter(folder / "model.gguf", "test", split_max_tensors=2)
    for i in range(5):
        writer.add_tensor(f"w{i}", np.array([i, 0.5], np.float32))
    finish(writer)


def texts(special: list[str], count: int) -> list[str]:
    rng = random.Random(0)
    return [*SUBWORD_TEXTS[:4], SUBWORD_TEXTS[5], *(mixed_text(rng, special) for _ in range(count))]


def finish_tokenizer(writer: gguf.GGUFWriter, path: Path, cases: list[Json]) -> None:
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_chat_template(CHAT)
    finish(writer)
    path.with_suffix(".cases.json").write_text(compact(cases), encoding="utf-8")


def write_byte_level(path: Path, pre: str, spec: Json, count: int) -> None:
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    added = tokenizer.get_added_tokens_decoder()
    ids = range(tokenizer.get_vocab_size())
    kinds = {i: gguf.TokenType.CONTROL if token.special else gguf.TokenType.USER_DEFINED for i, token in added.items()}
    writer = gguf.GGUFWriter(path, "test")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    writer.add_token_list([str(tokenizer.id_to_token(i)) for i in ids])
    writer.add_token_types([kinds.get(i, gguf.TokenType.NORMAL) for i in ids])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in spec["model"]["merges"]])
    encoded = {text: tokenizer.encode(text).ids for text in texts([t.content for t in added.values()], count)}
    cases = [{"Text": text, "IDs": row, "Plain": tokenizer.decode(row)} for text, row in encoded.items()]
    finish_tokenizer(writer, path, cases)


def write_sentencepiece(path: Path, size: int, count: int) -> None:
    """Train with the settings of Llama 2."""
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(ascii_corpus()),
        model_writer=trained,
        model_type="bpe",
        vocab_size=size,
        byte_fallback=True,
        split_digits=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue())
    kinds = [gguf.TokenType.UNKNOWN] + [gguf.TokenType.CONTROL] * 2 + [gguf.TokenType.BYTE] * 256
    writer = gguf.GGUFWriter(path, "test")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([model.id_to_piece(i) for i in range(size)])
    writer.add_token_scores([model.get_score(i) for i in range(size)])
    writer.add_token_types(kinds + [gguf.TokenType.NORMAL] * (size - len(kinds)))
    # SentencePiece itself reads no special token in a text.
    encoded = {text: model.encode(text, add_bos=True) for text in texts(["a"], count) if "<" not in text}
    cases = [{"Text": text, "IDs": row, "Plain": model.decode(row)} for text, row in encoded.items()]
    finish_tokenizer(writer, path, cases)


def write_tokenizers(folder: Path, count: int) -> None:
    large = count > 100
    size = 1500 if large else 500
    specs = byte_level_tokenizers(size)
    if large:
        published = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
        specs["smollm"] = json.loads(Path(published).read_text(encoding="utf-8"))
    for name, pre in {"gpt2": "gpt-2", "smollm": "smollm", "llama3": "llama-bpe", "qwen": "qwen2"}.items():
        write_byte_level(folder / f"{name}.gguf", pre, specs[name], count)
    write_sentencepiece(folder / "llama2.gguf", size, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["tensors", "tokenizers"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=20)
    arguments = parser.parse_args()
    if arguments.command == "tensors":
        write_tensors(arguments.folder)
        write_parts(arguments.folder / "parts")
    else:
        write_tokenizers(arguments.folder, arguments.count)


if __name__ == "__main__":
    main()
