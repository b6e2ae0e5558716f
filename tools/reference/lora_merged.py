"""Print the losses of merged models that transformers loads: python lora_merged.py TASK FOLDER..."""

import json
import sys

import torch
import transformers
from lora_cases import loss_of

CLASSES = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
}


def main() -> None:
    losses = []
    for task, folder in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        model = getattr(transformers, CLASSES[task]).from_pretrained(folder, dtype=torch.float32)
        losses.append(loss_of(model.eval(), task).item())
    print(json.dumps(losses))


if __name__ == "__main__":
    main()
