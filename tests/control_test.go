package tenon_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func init() {
	packageFunctions["Cond"] = tenon.Cond[tenon.Tensor]
	packageFunctions["Scan"] = tenon.Scan[tenon.Tensor, tenon.Tensor, tenon.Tensor]
	// A test that is drawn at random might hold for ever.
	packageFunctions["While"] = func(test, step func(tenon.Tensor) tenon.Tensor, x tenon.Tensor) error {
		_, err := tenon.Explain(tenon.While(test, step, x))
		return err
	}
}

type counted struct{ Count, Value tenon.Tensor }

// repeat applies f so many times, in a While.
func repeat(times, x tenon.Tensor, f func(i, x tenon.Tensor) tenon.Tensor) tenon.Tensor {
	return tenon.While(
		func(s counted) tenon.Tensor { return s.Count.Less(times) },
		func(s counted) counted { return counted{s.Count.AddScalar(1), f(s.Count, s.Value)} },
		counted{tenon.Scalar(0), x},
	).Value
}

// bothWays checks f(x) evaluated lazily and compiled, on every back end.
func bothWays(t *testing.T, f func(tenon.Tensor) tenon.Tensor, x tenon.Tensor, check func(t *testing.T, y tenon.Tensor, err error)) {
	t.Helper()
	enginetest.EachBackend(t, func(t *testing.T) {
		y := f(x)
		check(t, y, tenon.Eval(t.Context(), y))
		y, err := tenon.Compile(f).Call(t.Context(), x)
		check(t, y, err)
	})
}

func giving(want ...float32) func(*testing.T, tenon.Tensor, error) {
	return func(t *testing.T, y tenon.Tensor, err error) {
		t.Helper()
		mustSucceed(t, err)
		expectValues(t, y, want...)
	}
}

func TestOnlyWhatIsReachedRuns(t *testing.T) {
	table := vector(10, 20, 30)
	lookUp := func(i tenon.Tensor) tenon.Tensor {
		return tenon.Cond(i.LessScalar(3), func() tenon.Tensor { return table.Take(0, i) }, func() tenon.Tensor { return table.Const(-1) })
	}
	bothWays(t, lookUp, tenon.Scalar(1), giving(20))
	bothWays(t, lookUp, tenon.Scalar(7), giving(-1))
	bothWays(t, func(times tenon.Tensor) tenon.Tensor {
		return repeat(times, table, func(_, x tenon.Tensor) tenon.Tensor {
			return x.Add(table.Take(0, tenon.Scalar(9))).Add(tenon.Scalar(1).Div(times).Cast(tenon.F32))
		})
	}, tenon.Scalar(0), giving(10, 20, 30))
}

func TestNestedControlSeesEveryEnclosingValue(t *testing.T) {
	// For i in 0, 1, 2 and each v in 1, 2, 3: add x*v if v > i, and else take away 1.
	bothWays(t, func(x tenon.Tensor) tenon.Tensor {
		return repeat(tenon.Scalar(3), tenon.Zeros(tenon.F32, 2), func(i, total tenon.Tensor) tenon.Tensor {
			total, _ = tenon.Scan(func(total, v tenon.Tensor) (tenon.Tensor, struct{}) {
				return tenon.Cond(v.Greater(i.Cast(tenon.F32)),
					func() tenon.Tensor { return total.Add(x.Mul(v)) },
					func() tenon.Tensor { return total.SubScalar(1) }), struct{}{}
			}, total, vector(1, 2, 3), 0)
			return total
		})
	}, vector(1, 10), giving(11, 137))
}

func TestCarriedTensorsMaySwap(t *testing.T) {
	for steps, want := range [][]float32{{1, 2}, {2, 1}, {1, 2}, {2, 1}} {
		bothWays(t, func(x tenon.Tensor) tenon.Tensor {
			pair, _ := tenon.Scan(func(p [2]tenon.Tensor, _ tenon.Tensor) ([2]tenon.Tensor, struct{}) {
				return [2]tenon.Tensor{p[1], p[0]}, struct{}{}
			}, [2]tenon.Tensor{x, x.MulScalar(2)}, tenon.Zeros(tenon.I32, steps), 0)
			return tenon.Concat(0, pair[:]...)
		}, vector(1), giving(want...))
	}
}

func TestAnIndexErrorInABodyNamesItsOwnLine(t *testing.T) {
	table, line := vector(1, 2, 3), ""
	// The two have one structure, and so share a lazy plan.
	for _, take := range []func(i tenon.Tensor) (tenon.Tensor, string){
		func(i tenon.Tensor) (tenon.Tensor, string) { return table.Take(0, i), thisLine() },
		func(i tenon.Tensor) (tenon.Tensor, string) { return table.Take(0, i), thisLine() },
	} {
		bothWays(t, func(times tenon.Tensor) tenon.Tensor {
			return repeat(times, table.Const(0), func(i, total tenon.Tensor) tenon.Tensor {
				return tenon.Cond(i.GreaterScalar(0), func() (v tenon.Tensor) {
					v, line = take(i)
					return total.Add(v)
				}, func() tenon.Tensor { return total })
			})
		}, tenon.Scalar(5), func(t *testing.T, _ tenon.Tensor, err error) {
			expectError(t, err, tenon.ErrIndex, line+"Take: index 3")
		})
	}
}

func TestAnEndlessWhileStopsWithItsContext(t *testing.T) {
	endless := func(x tenon.Tensor) tenon.Tensor {
		return tenon.While(func(tenon.Tensor) tenon.Tensor { return tenon.Scalar(true) }, tenon.Tensor.Neg, x)
	}
	compiled := tenon.Compile(endless)
	for _, run := range []func(ctx context.Context) error{
		func(ctx context.Context) error { return tenon.Eval(ctx, endless(vector(1))) },
		func(ctx context.Context) error { _, err := compiled.Call(ctx, vector(1)); return err },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := run(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
}

func TestALoopRunsOnceForAllItsResults(t *testing.T) {
	last, ys := tenon.Scan(func(c, x tenon.Tensor) (_, _ tenon.Tensor) { return c.Add(x), c }, vector(0), vector(1, 2, 3), 0)
	expectValues(t, last, 6)
	explanation, err := tenon.Explain(ys)
	if mustSucceed(t, err); len(explanation.Kernels) != 0 {
		t.Errorf("the second result takes %v", explanation)
	}
	expectValues(t, ys, 0, 1, 3)
}

func TestALoopReadsTheWeightsOfEachCall(t *testing.T) {
	power := tenon.Compile(func(w tenon.Tensor) tenon.Tensor {
		return repeat(tenon.Scalar(6), tenon.Ones(tenon.F32, 1, 2), func(_, x tenon.Tensor) tenon.Tensor { return x.MatMul(w) })
	})
	for scale, want := range map[float64]float32{1: 1, 2: 64, 3: 729} {
		y, err := power.Call(t.Context(), tenon.Eye(tenon.F32, 2).MulScalar(scale))
		giving(want, want)(t, y, err)
	}
}

func TestControlRefusesBodiesThatDoNotFit(t *testing.T) {
	x, yes := vector(1, 2), tenon.Scalar(true)
	constant := func(x tenon.Tensor) func() tenon.Tensor { return func() tenon.Tensor { return x } }
	expectError(t, tenon.Cond(x, constant(x), constant(x)).Err(), tenon.ErrDType, thisLine()+"Cond", "must be a Bool")
	expectError(t, tenon.Cond(x.Equal(x), constant(x), constant(x)).Err(), tenon.ErrShape, "rank 0")
	expectError(t, tenon.Cond(yes, constant(x), constant(x.Named(d))).Err(), tenon.ErrShape, "{2,f32}", "{d=2,f32}")
	expectError(t, tenon.Cond(yes, constant(x), constant(tenon.Tensor{})).Err(), tenon.ErrTree, "absent")
	expectError(t, tenon.Cond[[]counted](yes, nil, nil)[0].Value.Err(), tenon.ErrValue, "nil")
	grown := repeat(tenon.Scalar(1), x, func(_, x tenon.Tensor) tenon.Tensor { return x.Tile(0, 2) })
	expectError(t, grown.Err(), tenon.ErrShape, "While", "{2,f32} at Value", "{4,f32}")
	read := repeat(tenon.Scalar(1), x, func(i, x tenon.Tensor) tenon.Tensor {
		_, err := tenon.Item[int](i)
		expectError(t, err, tenon.ErrTraced)
		return x.MulScalar(float64(x.Size(d)))
	})
	expectError(t, read.Err(), tenon.ErrShape, "Size")
	_, ys := tenon.Scan(func(c struct{}, x []tenon.Tensor) (struct{}, tenon.Tensor) { return c, x[0] }, struct{}{}, []tenon.Tensor{x, vector(1)}, 0)
	expectError(t, ys.Err(), tenon.ErrShape, "{2,f32}", "{1,f32}")
}

func TestTheMemoryLimitCountsBodies(t *testing.T) {
	_, err := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		return repeat(tenon.Scalar(2), x, func(_, x tenon.Tensor) tenon.Tensor {
			return x.Expand(seq.Of(1 << 16)).CumSum(-1).Max(-1)
		})
	}, tenon.MemoryLimit(1<<16)).Call(t.Context(), vector(1))
	expectError(t, err, tenon.ErrMemory)
}
