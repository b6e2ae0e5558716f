package tenon_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestEdgeOfStateFedBack(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		push := tenon.Compile(func(in [2]tenon.Tensor) tenon.Tensor {
			return tenon.Concat(0, in[0].Slice(0, 1, in[0].Size(0)), in[1])
		})
		for _, length := range []int{3, 200_003} { // the second splits across workers
			values := make([]float32, length+4)
			for i := range values {
				values[i] = float32(i)
			}
			state := tenon.FromSlice(values[:length])
			for _, next := range values[length:] {
				old := state
				state = mustCall(t, push, [2]tenon.Tensor{old, vector(next)})
				tenon.Release(old)
			}
			tenontest.Equal(t, state, tenon.FromSlice(values[4:]))
		}
	})
}

func TestEdgeOfDeepChain(t *testing.T) {
	steps := 200_000
	if testing.Short() {
		steps = 2000
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		x := vector(0)
		for range steps {
			x = x.AddScalar(1)
		}
		expectValues(t, x, float32(steps))
	})
}

func TestEdgeOfForwardOnlyLoop(t *testing.T) {
	if testing.Short() {
		t.Skip("takes thousands of products")
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		const size = 256
		weights, x := tenon.Eye(tenon.F32, size), tenon.Ones(tenon.F32, size)
		mustSucceed(t, tenon.Eval(t.Context(), weights, x))
		before := liveBytes()
		for range 5000 {
			x = x.MatMul(weights)
			mustSucceed(t, tenon.Eval(t.Context(), x))
		}
		// Keeping every result would take 5 MB.
		if grown := liveBytes() - before; grown > 1<<20 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
		expectValues(t, x, slices.Repeat([]float32{1}, size)...)
	})
}

func TestEdgeOfChangingShapesAndOffsets(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		x := counting(tenon.Unnamed.Of(22))
		sum := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Sum() })
		window, traces := compileCounting(func(start tenon.Tensor) tenon.Tensor { return x.DynamicSlice(tenon.Axis(0).At(start), 2) })
		for n := 1; n <= 20; n++ {
			expectValues(t, mustCall(t, sum, x.Slice(0, 0, n)), float32(n*(n-1)/2))
			expectValues(t, mustCall(t, window, tenon.Scalar(n)), float32(n), float32(n+1))
			expectValues(t, x.Slice(0, n, n+2), float32(n), float32(n+1))
		}
		if traces.Load() != 1 {
			t.Errorf("20 offsets took %d traces", traces.Load())
		}
	})
}

func TestEdgeOfHugeCounts(t *testing.T) {
	if math.MaxInt == math.MaxInt32 {
		t.Skip("an int cannot count the elements")
	}
	row := 1 << 30
	expectError(t, tenon.Zeros(tenon.U8, 4*row, 4*row).Err(), tenon.ErrShape)
	wide := func(one tenon.Tensor) tenon.Tensor { return one.BroadcastTo(tenon.NewShape(tenon.U8, 3, row)) }
	if got := wide(listOf[uint8](1)).Flatten().Size(0); got != 3*row {
		t.Errorf("the size is %d, want %d", got, 3*row)
	}
	total := func(one tenon.Tensor) tenon.Tensor { return wide(one).Flatten().Cast(tenon.I64).Sum() }
	corner := func(one tenon.Tensor) tenon.Tensor { return wide(one).Index(0, 2).Index(0, -1) }
	enginetest.EachBackend(t, func(t *testing.T) {
		limit := tenon.MemoryLimit(1 << 20)
		tenontest.Equal(t, mustCall(t, tenon.Compile(total, limit), listOf[uint8](1)), tenon.Scalar(3*row))
		tenontest.Equal(t, mustCall(t, tenon.Compile(corner, limit), listOf[uint8](7)), tenon.Scalar[uint8](7))
	})
}
