package tenon_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

const drawCount = 20000

// drawer draws once for each pair of parameters. A distribution with one ignores the second.
type drawer func(r tenon.RNG, a, b tenon.Tensor) (tenon.Tensor, tenon.RNG)

var drawers = map[string]drawer{
	"Gamma":           func(r tenon.RNG, a, _ tenon.Tensor) (tenon.Tensor, tenon.RNG) { return r.Gamma(a) },
	"Poisson":         func(r tenon.RNG, a, _ tenon.Tensor) (tenon.Tensor, tenon.RNG) { return r.Poisson(a) },
	"Beta":            tenon.RNG.Beta,
	"TruncatedNormal": tenon.RNG.TruncatedNormal,
}

func asFloats(t *testing.T, x tenon.Tensor) []float64 {
	t.Helper()
	values, err := tenon.Data[float64](x.Cast(tenon.F64))
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func normalBelow(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }

// gammaBelow is the regularised lower incomplete gamma function, by its power series.
func gammaBelow(a, x float64) float64 {
	logGamma, _ := math.Lgamma(a + 1)
	sum, term := 1.0, 1.0
	for n := 1.0; term > 1e-17*sum; n++ {
		term *= x / (a + n)
		sum += term
	}
	return math.Exp(a*math.Log(x)-x-logGamma) * sum
}

// nearlyNormal is the distribution function of a gamma or Poisson variable whose mean is huge.
func nearlyNormal(mean, _, x float64) float64 { return normalBelow((x - mean) / math.Sqrt(mean)) }

func TestDrawsWithParametersFollowTheirDistributions(t *testing.T) {
	type cdf = func(a, b, x float64) float64
	gamma := func(a, _, x float64) float64 { return gammaBelow(a, x) }
	poisson := func(rate, _, k float64) float64 { return 1 - gammaBelow(k+1, rate) }
	power := func(a, _, x float64) float64 { return math.Pow(x, a) }
	arcsine := func(_, _, x float64) float64 { return 2 / math.Pi * math.Asin(math.Sqrt(x)) }
	truncated := func(lo, hi, x float64) float64 {
		return (normalBelow(-lo) - normalBelow(-x)) / (normalBelow(-lo) - normalBelow(-hi))
	}
	tail := func(lo, _, x float64) float64 { return 1 - lo/x*math.Exp(-(x-lo)*(x+lo)/2) }
	flat := func(lo, hi, x float64) float64 { return (x - lo) / (hi - lo) }
	inf := math.Inf(1)
	for seed, c := range []struct {
		name  string
		dt    tenon.DType
		a, b  float64
		below cdf
	}{
		{"Gamma", tenon.F64, 0.01, 0, gamma}, {"Gamma", tenon.F32, 0.3, 0, gamma}, {"Gamma", tenon.F32, 1, 0, gamma},
		{"Gamma", tenon.F64, 4.5, 0, gamma}, {"Gamma", tenon.F32, 900, 0, gamma},
		{"Gamma", tenon.F32, 1e9, 0, nearlyNormal}, {"Gamma", tenon.F64, 1e24, 0, nearlyNormal},
		{"Beta", tenon.F32, 0.5, 0.5, arcsine}, {"Beta", tenon.F32, 0.1, 1, power}, {"Beta", tenon.F32, 300, 1, power},
		{"Beta", tenon.F32, 2, 1e12, func(a, b, x float64) float64 { return gammaBelow(a, b*x) }},
		{"Poisson", tenon.F64, 0.01, 0, poisson}, {"Poisson", tenon.F64, 3, 0, poisson},
		{"Poisson", tenon.F64, 9.9, 0, poisson}, {"Poisson", tenon.F64, 10, 0, poisson},
		{"Poisson", tenon.F32, 10.6, 0, poisson}, {"Poisson", tenon.F32, 700.3, 0, poisson},
		{"Poisson", tenon.F32, 1e9, 0, nearlyNormal},
		{"Poisson", tenon.F64, 1e15, 0, nearlyNormal}, {"Poisson", tenon.F64, 1e26, 0, nearlyNormal},
		{"TruncatedNormal", tenon.F64, -2, 2, truncated}, {"TruncatedNormal", tenon.F64, -inf, inf, truncated},
		{"TruncatedNormal", tenon.F64, -inf, -1, truncated}, {"TruncatedNormal", tenon.F64, 0.5, 3, truncated},
		{"TruncatedNormal", tenon.F64, 20, 20.1, truncated}, {"TruncatedNormal", tenon.F64, 290, inf, tail},
		{"TruncatedNormal", tenon.F64, 1e6, inf, tail}, {"TruncatedNormal", tenon.F64, 1e-20, 2e-20, flat},
	} {
		s := tenon.NewShape(c.dt, drawCount)
		x, _ := drawers[c.name](tenon.NewRNG(uint64(seed)), tenon.Full(s, c.a), tenon.Full(s, c.b))
		values := asFloats(t, x)
		slices.Sort(values)
		// Kolmogorov's statistic, at the last of each run of equal values. It passes 2 once in 1,500 times.
		distance := 0.0
		for i, v := range values {
			if i == drawCount-1 || values[i+1] != v {
				distance = max(distance, math.Abs(c.below(c.a, c.b, v)-float64(i+1)/drawCount))
			}
		}
		if statistic := distance * math.Sqrt(drawCount); !(statistic < 2) {
			t.Errorf("%s(%v, %v) in %v: Kolmogorov's statistic is %.2f", c.name, c.a, c.b, c.dt, statistic)
		}
	}
}

func TestDrawsAtTheEdgesOfTheirParameters(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for name, rows := range map[string][][]float64{ // two parameters, and the draw
		"Gamma": {
			{0, 0, nan}, {-1, 0, nan}, {nan, 0, nan}, {inf, 0, inf}, {1e-310, 0, 0x1p-1022}, {1e308, 0, 1e308},
		},
		"Beta":    {{0, 1, nan}, {1, nan, nan}, {1e300, 1e300, 0.5}, {1e-300, 1, 0x1p-1022}, {1, 1e-300, 1 - 0x1p-53}},
		"Poisson": {{0, 0, 0}, {-1, 0, nan}, {nan, 0, nan}, {inf, 0, inf}, {1e-300, 0, 0}, {1e300, 0, 1e300}},
		"TruncatedNormal": {
			{1, 0, nan}, {nan, 1, nan}, {0, nan, nan}, {3, 3, 3}, {1e300, inf, 1e300}, {-inf, -1e30, -1e30},
		},
	} {
		table := tenon.FromSlice(slices.Concat(rows...), len(rows), 3)
		x, _ := drawers[name](tenon.NewRNG128(tenon.Philox, 1, 2), table.Index(1, 0), table.Index(1, 1))
		if !tenontest.Equal(t, x, table.Index(1, 2)) {
			t.Errorf("in %s", name)
		}
		none, _ := drawers[name](tenon.NewRNG(1), tenon.Zeros(tenon.BF16, 0, 2), tenon.Zeros(tenon.BF16, 2))
		tenontest.Equal(t, none, tenon.Zeros(tenon.BF16, 0, 2))
	}
}

// A draw that stays at its quantile moves by -(∂F/∂a) / (∂F/∂x).
func TestGammaGradientKeepsTheQuantile(t *testing.T) {
	a := tenon.FromSlice([]float64{0.05, 0.7, 1, 3, 7.9, 8.1, 40, 1000}).Tile(0, 200)
	x, pull := tenon.VJP(func(a tenon.Tensor) tenon.Tensor {
		x, _ := tenon.NewRNG(3).Gamma(a)
		return x
	}, a)
	as, xs := asFloats(t, a), asFloats(t, x)
	for i, got := range asFloats(t, pull(tenon.Full(a.Shape(), 1))) {
		a, x, step := as[i], xs[i], 1e-5*math.Sqrt(as[i])*min(as[i], 1)
		logGamma, _ := math.Lgamma(a)
		want := (gammaBelow(a-step, x) - gammaBelow(a+step, x)) / (2 * step) / math.Exp((a-1)*math.Log(x)-x-logGamma)
		if !(math.Abs(got-want) < 1e-4*want) {
			t.Fatalf("at a = %v and x = %v the slope is %v, want %v", a, x, got, want)
		}
	}
}

func TestGradientsOfDrawsAreUnbiased(t *testing.T) {
	for _, c := range []struct {
		name             string
		a, b             float64
		slope, curvature float64 // of the mean, by a
	}{
		{"Gamma", 0.6, 0, 1, 0}, {"Gamma", 12, 0, 1, 0}, {"Beta", 2, 3, 3.0 / 25, -6.0 / 125},
	} {
		s := tenon.NewShape(tenon.F64, drawCount)
		slopes := func(a tenon.Tensor) tenon.Tensor {
			_, g := tenon.Grad(func(a tenon.Tensor) tenon.Tensor {
				x, _ := drawers[c.name](tenon.NewRNG(5), a, tenon.Full(s, c.b))
				return x.Sum()
			}, a)
			return g
		}
		first, second := tenon.JVP(slopes, tenon.Full(s, c.a), tenon.Full(s, 1))
		both := tenon.Stack(0, first.SubScalar(c.slope), second.SubScalar(c.curvature))
		for order, z := range asFloats(t, both.Mean(1).Div(both.Std(tenon.VarOptions{}, 1))) {
			if errors := z * math.Sqrt(drawCount); !(math.Abs(errors) < 4) {
				t.Errorf("%s(%v): derivative %d is off by %.1f standard errors", c.name, c.a, order+1, errors)
			}
		}
	}
}

func TestTruncatedNormalGradient(t *testing.T) {
	draw := func(bounds [2]tenon.Tensor) tenon.Tensor {
		x, _ := tenon.NewRNG(2).TruncatedNormal(bounds[0], bounds[1])
		return x
	}
	slopes := func(bounds [2]tenon.Tensor) [2]tenon.Tensor {
		_, grads := tenon.Grad(func(bounds [2]tenon.Tensor) tenon.Tensor { return draw(bounds).Sum() }, bounds)
		return grads
	}
	lo, hi := tenon.FromSlice([]float64{-1, 0.5, -9, 400}), tenon.FromSlice([]float64{2, 1, -7, 401})
	tenontest.Gradient(t, draw, [2]tenon.Tensor{lo, hi}, tenontest.GradientOptions{})
	tenontest.Gradient(t, slopes, [2]tenon.Tensor{lo, hi}, tenontest.GradientOptions{})
	endless := slopes([2]tenon.Tensor{lo, tenon.Full(lo.Shape(), math.Inf(1))})
	tenontest.Close(t, endless[1], tenon.Full(lo.Shape(), 0))
	tenontest.Equal(t, endless[0].IsFinite().All(), tenon.Scalar(true))
}

func TestDrawsAreTheSameHoweverTheyRun(t *testing.T) {
	type drawn struct {
		Values tenon.Tensor
		RNG    tenon.RNG
	}
	row := tenon.Name("row")
	for name, draw := range drawers {
		t.Run(name, func(t *testing.T) {
			f := func(in drawn) (out drawn) {
				out.Values, out.RNG = draw(in.RNG, in.Values, in.Values.AddScalar(1))
				return out
			}
			compiled := tenon.Compile(f)
			var in drawn
			for _, size := range []int{5, 7, 6} {
				in = drawn{tenon.Linspace(tenon.F32, 0.5, 40, size).Named(row), tenon.NewRNG(9)}
				got, err := compiled.Call(t.Context(), in)
				if err != nil {
					t.Fatal(err)
				}
				tenontest.Close(t, got.Values, f(in).Values)
				tenontest.Equal(t, got.RNG.State, f(in).RNG.State)
			}
			again := f(drawn{in.Values, f(in).RNG})
			if fmt.Sprint(again.Values) == fmt.Sprint(f(in).Values) {
				t.Error("the next generator repeats the draw")
			}
			other := drawn{in.Values.MulScalar(2), tenon.NewRNG(10)}
			states := tenon.Stack(0, in.RNG.State, other.RNG.State)
			both := drawn{tenon.Stack(0, in.Values, other.Values), tenon.RNG{State: states}}
			tenontest.Close(t, tenon.Vmap(f, 0)(both).Values, tenon.Stack(0, f(in).Values, f(other).Values))
		})
	}
}
