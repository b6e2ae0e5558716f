package linalg_test

import (
	"math"
	"math/rand/v2"

	"github.com/tenon-ml/tenon"
)

// testMatrix gives the elements of an m by n matrix.
type testMatrix func(random *rand.Rand, m, n int) func(i, j int) float64

func byFormula(f func(i, j, n float64) float64) testMatrix {
	return func(_ *rand.Rand, _, n int) func(i, j int) float64 {
		return func(i, j int) float64 { return f(float64(i), float64(j), float64(n)) }
	}
}

func twoDiagonals(diagonal, beside func(i, n int) float64) testMatrix {
	return func(_ *rand.Rand, _, n int) func(i, j int) float64 {
		return func(i, j int) float64 {
			switch i - j {
			case 0:
				return diagonal(i, n)
			case 1:
				return beside(j, n)
			}
			return 0
		}
	}
}

// withSpectrum reflects a diagonal matrix on both sides, so that it is dense, and symmetric if it is square.
func withSpectrum(value func(i, n int) float64) testMatrix {
	return func(random *rand.Rand, m, n int) func(i, j int) float64 {
		v := make([]float64, max(m, n))
		for i := range v {
			v[i] = random.NormFloat64()
		}
		var left, right, both float64
		d := make([]float64, len(v))
		for i, x := range v {
			if i < m {
				left += x * x / 2
			}
			if i < n {
				right += x * x / 2
			}
			if i < min(m, n) {
				d[i] = value(i, min(m, n))
				both += d[i] * x * x
			}
		}
		return func(i, j int) float64 {
			element := v[i] * v[j] * (both/left/right - d[j]/left - d[i]/right)
			if i == j {
				element += d[i]
			}
			return element
		}
	}
}

var hardMatrices = map[string]testMatrix{
	"normal": func(random *rand.Rand, _, _ int) func(i, j int) float64 {
		return func(_, _ int) float64 { return random.NormFloat64() }
	},
	"sparse": func(random *rand.Rand, _, n int) func(i, j int) float64 {
		return func(_, _ int) float64 { return float64(random.IntN(n+1) / n) }
	},
	"graded": func(random *rand.Rand, m, n int) func(i, j int) float64 {
		return func(i, j int) float64 { return random.NormFloat64() * math.Pow(1e-60, float64(i+j)/float64(m+n)) }
	},
	"graded upwards": func(random *rand.Rand, m, n int) func(i, j int) float64 {
		return func(i, j int) float64 { return random.NormFloat64() * math.Pow(1e-30, 1-float64(i+j)/float64(m+n)) }
	},
	"zeros":     byFormula(func(_, _, _ float64) float64 { return 0 }),
	"ones":      byFormula(func(_, _, _ float64) float64 { return 1 }),
	"rank 2":    byFormula(func(i, j, _ float64) float64 { return i + j }),
	"Hilbert":   byFormula(func(i, j, _ float64) float64 { return 1 / (i + j + 1) }),
	"minimum":   byFormula(func(i, j, _ float64) float64 { return min(i, j) + 1 }),
	"identity":  twoDiagonals(func(_, _ int) float64 { return 1 }, func(_, _ int) float64 { return 0 }),
	"shift":     twoDiagonals(func(_, _ int) float64 { return 0 }, func(_, _ int) float64 { return 1 }),
	"Laplacian": twoDiagonals(func(_, _ int) float64 { return 2 }, func(_, _ int) float64 { return -1 }),
	"Wilkinson": twoDiagonals(
		func(i, n int) float64 { return math.Abs(float64(i - n/2)) }, func(_, _ int) float64 { return 1 }),
	"glued Wilkinson": twoDiagonals(
		func(i, _ int) float64 { return math.Abs(float64(i%21 - 10)) },
		func(i, _ int) float64 { return math.Pow(1e-6, float64(i%21/20)) }),
	"repeated":  withSpectrum(func(i, _ int) float64 { return float64(i%3 - 1) }),
	"clustered": withSpectrum(func(i, _ int) float64 { return 1 + float64(i)*1e-14 + float64(i%2)*1e-6 }),
	"geometric": withSpectrum(func(i, n int) float64 { return math.Pow(1e-18, float64(i)/float64(n)) }),
}

func (f testMatrix) elements(seed uint64, m, n int) []float64 {
	element, data := f(rand.New(rand.NewPCG(seed, 1)), m, n), make([]float64, m*n)
	for i := range data {
		data[i] = element(i/n, i%n)
	}
	return data
}

func mirrored(a tenon.Tensor) tenon.Tensor { return a.Tril(0).Add(a.Tril(-1).SwapAxes(-2, -1)) }
