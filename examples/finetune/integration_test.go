//go:build integration

package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/optim"
)

func TestSlowSmolLM2FollowsPEFT(t *testing.T) {
	const steps, perStep, limit = 20, 2, 1e-3
	ctx, rng, folder := t.Context(), tenon.NewRNG(1), t.TempDir()
	model := must(llama.Load(ctx, defaults.model, lm.Options{}))
	batches := slices.Collect(slices.Chunk(must(encodeChats(model, must(readChats("chats.jsonl")))), perStep))
	run := struct {
		Batches     [][]lm.Example
		Rate        float64
		First, Last string
	}{slices.Repeat(batches, steps)[:steps], defaults.rate, filepath.Join(folder, "first"), filepath.Join(folder, "last")}

	adapter := must(model.NewAdapter(&rng, lora.Config{Alpha: 16}))
	check(adapter.Save(ctx, run.First))
	step, s := newStep(model, optim.Constant(run.Rate)), state{adapter, optim.NewAdamW(adapter, 0), tenon.Scalar[float32](0)}
	var got, want []float32
	for _, examples := range run.Batches {
		s = must(step.Call(ctx, input{tenon.Donate(s), must(model.NewBatch(examples...))}))
		got = append(got, must(tenon.Data[float32](s.Loss))...)
	}
	check(s.Adapter.Save(ctx, run.Last))
	got = append(got, must(tenon.Data[float32](model.Loss(s.Adapter, must(model.NewBatch(batches[0]...)), nil)))...)

	path := filepath.Join(folder, "run.json")
	check(os.WriteFile(path, must(json.Marshal(run)), 0o600))
	check(json.Unmarshal([]byte(pythontest.Run(t, "../../tools/reference/lora_training.py", defaults.model, path)), &want))
	t.Logf("losses %v\nPEFT's %v", got, want)
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) <= limit }) {
		t.Errorf("they differ by more than %v", limit)
	}
	if got[steps] > got[0]/2 {
		t.Errorf("the first batch's loss fell only from %v to %v", got[0], got[steps])
	}
}
