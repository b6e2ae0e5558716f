//go:build integration

package manual_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/mpi"
	"github.com/tenon-ml/tenon/pjrt"
	"github.com/tenon-ml/tenon/tenontest"
	"github.com/tenon-ml/tenon/tokenizer"
)

func chat(ctx context.Context) error {
	model, err := llama.Load(ctx, "HuggingFaceTB/SmolLM2-135M-Instruct", lm.Options{Quantize: tenon.Q8_0})
	check(err)
	messages := []tokenizer.Message{{Role: "user", Content: "What is a mortise?"}}
	for text, err := range model.Chat(ctx, messages, lm.GenerateOptions{MaxTokens: 100}) {
		if err != nil {
			return err
		}
		fmt.Print(text)
	}
	return nil
}

func TestChatting(t *testing.T) {
	printed, usual := must(os.Create(t.TempDir()+"/printed")), os.Stdout
	defer printed.Close()
	os.Stdout = printed
	err := chat(t.Context())
	os.Stdout = usual
	if text := string(must(os.ReadFile(printed.Name()))); err != nil || !strings.Contains(text, "mortise") {
		t.Errorf("got %q and %v", text, err)
	}
}

func TestADevice(t *testing.T) {
	t.Setenv("TENON_PJRT_CACHE", "off")
	t.Setenv("TENON_PJRT_PLUGIN", pjrttest.Path(t))
	x, w, train := tenon.FromSlice([]float32{1, -2}, 1, 2), tenon.Eye(tenon.F32, 2), tenon.Tensor.Neg
	device, err := pjrt.Open("xla-cpu") // or "cuda"
	check(err)
	y := x.To(device).MatMul(w.To(device)).Relu()        // lazily, or
	step := tenon.Compile(train, tenon.OnDevice(device)) // compiled
	expect(t, []any{y, y.Device(), must(step.Call(t.Context(), x)).Device()}, "[[[1. 0.]] xla-cpu:0 xla-cpu:0]")
}

func TestAMesh(t *testing.T) {
	plugin, Data, Model := pjrttest.Quick(t), tenon.Name("data"), tenon.Name("model")
	x, w := filled(1, Batch.Of(2), D.Of(384)), filled(1, D.Of(384), Hidden.Of(1536))
	mesh, err := tenon.NewMesh(plugin.Devices(), Data.Of(2), Model.Of(2))
	check(err)
	x = x.To(mesh).Shard(Batch, Data)   // data-parallel
	w = w.To(mesh).Shard(Hidden, Model) // tensor-parallel: {d=384,hidden=1536!,f32}
	expect(t, w.Shape(), "{d=384,hidden=1536!,f32}")
	expect(t, must(tenon.Item[float32](x.Dot(w, D).Mean())), "384")
}

func TestAWorldOfOne(t *testing.T) {
	ctx, model, grads := t.Context(), filled(1, D.Of(2)), filled(3, D.Of(2))
	world, err := mpi.Init()
	check(err)
	defer world.Close()
	model, err = mpi.Broadcast(ctx, world, model, 0)
	check(err)
	// In each step, between a compiled function for the gradients and one for the update:
	grads, err = mpi.AllReduce(ctx, world, grads, mpi.Mean)
	check(err)
	tenontest.Equal(t, model.Add(grads), filled(4, D.Of(2)))
}
