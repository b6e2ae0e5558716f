package tenon_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
)

func init() {
	packageFunctions["DefaultDevice"], packageFunctions["OnDevice"] = tenon.DefaultDevice, tenon.OnDevice
	packageFunctions["NewStream"] = func(ctx context.Context, tree any, options ...tenon.Option) error {
		s := tenon.NewStream(append(options, tenon.MemoryLimit(1<<20))...)
		s.Eval(ctx, tree)
		return s.Wait(context.Background())
	}
}

func isEvaluated(t *testing.T, x tenon.Tensor) bool {
	t.Helper()
	explanation, err := tenon.Explain(x)
	mustSucceed(t, err)
	return len(explanation.Kernels) == 0
}

func TestAStreamWorksInOrderAndInTheBackground(t *testing.T) {
	endless := tenon.While(func(tenon.Tensor) tenon.Tensor { return tenon.Scalar(true) }, tenon.Tensor.Neg, vector(1))
	later := vector(1, 2).AddScalar(1)
	s := tenon.NewStream(tenon.Threads(1))
	running, stop := context.WithCancel(t.Context())
	s.Eval(running, endless)
	s.Eval(t.Context(), later)

	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := s.Wait(brief); !errors.Is(err, context.DeadlineExceeded) || isEvaluated(t, later) {
		t.Errorf("got %v, or the second evaluation did not wait for the first", err)
	}
	stop()
	if err := s.Wait(t.Context()); !errors.Is(err, context.Canceled) || !isEvaluated(t, later) {
		t.Errorf("got %v, or the second evaluation did not follow", err)
	}
	expectValues(t, later, 2, 3)
	mustSucceed(t, s.Wait(t.Context()))
}

func TestAStreamReportsItsFirstFailure(t *testing.T) {
	var s tenon.Stream
	stray, line := vector(1).Take(0, tenon.Scalar(4)), thisLine()
	s.Eval(t.Context(), stray)
	s.Eval(t.Context(), vector(1).Sum(3))
	expectError(t, s.Wait(t.Context()), tenon.ErrIndex, line)

	limited := tenon.NewStream(tenon.MemoryLimit(1024))
	limited.Eval(t.Context(), tenon.Ones(tenon.F32, 4096))
	expectError(t, limited.Wait(t.Context()), tenon.ErrMemory)
	expectError(t, tenon.NewStream(tenon.Threads(0)).Wait(t.Context()), tenon.ErrValue, thisLine()+"NewStream")
}
