package linalg_test

import (
	"flag"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/linalg"
)

var spectralSide = flag.Int("spectral-side", 0, "also decompose the hard matrices at this size")

// decomposition is a batch of a = left diag(values) right, in F64.
type decomposition struct {
	m, n, k                int
	a, left, values, right []float64
}

func doubles(t *testing.T, x tenon.Tensor) []float64 {
	t.Helper()
	data, err := tenon.Data[float64](x.Cast(tenon.F64))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// errors returns the residual over a's norm and the worse loss of orthogonality over the identity's, by Frobenius.
func (d decomposition) errors(entry int) (residual, orthogonality float64) {
	a, left := d.a[entry*d.m*d.n:][:d.m*d.n], d.left[entry*d.m*d.k:]
	values, right := d.values[entry*d.k:], d.right[entry*d.k*d.n:]
	largest := max(slices.Max(a), -slices.Min(a), math.SmallestNonzeroFloat64)
	var norm, ofLeft, ofRight float64
	for at, element := range a {
		sum := 0.0
		for l := range d.k {
			sum += left[at/d.n*d.k+l] * (values[l] / largest) * right[l*d.n+at%d.n]
		}
		element /= largest
		residual += (sum - element) * (sum - element)
		norm += element * element
	}
	for at := range d.k * d.k {
		i, j := at/d.k, at%d.k
		var columns, rows float64
		for l := range d.m {
			columns += left[l*d.k+i] * left[l*d.k+j]
		}
		for l := range d.n {
			rows += right[i*d.n+l] * right[j*d.n+l]
		}
		if i == j {
			columns, rows = columns-1, rows-1
		}
		ofLeft, ofRight = ofLeft+columns*columns, ofRight+rows*rows
	}
	return math.Sqrt(residual / max(norm, 1)), math.Sqrt(max(ofLeft, ofRight) / float64(d.k))
}

func epsilonFor(dt tenon.DType) float64 {
	if dt == tenon.F32 {
		return 0x1p-23
	}
	return 0x1p-52
}

// checkDecompositions runs Eigh on square matrices, and SVD on any. A backward stable method's errors are a few
// epsilons, and grow as the root of the size. For a normal matrix LAPACK's are 8 at 70 rows and 11 at 300.
func checkDecompositions(t *testing.T, a tenon.Tensor, names []string) {
	t.Helper()
	m, n, eps := a.Size(-2), a.Size(-1), epsilonFor(a.DType())
	limit := 8 + 3*math.Sqrt(float64(max(m, n)))
	check := func(op string, a, left, values, right, alone tenon.Tensor, direction float64) {
		t.Helper()
		d := decomposition{m, n, min(m, n), doubles(t, a), doubles(t, left), doubles(t, values), doubles(t, right)}
		cheap := doubles(t, alone)
		var worst [2]float64
		for entry, name := range names {
			residual, orthogonality := d.errors(entry)
			worst = [2]float64{max(worst[0], residual/eps), max(worst[1], orthogonality/eps)}
			if !(residual <= limit*eps && orthogonality <= limit*eps) {
				t.Errorf("%s of %s %v: the residual is %.3g epsilons, and the loss of orthogonality %.3g",
					op, name, a.Shape(), residual/eps, orthogonality/eps)
			}
			own := d.values[entry*d.k:][:d.k]
			size := max(math.Abs(own[0]), math.Abs(own[d.k-1]))
			for i, value := range own {
				if i > 0 && direction*value < direction*own[i-1] || direction < 0 && math.Signbit(value) {
					t.Errorf("%s of %s %v: value %d is out of order in %v", op, name, a.Shape(), i, own)
				}
				if other := cheap[entry*d.k+i]; !(math.Abs(other-value) <= limit*eps*size) {
					t.Errorf("%s of %s %v: value %d is %v, but %v alone", op, name, a.Shape(), i, value, other)
				}
			}
		}
		t.Logf("%s %v: residual %.1f, orthogonality %.1f", op, a.Shape(), worst[0], worst[1])
	}
	u, s, vt := linalg.SVD(a)
	check("SVD", a, u, s, vt, linalg.SingularValues(a), -1)
	if m == n {
		values, vectors := linalg.Eigh(a)
		check("Eigh", mirrored(a), vectors, values, vectors.SwapAxes(-2, -1), linalg.EighValues(a), 1)
	}
}

// hardBatch has each of the hard matrices, and a normal one near each end of the type's range.
func hardBatch(dt tenon.DType, m, n int) (batch tenon.Tensor, names []string) {
	names = slices.Sorted(maps.Keys(hardMatrices))
	var all []float64
	for _, name := range names {
		all = append(all, hardMatrices[name].elements(uint64(m*n), m, n)...)
	}
	extreme := 0x1p1000
	if dt == tenon.F32 {
		extreme = 0x1p110
	}
	for _, factor := range []float64{extreme, 1 / extreme} {
		for _, element := range hardMatrices["normal"].elements(1, m, n) {
			all = append(all, element*factor)
		}
	}
	return tenon.FromSlice(all, len(names)+2, m, n).Cast(dt), append(names, "huge", "tiny")
}

func TestSpectralFactorsOfHardMatrices(t *testing.T) {
	shapes := [][2]int{
		{1, 1}, {2, 2}, {3, 3}, {16, 16}, {17, 17}, {45, 45}, {1, 5}, {3, 7}, {32, 15}, {40, 1}, {20, 27}, {100, 18},
	}
	if side := *spectralSide; side > 0 {
		shapes = append(shapes, [2]int{side, side}, [2]int{side, side / 3})
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, dt := range []tenon.DType{tenon.F32, tenon.F64} {
			for _, shape := range shapes {
				batch, names := hardBatch(dt, shape[0], shape[1])
				checkDecompositions(t, batch, names)
			}
		}
	})
}
