package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
)

// repeaters each run a function twice over a vector of 8, and return the two results as rows.
var repeaters = map[string]func(t *testing.T, f func(tenon.Tensor) tenon.Tensor) (tenon.Tensor, error){
	"Compile": func(t *testing.T, f func(tenon.Tensor) tenon.Tensor) (tenon.Tensor, error) {
		compiled := tenon.Compile(f)
		first, err := compiled.Call(t.Context(), tenon.Zeros(tenon.F32, 8))
		second, _ := compiled.Call(t.Context(), tenon.Zeros(tenon.F32, 8))
		return tenon.Stack(0, first, second), err
	},
	"Vmap": func(_ *testing.T, f func(tenon.Tensor) tenon.Tensor) (tenon.Tensor, error) {
		rows := tenon.Vmap(f, 0)(tenon.Zeros(tenon.F32, 2, 8))
		return rows, rows.Err()
	},
	"Scan": func(_ *testing.T, f func(tenon.Tensor) tenon.Tensor) (tenon.Tensor, error) {
		step := func(c struct{}, x tenon.Tensor) (struct{}, tenon.Tensor) { return c, f(x) }
		_, rows := tenon.Scan(step, struct{}{}, tenon.Zeros(tenon.F32, 2, 8), 0)
		return rows, rows.Err()
	},
	"While": func(_ *testing.T, f func(tenon.Tensor) tenon.Tensor) (tenon.Tensor, error) {
		type state struct{ Steps, Before, Last tenon.Tensor }
		zeros := tenon.Zeros(tenon.F32, 8)
		last := tenon.While(func(s state) tenon.Tensor { return s.Steps.LessScalar(2) },
			func(s state) state { return state{s.Steps.AddScalar(1), s.Last, f(zeros)} },
			state{tenon.Scalar(0), zeros, zeros})
		return tenon.Stack(0, last.Before, last.Last), last.Last.Err()
	},
}

func TestAdvancingACapturedRNGIsAnError(t *testing.T) {
	for name, repeat := range repeaters {
		t.Run(name, func(t *testing.T) {
			rng := tenon.NewRNG(1)
			_, err := repeat(t, func(x tenon.Tensor) (noise tenon.Tensor) {
				noise, rng = rng.Normal(x.Shape(), 0, 1)
				return x.Add(noise)
			})
			expectError(t, err, tenon.ErrValue, "advances an RNG that it captured")

			rng = tenon.NewRNG(2)
			_, err = repeat(t, func(x tenon.Tensor) tenon.Tensor {
				pair := rng.Split(2)
				rng = pair[0]
				return tenon.Cond(x.Sum().EqualScalar(0), func() tenon.Tensor {
					noise, _ := pair[1].Uniform(x.Shape(), 0, 1)
					return noise
				}, func() tenon.Tensor { return x })
			})
			expectError(t, err, tenon.ErrValue, "advances an RNG that it captured")
		})
	}
}

func TestAFixedRNGGivesTheSameNumbersInEveryRun(t *testing.T) {
	rng := tenon.NewRNG(3)
	addNoise := func(x tenon.Tensor) tenon.Tensor {
		_, next := rng.Bits(tenon.NewShape(tenon.U32, 1))
		noise, _ := next.Uniform(x.Shape(), 0, 1)
		return x.Add(noise)
	}
	row, err := tenon.Data[float32](addNoise(tenon.Zeros(tenon.F32, 8)))
	mustSucceed(t, err)
	for name, repeat := range repeaters {
		t.Run(name, func(t *testing.T) {
			rows, err := repeat(t, addNoise)
			mustSucceed(t, err)
			expectValues(t, rows, append(row, row...)...)
		})
	}
}
