"""Train with PEFT from a given adapter, and print the losses: python lora_training.py MODEL RUN.json

The file has the Batches of examples, the learning Rate, and the folders of two adapters: First, to start from, and
Last, whose loss on the first batch is printed after the others.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM

IGNORED = -100


def loss_of(model: Any, batch: list[dict[str, Any]]) -> Any:
    ids = [torch.tensor(example["IDs"]) for example in batch]
    labels = [row.where(torch.tensor(example["Targets"]), IGNORED) for row, example in zip(ids, batch, strict=True)]
    # Padding comes last, where no real token sees it.
    return model(
        input_ids=pad_sequence(ids, batch_first=True),
        labels=pad_sequence(labels, batch_first=True, padding_value=IGNORED),
        use_cache=False,
    ).loss


def main() -> None:
    name, run = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())

    def load(adapter: str) -> Any:
        base = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        return PeftModel.from_pretrained(base, adapter, is_trainable=True)

    model, losses = load(run["First"]), []
    optimiser = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=run["Rate"], weight_decay=0)
    for batch in run["Batches"]:
        loss = loss_of(model, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    losses.append(loss_of(load(run["Last"]), run["Batches"][0]).item())
    print(json.dumps(losses))


if __name__ == "__main__":
    main()
