package main

import (
	"context"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
)

// export writes the model for other runtimes, for any batch size and any length up to its context.
func (m Model) export(ctx context.Context, path string) error {
	tokens := tenon.Zeros(tenon.I64, 1, 1).Named(Batch, Seq)
	return onnx.Export(ctx, path, tenon.Compile(m.Logits), tokens, onnx.ExportOptions{
		Varying:     []onnx.VaryingAxis{{Axis: Batch}, {Axis: Seq}},
		InputNames:  map[string]string{"": "tokens"},
		OutputNames: map[string]string{"": "logits"},
	})
}
