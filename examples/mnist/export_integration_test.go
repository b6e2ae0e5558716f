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
	o := small(stripes(t), t.TempDir())
	o.onnx, o.saveEvery = filepath.Join(o.out, "model.onnx"), 1000
	_, err := run(t.Context(), alone(t), o, io.Discard)
	mustSucceed(t, err)
	data, err := readDataset(o.data, "train")
	mustSucceed(t, err)
	state, err := startOrResume(filepath.Join(o.out, "checkpoint.safetensors"), o.Settings, data)
	mustSucceed(t, err)
	runtime := onnxtest.ONNXRuntime(t)
	for _, batch := range []int{1, 37} {
		images := data.Images.Slice(Batch, 0, batch)
		got, err := runtime(t.Context(), o.onnx, map[string]tenon.Tensor{"images": images})
		mustSucceed(t, err)
		want, _ := state.Model.Logits(images, nil)
		tenontest.Within(t, got["logits"].Named(Batch, Class), want, tenontest.Tolerance{Abs: 1e-4})
	}
}
