package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// A loop is a function of its inputs, of which the first has a gradient.
type loop func(x []tenon.Tensor) tenon.Tensor

// loopWorkloads has each loop and its gradient at some number of steps, and at ten times as many.
func loopWorkloads() (all []workload) {
	add := func(name string, steps int, inputs func(steps int) []filler) {
		for _, program := range []string{name, name + "-grad"} {
			for _, count := range []int{steps, 10 * steps} {
				w := workload{name: fmt.Sprint(program, "-", count), program: program, inputs: inputs(count)}
				w.apart = program == "loop-fill-grad" // JAX's is quadratic, and that ratio would swamp the mean
				all = append(all, w)
			}
		}
	}
	add("loop-fill", 200, func(steps int) []filler { return []filler{normal(steps, 1024)} })
	add("loop-take", 2000, func(steps int) []filler { return []filler{normal(steps, 64), rowsOf(steps)} })
	add("loop-scalar", 10_000, func(steps int) []filler { return []filler{normal(steps)} })
	return all
}

func valueOf(f loop) loader {
	return compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return f(x) })
}

// gradientOf differentiates the sum of the squares of a loop's result.
func gradientOf(f loop) loader {
	return compiled(func(x, _ []tenon.Tensor) tenon.Tensor {
		_, gradient := tenon.Grad(func(first tenon.Tensor) tenon.Tensor {
			y := f(append([]tenon.Tensor{first}, x[1:]...))
			return y.Mul(y).Sum()
		}, x[0])
		return gradient
	})
}

// rowsOf picks so many rows of a table that has as many.
func rowsOf(count int) filler {
	return func(random *rand.Rand) wire.Array {
		rows := make([]int64, count)
		for i := range rows {
			rows[i] = random.Int64N(int64(count))
		}
		return wire.Array{Sizes: []int{count}, Ints: rows}
	}
}

// fillRows writes a buffer one row at a time.
func fillRows(x []tenon.Tensor) tenon.Tensor {
	numbers := tenon.Arange(tenon.I32, 0, float64(x[0].Size(0)), 1)
	filled, _ := tenon.Scan(func(buffer tenon.Tensor, at [2]tenon.Tensor) (tenon.Tensor, struct{}) {
		row := at[1].MulScalar(2).Unsqueeze(0)
		return buffer.DynamicUpdate(row, tenon.Axis(0).At(at[0])), struct{}{}
	}, tenon.Full(x[0].Shape(), 0), [2]tenon.Tensor{numbers, x[0]}, 0)
	return filled
}

// takeRows keeps a moving average of the rows that it looks up in a table, and returns each.
func takeRows(x []tenon.Tensor) tenon.Tensor {
	_, averages := tenon.Scan(func(average, row tenon.Tensor) (_, _ tenon.Tensor) {
		average = average.MulScalar(0.5).Add(x[0].Take(0, row))
		return average, average
	}, tenon.Zeros(tenon.F32, x[0].Size(1)), x[1], 0)
	return averages
}

// recur is a recurrent network with one unit.
func recur(x []tenon.Tensor) tenon.Tensor {
	_, states := tenon.Scan(func(state, input tenon.Tensor) (_, _ tenon.Tensor) {
		state = state.MulScalar(0.9).Add(input).Tanh()
		return state, state
	}, x[0].Const(0), x[0], 0)
	return states
}
