package tenon_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
)

// cancelledSoon returns a context that ends while the work is under way.
func cancelledSoon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestALoopAfterADonatedWriteStopsWithItsContext(t *testing.T) {
	endless := tenon.Compile(func(x tenon.Tensor) [2]tenon.Tensor {
		x = x.AddScalar(1)
		positive := func(x tenon.Tensor) tenon.Tensor { return x.Sum().GreaterScalar(0) }
		return [2]tenon.Tensor{x, tenon.While(positive, tenon.Tensor.Abs, x)}
	})
	x := vector(1, 2, 3)
	_, err := endless.Explain(t.Context(), tenon.Donate(x))
	mustSucceed(t, err)
	if _, err := endless.Call(cancelledSoon(t), tenon.Donate(x)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if x.Err() == nil { // the context may have ended before the write
		expectValues(t, x, 1, 2, 3)
	}
}

func TestALongFFTStopsBeforeItsTablesAreMade(t *testing.T) {
	const length = 4_000_037
	spectrum := tenon.Wrap(make([]float32, length)).FFT()
	before := tenon.ReadStats().BytesHeld
	if err := tenon.Eval(cancelledSoon(t), spectrum); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if grown := tenon.ReadStats().BytesHeld - before; grown > 3*8*length {
		t.Errorf("%d MiB more are held, so the tables were made", grown>>20)
	}
}
