"""The step of lora.go, in PEFT and F32."""

import torch
from protocol import Variants
from torch import Tensor

IGNORED = -100


def load(folder: str, ids: Tensor, spans: Tensor) -> Variants:
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    base = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", lora_alpha=16))
    for name, w in model.named_parameters():
        if "lora_A" in name:
            w.data.copy_(torch.arange(w.numel()).sin().view_as(w) * 0.03)
    optimiser = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], lr=1e-4, fused=True)
    places = torch.arange(ids.shape[1])
    labels = ids.where((places >= spans[:, :1]) & (places < spans[:, 1:]), IGNORED)

    def step() -> Tensor:
        # Padding comes last, where no real token sees it, so it needs no mask.
        with torch.enable_grad():
            loss: Tensor = model(input_ids=ids, labels=labels, use_cache=False).loss
        torch.autograd.backward(loss)
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    return {"plain": step}
