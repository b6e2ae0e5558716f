//go:build integration

package main

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/onnxtest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestONNXRuntimeAgreesWithTheExport(t *testing.T) {
	o := defaults()
	o.out, o.Epochs = t.TempDir(), 1
	data, err := readDataset(o.data, "t10k")
	if err != nil {
		t.Fatal(err)
	}
	state, err := train(t.Context(), alone(t), o, data, io.Discard)
	path := filepath.Join(o.out, "model.onnx")
	if err == nil {
		err = state.Model.export(t.Context(), path, data.Images)
	}
	if err != nil {
		t.Fatal(err)
	}
	runtime := onnxtest.ONNXRuntime(t)
	for _, batch := range []int{1, 37} {
		images := data.Images.Slice(Batch, 0, batch)
		got, err := runtime(t.Context(), path, map[string]tenon.Tensor{"images": images})
		if err != nil {
			t.Fatal(err)
		}
		want, _ := state.Model.Logits(images, nil)
		tenontest.Within(t, got["logits"].Named(Batch, Class), want, tenontest.Tolerance{Abs: 1e-4})
	}
}
