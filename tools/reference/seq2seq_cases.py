"""Write what transformers gives for encoder-decoders.

cases FOLDER            small models, in FOLDER/{seq2seq,whisper}/testdata; their weights come from seeds
text FOLDER MODEL...    logits and tokens of each published T5 or BART, in FOLDER/text.json
speech FOLDER MODEL...  segments of each published Whisper for the .wav files of FOLDER, in FOLDER/speech.json
"""

import argparse
import copy
import json
import wave
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lm_cases import seeded
from numpy.typing import NDArray
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BartTokenizer,
    GenerationConfig,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
    pipeline,
)

Json = dict[str, Any]

RATE = 16000
INPUT = [(7 * i * i + i) // 3 % 22 + 2 for i in range(70)]
OUTPUT = [(5 * i * i + i) // 2 % 24 for i in range(20)]
ROWS = [0, 1, 7, 19]

T5: Json = {
    "model_type": "t5",
    "vocab_size": 24,
    "d_model": 32,
    "d_kv": 8,
    "d_ff": 48,
    "num_heads": 3,
    "num_layers": 2,
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 16,
}
GATED: Json = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "num_decoder_layers": 1}
BLOCKS: Json = {
    "d_model": 32,
    "encoder_layers": 2,
    "encoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_layers": 2,
    "decoder_attention_heads": 2,
    "decoder_ffn_dim": 40,
}
BART: Json = BLOCKS | {"model_type": "bart", "vocab_size": 24, "max_position_embeddings": 200}
TEXT_MODELS: dict[str, Json] = {
    "t5": T5,
    "flan": T5 | GATED,
    "mt5": T5 | GATED | {"model_type": "mt5"},
    "bart": BART,
    "untied": BART | {"scale_embedding": True, "activation_function": "relu", "tie_word_embeddings": False},
}
SEARCH: Json = {"decoder_start_token_id": 0, "pad_token_id": 0, "eos_token_id": 1, "max_length": 16}
STOPS: Json = {"eos_token_id": [1, 5, 9, 13, 17], "no_repeat_ngram_size": 2}
SEARCHES: list[Json] = [
    {},
    {"repetition_penalty": 3.0, "min_new_tokens": 9, "max_new_tokens": 12},
    {"no_repeat_ngram_size": 1, "suppress_tokens": [3, 4], "begin_suppress_tokens": list(range(12))},
    {"encoder_no_repeat_ngram_size": 2, "bad_words_ids": [[0]] + [[i, i] for i in range(2, 24)]},
    {"forced_bos_token_id": 7, "begin_suppress_tokens": list(range(8, 24))},
    STOPS | {"num_beams": 3},
    STOPS | {"num_beams": 3, "length_penalty": 2.0, "early_stopping": True, "min_length": 4},
    STOPS | {"num_beams": 2, "length_penalty": 2.0},
    STOPS | {"num_beams": 2, "length_penalty": 2.0, "early_stopping": "never"},
    STOPS | {"num_beams": 5, "length_penalty": 0.0, "repetition_penalty": 1.5},
    {"num_beams": 4, "forced_bos_token_id": 7, "forced_eos_token_id": 1, "no_repeat_ngram_size": 3, "min_length": 16},
    # This one outgrows the first cache.
    {"num_beams": 12, "no_repeat_ngram_size": 2, "min_length": 50, "max_length": 50},
]

CLASSIFIER: Json = BART | {
    "architectures": ["BartForSequenceClassification"],
    "max_position_embeddings": 20,
    "id2label": {0: "contradiction", 1: "neutral", 2: "entailment"},
}
CLASSIFIER_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", *"abcdefghijklmnopqrs", "<mask>"]

WHISPER: Json = BLOCKS | {
    "model_type": "whisper",
    "vocab_size": 150,
    "max_source_positions": 100,
    "max_target_positions": 24,
    "pad_token_id": 40,
}
ENGLISH: Json = {
    "pad_token_id": 40,
    "eos_token_id": 40,
    "decoder_start_token_id": 41,
    "no_timestamps_token_id": 48,
    "max_initial_timestamp_index": 10,
    "max_length": 24,
    "no_repeat_ngram_size": 2,
    "suppress_tokens": list(range(41, 48)),
    "begin_suppress_tokens": [40],
    "is_multilingual": False,
}
MULTILINGUAL: Json = ENGLISH | {
    "is_multilingual": True,
    "lang_to_id": {"<|en|>": 42, "<|fr|>": 43, "<|de|>": 44},
    "task_to_id": {"translate": 45, "transcribe": 46},
    "forced_decoder_ids": [[1, None], [2, 46]],
}
LONG = 7 * RATE + 77
HEARINGS: list[Json] = [{"Samples": 2 * RATE, "Timestamps": True}, {"Samples": LONG}, {"Samples": LONG, "Beams": 3}]
SPEECH_MODELS: dict[str, tuple[Json, Json, list[Json]]] = {
    "multilingual": (WHISPER, MULTILINGUAL, [*HEARINGS, {"Samples": LONG, "Language": "french", "Translate": True}]),
    "english": (WHISPER | {"num_mel_bins": 128, "decoder_layers": 1}, ENGLISH, HEARINGS),
}

ARTICLE = (
    "A mortise and tenon joint connects two pieces of wood. Woodworkers around the world have used it for thousands "
    "of years, mainly when the pieces meet at right angles. The tenon, formed on the end of a rail, fits into a square "
    "hole cut into the other member. The joint may be glued, pinned, or wedged to lock it in place. In 2012 a team in "
    "Leipzig found such joints in the lining of a well that is seven thousand years old, which makes it the oldest "
    "known wooden structure of its kind. The same joint holds the lintels of Stonehenge on their uprights, and the "
    "planks of the ship that was buried beside the Great Pyramid. Chinese builders raised whole temples with it, "
    "without nails or glue, and many of them have outlasted earthquakes."
)
PROMPTS = ["translate English to German: The house is wonderful, but its roof leaks.", "summarize: " + ARTICLE]


def seed(model: Any, config: Json) -> dict[str, list[int]]:
    """Gives a model the weights of models/internal/modeltest, and returns their sizes."""
    if config.get("tie_word_embeddings") is False:  # transformers unties T5's head only on loading one
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    weights = dict(model.named_parameters()) | {n: b for n, b in model.named_buffers() if n == "final_logits_bias"}
    for name, weight in weights.items():
        weight.copy_(seeded(name, list(weight.shape)))
    return {name: list(weight.shape) for name, weight in weights.items()}


def rounded(values: torch.Tensor) -> Any:
    return values.double().round(decimals=5).tolist()


def text_case(config: Json) -> Json:
    model = AutoModelForSeq2SeqLM.from_config(AutoConfig.for_model(**copy.deepcopy(config))).eval()
    case: Json = {"Config": config, "Tensors": seed(model, config), "Input": INPUT, "IDs": OUTPUT, "Rows": ROWS}
    case["Logits"] = rounded(model(torch.tensor([INPUT]), decoder_input_ids=torch.tensor([OUTPUT])).logits[0, ROWS])
    case["Searches"] = []
    for search in SEARCHES:
        model.generation_config = GenerationConfig(**SEARCH | search)
        tokens = written(model, INPUT)
        case["Searches"].append({"Config": SEARCH | search, "Tokens": tokens})
    return case


def classifier_case() -> Json:
    model = AutoModelForSequenceClassification.from_config(AutoConfig.for_model(**copy.deepcopy(CLASSIFIER))).eval()
    vocab = {token: i for i, token in enumerate(CLASSIFIER_TOKENS)}
    case: Json = {"Config": CLASSIFIER, "Tensors": seed(model, CLASSIFIER), "Vocab": vocab}
    tokenizer = BartTokenizer(vocab=vocab, merges=[], model_max_length=CLASSIFIER["max_position_embeddings"])
    classify: Any = pipeline("text-classification", model, tokenizer=tokenizer, top_k=None, truncation=True)
    windows = ["abcdefghijklmnopqr", "sponge"]  # the first is as long as a text may be
    case["Texts"] = ["", "garden", "rain</s></s>pond", windows[0], "".join(windows)]
    case["Labels"] = classify(case["Texts"])
    means: dict[str, float] = defaultdict(float)
    for window, labels in zip(windows, classify(windows), strict=True):
        for label in labels:
            means[label["label"]] += label["score"] * len(window) / len(case["Texts"][-1])
    ranked = sorted(means, key=lambda name: -means[name])
    return case | {"Average": [{"label": name, "score": means[name]} for name in ranked]}


def written(model: Any, ids: list[int], **options: Any) -> list[int]:
    tokens: list[int] = model.generate(torch.tensor([ids]), **options)[0, 1:].tolist()
    return tokens[:-1] if tokens[-1] in np.ravel(model.generation_config.eos_token_id) else tokens


def published_text(name: str) -> list[Json]:
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    cases = []
    for prompt, beams in [(prompt, beams) for prompt in PROMPTS for beams in (1, 4)]:
        ids = tokenizer(prompt).input_ids
        tokens = written(model, ids, num_beams=beams, max_new_tokens=64)
        output = [model.generation_config.decoder_start_token_id, *tokens]
        logits = model(torch.tensor([ids]), decoder_input_ids=torch.tensor([output])).logits[0, -1]
        text = tokenizer.decode(tokens, skip_special_tokens=True)
        case = {"Prompt": prompt, "Beams": beams, "Input": ids, "Output": output, "Text": text}
        cases.append(case | {"Logits": rounded(logits)})
    return cases


def chirp(count: int) -> NDArray[np.float32]:
    """The sound of models/whisper's tests. It grows louder, so that its peak is not in the first window."""
    i = np.arange(count, dtype=np.float64)
    return ((i + 1000) / 200000 * np.sin(i * i / 30000) * np.sin(i / 2500)).astype(np.float32)


def features_of(extractor: Any, samples: NDArray[np.float32]) -> torch.Tensor:
    padding = "longest" if len(samples) > extractor.n_samples else "max_length"
    batch = extractor(samples, sampling_rate=RATE, truncation=False, padding=padding, return_tensors="pt")
    features: torch.Tensor = batch.input_features
    return features


def heard(model: Any, extractor: Any, samples: NDArray[np.float32], options: Json) -> Json:
    features, config = features_of(extractor, samples), model.generation_config
    result = model.generate(
        features,
        return_segments=True,
        return_timestamps=options.get("Timestamps", False) or len(samples) > extractor.n_samples,
        num_beams=options.get("Beams", 1),
        language=options.get("Language"),
        task="translate" if options.get("Translate") else None,
    )
    segments = []
    for segment in result["segments"][0]:
        words = [token for token in segment["tokens"].tolist() if token < config.eos_token_id]
        start, end = (min(float(segment[edge]), len(samples) / RATE) for edge in ("start", "end"))
        if words:
            segments.append({"Start": round(start, 3), "End": round(end, 3), "Words": words})
    first = features[..., : extractor.nb_max_frames]
    logits = model(first, decoder_input_ids=torch.tensor([[config.decoder_start_token_id]])).logits[0, 0]
    return options | {"Segments": segments, "Logits": rounded(logits)}


def speech_case(config: Json, search: Json, hearings: list[Json]) -> Json:
    settings: Any = AutoConfig.for_model(**copy.deepcopy(config))
    model = WhisperForConditionalGeneration(settings).eval()
    model.generation_config = GenerationConfig(**search)
    extractor = WhisperFeatureExtractor(feature_size=model.config.num_mel_bins, chunk_length=2)
    case = {"Config": config, "Tensors": seed(model, config), "Search": search}
    return case | {"Hearings": [heard(model, extractor, chirp(o["Samples"]), o) for o in hearings]}


def published_speech(name: str, folder: Path) -> list[Json]:
    model = WhisperForConditionalGeneration.from_pretrained(name)
    extractor, cases = WhisperFeatureExtractor.from_pretrained(name), []
    for path in sorted(folder.glob("*.wav")):
        with wave.open(str(path)) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32)
        samples /= 32768
        hearings: list[Json] = [{}]
        if len(samples) <= extractor.n_samples:
            hearings.append({"Beams": 3, "Timestamps": True, "Translate": "english" not in path.name})
        cases += [heard(model, extractor, samples, o | {"File": path.name}) for o in hearings]
    return cases


def write(path: Path, cases: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(cases, separators=(",", ":")) + "\n")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["cases", "text", "speech"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    args = parser.parse_args()
    if args.kind == "text":
        write(args.folder / "text.json", {name: published_text(name) for name in args.models})
    elif args.kind == "speech":
        write(args.folder / "speech.json", {name: published_speech(name, args.folder) for name in args.models})
    else:
        write(args.folder / "seq2seq/testdata/cases.json", {n: text_case(c) for n, c in TEXT_MODELS.items()})
        write(args.folder / "seq2seq/testdata/classifier.json", classifier_case())
        write(args.folder / "whisper/testdata/cases.json", {n: speech_case(*c) for n, c in SPEECH_MODELS.items()})


if __name__ == "__main__":
    main()
