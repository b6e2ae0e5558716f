package nn_test

import (
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
)

type tensors = []tenon.Tensor

var sized = tenon.Unnamed.Of

func mustSucceed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load fills a tree from a file that tools/reference/training_cases.py wrote, which checks its sizes and keeps its names.
func load(t testing.TB, name, prefix string, into any) {
	t.Helper()
	file, err := safetensors.Open("testdata/" + name + ".safetensors")
	mustSucceed(t, err)
	defer file.Close()
	mustSucceed(t, file.Load(into, safetensors.LoadOptions{Prefix: prefix}))
}

type point[L any] struct {
	Layer L
	In    tensors
}

// matchesPyTorch checks a case's outputs and gradients. apply takes and gives tensors in PyTorch's order of axes.
func matchesPyTorch[L any](t *testing.T, file, name string, layer L, apply func(L, tensors) tensors) {
	t.Run(name, func(t *testing.T) {
		at := point[L]{Layer: layer}
		load(t, file, name+".at", &at)
		var stored struct {
			Out  tensors                 `safetensors:"out"`
			Grad map[string]tenon.Tensor `safetensors:"grad"`
		}
		load(t, file, name, &stored)
		want := point[L]{Layer: layer}
		if leaves, _ := tenon.Leaves(layer); len(leaves) > 0 {
			load(t, file, name+".grad.Layer", &want.Layer)
		}
		enginetest.EachBackend(t, func(t *testing.T) {
			_, out, grads := tenon.GradAux(func(p point[L]) (tenon.Tensor, tensors) {
				out := apply(p.Layer, p.In)
				return weightedSum(out), out
			}, at)
			mustSucceed(t, tenon.Eval(t.Context(), out, grads))
			closeTrees(t, "output", out, stored.Out)
			closeTrees(t, "gradient", grads.Layer, want.Layer)
			for i, got := range grads.In {
				if want, ok := stored.Grad[fmt.Sprint("In.", i)]; ok {
					closeTrees(t, fmt.Sprint("gradient of input ", i), got, want)
				}
			}
		})
	})
}

func weightedSum(outputs tensors) tenon.Tensor {
	sum := tenon.Zeros(tenon.F32)
	for _, y := range outputs {
		weights := tenon.Arange(tenon.F32, 0, float64(y.Shape().Count()), 1).Cos()
		sum = sum.Add(y.Reshape(tenon.Auto).Mul(weights).Sum())
	}
	return sum
}

func closeTrees(t *testing.T, what string, got, want any) {
	t.Helper()
	gotLeaves, _ := tenon.Leaves(got)
	wantLeaves, _ := tenon.Leaves(want)
	if len(gotLeaves) != len(wantLeaves) {
		t.Fatalf("%s: %d tensors, want %d", what, len(gotLeaves), len(wantLeaves))
	}
	for i, leaf := range gotLeaves {
		want := wantLeaves[i].Tensor.Named(leaf.Tensor.Shape().Names()...)
		if !tenontest.Within(t, leaf.Tensor, want, tenontest.Tolerance{Abs: 2e-5, Rel: 2e-5}) {
			t.Errorf("that was the %s %s", what, leaf.Path)
		}
	}
}
