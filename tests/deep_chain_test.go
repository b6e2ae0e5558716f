package tenon_test

import (
	"runtime/debug"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

// With so small a stack, a walk that recursed would end the process long before this depth.
func TestDeepChainsNeedNoStack(t *testing.T) {
	const depth = 20_000
	defer debug.SetMaxStack(debug.SetMaxStack(512 << 10))
	for name, c := range map[string]struct {
		step func(tenon.Tensor) tenon.Tensor
		want []float32
	}{
		"arithmetic": {func(x tenon.Tensor) tenon.Tensor { return x.AddScalar(1) }, []float32{depth, depth + 1}},
		"renaming":   {func(x tenon.Tensor) tenon.Tensor { return x.Named(seq) }, []float32{0, 1}},
		"reversing":  {func(x tenon.Tensor) tenon.Tensor { return x.Reverse() }, []float32{0, 1}},
	} {
		chain := func(x tenon.Tensor) tenon.Tensor {
			for range depth {
				x = c.step(x)
			}
			return x
		}
		t.Run(name, func(t *testing.T) {
			enginetest.EachBackend(t, func(t *testing.T) {
				expectValues(t, chain(vector(0, 1)), c.want...)
				expectValues(t, mustCall(t, tenon.Compile(chain), vector(0, 1)), c.want...)
			})
		})
	}
}
