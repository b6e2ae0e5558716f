package matmul_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestWeightsGiveTheSameFromEitherEnd(t *testing.T) {
	for seed := range 6 {
		g := graphtest.New(seed)
		rows, depth, columns := 1+seed%2, graphtest.Pick(g, 260, 1100), graphtest.Pick(g, 257, 333, 448)
		x, w := g.Dense(tenon.F32, -4, 4, rows, depth), g.Dense(tenon.F32, -4, 4, depth, columns)
		if err := tenon.Eval(t.Context(), x, w); err != nil {
			t.Fatal(err)
		}
		want := x.Unsqueeze(2).Mul(w).Sum(1).Relu()
		f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(w).Relu() }, tenon.Threads(1+seed/3))
		for range 2 {
			got, err := f.Call(t.Context(), x)
			if err != nil {
				t.Fatal(err)
			}
			tenontest.Equal(t, got, want)
		}
	}
}
