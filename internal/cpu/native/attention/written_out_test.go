package attention_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

// A mark is put on a value within a formula.
type mark func(tenon.Tensor) tenon.Tensor

// stepwise evaluates what is marked, so that no rewrite can see the formula whole.
func stepwise(t *testing.T) mark {
	return func(x tenon.Tensor) tenon.Tensor {
		if err := tenon.Eval(t.Context(), x); err != nil {
			t.Fatal(err)
		}
		return x
	}
}

type attentionInput struct{ Q, K, V, Visible, Bias tenon.Tensor }

// awkwardAttention has a query that sees no key. If it is spoilt, its second batch
// entry has NaN and infinity in a query, a key and a value, the last two mostly masked.
func awkwardAttention(queries, keys int, spoilt bool) attentionInput {
	rng := tenon.NewRNG(1)
	normal := func(sizes ...int) (x tenon.Tensor) {
		x, rng = rng.Normal(tenon.NewShape(tenon.F32, sizes...), 0, 1)
		return x
	}
	at := func(x tenon.Tensor, position ...int) tenon.Tensor {
		found := tenon.Scalar(true)
		for axis, i := range position {
			shape := tenon.NewShape(tenon.I32, x.Shape().Sizes()...)
			found = found.And(tenon.Iota(shape, tenon.Axis(axis)).EqualScalar(float64(i)))
		}
		return found
	}
	in := attentionInput{
		Q: normal(2, 4, queries, 8), K: normal(2, 2, keys, 8), V: normal(2, 2, keys, 5),
		Bias: normal(2, 1, queries, keys),
	}
	in.Visible = normal(2, 1, queries, keys).GreaterScalar(0.3).And(at(in.Bias, 0, 0, 0).Not())
	if spoilt {
		in.Q = tenon.Where(at(in.Q, 1, 0, 0, 2), in.Q.Const(math.Inf(1)), in.Q)
		in.K = tenon.Where(at(in.K, 1, 1, 2), in.K.Const(math.NaN()), in.K)
		in.V = tenon.Where(at(in.V, 1, 0, 1, 3), in.V.Const(math.NaN()), in.V)
	}
	return in
}

var scoreSpellings = map[string]func(s tenon.Tensor, in attentionInput) tenon.Tensor{
	"added": func(s tenon.Tensor, in attentionInput) tenon.Tensor {
		return s.Add(tenon.Where(in.Visible, s.Const(0), s.Const(math.Inf(-1))))
	},
	"added, finite": func(s tenon.Tensor, in attentionInput) tenon.Tensor {
		return tenon.Where(in.Visible, s.Const(0), s.Const(-1e12)).Add(s.DivScalar(3))
	},
	"selected": func(s tenon.Tensor, in attentionInput) tenon.Tensor {
		return tenon.Where(in.Visible, s, s.Const(math.Inf(-1)))
	},
	"filled after a bias": func(s tenon.Tensor, in attentionInput) tenon.Tensor {
		return tenon.Where(in.Visible.Not(), s.Const(-2), s.Add(in.Bias))
	},
	"causal before a bias": func(s tenon.Tensor, in attentionInput) tenon.Tensor {
		shape := tenon.NewShape(tenon.I32, s.Size(-2), s.Size(-1))
		return tenon.Where(tenon.Iota(shape, 1).Less(tenon.Iota(shape, 0)), s, s.Const(-math.MaxFloat32)).Add(in.Bias)
	},
	"reshaped": func(s tenon.Tensor, in attentionInput) tenon.Tensor {
		return s.Add(in.Bias).Reshape(8, s.Size(-2), s.Size(-1))
	},
}

func TestWrittenOutAttentionKeepsItsMasking(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for name, score := range scoreSpellings {
			for _, guarded := range []bool{false, true} {
				formula := func(in attentionInput, mark mark) tenon.Tensor {
					k, v := in.K.RepeatEach(1, 2), in.V.RepeatEach(1, 2)
					products := in.Q.MulScalar(0.6).MatMul(k.SwapAxes(-1, -2).MulScalar(0.6))
					weights := mark(score(products, in).Softmax(-1))
					if guarded {
						weights = tenon.Where(weights.IsNaN(), weights.Const(0), weights)
					}
					return weights.Reshape(2, 4, in.Q.Size(2), tenon.Auto).MatMul(v)
				}
				t.Run(fmt.Sprint(name, ", guarded ", guarded), func(t *testing.T) {
					inputs := []attentionInput{
						awkwardAttention(1, 4, true), awkwardAttention(21, 101, false), awkwardAttention(21, 101, true),
					}
					for _, in := range inputs {
						if kinds := checkWrittenOut(t, formula, in); !slices.Contains(kinds, "attention") {
							t.Errorf("the kernels are %v", kinds)
						}
					}
				})
			}
		}
	})
}

// checkWrittenOut compares a compiled formula with its steps, and returns the kinds of its kernels.
func checkWrittenOut[In any](t *testing.T, formula func(In, mark) tenon.Tensor, in In) (kinds []string) {
	t.Helper()
	f := tenon.Compile(func(in In) tenon.Tensor { return formula(in, func(x tenon.Tensor) tenon.Tensor { return x }) })
	got, err := f.Call(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	tenontest.Within(t, got, formula(in, stepwise(t)), tenontest.Tolerance{Rel: 1e-5, Abs: 1e-5})
	explanation, _ := f.Explain(t.Context(), in) // which the call has traced
	for _, k := range explanation.Kernels {
		kinds = append(kinds, k.Kind)
	}
	return kinds
}
