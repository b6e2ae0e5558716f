package onnx_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/onnx"
)

func ExampleExport() {
	folder := must(os.MkdirTemp("", "export"))
	defer func() { _ = os.RemoveAll(folder) }()
	ctx, path, rng := context.Background(), filepath.Join(folder, "model.onnx"), tenon.NewRNG(1)
	batch, d, class := tenon.Name("batch"), tenon.Name("d"), tenon.Name("class")
	layer := nn.NewLinear(&rng, d.Of(4), class.Of(3))

	type Input struct{ Features tenon.Tensor }
	type Output struct{ Scores, Best tenon.Tensor }
	classify := tenon.Compile(func(in Input) Output {
		scores := layer.Apply(in.Features).Softmax(class)
		return Output{scores, scores.ArgMax(class)}
	})
	example := Input{tenon.Zeros(tenon.F32, 1, 4).Named(batch, d)}
	err := onnx.Export(ctx, path, classify, example, onnx.ExportOptions{
		Varying: []onnx.VaryingAxis{{Axis: batch}},
	})
	if err != nil {
		fmt.Println(err)
	}

	model := must(onnx.Load(path, onnx.Options{}))
	fmt.Println(model.Inputs(), model.Outputs())
	// Output: ["Features" {batch,4,f32}] ["Scores" {batch,3,f32} "Best" {batch,i64}]
}
