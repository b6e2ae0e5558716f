package tenon_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/gctest"
)

// timesRun counts the calls of op that would run to evaluate trees.
func timesRun(t *testing.T, op string, trees ...any) (count int) {
	t.Helper()
	explanation, err := tenon.Explain(trees...)
	mustSucceed(t, err)
	for _, kernel := range explanation.Kernels {
		for _, fused := range kernel.Ops {
			if fused == op {
				count++
			}
		}
	}
	return count
}

func TestEvalSharesWorkAndKeepsResults(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		x := counting(unnamed.Of(2), unnamed.Of(2))
		product := x.MatMul(x)
		sum, negated := product.Sum(), product.Neg()
		if count := timesRun(t, "MatMul", sum, negated); count != 1 {
			t.Errorf("the product would run %d times", count)
		}
		mustSucceed(t, tenon.Eval(t.Context(), sum, negated, sum, tenon.Tensor{}, nil))
		if count := timesRun(t, "MatMul", sum, negated.Exp()); count != 0 {
			t.Errorf("the product would run %d times more", count)
		}
		expectValues(t, sum, 22)
		expectValues(t, negated, -2, -3, -6, -11)
	})
}

func TestExplainNamesOperationsAndLines(t *testing.T) {
	y, line := vector(1, 2).Exp(), thisLine()
	explanation, err := tenon.Explain(y)
	mustSucceed(t, err)
	if text := explanation.String(); !strings.Contains(text, "Exp  "+strings.TrimSuffix(line, ": ")) {
		t.Errorf("got %s", text)
	}
}

func TestEvaluatedTensorDropsItsInputs(t *testing.T) {
	var freed atomic.Bool
	y := watched(func() { freed.Store(true) }).Neg().Named(seq)
	mustSucceed(t, tenon.Eval(t.Context(), y))
	if !gctest.Until(freed.Load) {
		t.Error("the input is still held")
	}
	expectValues(t, y, -1, -2)
}

func TestDataIsACopy(t *testing.T) {
	source := []float32{1, 2}
	x := tenon.FromSlice(source)
	source[0] = 9
	values, _ := tenon.Data[float32](x)
	values[1] = 9
	bytes, _ := tenon.Bytes(x)
	clear(bytes)
	expectValues(t, x, 1, 2)
	expectValues(t, x.Cast(tenon.BF16), 1, 2)
}

func TestSharedNodesAreVisitedOnce(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		x := vector(1)
		for range 100 {
			x = x.Add(x)
		}
		expectValues(t, x, 1<<100)
	})
}

func TestLazyLoopDoesNotGrow(t *testing.T) {
	// The loops read only a summary, or only a view, of their state.
	for name, read := range map[string]func(tenon.Tensor) tenon.Tensor{
		"state":   func(x tenon.Tensor) tenon.Tensor { return x },
		"summary": func(x tenon.Tensor) tenon.Tensor { return x.Sum() },
		"view":    func(x tenon.Tensor) tenon.Tensor { return x.Reshape(1, 2) },
	} {
		x := vector(0, 0)
		for range 200 {
			x = x.AddScalar(1)
			mustSucceed(t, tenon.Eval(t.Context(), read(x)))
		}
		if count := timesRun(t, "AddScalar", x); count > 2 {
			t.Errorf("reading the %s left %d steps to redo", name, count)
		}
		var last tenon.Tensor
		before := liveBytes()
		for range 2000 {
			x = x.AddScalar(1)
			last = read(x)
			mustSucceed(t, tenon.Eval(t.Context(), last))
		}
		if grown := liveBytes() - before; grown > 100<<10 {
			t.Errorf("reading the %s kept %d bytes", name, grown)
		}
		expectValues(t, x, 2200, 2200)
	}
}

func TestGoroutinesShareLazyTensors(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		chain := []tenon.Tensor{vector(0)}
		for i := range 60 {
			chain = append(chain, chain[i].AddScalar(1).Reshape(1))
		}
		var group sync.WaitGroup
		for first := range 8 {
			group.Go(func() {
				for i := first; i < len(chain); i += 3 {
					expectValues(t, chain[i], float32(i))
					expectValues(t, chain[i].Neg(), -float32(i))
				}
			})
		}
		group.Wait()
	})
}

// endless takes seconds on the fastest processor.
func endless(x tenon.Tensor) tenon.Tensor {
	x = x.BroadcastTo(tenon.NewShape(tenon.F32, 1024, 1024))
	for range 1000 {
		x = x.MatMul(x)
	}
	return x
}

func TestEvalAndCallStopAtTheDeadline(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for name, start := range map[string]func(context.Context) error{
			"Eval": func(ctx context.Context) error { return tenon.Eval(ctx, endless(vector(0))) },
			"Call": func(ctx context.Context) error { _, err := tenon.Compile(endless).Call(ctx, vector(0)); return err },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			if err := start(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s gave %v", name, err)
			}
			cancel()
		}
	})
}
