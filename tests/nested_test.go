package tenon_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
)

func call[In, Out any](t *testing.T, f *tenon.Func[In, Out], in In) Out {
	t.Helper()
	out, err := f.Call(t.Context(), in)
	mustSucceed(t, err)
	return out
}

func TestANestedCallKeepsItsPrecision(t *testing.T) {
	type tensor = tenon.Tensor
	const size = 64
	grid := tenon.Iota(tenon.NewShape(tenon.F32, size*size), 0).Reshape(size, size)
	plain, x := grid.Sin(), grid.MulScalar(0.37).Cos()
	blocks := plain.Quantize(tenon.Q8_0, 0)
	mustSucceed(t, tenon.Eval(t.Context(), plain, blocks, x))

	for name, w := range map[string]tensor{"plain": plain, "quantised": blocks} {
		product := func(x tensor) tensor { return x.MatMul(w) }
		inLoop := func(x tensor) tensor {
			_, rows := tenon.Scan(func(c struct{}, row tensor) (struct{}, tensor) { return c, product(row) },
				struct{}{}, x.Reshape(2, size/2, size), 0)
			return rows.Reshape(size, size)
		}
		exact := func(x tensor) tensor { return x.Cast(tenon.F64).MatMul(w.Cast(tenon.F64)).Cast(tenon.F32) }
		gradient := func(f func(tensor) tensor) func(tensor) tensor {
			return func(x tensor) tensor {
				_, g := tenon.Grad(func(x tensor) tensor { return f(x).Sin().Sum() }, x)
				return g
			}
		}
		rowByRow := func(f func(tensor) tensor) func(tensor) tensor {
			return func(x tensor) tensor { return tenon.Vmap(f, 0)(x.Reshape(size, 1, size)).Reshape(size, size) }
		}
		nested := func(f func(tensor) tensor) func(tensor) tensor {
			inner := tenon.Compile(f, tenon.Precision(tenon.F32))
			return func(x tensor) tensor { return call(t, inner, x) }
		}
		for form, pair := range map[string][2]func(tensor) tensor{
			"product":    {nested(product), exact},
			"loop":       {nested(inLoop), exact},
			"vmap":       {rowByRow(nested(product)), exact},
			"gradient":   {gradient(nested(product)), gradient(exact)},
			"checkpoint": {gradient(nested(tenon.Checkpoint(product))), gradient(exact)},
		} {
			got := call(t, tenon.Compile(pair[0], tenon.Precision(tenon.I8)), x)
			worst, err := tenon.Item[float64](got.Sub(pair[1](x)).Abs().Max())
			if err != nil || worst > 2e-4 || math.IsNaN(worst) {
				t.Errorf("%s weights, %s: off by %g (error %v)", name, form, worst, err)
			}
		}
	}
}

func TestAnEarlierCallDoesNotHideACapturedVariable(t *testing.T) {
	w, x := vector(3), vector(2)
	model := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Mul(w) })
	gradient := func(at tenon.Tensor) tenon.Tensor {
		_, g := tenon.Grad(func(p tenon.Tensor) tenon.Tensor {
			w = p
			return call(t, model, x).Add(p).Sum()
		}, at)
		return g
	}
	expectValues(t, call(t, model, x), 6)
	expectValues(t, gradient(vector(5)), 3)
	expectValues(t, call(t, tenon.Compile(gradient), vector(7)), 3)

	doubled := tenon.Vmap(func(p tenon.Tensor) tenon.Tensor {
		w = p
		return call(t, model, x)
	}, 0)
	expectValues(t, doubled(vector(1, 4).Reshape(2, 1)), 2, 8)
}
