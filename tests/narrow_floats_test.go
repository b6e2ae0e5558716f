package tenon_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestStdOfEqualValuesHasNoSlope(t *testing.T) {
	std := func(x tenon.Tensor) tenon.Tensor { return x.Std(tenon.VarOptions{Correction: 1}, 1).Sum() }
	// The mean of seven copies of some of these is not the number itself.
	for _, v := range []float64{0, 3, 0.1, 0.7, 1e30} {
		value, grad := tenon.Grad(std, tenon.Full(tenon.NewShape(tenon.F32, 1, 7), v))
		expectValues(t, value, 0)
		expectValues(t, grad, make([]float32, 7)...)
	}
	// As in PyTorch, a constant row leaves the others their gradients.
	_, grad := tenon.Grad(std, vector(2, 2, 2, 1, 2, 3).Reshape(2, 3))
	tenontest.Within(t, grad, vector(0, 0, 0, -0.5, 0, 0.5).Reshape(2, 3), tenontest.Tolerance{Abs: 1e-7})
}

// BF16 cannot count past 256 in steps of 1.
func TestGradientsOfNarrowFloatsAddInF32(t *testing.T) {
	const uses = 1000
	type tensor = tenon.Tensor
	for name, use := range map[string]func(x tensor) tensor{
		"Take":        func(x tensor) tensor { return x.Take(0, tenon.Zeros(tenon.I32, uses)) },
		"BroadcastTo": func(x tensor) tensor { return x.Slice(0, 0, 1).BroadcastTo(tenon.NewShape(tenon.BF16, uses)) },
		"Slice": func(x tensor) tensor {
			parts := make([]tensor, uses)
			for i := range parts {
				parts[i] = x.Slice(0, 0, 1)
			}
			return tenon.Concat(0, parts...)
		},
		"Scan": func(x tensor) tensor {
			step := func(carry, factor tensor) (_, _ tensor) { return carry, x.Slice(0, 0, 1).Mul(factor) }
			_, ys := tenon.Scan(step, tenon.Zeros(tenon.F32), tenon.Ones(tenon.BF16, uses), 0)
			return ys
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, grad := tenon.Grad(func(x tensor) tensor { return use(x).Sum() }, vector(1, 1).Cast(tenon.BF16))
			expectValues(t, grad.Cast(tenon.F32), uses, 0)
		})
	}
}

func TestAFewNarrowUpdatesStayInPlace(t *testing.T) {
	const rows, width, updates = 1 << 14, 64, 1000
	add := tenon.Compile(func(table tenon.Tensor) tenon.Tensor {
		return table.Scatter(0, tenon.Zeros(tenon.I32, updates), tenon.Ones(tenon.BF16, updates, width), tenon.Tensor.Add)
	})
	table := tenon.Zeros(tenon.BF16, rows, width)
	table, err := add.Call(t.Context(), tenon.Donate(table))
	mustSucceed(t, err)
	expectValues(t, table.Slice(0, 0, 2).Max(1).Cast(tenon.F32), updates, 0)

	// There is no room for a second table, let alone one of F32.
	tight := tenon.Compile(func(table tenon.Tensor) tenon.Tensor {
		return table.Scatter(0, tenon.FromSlice([]int32{1, 1}), tenon.Ones(tenon.BF16, 2, width), tenon.Tensor.Add)
	}, tenon.MemoryLimit(rows*width))
	table, err = tight.Call(t.Context(), tenon.Donate(table))
	mustSucceed(t, err)
	expectValues(t, table.Slice(0, 0, 3).Min(1).Cast(tenon.F32), updates, 2, 0)
}

func TestPrecisionI8KeepsEveryMagnitude(t *testing.T) {
	const depth = 64
	sizes := []float32{1e-20, 1e-7, 1e-5, 1, 1e7, 1e12}
	w := vector(sizes...).Reshape(1, len(sizes), 1).BroadcastTo(tenon.NewShape(tenon.F32, depth, len(sizes), depth))
	w = w.Reshape(depth, len(sizes)*depth)
	mustSucceed(t, tenon.Eval(t.Context(), w))
	product := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(w) }, tenon.Precision(tenon.I8))
	for _, rows := range []int{1, 32} { // which some processors multiply in different ways
		for _, activation := range []float64{1e-7, 1, 1e7} {
			y, err := product.Call(t.Context(), tenon.Full(tenon.NewShape(tenon.F32, rows, depth), activation))
			mustSucceed(t, err)
			got, err := tenon.Data[float32](y)
			mustSucceed(t, err)
			for i, v := range got {
				want := depth * activation * float64(sizes[i/depth%len(sizes)])
				if !(math.Abs(float64(v)/want-1) < 0.01) {
					t.Fatalf("%d rows of %g: got %g, want %g", rows, activation, v, want)
				}
			}
		}
	}
}
