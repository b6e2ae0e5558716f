"""Write what PEFT gives for adapters of small models, whose weights come from seeds: python lora_cases.py MODELS OUT

MODELS is the repository's folder of that name. The models are those of its other tests.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers
from lm_cases import IDS, seeded
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from transformers.models.qwen3_5 import modeling_qwen3_5

Json = dict[str, Any]

PREFIX = "base_model.model."
GGUF_ALIGNMENT = 32
# Two sequences, each with the place of its first target.
EXAMPLES = [(IDS[:40], 30), (IDS[40:57], 1)]
TEXTS = [[2, 5, 9, 14, 7, 3], [2, 11, 4, 20, 8, 3]]

ALL = {"target_modules": "all-linear", "r": 2, "lora_alpha": 3}
QV = {"target_modules": ["q_proj", "v_proj"], "r": 2, "lora_alpha": 3}
FFN = {"target_modules": r".*\.(fc1|fc2|q_proj|v_proj|out_proj|query|value)", "r": 2}
SETTINGS = {
    "patterns": {
        "target_modules": r"(?!.*\.1\.mlp).*(q|k|up|down)_proj",
        "exclude_modules": ["layers.0.self_attn.k_proj"],
        "rank_pattern": {"q_proj": 3, r"^model\.layers\.0\.mlp\.up_proj": 1},
        "alpha_pattern": {"down_proj": 5},
        "r": 2,
        "use_rslora": True,
        "lora_dropout": 0.25,
    },
    "layers": QV | {"layers_to_transform": 1, "layers_pattern": "layers"},
    "embeddings": QV | {"target_modules": ["embed_tokens", "lm_head", "o_proj"]},
    "saved": QV | {"modules_to_save": ["embed_tokens", "post_attention_layernorm"]},
}
DENSE = ["mistral", "phi3", "phi3-long", "gemma2", "gemma3-images", "gemma4", "granite", "qwen3.5", "lfm2-biases"]
SPARSE = ["mixtral", "qwen3-moe", "gemma4-experts"]


def write_model(case: Json, start: Path, folder: Path) -> Json:
    """Returns the further arguments with which transformers loads it."""
    if "Appended" not in case:
        (folder / "config.json").write_text(json.dumps(case["Config"]))
        save_file({name: seeded(name, sizes) for name, sizes in case["Tensors"].items()}, folder / "model.safetensors")
        return {}
    data = start.read_bytes()
    for name in case["Appended"]:
        data += seeded(name, case["Tensors"][name]).numpy().tobytes()
        data += bytes(-len(data) % GGUF_ALIGNMENT)
    (folder / "model.gguf").write_bytes(data)
    return {"gguf_file": "model.gguf"}


def fill_delta_net(model: Any, case: Json) -> None:
    """Reads the projections that a GGUF file has fused, which transformers does not, and checks against llama.cpp."""
    net, c = model.model.layers[0].linear_attn, model.config

    def grouped(rows: Any) -> Any:
        tiled = rows.view(c.linear_num_value_heads // c.linear_num_key_heads, c.linear_num_key_heads, -1)
        return tiled.transpose(0, 1).reshape(rows.shape)

    def stored(name: str) -> Any:
        return seeded(f"blk.0.{name}.weight", case["Tensors"][f"blk.0.{name}.weight"])

    keys, values, gates = stored("attn_qkv_gate").split([2 * net.key_dim, net.value_dim, net.value_dim])
    net.in_proj_qkv.weight.data, net.in_proj_z.weight.data = torch.cat([keys, grouped(values)]), grouped(gates)
    net.in_proj_b.weight.data, net.in_proj_a.weight.data = map(grouped, stored("ssm_beta_alpha").chunk(2))
    logits = model(torch.tensor([case["IDs"]])).logits[0, case["Rows"]]
    torch.testing.assert_close(logits, torch.tensor(case["Logits"]), atol=3e-3, rtol=0)


def loss_of(model: Any, task: str) -> Any:
    """A number that depends on all of the model's results, or None where only the adapter's names are compared."""
    ids = torch.tensor(TEXTS)
    if task == "CAUSAL_LM":
        logits = torch.cat([model(input_ids=torch.tensor([s])).logits[0, first - 1 : -1] for s, first in EXAMPLES])
        return torch.nn.functional.cross_entropy(logits, torch.tensor([t for s, first in EXAMPLES for t in s[first:]]))
    if task == "SEQ_2_SEQ_LM":
        out = model(input_ids=ids[:1], decoder_input_ids=ids[1:]).logits
    elif task == "QUESTION_ANS":
        spans = model(input_ids=ids)
        out = torch.stack([spans.start_logits, spans.end_logits], -1)
    elif task:
        out = model(input_ids=ids)[0]
    else:
        return None
    return (out * seeded("probe", list(out.shape))).sum()


def adapter_case(models: Path, source: str, name: str, auto: str, task: str, settings: Json, **loading: Any) -> Json:
    cases = json.loads((models / source).read_text())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        loading |= write_model(cases.get("Models", cases)[name], (models / source).with_name(f"{name}.start"), folder)

        def load() -> Any:
            base = getattr(transformers, auto).from_pretrained(
                folder, dtype=torch.float32, attn_implementation="eager", **loading
            )
            if "gguf_file" in loading and name == "qwen3.5":
                fill_delta_net(base, cases[name])
            return base

        get_peft_model(load(), LoraConfig(task_type=task or None, **settings)).save_pretrained(
            str(folder / "adapter"), save_embedding_layers=False
        )
        weights = folder / "adapter/adapter_model.safetensors"
        sizes = {key.removeprefix(PREFIX): list(t.shape) for key, t in load_file(weights).items()}
        save_file({PREFIX + key: seeded(key, size) for key, size in sizes.items()}, weights)
        model = PeftModel.from_pretrained(load(), folder / "adapter", is_trainable=True).eval()
        config = json.loads((folder / "adapter/adapter_config.json").read_text())
    config["base_model_name_or_path"] = name
    case = {"Source": source, "Model": name, "AllLinear": settings["target_modules"] == "all-linear"}
    case |= {"Adapter": {"Config": config, "Tensors": sizes}}
    loss = loss_of(model, task)
    if loss is not None:
        loss.backward()
        squares = sum(float(p.grad.square().sum()) for p in model.parameters() if p.grad is not None)
        case |= {"Loss": round(loss.item(), 6), "Gradient": round(squares**0.5, 6)}
    return case


def main() -> None:
    models, out = map(Path, sys.argv[1:])
    cases: Json = {}

    def add(key: str, *arguments: Any, **loading: Any) -> None:
        cases[key] = adapter_case(models, *arguments, **loading)

    def config_of(source: str, name: str) -> Any:
        """For a GGUF file, which lacks the tokenizer that transformers would count the vocabulary by."""
        return transformers.AutoConfig.for_model(**json.loads((models / source).read_text())[name]["Config"])

    causal = ("AutoModelForCausalLM", "CAUSAL_LM")
    for key, settings in SETTINGS.items():
        add(key, "llama/testdata/cases.json", "smollm2", *causal, settings)
    add("biases", "llama/testdata/cases.json", "biases", *causal, QV | {"bias": "all"})
    for name in ["smollm2.gguf", "biases.gguf", "qwen3.gguf"]:
        config = config_of("llama/testdata/cases.json", name.removesuffix(".gguf"))
        add(name, "llama/testdata/cases.json", name, *causal, ALL, config=config)
    hybrid = config_of("llama/testdata/transformers/cases.json", "qwen3.5")
    # From GGUF, queries and keys are normalised with the model's epsilon, as in llama.cpp.
    l2norm = modeling_qwen3_5.l2norm
    with mock.patch.object(modeling_qwen3_5, "l2norm", lambda x, dim, **_: l2norm(x, dim, hybrid.rms_norm_eps)):
        add("qwen3.5.gguf", "llama/testdata/llamacpp/cases.json", "qwen3.5", *causal, ALL, config=hybrid)
    for name in DENSE + SPARSE:
        add(name, "llama/testdata/transformers/cases.json", name, *causal, ALL if name in DENSE else QV)
    add("gpt2", "gpt2/testdata/cases.json", "gpt2", *causal, ALL)
    saved = {"target_modules": ["c_attn", "wpe"], "modules_to_save": ["c_fc", "lm_head"], "r": 2}
    add("gpt2-saved", "gpt2/testdata/cases.json", "gpt2", *causal, saved)

    encoders, labels = "bert/testdata/tasks.json", ("AutoModelForSequenceClassification", "SEQ_CLS")
    for name in json.loads((models / encoders).read_text())["Models"]:
        if name not in ["one-label", "xlm-roberta", "camembert", "modernbert-biased"]:  # alike but for their settings
            add(name, encoders, name, *labels, ALL)
    five = {"num_labels": 5, "id2label": dict(enumerate("abcde")), "ignore_mismatched_sizes": True}
    add("new-head", encoders, "bert", *labels, FFN, **five)
    add("entities", encoders, "bert", "AutoModelForTokenClassification", "TOKEN_CLS", FFN)
    add("answers", encoders, "bert", "AutoModelForQuestionAnswering", "QUESTION_ANS", FFN, num_labels=2)
    tables = {"target_modules": ["word_embeddings", "position_embeddings", "dense"], "r": 2}
    add("embedder", encoders, "bert", "AutoModel", "FEATURE_EXTRACTION", tables)

    for name in ["flan", "bart"]:
        add(name, "seq2seq/testdata/cases.json", name, "AutoModelForSeq2SeqLM", "SEQ_2_SEQ_LM", ALL)
    add("whisper", "whisper/testdata/cases.json", "english", "AutoModelForSpeechSeq2Seq", "", FFN)
    for name in ["vit", "dinov2", "clip", "siglip"]:
        auto, head = ("AutoModelForImageClassification", ["classifier"]) if name == "vit" else ("AutoModel", None)
        add(name, "vision/testdata/cases.json", name, auto, "", ALL | {"modules_to_save": head})
    lines = [f"{json.dumps(key)}:{json.dumps(case, separators=(',', ':'))}" for key, case in cases.items()]
    out.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
