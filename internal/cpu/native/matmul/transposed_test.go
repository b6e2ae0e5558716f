package matmul_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// Each view of a product becomes the order in which its step reads B.
var productViews = []func(y tensor) tensor{
	func(y tensor) tensor { return y },
	func(y tensor) tensor { return y.Reverse(1).AddScalar(1) },
	func(y tensor) tensor { return y.Reshape(y.Size(0), 4, tenon.Auto).Permute(1, 0, 2).AddScalar(1) },
	func(y tensor) tensor { return y.Reshape(y.Size(0), tenon.Auto, 4).Permute(2, 0, 1).AddScalar(1) },
	func(y tensor) tensor { return y.Slice(1, 37, y.Size(1)-2).AddScalar(1) },
}

func TestProductsByAMatrixAndItsTranspose(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for seed := range 21 {
			g := graphtest.New(seed)
			rows, outputs, inputs := graphtest.Pick(g, 1, 13, 30), graphtest.Pick(g, 227, 301, 2048), graphtest.Pick(g, 300, 332)
			w := g.Dense(tenon.F32, -99, 100, outputs, inputs)
			switch seed % 3 {
			case 0:
				w = w.Cast(tenon.BF16)
			case 1:
				w = w.Quantize(graphtest.Pick(g, graphtest.BlockFormats...), 1)
			}
			x, y := g.Dense(tenon.F32, -9, 10, rows, inputs), g.Dense(tenon.F32, -9, 10, rows, outputs)
			if err := tenon.Eval(t.Context(), w, x, y); err != nil {
				t.Fatal(err)
			}
			view := productViews[seed%len(productViews)]
			both := func(in [2]tensor) [2]tensor {
				weights := w.Cast(in[0].DType())
				return [2]tensor{in[0].Dot(weights, 1), view(in[1].MatMul(weights))}
			}
			want := both([2]tensor{x.Cast(tenon.F64), y.Cast(tenon.F64)})[1].Cast(tenon.F32)
			enginetest.GuardPages(t, true, func() {
				got, err := tenon.Compile(both).Call(t.Context(), [2]tensor{x, y})
				if err != nil {
					t.Fatal(err)
				}
				// The second is lazy, so its weights are packed in each run.
				for _, got := range []tensor{got[1], both([2]tensor{x, y})[1]} {
					if !tenontest.Within(t, got, want, tenontest.Tolerance{Abs: 0.05}) {
						t.Errorf("that is seed %d", seed)
					}
				}
			})
		}
	})
}
