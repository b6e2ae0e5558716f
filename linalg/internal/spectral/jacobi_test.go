package spectral_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg"
)

func elements(t *testing.T, x tenon.Tensor) []float64 {
	t.Helper()
	data, err := tenon.Data[float64](x.Cast(tenon.F64))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func factors(a tenon.Tensor) []tenon.Tensor {
	values, vectors := linalg.Eigh(a)
	u, s, vt := linalg.SVD(a)
	return []tenon.Tensor{values, vectors, u, s, vt}
}

func TestBitsDoNotDependOnOtherLanes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	kinds := []func(i, j int) float64{
		func(_, _ int) float64 { return random.NormFloat64() },
		func(i, j int) float64 { return random.NormFloat64() * math.Pow(0.1, float64(i+j)) },
		func(i, j int) float64 { return float64((i + j) % 2) },
		func(_, _ int) float64 { return math.NaN() },
		func(_, _ int) float64 { return float64(random.IntN(4) / 3) },
		func(_, _ int) float64 { return 0 },
	}
	same := func(x, y float64) bool {
		return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
	}
	for _, dt := range []tenon.DType{tenon.F32, tenon.F64} {
		for _, n := range []int{3, 9, 16} {
			data := make([]float64, len(kinds)*n*n)
			for at := range data {
				data[at] = kinds[at/(n*n)](at/n%n, at%n)
			}
			batch := tenon.FromSlice(data, len(kinds), n, n).Cast(dt)
			together := factors(batch)
			for kind := range kinds {
				for i, alone := range factors(batch.Index(0, kind)) {
					if !slices.EqualFunc(elements(t, alone), elements(t, together[i].Index(0, kind)), same) {
						t.Errorf("result %d of kind %d in %v differs alone", i, kind, batch.Shape())
					}
				}
			}
		}
	}
}

// The determinant of D (I + 1 1ᵀ) D is (n + 1) det(D)², so the product of the values shows an error in any of them.
func TestGradedMatricesKeepTheirSmallEigenvalues(t *testing.T) {
	const n = 12
	data, want := make([]float64, n*n), float64(n+1)
	grade := func(i int) float64 { return math.Ldexp(1, -2*(5*i%n)) }
	for i := range n {
		for j := range n {
			data[i*n+j] = grade(i) * grade(j)
		}
		data[i*n+i] *= 2
		want *= grade(i) * grade(i)
	}
	values, _ := linalg.Eigh(tenon.FromSlice(data, n, n))
	got := 1.0
	for _, value := range elements(t, values) {
		got *= value
	}
	if !(math.Abs(got/want-1) < 1e-13) {
		t.Errorf("the product of the values is %v, not %v", got, want)
	}
}
