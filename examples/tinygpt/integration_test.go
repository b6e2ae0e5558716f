//go:build integration

package main

import (
	"io"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/checkpoint"
	"github.com/tenon-ml/tenon/internal/testing/onnxtest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestONNXRuntimeAgreesWithTheExport(t *testing.T) {
	o := tiny(t, strings.Repeat("to be or not to be\n", 20))
	o.Layers, o.steps, o.save, o.onnx = 2, 50, o.file+".safetensors", o.file+".onnx"
	if err := run(t.Context(), o, io.Discard, io.Discard); err != nil {
		t.Fatal(err)
	}
	var model Model
	if err := checkpoint.Load(o.save, &model); err != nil {
		t.Fatal(err)
	}
	runtime := onnxtest.ONNXRuntime(t)
	for _, sizes := range [][]int{{1, 1}, {3, 5}, {2, o.Context}, {1, o.Context + 1}} {
		tokens := tenon.Iota(tenon.NewShape(tenon.I64, sizes[0]*sizes[1]), 0).Reshape(sizes...).Named(Batch, Seq)
		tokens = tokens.Mod(tenon.Scalar(int64(len(model.Alphabet))))
		got, err := runtime(t.Context(), o.onnx, onnxtest.Tensors{"tokens": tokens})
		if tooLong := sizes[1] > o.Context; tooLong != (err != nil) {
			t.Errorf("at %v the error is %v", sizes, err)
		} else if !tooLong {
			tenontest.Within(t, got["logits"].Named(Batch, Seq, Token), model.Logits(tokens), tenontest.Tolerance{Abs: 1e-4})
		}
	}
}
