package tenon_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestUniformIntegersAreRemaindersOfTheBits(t *testing.T) {
	const count, lo = 5003, -7
	rng := tenon.NewRNG(5)
	bits, err := tenon.Data[uint64](drawn(rng.Bits(tenon.NewShape(tenon.U64, count))))
	mustSucceed(t, err)
	for _, span := range []uint64{1, 2, 3, 1000, 65537, 1<<20 - 1, 1 << 20, 1<<20 + 1, 1 << 40, 1e15} {
		got, err := tenon.Data[int64](drawn(rng.Uniform(tenon.NewShape(tenon.I64, count), lo, lo+float64(span))))
		mustSucceed(t, err)
		for i, word := range bits {
			if want := lo + int64(word%span); got[i] != want {
				t.Fatalf("span %d, element %d: got %d, want %d", span, i, got[i], want)
			}
		}
	}
}

// Lazy code keeps the graphs of these functions, and Compile records them afresh.
func TestFormulasThatAreKeptFollowTheirSettings(t *testing.T) {
	type tensor = tenon.Tensor
	resized := func(o tenon.InterpolateOptions, a tenon.Axis, size int) func(tensor) tensor {
		return func(x tensor) tensor { return x.Interpolate(o, a.Of(size)) }
	}
	x := drawn(tenon.NewRNG(1).Uniform(tenon.NewShape(tenon.F32, 6, 6), -1, 1))
	for i, f := range []func(tensor) tensor{
		tensor.ErfInv,
		tensor.Erfc,
		func(x tensor) tensor { return x.Cast(tenon.F64).Erfc() },
		func(x tensor) tensor { return x.Norm(2, 0) },
		func(x tensor) tensor { return x.Norm(2, 1) },
		func(x tensor) tensor { return x.ArgMax(0) },
		func(x tensor) tensor { return x.ArgMin(0) },
		func(x tensor) tensor { return x.ArgMin(1) },
		resized(tenon.InterpolateOptions{}, 0, 4),
		resized(tenon.InterpolateOptions{}, 1, 4),
		resized(tenon.InterpolateOptions{}, 1, 5),
		resized(tenon.InterpolateOptions{Mode: tenon.Cubic}, 1, 4),
		resized(tenon.InterpolateOptions{AlignCorners: true}, 1, 4),
		resized(tenon.InterpolateOptions{Antialias: true}, 1, 4),
		resized(tenon.InterpolateOptions{Scales: []float64{0.7}}, 1, 4),
		resized(tenon.InterpolateOptions{Scales: []float64{0.75}}, 1, 4),
	} {
		want, err := tenon.Compile(f).Call(t.Context(), x)
		mustSucceed(t, err)
		for range 2 {
			got := f(x)
			gap, err := tenon.Item[float64](got.Sub(want).Cast(tenon.F64).MaxAbs())
			if err != nil || !(gap < 1e-6) || !slices.Equal(got.Shape().Sizes(), want.Shape().Sizes()) {
				t.Errorf("function %d: %v differs from %v by %v, %v", i, got.Shape(), want.Shape(), gap, err)
			}
		}
	}
}
