package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

func decayedBy(rate tenon.Tensor) tenon.Combine {
	return func(old, update tenon.Tensor) tenon.Tensor { return old.Mul(rate).Add(update) }
}

// plusProduct is associative for any weight.
func plusProduct(weight tenon.Tensor) tenon.Combine {
	return func(a, b tenon.Tensor) tenon.Tensor { return a.Add(b).Add(a.Mul(b).Mul(weight.Sum())) }
}

func TestACombineUsesOtherTensors(t *testing.T) {
	at, updates := tenon.FromSlice([]int{2, 0, 2, 2}), vector(3, 4, 5, 6)
	all := func(ten tenon.Tensor) []tenon.Tensor {
		c, rows := decayedBy(ten), tenon.Stack(1, updates, updates.Neg())
		return []tenon.Tensor{
			vector(1, 1, 1).Put(0, at, updates, c),
			vector(1, 1, 1).PutFresh(0, at, updates, c),
			tenon.Ones(tenon.F32, 3, 2).Put(0, at, rows, c),
			tenon.Ones(tenon.F32, 2, 3).Put(1, at, rows.Permute(), c),
			tenon.Ones(tenon.F32, 2, 2).PutAlong(1, tenon.FromSlice([]int{1, 1, 1, 0}, 2, 2), updates.Reshape(2, 2), c),
			vector(1, 1, 1).ScatterSlices([]tenon.Axis{0}, tenon.FromSlice([]int{1, 0}, 2, 1), updates.Reshape(2, 2), c),
			vector(1, 2).Put(0, at.Slice(0, 0, 0), vector(), c),
			vector(1, 2, 3).Reduce(plusProduct(ten)),
			vector(1, 2, 3).ReduceWindow([]int{2}, plusProduct(ten), tenon.PoolOptions{Stride: []int{1}}),
			vector(1, 2).Cast(tenon.BF16).Reduce(plusProduct(ten.Cast(tenon.BF16))).Cast(tenon.F32),
			vector(1).Cast(tenon.F16).Put(0, tenon.Scalar(0), vector(2).Sum().Cast(tenon.F16), decayedBy(ten.Cast(tenon.F16))).Cast(tenon.F32),
		}
	}
	want := [][]float32{
		{14, 1, 1356}, {4, 1, 356}, {14, 6, 1, 1, 1356, 644}, {14, 1, 1356, 6, 1, 644}, {1, 134, 16, 15},
		{15, 136, 14}, {1, 2}, {716}, {23, 65}, {23}, {12},
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		compiled, err := tenon.Compile(all).Call(t.Context(), tenon.Scalar[float32](10))
		mustSucceed(t, err)
		for i, lazy := range all(vector(4, 6).Sum()) {
			expectValues(t, lazy, want[i]...)
			expectValues(t, compiled[i], want[i]...)
		}
	})
}

func TestGradientsReachWhatACombineCaptures(t *testing.T) {
	at := tenon.FromSlice([]int{2, 0, 2, 2})
	f := func(in [3]tenon.Tensor) []tenon.Tensor {
		return []tenon.Tensor{in[0].Put(0, at, in[1], decayedBy(in[2])), in[1].Reduce(plusProduct(in[2]), 0)}
	}
	ramp := func(rows int) tenon.Tensor { return tenon.Linspace(tenon.F64, -1, 2, 2*rows).Reshape(rows, 2) }
	tenontest.Gradient(t, f, [3]tenon.Tensor{ramp(3), ramp(4), tenon.Scalar(0.7)}, tenontest.GradientOptions{})

	// The sum is r + 4 + 1 + r³ + 3r² + 5r + 6.
	total := func(r tenon.Tensor) tenon.Tensor {
		return vector(1, 1, 1).Put(0, at, vector(3, 4, 5, 6), decayedBy(r)).Sum()
	}
	slope := func(r tenon.Tensor) tenon.Tensor { _, g := tenon.Grad(total, r); return g }
	expectValues(t, slope(tenon.Scalar[float32](2)), 30)
	expectValues(t, tenon.Vmap(slope, 0)(vector(0, 1)), 6, 15)
	_, curvature := tenon.Grad(slope, tenon.Scalar[float32](2))
	expectValues(t, curvature, 18)
}

func TestACombineThatCapturesAtSizesThatVary(t *testing.T) {
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		at := tenon.Full(x.SymbolicShape().WithDType(tenon.I64), 1)
		return x.Put(0, at, x, decayedBy(x.Max())).Sum()
	})
	for n := 2; n < 6; n++ {
		got, err := f.Call(t.Context(), tenon.Ones(tenon.F32, n))
		mustSucceed(t, err)
		expectValues(t, got, float32(2*n))
	}
}

func TestACapturedTensorScattersAsTheNumberDoes(t *testing.T) {
	rng := tenon.NewRNG(5)
	draw := func(dt tenon.DType, limit float64, sizes ...int) (x tenon.Tensor) {
		x, rng = rng.Uniform(tenon.NewShape(dt, sizes...), -limit, limit)
		return x
	}
	number := func(old, update tenon.Tensor) tenon.Tensor { return old.MulScalar(3).Add(update) }
	captured, x := decayedBy(tenon.FromSlice([]int32{1, 2}).Sum()), draw(tenon.I32, 9, 3, 4, 5)
	at, coords, updates := draw(tenon.I64, 2, 3, 4, 5), draw(tenon.I64, 2, 3, 7, 1), draw(tenon.I32, 9, 3, 7, 5)
	for _, scatter := range []func(tenon.Combine) tenon.Tensor{
		func(c tenon.Combine) tenon.Tensor { return x.PutAlong(2, at, x, c) },
		func(c tenon.Combine) tenon.Tensor { return x.PutAlongFresh(0, at, x, c) },
		func(c tenon.Combine) tenon.Tensor { return x.Put(1, coords.Index(0, 0).Flatten(), updates, c) },
		func(c tenon.Combine) tenon.Tensor { return x.ScatterND(1, coords, updates, c) },
		func(c tenon.Combine) tenon.Tensor { return x.ScatterND(0, coords.Index(0, 0).Slice(1, 0, 0), x, c) },
	} {
		tenontest.Equal(t, scatter(captured), scatter(number))
	}
}

func TestACombineStaysElementwise(t *testing.T) {
	table := vector(1, 2)
	mixes := func(a, b tenon.Tensor) tenon.Tensor { return a.Mul(table).Sum().Add(b) }
	expectError(t, table.Reduce(mixes).Err(), tenon.ErrValue, "must be elementwise")
	expectError(t, table.Reduce(decayedBy(table)).Err(), tenon.ErrValue, "must be elementwise")
	outside := table.Put(0, tenon.Scalar(2), table.Sum(), decayedBy(table.Sum()))
	expectError(t, tenon.Eval(t.Context(), outside), tenon.ErrIndex, "Put")
}
