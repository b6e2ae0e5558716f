"""Write the probabilities that transformers' logits processors leave, to FILE."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import (
    LogitsProcessorList,
    MinPLogitsWarper,
    RepetitionPenaltyLogitsProcessor,
    SequenceBiasLogitsProcessor,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

VOCABULARY = 60
PROMPT = [1, 2, 3, 3, 40]
OUTPUT = [5, 5, 6, 2]
SETTINGS: list[dict[str, Any]] = [
    {"Temperature": 0.7},
    {"TopK": 7},
    {"TopP": 0.9},
    {"TopP": 0.01},
    {"MinP": 0.1},
    {"Temperature": 40.0, "TopP": 0.5},
    {"Temperature": 2.0, "TopK": 30, "TopP": 0.8, "MinP": 0.3},
    {"Temperature": 1.0, "Repetition": 1.3},
    {"TopP": 0.95, "Repetition": 0.8, "Bias": {3: 4.0, 9: -2.5}},
]


def processors(settings: dict[str, Any]) -> LogitsProcessorList:
    """They are in the order that generate gives them."""
    makers: dict[str, Any] = {
        "Bias": lambda bias: SequenceBiasLogitsProcessor([[[token], float(x)] for token, x in bias.items()]),
        "Repetition": RepetitionPenaltyLogitsProcessor,
        "Temperature": TemperatureLogitsWarper,
        "TopK": TopKLogitsWarper,
        "TopP": TopPLogitsWarper,
        "MinP": MinPLogitsWarper,
    }
    return LogitsProcessorList(make(settings[name]) for name, make in makers.items() if name in settings)


def main() -> None:
    torch.manual_seed(0)
    rows = []
    for settings in SETTINGS:
        logits: Any = 2 * torch.randn(1, VOCABULARY)
        ids: Any = torch.tensor([PROMPT + OUTPUT])
        scores = processors(settings)(ids, logits.clone())
        case = settings | {"Prompt": PROMPT, "Output": OUTPUT, "LogSumExp": logits.logsumexp(1).item()}
        for name, values in {"Logits": logits, "Probabilities": scores.softmax(1)}.items():
            case[name] = [float(f"{x:.8g}") for x in values[0].tolist()]
        rows.append(json.dumps(case))
    Path(sys.argv[1]).write_text("[\n" + ",\n".join(rows) + "\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main()
