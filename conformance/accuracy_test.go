package conformance

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

var sweepStride = flag.Uint64("stride", 16411, "the accuracy tests try every so many F32 bit patterns; 1 is all")

// sweep lends use the landmarks and then patterns from the whole of F32, some at a time.
func sweep(use func(xs []float32)) {
	use(landmarks())
	stride := max(*sweepStride, 1)
	if testing.Short() {
		stride = stride*64 + 1
	}
	var xs []float32
	for bits := uint64(0); bits < 1<<32; bits += stride {
		if xs = append(xs, math.Float32frombits(uint32(bits))); len(xs) == 1<<20 {
			use(xs)
			xs = xs[:0]
		}
	}
	use(xs)
}

// landmarks returns both signs of the values around which approximations change course, overflow or cancel.
func landmarks() (xs []float32) {
	centres := []float64{
		0, math.Inf(1), math.NaN(), math.MaxFloat32, math.Sqrt2, math.Sqrt2 / 2, math.Ln2 / 2,
		128 * math.Ln2, 126 * math.Ln2, 149 * math.Ln2, 150 * math.Ln2, 24 * math.Ln2, 12.5 * math.Ln2,
		16367173 * 0x1p72, // the F32 that is nearest to a multiple of π/2
	}
	for exponent := -149; exponent < 128; exponent++ {
		centres = append(centres, math.Ldexp(1, exponent), math.Ldexp(math.Pi, max(exponent, -2)))
	}
	for turn := 1.0; turn < 1<<24; turn = math.Ceil(turn * 1.02) {
		centres = append(centres, turn*math.Pi/2)
	}
	for _, centre := range centres {
		for step := range uint32(3) {
			x := math.Float32frombits(math.Float32bits(float32(centre)) + step - 1)
			xs = append(xs, x, -x)
		}
	}
	return xs
}

// ulps returns how far got is from exact, in units of F32's last place at |exact| or at floor, whichever is greater.
func ulps(got float32, exact, floor float64) float64 {
	switch {
	case math.IsNaN(exact) && math.IsNaN(float64(got)):
		return 0
	case math.IsNaN(exact) || math.IsNaN(float64(got)), floor == 0 && math.Signbit(exact) != math.Signbit(float64(got)):
		return math.Inf(1)
	}
	// Infinity counts as the value after the greatest.
	value, exact := max(min(float64(got), 0x1p128), -0x1p128), max(min(exact, 0x1p128), -0x1p128)
	_, exponent := math.Frexp(min(max(math.Abs(exact), floor, 0x1p-126), math.MaxFloat32))
	return math.Ldexp(math.Abs(value-exact), 24-exponent)
}

// worstError tracks the greatest error of a function.
type worstError struct {
	ulps, exact float64
	args        []float32
	got         float32
}

// note demands the IEEE result itself when an argument is 0, infinite or NaN.
func (w *worstError) note(got float32, exact, floor float64, args ...float32) {
	distance := ulps(got, exact, floor)
	if slices.ContainsFunc(args, isSpecial) && ulps(got, float64(float32(exact)), 0) != 0 {
		distance = math.Inf(1)
	}
	if distance > w.ulps {
		*w = worstError{distance, exact, slices.Clone(args), got}
	}
}

func isSpecial(x float32) bool { return x == 0 || !(math.Abs(float64(x)) <= math.MaxFloat32) }

func (w *worstError) require(t *testing.T, limit float64) {
	t.Helper()
	report := t.Logf
	if w.ulps > limit {
		report = t.Errorf
	}
	report("the worst error is %.2f ulp (limit %v), at %v: got %v, want %.9g", w.ulps, limit, w.args, w.got, w.exact)
}

func evaluated(t *testing.T, x tenon.Tensor) []float32 {
	t.Helper()
	values, err := tenon.Data[float32](x)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func TestAccuracy(t *testing.T) {
	// 1 + Erf cancels on the left, so there the error of GELU is measured against its argument.
	geluFloor := func(x float64) float64 { return min(math.Abs(x), 4) }
	for _, f := range []struct {
		name  string
		apply func(tenon.Tensor) tenon.Tensor
		exact func(float64) float64
		limit float64
		floor func(x float64) float64
	}{
		{"Exp", tenon.Tensor.Exp, math.Exp, 4, nil},
		{"Log", tenon.Tensor.Log, math.Log, 4, nil},
		{"Tanh", tenon.Tensor.Tanh, math.Tanh, 4, nil},
		{"Sigmoid", tenon.Tensor.Sigmoid, logistic, 4, nil},
		{"Erf", tenon.Tensor.Erf, math.Erf, 4, nil},
		{"Sin", tenon.Tensor.Sin, math.Sin, 4, nil},
		{"Cos", tenon.Tensor.Cos, math.Cos, 4, nil},
		{"Tan", tenon.Tensor.Tan, math.Tan, 4, nil},
		{"Atan", tenon.Tensor.Atan, math.Atan, 4, nil},
		{"Sinh", tenon.Tensor.Sinh, math.Sinh, 4, nil},
		{"Cosh", tenon.Tensor.Cosh, math.Cosh, 4, nil},
		{"Asin", tenon.Tensor.Asin, math.Asin, 4, nil},
		{"Acos", tenon.Tensor.Acos, math.Acos, 4, nil},
		{"Asinh", tenon.Tensor.Asinh, math.Asinh, 4, nil},
		{"Acosh", tenon.Tensor.Acosh, math.Acosh, 4, nil},
		{"Atanh", tenon.Tensor.Atanh, math.Atanh, 4, nil},
		{"Expm1", tenon.Tensor.Expm1, math.Expm1, 4, nil},
		{"Log1p", tenon.Tensor.Log1p, math.Log1p, 4, nil},
		{"Sqrt", tenon.Tensor.Sqrt, math.Sqrt, 0.5, nil},
		{"Rsqrt", tenon.Tensor.Rsqrt, func(x float64) float64 { return 1 / math.Sqrt(x) }, 2, nil},
		{"Gelu", tenon.Tensor.Gelu, func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }, 6, geluFloor},
		{"GeluTanh", tenon.Tensor.GeluTanh, func(x float64) float64 {
			return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
		}, 6, geluFloor},
		// Far to the left the sigmoid is subnormal, and the argument magnifies its rounding.
		{"Silu", tenon.Tensor.Silu, func(x float64) float64 { return x * logistic(x) }, 8, func(x float64) float64 {
			return min(math.Abs(x), 128) * 0x1p-126
		}},
	} {
		t.Run(f.name, func(t *testing.T) {
			enginetest.EachBackend(t, func(t *testing.T) {
				var worst worstError
				sweep(func(xs []float32) {
					for i, got := range evaluated(t, f.apply(tenon.FromSlice(xs))) {
						x, floor := float64(xs[i]), 0.0
						if f.floor != nil {
							floor = f.floor(x)
						}
						worst.note(got, f.exact(x), floor, xs[i])
					}
				})
				worst.require(t, f.limit)
			})
		})
	}
}

// exactPower takes the special cases and the sign from math.Pow, whose repeated squaring drifts for a large y.
func exactPower(x, y float32) float64 {
	power := math.Pow(float64(x), float64(y))
	if math.IsNaN(power) || isSpecial(x) || isSpecial(y) {
		return power
	}
	return math.Copysign(math.Exp(float64(y)*math.Log(math.Abs(float64(x)))), power)
}

func TestAccuracyOfPow(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	edges := []float32{0, 1, 0.5, 2, 3, 2.4, 1 + 0x1p-23, 1 - 0x1p-24, 1<<24 - 1, 1 << 24, 0x1p-149, math.MaxFloat32, inf, nan}
	for _, edge := range edges {
		edges = append(edges, -edge)
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		var worst worstError
		check := func(xs, ys []float32) {
			for i, got := range evaluated(t, tenon.FromSlice(xs).Pow(tenon.FromSlice(ys))) {
				worst.note(got, exactPower(xs[i], ys[i]), 0, xs[i], ys[i])
			}
		}
		for _, edge := range edges {
			check(edges, slices.Repeat([]float32{edge}, len(edges)))
		}
		random := rand.New(rand.NewPCG(1, 2))
		sweep(func(xs []float32) {
			// Most pairs overflow or underflow, so aim at results that do not.
			aimed, others := make([]float32, len(xs)), make([]float32, len(xs))
			for i, x := range xs {
				y := (random.Float64()*284 - 154) / math.Log2(math.Abs(float64(x)))
				if x < 0 {
					y = math.Round(y)
				}
				aimed[i], others[i] = float32(y), edges[i%len(edges)]
			}
			check(xs, aimed)
			check(xs, others)
			check(others, xs)
		})
		worst.require(t, 4)
	})
}
