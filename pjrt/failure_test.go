//go:build integration

package pjrt_test

import (
	"errors"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/tenontest"
)

func integers(values ...int32) tensor { return tenon.FromSlice(values) }

// refusals accept {1, 2}, and fail for {-7, 0} with an error of their kind.
var refusals = map[string]struct {
	kind error
	f    func(x tensor) tensor
}{
	"index":    {tenon.ErrIndex, lookUp},
	"divisor":  {tenon.ErrValue, func(x tensor) tensor { return x.Const(6).Div(x) }},
	"modulus":  {tenon.ErrValue, func(x tensor) tensor { return x.Const(7).Mod(x) }},
	"exponent": {tenon.ErrValue, func(x tensor) tensor { return x.Const(2).Pow(x) }},
	"matrix":   {tenon.ErrValue, factor},
	"singular": {tenon.ErrValue, func(x tensor) tensor { return factor(x.Abs()) }},
	"combining": {tenon.ErrValue, func(x tensor) tensor {
		return x.Scatter(0, tenon.Zeros(tenon.I32, 2), x, tensor.Div)
	}},
	"assertion": {tenon.ErrValue, positive},
	"assertion in a loop": {tenon.ErrValue, func(x tensor) tensor {
		_, each := tenon.Scan(func(sum, i tensor) (_, _ tensor) { return sum, positive(i) }, x.Const(0), x, 0)
		return each
	}},
	"assertion in a batch": {tenon.ErrValue, tenon.Vmap(positive, 0)},
	"branch": {tenon.ErrIndex, func(x tensor) tensor {
		return tenon.Cond(x.Min().LessScalar(5), func() tensor { return lookUp(x) }, x.Neg)
	}},
	"scan": {tenon.ErrIndex, func(x tensor) tensor {
		last, _ := tenon.Scan(func(sum, i tensor) (_, _ tensor) { return sum.Add(lookUp(i)), i }, x.Const(0), x, 0)
		return last
	}},
	"endless step": {tenon.ErrIndex, func(x tensor) tensor {
		step := func(x tensor) tensor { // which leaves a negative number as it is
			return x.Mul(lookUp(x).MinimumScalar(1)).Add(x.ClampScalar(0, 1))
		}
		return tenon.While(func(x tensor) tensor { return x.Min().LessScalar(2) }, step, x)
	}},
	"loop's test": {tenon.ErrIndex, func(x tensor) tensor {
		test := func(x tensor) tensor { return lookUp(x).Max().LessScalar(4) }
		return tenon.While(test, func(x tensor) tensor { return x.AddScalar(1) }, x)
	}},
}

func positive(x tensor) tensor {
	return x.Assert(x.GreaterScalar(0), "x must be positive").Neg()
}

func lookUp(indices tensor) tensor {
	return tenon.Iota(tenon.NewShape(tenon.I32, 4), 0).AddScalar(1).Take(0, indices)
}

func factor(diagonal tensor) tensor {
	return diagonal.Cast(tenon.F32).Diag(0).Cholesky(tenon.CholeskyOptions{}).Cast(tenon.I32)
}

func wantSameError(t *testing.T, got, want, kind error) {
	t.Helper()
	wantError(t, want, kind)
	wantError(t, got, kind)
	if got.Error() != want.Error() {
		t.Errorf("got %q, but the CPU gives %q", got, want)
	}
}

func TestBadValuesAreErrorsAsOnTheCPU(t *testing.T) {
	devices, good, bad := pjrttest.Quick(t).Devices(), integers(1, 2), integers(-7, 0)
	axis := tenon.Name("data")
	mesh := must(tenon.NewMesh(devices[:2], axis.Of(2)))
	for name, c := range refusals {
		for where, place := range map[string]func(x tensor) tensor{
			"one device": func(x tensor) tensor { return x.To(devices[0]) },
			"sharded":    func(x tensor) tensor { return x.To(mesh).Shard(0, axis) },
		} {
			t.Run(name+", "+where, func(t *testing.T) {
				ctx, compiled := t.Context(), tenon.Compile(c.f)
				want := tenon.Eval(ctx, c.f(bad))
				got := tenon.Eval(ctx, c.f(place(bad)))
				_, ofCompiled := compiled.Call(ctx, place(bad))
				if where == "sharded" { // whose shapes print with a mark
					wantError(t, got, c.kind)
					wantError(t, ofCompiled, c.kind)
				} else {
					wantSameError(t, got, want, c.kind)
					wantSameError(t, ofCompiled, want, c.kind)
				}
				tenontest.Equal(t, c.f(place(good)).To(cpu), c.f(good))
				tenontest.Equal(t, must(compiled.Call(ctx, place(good))).To(cpu), c.f(good))
			})
		}
	}
}

func TestABranchThatDoesNotRunCannotFail(t *testing.T) {
	d, _ := twoDevices(t)
	x := integers(9, 8).To(d)
	wantOn(t, d, refusals["branch"].f(x), integers(-9, -8))
}

func TestASharedProgramBlamesEachCaller(t *testing.T) {
	d, _ := twoDevices(t)
	x, indices := floats(1, 2).To(d), integers(0, 5).To(d)
	first := tenon.Eval(t.Context(), x.Take(0, indices))
	second := tenon.Eval(t.Context(), x.Take(0, indices))
	if !errors.Is(first, tenon.ErrIndex) || !errors.Is(second, tenon.ErrIndex) || first.Error() == second.Error() {
		t.Errorf("two lines gave %v and %v", first, second)
	}
}

func TestInfiniteWeightsMeetPaddingAsOnTheCPU(t *testing.T) {
	d := pjrttest.Plugin(t).Devices()[0]
	for _, c := range []struct {
		dt   tenon.DType
		x, w []int
		o    tenon.ConvOptions
	}{
		{tenon.F32, []int{1, 2, 4, 5}, []int{2, 2, 3, 3}, tenon.ConvOptions{}},
		{tenon.F32, []int{1, 2, 4, 5}, []int{2, 1, 3, 3}, tenon.ConvOptions{Stride: []int{2}, Groups: 2}},
		{tenon.F32, []int{1, 2, 4, 5}, []int{2, 2, 3, 3}, tenon.ConvOptions{InputDilation: []int{2}}},
		{tenon.F32, []int{1, 1, 3}, []int{1, 1, 3}, tenon.ConvOptions{}},
		{tenon.F64, []int{1, 2, 5}, []int{2, 2, 3}, tenon.ConvOptions{}},
		{tenon.F32, []int{1, 1, 3, 3, 4}, []int{2, 1, 3, 3, 3}, tenon.ConvOptions{}},
	} {
		c.o.Padding = []int{1}
		x := tenon.Ones(c.dt, c.x...)
		w := tenon.Iota(tenon.NewShape(c.dt, c.w...), -1).AddScalar(1)
		w = tenon.Where(w.EqualScalar(1), w.Const(math.Inf(1)), w)
		withGradients := func(x, w tensor) []tensor {
			y := x.Conv(w, c.o)
			loss := func(in [2]tensor) tensor { return in[0].Conv(in[1], c.o).Mul(y).Sum() }
			_, grads := tenon.Grad(loss, [2]tensor{x, w})
			return []tensor{y, grads[0], grads[1]}
		}
		want := withGradients(x, w)
		for i, got := range withGradients(x.To(d), w.To(d)) {
			if !tenontest.Equal(t, got.To(cpu), want[i]) {
				t.Errorf("that is result %d of %+v", i, c)
			}
		}
	}
}
