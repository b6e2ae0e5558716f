"""Write what the architectures and tasks of models/bert must reproduce.

cases FOLDER              small models with seeded weights, and their results
published FOLDER MODEL... the results of published models
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from bert_cases import TEXTS, Json, rounded, write_json
from lm_cases import seeded
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoConfig, AutoTokenizer, pipeline

BASE = Path(__file__).parents[2] / "models/bert/testdata/base"
QUESTION = "Where?"
PUBLISHED_QUESTION = "Where did Zoë Müller open a bakery?"
FILLER = "The river rose in spring, and Ada Lovelace of the Royal Society wrote to Charles Babbage about it. "
PASSAGES = [
    "Zoë Müller opened a bakery in São Paulo 🥐 after leaving Nestlé.",
    "A dull, dreadful film.",
    FILLER * 30 + "Zoë Müller opened her bakery in Llanfairpwllgwyngyll, Wales. " + FILLER * 9,
]
SMALL_TEXTS = ["The fox ate a bun, è京 ok.", "a", "Some words 🚀 go on. " * 7]
PLAIN_TEXTS = ["the fox jumps over it.", "a fox"]

SIZES = {"hidden_size": 12, "num_attention_heads": 3, "num_hidden_layers": 2, "intermediate_size": 20}
ROTARY = SIZES | {"hidden_size": 16, "num_attention_heads": 2}
DEBERTA = SIZES | {"model_type": "deberta-v2", "relative_attention": True, "position_biased_input": False}
MODERN = ROTARY | {"model_type": "modernbert", "local_attention": 6, "pad_token_id": 0}
MODERN |= dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 2)
CONFIGS: dict[str, Json] = {
    "bert": SIZES | {"model_type": "bert", "id2label": dict(enumerate(["O", "B-X", "I-X", "B-Y", "I-Y"]))},
    "one-label": SIZES | {"model_type": "bert", "id2label": {0: "good"}},
    "roberta": SIZES | {"model_type": "roberta", "type_vocab_size": 1, "problem_type": "multi_label_classification"},
    "xlm-roberta": SIZES | {"model_type": "xlm-roberta", "type_vocab_size": 1, "problem_type": "regression"},
    "camembert": SIZES | {"model_type": "camembert", "type_vocab_size": 1, "pad_token_id": 0},
    "distilbert": {"model_type": "distilbert", "dim": 12, "n_heads": 3, "n_layers": 2, "hidden_dim": 20},
    "mpnet": SIZES | {"model_type": "mpnet"},
    "electra": SIZES | {"model_type": "electra", "embedding_size": 8},
    "deberta-v3": DEBERTA
    | {"pos_att_type": "p2c|c2p", "position_buckets": 8, "max_relative_positions": 20}
    | {"share_att_key": True, "norm_rel_ebd": "layer_norm"},
    "deberta-v2": DEBERTA
    | {"pos_att_type": ["c2p", "p2c"], "max_relative_positions": 6, "conv_kernel_size": 3, "conv_groups": 2}
    | {"embedding_size": 8, "type_vocab_size": 2, "position_biased_input": True},
    "modernbert": MODERN | {"num_hidden_layers": 3, "classifier_pooling": "mean", "local_rope_theta": 100.0},
    "modernbert-biased": MODERN | dict.fromkeys(["norm_bias", "attention_bias", "mlp_bias", "classifier_bias"], True),
    "nomic": ROTARY | {"model_type": "nomic_bert"},
}
HEADS = ["SequenceClassification", "TokenClassification", "QuestionAnswering"]


def span(text: str, start: int, end: int, score: float, label: str = "") -> Json:
    """Turns offsets in characters into bytes."""
    first, last = (len(text[:offset].encode()) for offset in (start, end))
    return {"Label": label, "Text": text[start:end], "Start": first, "End": last, "Score": round(float(score), 6)}


def entities(model: str, texts: list[str]) -> list[list[Json]]:
    tokenizer = AutoTokenizer.from_pretrained(model)
    stride = min(128, (tokenizer.model_max_length - 2) // 2)
    find: Any = pipeline("token-classification", model, aggregation_strategy="first", stride=stride)
    return [[span(text, e["start"], e["end"], e["score"], e["entity_group"]) for e in find(text)] for text in texts]


def answer(model: Any, tokenizer: Any, question: str, text: str) -> Json:
    """Scores spans as the question-answering pipeline of transformers 4 did. Release 5 has none."""
    size = min(384, tokenizer.model_max_length)
    stride = min(128, (size - len(tokenizer(question, " ").input_ids)) // 2)
    options = {"truncation": "only_second", "max_length": size, "stride": stride, "return_overflowing_tokens": True}
    found = []
    for window in tokenizer(question, text, **options).encodings:
        inputs = {"input_ids": torch.tensor([window.ids])}
        if getattr(model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = torch.tensor([window.type_ids])
        out = model(**inputs)
        inside = torch.tensor([part == 1 for part in window.sequence_ids])
        counted = inside | (torch.arange(len(inside)) == 0)
        logits = torch.cat([out.start_logits, out.end_logits])
        starts, ends = logits.masked_fill(~counted, -torch.inf).softmax(1) * inside
        scores = starts.outer(ends).triu().tril(14)
        first, last = (window.word_to_chars(window.word_ids[i], 1) for i in divmod(int(scores.argmax()), len(inside)))
        found.append(span(text, first[0], last[1], scores.max()))
    return max(found, key=lambda best: best["Score"])


def task_results(model: str, question: str, texts: list[str]) -> Json:
    """Runs whichever tasks the model has a head for. Those that take a whole text cut it."""
    config = AutoConfig.from_pretrained(model)
    head = config.architectures[0].partition("For")[2]
    if head == "TokenClassification":
        return {"Entities": entities(model, texts)}
    if head == "QuestionAnswering":
        loaded = transformers.AutoModelForQuestionAnswering.from_pretrained(model).eval()
        return {"Answers": [answer(loaded, AutoTokenizer.from_pretrained(model), question, text) for text in texts]}
    if head != "SequenceClassification":
        return {"Vectors": rounded(SentenceTransformer(model, device="cpu").encode(texts, batch_size=1))}
    results: Json = {"Labels": pipeline("text-classification", model, top_k=None)(texts, truncation=True)}
    if config.num_labels == 1:
        results["Scores"] = CrossEncoder(model, device="cpu").predict([(question, text) for text in texts]).tolist()
    return results


def write_model(folder: Path, config: Json, head: str) -> dict[str, list[int]]:
    """Saves a model with seeded weights, and returns their sizes."""
    build = getattr(transformers, f"AutoModelFor{head}")
    build.from_config(AutoConfig.for_model(**config)).save_pretrained(folder)
    sizes = {name: list(t.shape) for name, t in load_file(folder / "model.safetensors").items()}
    save_file({name: seeded(name, size) for name, size in sizes.items()}, folder / "model.safetensors")
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(BASE / file, folder)
    if config["model_type"] not in ("bert", "electra", "deberta-v2", "nomic_bert"):
        settings = json.loads((BASE / "tokenizer_config.json").read_text())
        write_json(folder / "tokenizer_config.json", settings | {"model_input_names": ["input_ids", "attention_mask"]})
    return sizes


def training(folder: Path) -> Json:
    """Returns a classifier's logits, and the length of the gradient of their sines."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    inputs = AutoTokenizer.from_pretrained(folder)(PLAIN_TEXTS, PLAIN_TEXTS[::-1][:1] * 2, padding=True)
    with torch.enable_grad():
        logits = model(**inputs.convert_to_tensors("pt")).logits
        logits.sin().sum().backward()
    gradient = torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])
    return {"Logits": rounded(logits), "Gradient": float(gradient.norm())}


def architecture_case(config: Json) -> Json:
    config = config | {"vocab_size": 120, "max_position_embeddings": 48}
    case: Json = {"Config": config, "Tensors": {}}
    for head in HEADS:
        if head == "QuestionAnswering" and (config["model_type"] == "nomic_bert" or "id2label" in config):
            continue  # transformers has no such head, or none with other than two labels
        with tempfile.TemporaryDirectory() as folder:
            case["Tensors"] |= write_model(Path(folder), config, head)
            case |= task_results(folder, QUESTION, SMALL_TEXTS)
            if head == "SequenceClassification":
                case |= training(Path(folder))
                case["Vectors"] = rounded(SentenceTransformer(folder, device="cpu").encode(SMALL_TEXTS))
    return case


def write_layouts(into: Path) -> Json:
    """Keeps the files that sentence-transformers adds to two models, and returns their results."""
    with tempfile.TemporaryDirectory() as folder:
        write_model(Path(folder), CONFIGS["one-label"] | {"vocab_size": 120, "max_position_embeddings": 48}, HEADS[0])
        ranker = CrossEncoder(folder, activation_fn=torch.nn.Tanh(), device="cpu")
        ranker.save_pretrained(str(into / "cross-encoder"), create_model_card=False)
    pooling = modules.Pooling(12, ("cls", "max", "mean", "weightedmean"), include_prompt=False)
    prompts = {"query": "the fox, ", "passage": "a "}
    embedder = SentenceTransformer(modules=[modules.Transformer(str(BASE)), pooling], prompts=prompts, device="cpu")
    embedder.save_pretrained(str(into / "named-prompts"), create_model_card=False)
    for name in ("cross-encoder", "named-prompts"):
        for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
            (into / name / file).unlink()
    return {
        "Saved": ranker.predict([(QUESTION, text) for text in SMALL_TEXTS]).tolist(),
        "Prompted": {name: rounded(embedder.encode(SMALL_TEXTS, prompt_name=name)) for name in prompts},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cases", "published"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    if args.what == "cases":
        cases = {"Question": QUESTION, "Texts": SMALL_TEXTS, "Plain": PLAIN_TEXTS} | write_layouts(args.folder)
        cases["Models"] = {name: architecture_case(config) for name, config in CONFIGS.items()}
    else:
        texts = [*PASSAGES, TEXTS[3], TEXTS[4]]
        cases = {"Question": PUBLISHED_QUESTION, "Texts": texts}
        cases["Models"] = {name: task_results(name, PUBLISHED_QUESTION, texts) for name in args.models}
    write_json(args.folder / "tasks.json", cases)


if __name__ == "__main__":
    main()
