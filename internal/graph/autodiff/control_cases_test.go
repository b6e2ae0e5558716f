package autodiff_test

import (
	"context"
	"fmt"

	"github.com/tenon-ml/tenon"
)

func (c *catalogue) control() {
	for _, side := range []float64{-1, 1} {
		// The branch that is not taken would give NaN.
		c.two(fmt.Sprint("Cond", side), func(x, w tensor) tensor {
			return tenon.Cond(x.Sum().GreaterScalar(0), func() tensor { return x.Sqrt().Mul(w) }, func() tensor { return x.Neg().Log() })
		}, c.positive(3).MulScalar(side), c.any(3))
	}
	c.loops()

	c.two("Checkpoint", func(x, w tensor) tensor {
		layer := tenon.Checkpoint(func(x tensor) tensor { return x.MatMul(w).MulScalar(0.5).Tanh() })
		both := tenon.Checkpoint(func(x tensor) [3]tensor { return [3]tensor{layer(layer(x)), x.ArgMax(0), x} })(x)
		return both[0].Mul(both[2])
	}, c.any(2, 3), c.any(3, 3))
	c.two("CustomGradient", func(x, y tensor) tensor {
		scale := tenon.FromSlice([]float64{1, 2, 3})
		return tenon.CustomGradient(
			func(in tensors) tensor { return in[0].Mul(in[1]).Mul(scale).Exp() },
			func(in tensors, out, g tensor) tensors {
				g = g.Mul(out).Mul(scale)
				return tensors{g.Mul(in[1]), g.Mul(in[0])}
			})(tensors{x, y})
	}, c.between(-1, 1, 3), c.between(-1, 1, 3))

	sine := tenon.Compile(tensor.Sin)
	c.two("Call", func(x, captured tensor) tensor {
		y, _ := sine.Call(context.Background(), x)
		z, _ := tenon.Compile(captured.Mul).Call(context.Background(), tenon.Ones(tenon.F64, 3))
		return y.Mul(z) // a failed call gives the zero Tensor, and so an error here
	}, c.any(3), c.any(3))
	c.two("Vmap", func(x, w tensor) tensor {
		return tenon.Vmap(func(rows tensor) tensor { return tenon.Vmap(w.MatMul, 0)(rows).Sin() }, 1)(x)
	}, c.any(2, 3, 4), c.any(2, 4))
}

func (c *catalogue) loops() {
	type state struct{ Hidden, Delayed, Count tensor }
	for _, length := range []int{0, 1, 4} {
		c.many(fmt.Sprint("Scan", length), func(in tensors) tensor {
			// Delayed gets its derivative only from the second step on.
			last, ys := tenon.Scan(func(s state, x tensor) (state, tensor) {
				hidden := in[2].MatMul(s.Hidden).Add(x).Tanh()
				return state{hidden, s.Hidden, s.Count.AddScalar(1)}, hidden.Mul(s.Delayed).Add(in[2].Take(0, s.Count.ModScalar(3)))
			}, state{in[0], tenon.Ones(tenon.F64, 3), tenon.Scalar(0)}, in[1], 0)
			return tenon.Concat(0, ys, last.Delayed.Unsqueeze(0))
		}, c.any(3), c.any(length, 3), c.between(-1, 1, 3, 3))
	}
	c.one("Scan in Scan", func(x tensor) tensor {
		last, _ := tenon.Scan(func(outer, row tensor) (tensor, struct{}) {
			inner, _ := tenon.Scan(func(carry, v tensor) (tensor, tensor) { return carry.Mul(v).Add(outer).Sin(), v }, outer, row, 0)
			return inner, struct{}{}
		}, x.Const(1), x, 1)
		return last
	}, c.any(2, 3))

	loop := func(test func(state) tensor) func(tensors) tensor {
		return func(in tensors) tensor {
			return tenon.While(test, func(s state) state {
				return state{s.Hidden.Mul(in[1]), s.Hidden.Add(s.Delayed), s.Count.AddScalar(1)}
			}, state{in[0], tenon.Ones(tenon.F64, 2), tenon.Scalar(0)}).Delayed
		}
	}
	counted, grown := func(s state) tensor { return s.Count.LessScalar(3) }, func(s state) tensor { return s.Hidden.Sum().LessScalar(9) }
	c.examples = append(c.examples,
		example{"While counted", loop(counted), tensors{c.any(2), c.any(2)}, true},
		example{"While grown", loop(grown), tensors{c.positive(2), c.between(1.2, 1.3, 2)}, true})
}
