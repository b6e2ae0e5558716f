package tenon_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/testing/gctest"
)

// watched returns [1 2] over borrowed bytes, which it spoils on their release.
func watched(release func()) tenon.Tensor {
	values := []float32{1, 2}
	return tenon.FromBytes(memory.BytesOf(values), tenon.NewShape(tenon.F32, 2), func() { clear(values); release() })
}

func TestReleaseEndsATensorAndWhatStillNeedsIt(t *testing.T) {
	x := counting(seq.Of(1024)).Neg()
	mustSucceed(t, tenon.Eval(t.Context(), x))
	pending, computed, view := x.Min(), x.Min(), x.Reshape(2, 512)
	mustSucceed(t, tenon.Eval(t.Context(), computed, view))
	tenon.Release(map[string]tenon.Tensor{"x": x}, x, tenon.Tensor{}, x.Sum(9), nil)

	expectError(t, x.Err(), tenon.ErrDonated, "Release at release_test.go")
	expectError(t, x.Exp().Err(), tenon.ErrDonated, thisLine()+"Exp")
	expectError(t, tenon.Eval(t.Context(), x), tenon.ErrDonated)
	expectError(t, tenon.Eval(t.Context(), pending), tenon.ErrDonated)
	_, err := tenon.Compile(tenon.Tensor.Exp).Call(t.Context(), x)
	expectError(t, err, tenon.ErrDonated)

	mustSucceed(t, tenon.Eval(t.Context(), tenon.Ones(tenon.F32, 1024))) // would take x's memory, were it free
	expectValues(t, computed, -1023)
	expectValues(t, view.Min(), -1023)
}

func TestReleasingAResultSparesItsOperand(t *testing.T) {
	x := vector(1, 2)
	same := []tenon.Tensor{x.Named(seq), x.Cast(tenon.F32), x.Reshape(2), x.Slice(0, 0, 2), x.Split(0, 2)[0], tenon.Concat(0, x)}
	mustSucceed(t, tenon.Eval(t.Context(), same))
	tenon.Release(same, x.Permute())
	expectValues(t, x, 1, 2)
}

func TestReleaseGoesPastWhatItCannotReach(t *testing.T) {
	model := struct{ hidden, Weight tenon.Tensor }{vector(1), vector(2)}
	tenon.Release(model)
	expectError(t, model.Weight.Err(), tenon.ErrDonated)
}

func TestReleasedMemoryIsReused(t *testing.T) {
	const count = 1 << 18
	x := counting(seq.Of(count))
	negate := tenon.Compile(tenon.Tensor.Neg)
	size := bytesAllocatedBy(func() {
		for range 20 {
			tenon.Release(mustCall(t, negate, x))
		}
	})
	if size > 5*4*count {
		t.Errorf("20 results of %d bytes took %d", 4*count, size)
	}
}

func TestWrapNeitherCopiesNorWrites(t *testing.T) {
	data := make([]float32, 1<<18)
	if size := bytesAllocatedBy(func() {
		x := tenon.Wrap(data, 2, tenon.Auto)
		mustSucceed(t, tenon.Eval(t.Context(), x, x.Named(batch, seq)))
	}); size > 1<<16 {
		t.Errorf("wrapping took %d bytes", size)
	}
	tenon.Release(tenon.Wrap(data))
	mustSucceed(t, tenon.Eval(t.Context(), tenon.Ones(tenon.F32, len(data))))
	expectValues(t, tenon.Wrap(data).Max(), 0)
}

func TestFromBytesReleasesOnceAndOnlyWhenUnused(t *testing.T) {
	var calls atomic.Int32
	count := func() { calls.Add(1) }
	expectCalls := func(when string, want int32) {
		t.Helper()
		if !gctest.Until(func() bool { return calls.Load() >= want }) {
			t.Errorf("%s: release was not called", when)
		}
		liveBytes()
		if got := calls.Swap(0); got != want {
			t.Errorf("%s: release was called %d times", when, got)
		}
	}

	x := watched(count)
	view := x.Reshape(1, 2)
	mustSucceed(t, tenon.Eval(t.Context(), view))
	tenon.Release(x)
	expectCalls("while a view lives", 0)
	expectValues(t, view, 1, 2)
	tenon.Release(view)
	expectCalls("after Release", 1)

	watched(count)
	expectCalls("after a collection", 1)

	weights := watched(count)
	add := tenon.Compile(weights.Add)
	mustCall(t, add, vector(0, 0))
	tenon.Release(weights)
	expectCalls("while a trace lives", 0)
	expectValues(t, mustCall(t, add, vector(1, 1)), 2, 3)
	runtime.KeepAlive(add)
	expectCalls("after the trace has gone", 1)

	unaligned := memory.BytesOf([]uint32{0, 0})[1:5]
	copy(unaligned, []byte{0, 0, 0x80, 0x3f})
	one := tenon.FromBytes(unaligned, tenon.NewShape(tenon.F32), count)
	expectValues(t, one.Add(one), 2)
	tenon.Release(one)
	expectCalls("after releasing unaligned data", 1)

	tenon.FromBytes([]byte{7}, tenon.NewShape(tenon.Bool), count)
	expectCalls("after copying", 1)

	expectError(t, tenon.FromBytes(unaligned, tenon.NewShape(tenon.F64), count).Err(), tenon.ErrShape, "8 bytes, not 4")
	expectCalls("after failing", 1)
}

func TestReleaseDuringEvaluationNeverChangesValues(t *testing.T) {
	for range 200 {
		x := watched(func() {})
		y := x.Neg()
		var group sync.WaitGroup
		group.Go(func() { tenon.Release(x) })
		if err := tenon.Eval(t.Context(), y); err != nil {
			expectError(t, err, tenon.ErrDonated)
		} else {
			expectValues(t, y, -1, -2)
		}
		group.Wait()
	}
}
