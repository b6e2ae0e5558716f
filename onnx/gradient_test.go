package onnx_test

import (
	"fmt"
	"log"
	"maps"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

func ExampleModel_Apply() {
	model, err := onnx.Parse(scaleModel, onnx.Options{})
	if err != nil {
		log.Fatal(err)
	}
	loss, grads := tenon.Grad(func(weights map[string]tenon.Tensor) tenon.Tensor {
		inputs := maps.Clone(weights)
		inputs["x"] = tenon.FromSlice([]float32{1, 2, -1, 5}, 2, 2)
		outputs, err := model.Apply(inputs)
		if err != nil {
			log.Fatal(err)
		}
		return outputs["y"].Sum()
	}, model.Weights())
	fmt.Println(loss, grads["w"])
	// Output: 31.0 [1. 7.]
}

func TestGradientsReachWeightsThroughFoldedNodes(t *testing.T) {
	model := parse(input("x", 2), weight("w", 3, 4), node("Mul w w > square"), node("Mul x square > y"), output("y"))
	_, grads := tenon.Grad(func(in tensors) tenon.Tensor { return must(model.Apply(in))["y"].Sum() },
		tensors{"x": vector(1, 2), "w": model.Weights()["w"]})
	tenontest.Equal(t, grads["x"], vector(9, 16))
	tenontest.Equal(t, grads["w"], vector(6, 16))
}

func TestNormsOfZerosHaveNoSlope(t *testing.T) {
	for _, op := range []string{"ReduceL2", "GlobalLpPool"} {
		model, zeros := parse(input("x", 1, 1, 2), node(op+" x > y"), output("y")), tenon.Zeros(tenon.F32, 1, 1, 2)
		_, grads := tenon.Grad(func(in tensors) tenon.Tensor { return must(model.Apply(in))["y"].Sum() }, tensors{"x": zeros})
		tenontest.Equal(labelled{t, op}, grads["x"], zeros)
	}
}

// The slope along one direction must match a central difference of the values, which ONNX Runtime vouches for.
func TestGradientsMatchDifferences(t *testing.T) {
	const step = 1.0 / 512
	for _, name := range []string{"branches", "convolutions", "fused_norms", "loop_counted", "multi_head_attention", "rotation", "gru", "scans"} {
		model := must(loadFolder(filepath.Join(cases, name)))
		at := readInputs(model, filepath.Join(cases, name, "test_data_set_0"))
		loss := func(in tensors) tenon.Tensor {
			total, outputs := tenon.Scalar[float32](0), must(model.Apply(in))
			for _, port := range model.Outputs() {
				total = total.Add(outputs[port.Name].MulScalar(0.25).Sin().Mean())
			}
			return total
		}
		_, grads := tenon.Grad(loss, at)
		ahead, behind, slope := maps.Clone(at), maps.Clone(at), tenon.Scalar[float32](0)
		for input, x := range at {
			if x.DType() == tenon.F32 {
				direction := x.MulScalar(7).Cos()
				ahead[input], behind[input] = x.Add(direction.MulScalar(step)), x.Sub(direction.MulScalar(step))
				slope = slope.Add(grads[input].Mul(direction).Sum())
			}
		}
		difference := loss(ahead).Sub(loss(behind)).DivScalar(2 * step)
		tenontest.Within(labelled{t, name}, slope, difference, tenontest.Tolerance{Abs: 2e-4, Rel: 1e-2})
	}
}
