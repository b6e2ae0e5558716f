//go:build integration

package manual_test

import (
	"errors"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/optim"
	"github.com/tenon-ml/tenon/tokenizer"
)

func TestSlowLoRAGradient(t *testing.T) {
	ctx, rng, folder := t.Context(), tenon.NewRNG(1), t.TempDir()
	model, err := llama.Load(ctx, "HuggingFaceTB/SmolLM2-135M-Instruct", lm.Options{})
	check(err)
	messages := []tokenizer.Message{{Role: "user", Content: "Who are you?"}, {Role: "assistant", Content: "Mortise."}}

	adapter, err := model.NewAdapter(&rng, lora.Config{Rank: 8, Alpha: 16})
	check(err)
	example, err := model.ChatExample(messages, tokenizer.ChatOptions{})
	check(err)
	batch, err := model.NewBatch(example)
	check(err)
	loss, grads := tenon.Grad(func(a lora.Adapter) tenon.Tensor { return model.Loss(a, batch, nil) }, adapter)
	err = adapter.Save(ctx, folder)
	_, norm := optim.ClipNorm(grads, 1)
	values, dataErr := tenon.Data[float32](tenon.Stack(0, loss, norm))
	check(errors.Join(err, dataErr))
	if !(values[0] > 0 && values[1] > 0) {
		t.Errorf("the loss and its gradient's norm are %v", values)
	}
}
