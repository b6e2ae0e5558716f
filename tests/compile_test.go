package tenon_test

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func mustCall[In, Out any](t testing.TB, f *tenon.Func[In, Out], in In) Out {
	t.Helper()
	out, err := f.Call(t.Context(), in)
	mustSucceed(t, err)
	return out
}

// compileCounting also returns how many times f has been traced.
func compileCounting[In, Out any](f func(In) Out) (*tenon.Func[In, Out], *atomic.Int32) {
	traces := new(atomic.Int32)
	return tenon.Compile(func(in In) Out { traces.Add(1); return f(in) }), traces
}

func TestCompileTracesOncePerKey(t *testing.T) {
	type input struct {
		X, Y   tenon.Tensor
		Static any
	}
	inputs := func(v float32) []input {
		x, one, two := vector(v, v), 1, 2
		return []input{
			{X: x}, {Y: x}, {X: x, Y: x}, {}, {X: vector(v)}, {X: x.Reshape(1, 2)}, {X: x.Cast(tenon.F64)},
			{X: x.Named(seq)}, {X: x.Named(key)}, {X: tenon.Full(x.Shape().Sharded(0), 1)},
			{Static: 1}, {Static: uint(1)}, {Static: "1"}, {Static: &one}, {Static: &two}, {Static: x},
			{Static: 0.0}, {Static: math.Copysign(0, -1)}, {Static: math.NaN()}, {Static: x.Shape()},
			{Static: []tenon.Tensor{x}}, {Static: map[int]tenon.Tensor{0: x}}, {Static: map[int]tenon.Tensor{1: x}},
		}
	}
	f, traces := compileCounting(func(in input) input { return in })
	for v := range 3 {
		for _, in := range inputs(float32(v)) {
			if out := mustCall(t, f, in); out.X.Shape() != in.X.Shape() || out.Y.Shape() != in.Y.Shape() {
				t.Errorf("%+v became %+v", in, out)
			}
		}
	}
	if got, want := int(traces.Load()), len(inputs(0)); got != want {
		t.Errorf("traced %d times, want %d", got, want)
	}
}

func TestCompileKeepsOnlyRecentTraces(t *testing.T) {
	f, traces := compileCounting(func(x tenon.Tensor) tenon.Tensor { return tenon.Full(x.Shape(), 1) })
	const shapes = 1000
	for size := range shapes {
		mustCall(t, f, tenon.Zeros(tenon.F32, size))
		mustCall(t, f, tenon.Scalar[float32](1))
	}
	if traces.Load() != shapes+1 {
		t.Errorf("traced %d times: the shape in constant use was dropped", traces.Load())
	}
	if mustCall(t, f, tenon.Zeros(tenon.F32, 0)); traces.Load() != shapes+2 {
		t.Error("the oldest shape was kept")
	}
}

func TestConstantsAreComputedOnceForAllShapes(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		const size = 512
		raw := tenon.Wrap(make([]float32, size*size), size, size)
		f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(raw.Exp()).Max() })
		expectValues(t, mustCall(t, f, tenon.Ones(tenon.F32, 2, size)), size)
		allocated := bytesAllocatedBy(func() {
			for rows := 3; rows < 7; rows++ {
				expectValues(t, mustCall(t, f, tenon.Ones(tenon.F32, rows, size)), size)
			}
		})
		if weights := uint64(raw.Shape().Bytes()); allocated > 3*weights {
			t.Errorf("four new shapes took %d bytes, with weights of %d", allocated, weights)
		}
	})
}

func TestResultsNeverChange(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		// Large enough for released memory to be reused.
		filled := func(v float64) tenon.Tensor { return tenon.Full(tenon.NewShape(tenon.F32, 1024), v) }
		constant := filled(7)
		mustSucceed(t, tenon.Eval(t.Context(), constant))
		f := tenon.Compile(func(x tenon.Tensor) []tenon.Tensor {
			y := x.Neg()
			return []tenon.Tensor{x, x.Reshape(2, 512), constant, constant.Neg(), x.Const(3), y, y}
		})
		x := filled(1)
		first := mustCall(t, f, x)
		tenon.Release(x, first[6])
		tenon.Release(mustCall(t, f, filled(2)), constant)
		mustSucceed(t, tenon.Eval(t.Context(), filled(8), filled(9)))
		second := mustCall(t, f, filled(4))
		for i, want := range [][2]float32{{1, 4}, {1, 4}, {7, 7}, {-7, -7}, {3, 3}, {-1, -4}} {
			expectValues(t, first[i].Mean(), want[0])
			expectValues(t, second[i].Mean(), want[1])
		}
	})
}

func TestCallFromManyGoroutines(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		weights := tenon.Ones(tenon.F32, 64, 64)
		f, traces := compileCounting(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(weights).Mean() })
		var group sync.WaitGroup
		for id := range 16 {
			group.Go(func() {
				for i := range 20 {
					y, err := f.Call(t.Context(), tenon.Full(tenon.NewShape(tenon.F32, 1<<(i%4), 64), float64(id)))
					if err != nil {
						t.Error(err)
					}
					expectValues(t, y, float32(64*id))
					tenon.Release(y)
				}
			})
		}
		if group.Wait(); traces.Load() > 4 {
			t.Errorf("traced 4 shapes %d times", traces.Load())
		}
	})
}

func TestSlowTraceHoldsUpOnlyItsOwnShape(t *testing.T) {
	started, finish := make(chan struct{}), make(chan struct{})
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		if x.Rank() == 0 {
			close(started)
			<-finish
		}
		return x.Neg()
	})
	var group sync.WaitGroup
	group.Go(func() {
		y, _ := f.Call(t.Context(), tenon.Scalar[float32](1))
		expectValues(t, y, -1)
	})
	<-started
	expectValues(t, mustCall(t, f, vector(2)), -2)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := f.Call(ctx, tenon.Scalar[float32](3)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(finish)
	group.Wait()
}

func TestCallSurvivesCancellationAndPanics(t *testing.T) {
	broken := true
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		if broken {
			panic("the user's own")
		}
		return x.Neg()
	})
	func() {
		defer func() {
			if r := recover(); r != "the user's own" {
				t.Errorf("the panic was %v", r)
			}
		}()
		mustCall(t, f, vector(1))
	}()
	broken = false
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for range 2 {
		if _, err := f.Call(cancelled, vector(1)); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		expectValues(t, mustCall(t, f, vector(1)), -1)
	}
}

func TestTracedTensorHasNoValues(t *testing.T) {
	var escaped tenon.Tensor
	mustCall(t, tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		escaped = x.Neg()
		expectError(t, tenon.DataInto([]float32{0}, escaped), tenon.ErrTraced, thisLine())
		expectError(t, tenon.Eval(t.Context(), x), tenon.ErrTraced, thisLine())
		expectValues(t, vector(2).Neg(), -2)
		tenon.Release(x)
		return x
	}), vector(1))

	expectError(t, tenon.Eval(t.Context(), escaped), tenon.ErrTraced)
	_, err := tenon.Compile(tenon.Tensor.Neg).Call(t.Context(), escaped)
	expectError(t, err, tenon.ErrTraced)
	_, err = tenon.Compile(escaped.Add).Call(t.Context(), vector(1))
	expectError(t, err, tenon.ErrTraced)
}

func TestNestedCompile(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		negate := tenon.Compile(tenon.Tensor.Neg)
		outer := tenon.Compile(func(x tenon.Tensor) []tenon.Tensor {
			return []tenon.Tensor{
				mustCall(t, negate, x),
				mustCall(t, negate, vector(10)).Add(x),
				mustCall(t, tenon.Compile(x.Sub), vector(100)), // x and the inner input are both number 0
			}
		})
		for _, v := range []float32{1, 2} {
			expectValues(t, tenon.Concat(0, mustCall(t, outer, vector(v))...), -v, v-10, v-100)
		}
	})
}

func TestCompiledFunctionMayCallItself(t *testing.T) {
	var factorial *tenon.Func[int, tenon.Tensor]
	factorial = tenon.Compile(func(n int) tenon.Tensor {
		if n == 0 {
			return vector(1)
		}
		return mustCall(t, factorial, n-1).MulScalar(float64(n))
	})
	expectValues(t, mustCall(t, factorial, 5), 120)
}

func TestCompileRefusesBadArguments(t *testing.T) {
	for cause, f := range map[string]*tenon.Func[tenon.Tensor, tenon.Tensor]{
		"not made by Compile": {},
		"Func was not":        nil,
		"function is nil":     tenon.Compile[tenon.Tensor, tenon.Tensor](nil),
		"threads":             tenon.Compile(tenon.Tensor.Neg, tenon.Option{}, tenon.Threads(0)),
		"memory limit":        tenon.Compile(tenon.Tensor.Neg, tenon.MemoryLimit(-1)),
	} {
		_, err := f.Call(t.Context(), vector(1))
		expectError(t, err, tenon.ErrValue, cause)
		_, err = f.Explain(t.Context(), vector(1))
		expectError(t, err, tenon.ErrValue, cause)
	}
}
