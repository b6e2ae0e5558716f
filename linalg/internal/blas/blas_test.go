package blas

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/runtime/run"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func open(t testing.TB, threads int) *Context {
	frame := run.NewFrame(context.Background(), nil, threads)
	c := Open(frame)
	t.Cleanup(func() { c.Close(); frame.Close() })
	return c
}

// wholeNumbers returns a view in either order, among other elements. Sums of its products are exact.
func wholeNumbers[T Float](r *rand.Rand, rows, columns int) Matrix[T] {
	if r.IntN(2) == 0 {
		return wholeNumbers[T](r, columns, rows).T()
	}
	stride := columns + r.IntN(3)
	data := make([]T, rows*stride)
	for i := range data {
		data[i] = T(r.IntN(9) - 4)
	}
	return RowMajor(data, rows, stride).Block(0, 0, rows, columns)
}

func TestGemm(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		testGemm[float32](t)
		testGemm[float64](t)
	})
}

func testGemm[T Float](t *testing.T) {
	r, c := rand.New(rand.NewPCG(1, 2)), open(t, 0)
	size := func() int { return r.IntN([]int{3, 9, 40, 40, 300}[r.IntN(5)]) }
	for range 200 {
		m, n, k := size(), size(), size()
		a, b, out := wholeNumbers[T](r, m, k), wholeNumbers[T](r, k, n), wholeNumbers[T](r, m, n)
		alpha, beta := T(r.IntN(5)-2), T(r.IntN(3)-1)
		want := out
		want.Data = slices.Clone(out.Data)
		for i := range m * n {
			var sum T
			for l := range k {
				sum += a.At(i/n, l) * b.At(l, i%n)
			}
			want.Set(i/n, i%n, alpha*sum+beta*out.At(i/n, i%n))
			if beta == 0 {
				out.Set(i/n, i%n, T(math.NaN()))
			}
		}
		Gemm(c, alpha, a, b, beta, out)
		if !slices.Equal(out.Data, want.Data) {
			t.Fatalf("wrong product of %dx%d and %dx%d in %T", m, k, k, n, alpha)
		}
		copied := wholeNumbers[T](r, m, n)
		Copy(c, copied, out)
		for i := range m * n {
			if copied.At(i/n, i%n) != out.At(i/n, i%n) {
				t.Fatalf("wrong copy of %dx%d in %T", m, n, alpha)
			}
		}
	}
}

func TestVectors(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		testVectors[float32](t)
		testVectors[float64](t)
	})
}

func testVectors[T Float](t *testing.T) {
	r, c := rand.New(rand.NewPCG(3, 4)), open(t, 0)
	for n := range 90 {
		x, y, want := Alloc[T](c, n), Alloc[T](c, n), make([]T, n)
		var dot, largest T
		for i := range x {
			x[i], y[i] = T(r.IntN(99)-49), T(r.IntN(99)-49)
			dot, largest, want[i] = dot+x[i]*y[i], max(largest, x[i], -x[i]), 3*(y[i]+2*x[i])
		}
		if Dot(c, x, y) != dot || MaxAbs(c, x) != largest {
			t.Errorf("wrong Dot or MaxAbs of %d in %T", n, dot)
		}
		Axpy(c, 2, x, y)
		Scale(c, 3, y, y)
		if !slices.Equal(y, want) {
			t.Errorf("wrong Axpy or Scale of %d in %T", n, dot)
		}
	}
}

func BenchmarkGemm(b *testing.B) {
	c := open(b, 0)
	const n = 1024
	x, out := NewMatrix[float32](c, n, n), NewMatrix[float32](c, n, n)
	x.SetIdentity()
	for b.Loop() {
		Gemm(c, 1, x, x, 0, out)
	}
	b.ReportMetric(2*n*n*n*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
}
