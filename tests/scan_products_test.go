package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// A layer's weights are large enough for a Scan's gradient to leave theirs until after the loop.
const layerWidth = 67

type layerWeights struct{ X, W, V tenon.Tensor }

var recurrentSteps = map[string]func(p layerWeights, h, x tenon.Tensor) tenon.Tensor{
	"plain": func(p layerWeights, h, x tenon.Tensor) tenon.Tensor { return h.MatMul(p.W).Add(x).Tanh() },
	"on the left": func(p layerWeights, h, x tenon.Tensor) tenon.Tensor {
		return p.W.Dot(h, 1).Permute(1, 0).Add(x).Tanh()
	},
	"used twice, and elsewhere": func(p layerWeights, h, x tenon.Tensor) tenon.Tensor {
		return h.MatMul(p.W).Tanh().Dot(p.W, 1).Add(x.MatMul(p.V)).Add(p.W.Mean(0)).Tanh()
	},
	"with no gradient": func(p layerWeights, h, x tenon.Tensor) tenon.Tensor {
		return h.MatMul(p.W).Add(tenon.StopGradient(x.MatMul(p.V))).Tanh()
	},
}

func TestScanGradientsOfWeightsMatchAnUnrolledLoop(t *testing.T) {
	g := graphtest.New(1)
	small := func(sizes ...int) tenon.Tensor { return g.Dense(tenon.F64, -9, 10, sizes...).DivScalar(50) }
	w, v := small(layerWidth, layerWidth), small(layerWidth, layerWidth)
	for name, step := range recurrentSteps {
		scanned := func(p layerWeights) tenon.Tensor {
			_, ys := tenon.Scan(func(h, x tenon.Tensor) (tenon.Tensor, tenon.Tensor) {
				h = step(p, h, x)
				return h, h
			}, p.X.Mean(0), p.X, 0)
			return ys.Mul(ys).Sum()
		}
		unrolled := func(p layerWeights) tenon.Tensor {
			h, total := p.X.Mean(0), tenon.Scalar(0.0)
			for i := range p.X.Size(0) {
				h = step(p, h, p.X.Slice(0, i, i+1).Sum(0))
				total = total.Add(h.Mul(h).Sum())
			}
			return total
		}
		gradient := func(loss func(layerWeights) tenon.Tensor) func(layerWeights) layerWeights {
			return func(p layerWeights) layerWeights {
				_, grads := tenon.Grad(loss, p)
				return grads
			}
		}
		norm := func(loss func(layerWeights) tenon.Tensor) func(layerWeights) tenon.Tensor {
			return func(p layerWeights) tenon.Tensor {
				grads := gradient(loss)(p)
				return grads.W.Mul(grads.W).Sum()
			}
		}
		compare := func(got, want layerWeights) {
			t.Helper()
			for _, pair := range [][2]tenon.Tensor{{got.X, want.X}, {got.W, want.W}, {got.V, want.V}} {
				if !tenontest.Within(t, pair[0], pair[1], tenontest.Tolerance{Abs: 1e-9, Rel: 1e-9}) {
					t.Errorf("that is the step %q", name)
				}
			}
		}

		// The later calls share a trace, in which both the length and the batch vary.
		compiled := tenon.Compile(gradient(scanned))
		for _, sizes := range [][2]int{{2, 2}, {5, 3}, {3, 5}} {
			p := layerWeights{small(sizes[0], sizes[1], layerWidth), w, v}
			got, err := compiled.Call(t.Context(), p)
			if err != nil {
				t.Fatal(err)
			}
			compare(got, gradient(unrolled)(p))
		}
		p := layerWeights{small(3, 2, layerWidth), w, v}
		compare(gradient(norm(scanned))(p), gradient(norm(unrolled))(p))
	}
}
