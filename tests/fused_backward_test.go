package tenon_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

// backwardKernels returns the kernels that pull a cotangent through f, once its result is known.
func backwardKernels(t *testing.T, f func(tenon.Tensor) tenon.Tensor, sizes ...int) (kinds []string, e tenon.Explanation) {
	t.Helper()
	x, rng := tenon.NewRNG(1).Normal(tenon.NewShape(tenon.F32, sizes...), 0, 1)
	if err := tenon.Eval(t.Context(), x); err != nil {
		t.Fatal(err)
	}
	y, pull := tenon.VJP(f, x)
	cotangent, _ := rng.Normal(y.Shape(), 0, 1)
	if err := tenon.Eval(t.Context(), y, cotangent); err != nil {
		t.Fatal(err)
	}
	e, err := tenon.Explain(pull(cotangent))
	if err != nil {
		t.Fatal(err)
	}
	if e.Backend == "portable" {
		t.Skip("the portable back end fuses nothing")
	}
	for _, k := range e.Kernels {
		kinds = append(kinds, k.Kind)
	}
	return kinds, e
}

func TestCrossEntropysBackwardPassIsOneKernel(t *testing.T) {
	const rows, classes = 48, 100
	labels := tenon.FromSlice(make([]int32, rows))
	_, e := backwardKernels(t, func(x tenon.Tensor) tenon.Tensor {
		return nn.CrossEntropy(x, labels, -1, nn.CrossEntropyOptions{})
	}, rows, classes)
	// Work on the labels alone does not count.
	whole := slices.DeleteFunc(slices.Clone(e.Kernels), func(k tenon.Kernel) bool { return len(k.Sizes) < 2 })
	if len(whole) != 1 || e.ArenaBytes >= rows*classes {
		t.Error(e)
	}
}

func TestAttentionsBackwardPassStoresNoScores(t *testing.T) {
	const length, width = 1024, 8
	kinds, e := backwardKernels(t, func(x tenon.Tensor) tenon.Tensor {
		return tenon.Attention(x, x, x, 0, 0, 1, tenon.AttentionOptions{Causal: true})
	}, length, width)
	if !slices.Contains(kinds, "attentiongrad") || slices.Contains(kinds, "matmul") || e.ArenaBytes > 5*4*length*width {
		t.Error(e)
	}
}
