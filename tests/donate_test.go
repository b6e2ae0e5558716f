package tenon_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

func init() { packageFunctions["Donate"] = tenon.Donate[any] }

func increment(x tenon.Tensor) tenon.Tensor { return x.AddScalar(1) }

func TestDonateEndsATensorAndWhatStillNeedsIt(t *testing.T) {
	for name, f := range map[string]func(tenon.Tensor) tenon.Tensor{
		"reused": increment, "not reused": func(x tenon.Tensor) tenon.Tensor { return x.Reverse(0).AddScalar(1) },
	} {
		t.Run(name, func(t *testing.T) {
			x := vector(5, 5)
			pending, computed := x.Neg(), x.Neg()
			mustSucceed(t, tenon.Eval(t.Context(), computed))
			given, line := tenon.Donate(x), thisLine()
			expectValues(t, given, 5, 5)
			compiled := tenon.Compile(f)
			expectValues(t, mustCall(t, compiled, given), 6, 6)

			expectError(t, x.Err(), tenon.ErrDonated, "Donate at "+line[:len(line)-2])
			expectError(t, given.Err(), tenon.ErrDonated)
			expectError(t, tenon.Eval(t.Context(), pending), tenon.ErrDonated)
			_, err := compiled.Call(t.Context(), tenon.Donate(x))
			expectError(t, err, tenon.ErrDonated)
			expectValues(t, computed, -5, -5)
		})
	}
}

func TestDonateDoesNothingOutsideACall(t *testing.T) {
	x, inner := vector(1, 2), tenon.Compile(increment)
	expectValues(t, mustCall(t, inner, tenon.Donate(x).Neg()), 0, -1)
	outer := tenon.Compile(func(y tenon.Tensor) tenon.Tensor { return mustCall(t, inner, tenon.Donate(y)).Add(y) })
	expectValues(t, mustCall(t, outer, x), 3, 5)
	expectValues(t, mustCall(t, inner, x), 2, 3)
	expectValues(t, x, 1, 2)
}

func TestDonatedMemoryThatIsSharedIsCopied(t *testing.T) {
	compiled := tenon.Compile(increment)
	t.Run("wrapped", func(t *testing.T) {
		data := []float32{1, 2}
		expectValues(t, mustCall(t, compiled, tenon.Donate(tenon.Wrap(data))), 2, 3)
		expectValues(t, tenon.Wrap(data), 1, 2)
	})
	t.Run("borrowed", func(t *testing.T) {
		released := false
		result := mustCall(t, compiled, tenon.Donate(watched(func() { released = true })))
		if expectValues(t, result, 2, 3); !released {
			t.Error("the donated bytes were not released")
		}
	})
	t.Run("viewed", func(t *testing.T) {
		x := vector(1, 2)
		view := x.Reshape(2, 1)
		mustSucceed(t, tenon.Eval(t.Context(), view))
		expectValues(t, mustCall(t, compiled, tenon.Donate(x)), 2, 3)
		expectValues(t, mustCall(t, compiled, tenon.Donate(view.Named(seq, d))), 2, 3)
		expectValues(t, view, 1, 2)
	})
	t.Run("captured", func(t *testing.T) {
		x := vector(1, 2)
		add := tenon.Compile(x.Add)
		mustCall(t, add, vector(0, 0))
		expectValues(t, mustCall(t, compiled, tenon.Donate(x)), 2, 3)
		expectValues(t, mustCall(t, add, vector(0, 0)), 1, 2)
	})
	t.Run("passed twice", func(t *testing.T) {
		both := tenon.Compile(func(in [2]tenon.Tensor) [2]tenon.Tensor { return [2]tenon.Tensor{increment(in[0]), in[1].Neg()} })
		x, y := vector(1, 2), vector(1, 2)
		for _, in := range [][2]tenon.Tensor{tenon.Donate([2]tenon.Tensor{x, x}), {tenon.Donate(y), y}} {
			out := mustCall(t, both, in)
			expectValues(t, out[0], 2, 3)
			expectValues(t, out[1], -1, -2)
		}
	})
}

func TestCopyingADonationCountsTowardsTheMemoryLimit(t *testing.T) {
	data := make([]float32, 1<<16)
	compiled := tenon.Compile(increment, tenon.MemoryLimit(1<<16))
	expectValues(t, mustCall(t, compiled, tenon.Donate(tenon.FromSlice(data))).Min(), 1)
	wrapped := tenon.Wrap(data)
	_, err := compiled.Call(t.Context(), tenon.Donate(wrapped))
	expectError(t, err, tenon.ErrMemory)
	expectValues(t, wrapped.Max(), 0)
}

func TestABadIndexSparesDonatedArguments(t *testing.T) {
	update := tenon.Compile(func(in [3]tenon.Tensor) [2]tenon.Tensor {
		return [2]tenon.Tensor{increment(in[0]), in[1].DynamicUpdate(vector(9), tenon.Axis(0).At(in[2]))}
	})
	in := [3]tenon.Tensor{vector(1, 2), vector(3, 4), tenon.Scalar(2)}
	_, err := update.Call(t.Context(), tenon.Donate(in))
	expectError(t, err, tenon.ErrIndex, "index 2")
	expectValues(t, in[0], 1, 2)
	expectValues(t, in[1], 3, 4)
}

// cancelledAt is a context that ends the nth time that anything asks about it.
type cancelledAt struct {
	context.Context
	cancel func()
	left   atomic.Int32
}

func (c *cancelledAt) tick() context.Context {
	if c.left.Add(-1) == 0 {
		c.cancel()
	}
	return c.Context
}

func (c *cancelledAt) Done() <-chan struct{} { return c.tick().Done() }
func (c *cancelledAt) Err() error            { return c.tick().Err() }

func TestCancellingNeverLosesADonatedModel(t *testing.T) {
	step := tenon.Compile(func(in [2]tenon.Tensor) [2]tenon.Tensor {
		return [2]tenon.Tensor{in[0].Add(in[1].Max()), in[1].Sub(in[0].Max())}
	})
	stopped, finished := 0, 0
	for n := range 8 {
		ctx := &cancelledAt{}
		ctx.Context, ctx.cancel = context.WithCancel(t.Context())
		ctx.left.Store(int32(n))
		in := [2]tenon.Tensor{vector(1, 2), vector(3, 4)}
		if out, err := step.Call(ctx, tenon.Donate(in)); errors.Is(err, context.Canceled) {
			stopped++
			expectValues(t, tenon.Concat(0, in[:]...), 1, 2, 3, 4)
		} else {
			finished++
			expectValues(t, tenon.Concat(0, out[:]...), 5, 6, 1, 2)
		}
		ctx.cancel()
	}
	if stopped == 0 || finished == 0 {
		t.Errorf("%d calls stopped and %d finished", stopped, finished)
	}

	// Borrowed bytes are released as the overwriting begins.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	values := []float32{1, 2}
	borrowed := tenon.FromBytes(memory.BytesOf(values), tenon.NewShape(tenon.F32, 2), cancel)
	out, err := step.Call(ctx, tenon.Donate([2]tenon.Tensor{borrowed, vector(3, 4)}))
	if mustSucceed(t, err); ctx.Err() == nil {
		t.Error("the context was not cancelled")
	}
	expectValues(t, tenon.Concat(0, out[:]...), 5, 6, 1, 2)
}

func TestDonatingDuringOtherUsesNeverChangesValues(t *testing.T) {
	compiled := tenon.Compile(increment)
	for range 300 {
		x := tenon.FromSlice(make([]float32, 2000))
		var group sync.WaitGroup
		for _, in := range []tenon.Tensor{tenon.Donate(x), x, tenon.Donate(x)} {
			group.Go(func() {
				if y, err := compiled.Call(t.Context(), in); err != nil {
					expectError(t, err, tenon.ErrDonated)
				} else {
					expectValues(t, tenon.Stack(0, y.Min(), y.Max()), 1, 1)
				}
			})
		}
		group.Wait()
		expectError(t, x.Err(), tenon.ErrDonated)
	}
}
