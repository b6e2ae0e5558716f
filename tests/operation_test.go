package tenon_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
)

// runningSum adds up along the last axis, in its argument's memory, and also gives the count of elements.
var runningSum = tenon.NewOperation("RunningSum", func(c *tenon.Invocation) error {
	x, sizes := c.Args[0].Data.([]float32), c.Args[0].Sizes
	for i := range x {
		if i%sizes[len(sizes)-1] > 0 {
			x[i] += x[i-1]
		}
	}
	c.Results[0].Data = x
	c.Results[1].Data.([]int64)[0] = int64(len(x))
	return nil
})

func sumUp(x tenon.Tensor) (sums, count tenon.Tensor) {
	results := runningSum.Apply([]tenon.Tensor{x}, x.SymbolicShape(), tenon.NewShape(tenon.I64))
	return results[0], results[1].Cast(tenon.F32)
}

func sumsOf(x tenon.Tensor) tenon.Tensor {
	sums, _ := sumUp(x)
	return sums
}

func TestAnOperationRunsLazilyAndLeavesItsArgumentAlone(t *testing.T) {
	x := tenon.FromSlice([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	sums, count := sumUp(x)
	expectValues(t, sums, 1, 3, 6, 4, 9, 15)
	expectValues(t, count, 6)
	expectValues(t, x, 1, 2, 3, 4, 5, 6)
	expectValues(t, sumsOf(x.Permute(1, 0)).Neg(), -1, -5, -2, -7, -3, -9)
	expectValues(t, sumsOf(tenon.Full(tenon.NewShape(tenon.F32, 3), 2)), 2, 4, 6)
	_, count = sumUp(tenon.Zeros(tenon.F32, 0, 3))
	expectValues(t, count, 0)
}

func TestAnOperationRunsOnceForAllItsResults(t *testing.T) {
	var runs atomic.Int32
	op := tenon.NewOperation("Count", func(*tenon.Invocation) error { runs.Add(1); return nil })
	x := vector(1, 2)
	for _, result := range op.Apply([]tenon.Tensor{x}, x.Shape(), x.Shape()) {
		expectValues(t, result, 0, 0)
	}
	if runs.Load() != 1 {
		t.Errorf("it ran %d times", runs.Load())
	}
}

func TestAnOperationSeesOnlyRealSizes(t *testing.T) {
	viaScan := func(f func(tenon.Tensor) tenon.Tensor) func(tenon.Tensor) tenon.Tensor {
		return func(x tenon.Tensor) tenon.Tensor {
			step := func(carry, _ tenon.Tensor) (tenon.Tensor, struct{}) { return f(carry), struct{}{} }
			last, _ := tenon.Scan(step, x, vector(0), 0)
			return last
		}
	}
	withCount := func(x tenon.Tensor) tenon.Tensor {
		sums, count := sumUp(x)
		return sums.Add(count)
	}
	for name, f := range map[string]func(tenon.Tensor) tenon.Tensor{"plain": withCount, "loop": viaScan(withCount)} {
		traces := 0
		compiled := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { traces++; return f(x) })
		for _, sizes := range [][2]int{{3, 5}, {5, 6}, {6, 7}, {7, 5}, {9, 3}} {
			rows, columns := sizes[0], sizes[1]
			got, err := compiled.Call(t.Context(), tenon.Ones(tenon.F32, rows, columns))
			mustSucceed(t, err)
			var row []float32
			for i := range columns {
				row = append(row, float32(i+1+rows*columns))
			}
			expectValues(t, got, slices.Repeat(row, rows)...)
		}
		if engine.ServesManySizes() && traces != 2 {
			t.Errorf("%s: traced %d times", name, traces)
		}
	}
}

func TestAnOperationRunsForEachEntryOfABatch(t *testing.T) {
	withCount := tenon.Vmap(func(x tenon.Tensor) tenon.Tensor {
		sums, count := sumUp(x)
		return sums.Add(count)
	}, 0)
	compiled := tenon.Compile(withCount)
	for _, rows := range []int{3, 5, 6} {
		got, err := compiled.Call(t.Context(), tenon.Ones(tenon.F32, rows, 2))
		mustSucceed(t, err)
		expectValues(t, got, slices.Repeat([]float32{3, 4}, rows)...)
	}
}

func TestAnOperationTakesACustomGradient(t *testing.T) {
	loss := func(f func(tenon.Tensor) tenon.Tensor) func(tenon.Tensor) tenon.Tensor {
		return func(x tenon.Tensor) tenon.Tensor { return f(x).Mul(vector(1, 10, 100)).Sum() }
	}
	_, grad := tenon.Grad(loss(sumsOf), vector(1, 2, 3))
	expectError(t, grad.Err(), tenon.ErrValue, "RunningSum", "CustomGradient")

	withGradient := tenon.CustomGradient(sumsOf, func(_, _, g tenon.Tensor) tenon.Tensor {
		return sumsOf(g.Reverse(0)).Reverse(0)
	})
	value, grad := tenon.Grad(loss(withGradient), vector(1, 2, 3))
	expectValues(t, value, 631)
	expectValues(t, grad, 111, 110, 100)
}

func TestAnOperationsFailureHasItsLine(t *testing.T) {
	inParallel := func(c *tenon.Invocation) error { return c.Parallel(8, func(int) { panic(io.EOF) }) }
	for _, c := range []struct {
		run  func(*tenon.Invocation) error
		kind error
		part string
	}{
		{func(*tenon.Invocation) error { return io.EOF }, io.EOF, "EOF"},
		{func(*tenon.Invocation) error { panic("no good") }, tenon.ErrValue, "panic: no good"},
		{inParallel, io.EOF, "panic: EOF"},
		{func(c *tenon.Invocation) error { c.Results[0].Data = []float64{1, 2}; return nil }, tenon.ErrDType, "float64"},
		{func(c *tenon.Invocation) error { c.Results[0].Data = []float32{1}; return nil }, tenon.ErrShape, "1 elements"},
		{func(c *tenon.Invocation) error { c.Results = nil; return nil }, tenon.ErrShape, "0 results"},
	} {
		op, line := tenon.NewOperation("Mine", c.run), ""
		apply := func(x tenon.Tensor) tenon.Tensor {
			y, at := op.Apply([]tenon.Tensor{x}, x.Shape())[0], thisLine()
			line = at
			return y
		}
		err := tenon.Eval(t.Context(), apply(vector(1, 2)))
		expectError(t, err, c.kind, line, "Mine", c.part)
		_, err = tenon.Compile(apply).Call(t.Context(), vector(1, 2))
		expectError(t, err, c.kind, line, "Mine", c.part)
	}
}

func TestAnOperationStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	op := tenon.NewOperation("Wait", func(c *tenon.Invocation) error {
		cancel()
		<-c.Context.Done()
		return c.Context.Err()
	})
	x := vector(1)
	if err := tenon.Eval(ctx, op.Apply([]tenon.Tensor{x}, x.Shape())); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAnOperationRefusesWhatItCannotRun(t *testing.T) {
	x := vector(1)
	expectError(t, sumsOf(x.Cast(tenon.BF16)).Err(), tenon.ErrDType, "Cast")
	expectError(t, sumsOf(tenon.Tensor{}).Err(), tenon.ErrValue, "zero Tensor")
	expectError(t, runningSum.Apply(nil, x.Shape())[0].Err(), tenon.ErrValue, "argument")
	expectError(t, tenon.NewOperation("Nil", nil).Apply([]tenon.Tensor{x}, x.Shape())[0].Err(), tenon.ErrValue, "nil")
	err := tenon.Compile(sumsOf).WriteStableHLO(t.Context(), io.Discard, x)
	expectError(t, err, tenon.ErrBackend, "RunningSum", "Go function")
}
