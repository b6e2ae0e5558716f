package native_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

type tensor = tenon.Tensor

var (
	floatTypes  = []tenon.DType{tenon.F32, tenon.F64, tenon.F16, tenon.BF16}
	numberTypes = slices.Concat(floatTypes, graphtest.IntegerTypes)
)

func eachGenerator(t *testing.T, test func(t *testing.T)) {
	enginetest.EachBackend(t, func(t *testing.T) {
		if backend, _ := engine.Current(); backend.Machine().Generates() {
			test(t)
		}
	})
}

// requireLoops requires that all the work on more than one value is done by generated loops, and by so many at most.
func requireLoops(t *testing.T, most int, y tensor) {
	t.Helper()
	explanation, err := tenon.Explain(y)
	if err != nil {
		t.Fatal(err)
	}
	loops, others := 0, 0
	for _, kernel := range explanation.Kernels {
		switch {
		case graphtest.Elements(kernel.Sizes) == 1:
		case kernel.Kind == "loop" || kernel.Kind == "rows":
			loops++
		default:
			others++
		}
	}
	if loops < 1 || loops > most || others > 0 {
		t.Errorf("want %d loops at most and nothing else for %v, but there are %v", most, y.Shape(), explanation)
	}
}

func TestElementwiseChainsAreOneGeneratedLoop(t *testing.T) {
	eachGenerator(t, func(t *testing.T) {
		check := func(dt tenon.DType, unary []func(tensor) tensor, binary ...func(a, b tensor) tensor) {
			x, y := graphtest.New(0).Dense(dt, 1, 4, 5, 40), graphtest.New(1).Dense(dt, 1, 4, 5, 40)
			for _, f := range unary {
				requireLoops(t, 1, f(x.Maximum(y)).Cast(dt).Minimum(y))
			}
			for _, f := range binary {
				requireLoops(t, 1, f(x.Maximum(y), y).Cast(dt).Minimum(y))
			}
		}
		for _, dt := range floatTypes {
			check(dt, []func(tensor) tensor{
				tensor.Exp, tensor.Expm1, tensor.Log, tensor.Log1p, tensor.Sqrt, tensor.Rsqrt, tensor.Erf,
				tensor.Sigmoid,
				tensor.Sin, tensor.Cos, tensor.Tan, tensor.Asin, tensor.Acos, tensor.Atan,
				tensor.Sinh, tensor.Cosh, tensor.Tanh, tensor.Asinh, tensor.Acosh, tensor.Atanh,
				tensor.Gelu, tensor.GeluTanh, tensor.GeluQuick, tensor.Silu, tensor.Softplus,
				tensor.Floor, tensor.Ceil, tensor.Round, tensor.RoundAway, tensor.IsNaN, tensor.IsInf, tensor.IsFinite,
			}, tensor.Atan2, tensor.SwiGLU)
		}
		for _, dt := range graphtest.IntegerTypes {
			check(dt, []func(tensor) tensor{tensor.Not, tensor.LeadingZeros, tensor.OnesCount},
				tensor.And, tensor.Or, tensor.Xor,
				tensor.ShiftLeft, tensor.ShiftRightLogical, tensor.ShiftRightArithmetic)
		}
		for _, dt := range numberTypes {
			check(dt, []func(tensor) tensor{tensor.Neg, tensor.Abs, tensor.Sign, tensor.Relu},
				tensor.Add, tensor.Sub, tensor.Mul, tensor.Div, tensor.Rem,
				tensor.FloorDiv, tensor.Mod, tensor.Pow, tensor.Less)
			for _, to := range numberTypes {
				check(dt, []func(tensor) tensor{func(x tensor) tensor { return x.Cast(to) }})
			}
		}
		check(tenon.Bool, []func(tensor) tensor{tensor.Not}, tensor.And, tensor.Or, tensor.Xor, tensor.Equal,
			tensor.Less)
	})
}

func TestReductionsAreGenerated(t *testing.T) {
	eachGenerator(t, func(t *testing.T) {
		for _, dt := range append([]tenon.DType{tenon.Bool}, numberTypes...) {
			x := graphtest.New(0).Dense(dt, 0, 4, 24, 40)
			for axis := range tenon.Axis(2) {
				reductions := []func(tensor, ...tenon.Axis) tensor{tensor.Sum, tensor.Prod, tensor.Max, tensor.Min}
				for _, reduce := range reductions {
					requireLoops(t, 1, reduce(x.Maximum(x.Reverse()), axis))
				}
				requireLoops(t, 1, x.Equal(x.Reverse()).Any(axis))
				requireLoops(t, 2, x.ArgMax(axis))
			}
		}
	})
}

func TestRandomDrawsAreOneGeneratedLoop(t *testing.T) {
	eachGenerator(t, func(t *testing.T) {
		rng := tenon.NewRNG(1)
		drawn := func(values tensor, _ tenon.RNG) tensor { return values }
		for _, dt := range floatTypes {
			x := graphtest.New(0).Dense(dt, 0, 4, 3, 24, 40)
			keep := drawn(rng.Bernoulli(x.Shape().WithDType(tenon.Bool), 0.9))
			requireLoops(t, 1, tenon.Where(keep, x.DivScalar(0.9), x.Const(0)))
			requireLoops(t, 1, drawn(rng.Uniform(x.Shape(), -1, 1)).Add(x))
			requireLoops(t, 1, drawn(rng.Normal(x.Shape(), 0, 1)).Add(x))
		}
		for _, dt := range graphtest.IntegerTypes {
			requireLoops(t, 1, drawn(rng.Uniform(tenon.NewShape(dt, 24, 40), 0, 7)))
		}
	})
}
