package linalg_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/linalg"
	"github.com/tenon-ml/tenon/tenontest"
)

// spectralResults returns what each function gives for square matrices.
func spectralResults(a tenon.Tensor) []tenon.Tensor {
	values, vectors := linalg.Eigh(a)
	u, s, vt := linalg.SVD(a)
	return []tenon.Tensor{
		values, vectors, u, s, vt, linalg.EighValues(a), linalg.SingularValues(a),
		linalg.PseudoInverse(a, linalg.PseudoInverseOptions{}), linalg.LeastSquares(a, a.Slice(-1, 0, 1).Cos()),
		linalg.MatrixNorm(a, linalg.Spectral), linalg.MatrixNorm(a, linalg.Frobenius),
	}
}

// withSpectralGradient adds the gradient of a loss that uses them all.
func withSpectralGradient(a tenon.Tensor) []tenon.Tensor {
	_, gradient := tenon.Grad(func(a tenon.Tensor) tenon.Tensor {
		loss := a.Const(0)
		for _, result := range spectralResults(a) {
			loss = loss.Add(result.Sin().Sum())
		}
		return loss
	}, a)
	return append(spectralResults(a), gradient)
}

func normalBatch(dt tenon.DType, count, n int) tenon.Tensor {
	return gaussian(dt, uint64(count), count, n, n)
}

func nearlyEqual(t *testing.T, got, want []tenon.Tensor) {
	t.Helper()
	for i := range want {
		if !tenontest.Within(t, got[i], want[i], tenontest.Tolerance{Abs: 1e-8, Rel: 1e-8}) {
			t.Errorf("that is result %d", i)
		}
	}
}

func TestSpectralNotFiniteSpoilsOnlyItsMatrix(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, n := range []int{3, 20} {
			clean := normalBatch(tenon.F32, 4, n)
			data := doubles(t, clean)
			data[n*n+n], data[2*n*n], data[4*n*n-1] = math.NaN(), math.Inf(1), math.Inf(-1)
			got := spectralResults(tenon.FromSlice(data, 4, n, n).Cast(tenon.F32))
			for i, want := range spectralResults(clean)[:len(got)-1] {
				tenontest.Equal(t, got[i].Index(0, 0), want.Index(0, 0))
				rest := doubles(t, got[i].Slice(0, 1, 4))
				if slices.ContainsFunc(rest, func(x float64) bool { return !math.IsNaN(x) }) {
					t.Errorf("result %d at size %d is not all NaN: %v", i, n, rest)
				}
			}
		}
	})
}

func TestSpectralSubnormalAndLargestMatrices(t *testing.T) {
	extremes := map[tenon.DType][]float64{tenon.F32: {0x1p-149, 0x1p127}, tenon.F64: {0x1p-1074, 0x1p1023}}
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, n := range []int{4, 32} {
			for dt, sizes := range extremes {
				// All ones has the value n, and its pseudo-inverse is all 1/n².
				square := tenon.NewShape(dt, n, n)
				tiny, huge := tenon.Full(square, sizes[0]), tenon.Full(square, sizes[1])
				want := tiny.Const(float64(n) * sizes[0])
				tenontest.Equal(t, linalg.EighValues(tiny).Index(0, n-1), want)
				tenontest.Equal(t, linalg.SingularValues(tiny).Index(0, 0), want)
				tenontest.Close(t, linalg.LeastSquares(huge, tenon.Full(tenon.NewShape(dt, n), sizes[1]/64)),
					tenon.Full(tenon.NewShape(dt, n), 1/float64(64*n)))
			}
		}
	})
}

func TestSpectralUnderVmapAndInLoops(t *testing.T) {
	a := normalBatch(tenon.F64, 3, 4)
	want := withSpectralGradient(a)
	nearlyEqual(t, tenon.Vmap(withSpectralGradient, 0)(a), want)
	_, scanned := tenon.Scan(func(carry, one tenon.Tensor) (tenon.Tensor, []tenon.Tensor) {
		return carry, withSpectralGradient(one)
	}, a.Const(0), a, 0)
	nearlyEqual(t, scanned, want)
}

func TestSpectralWithABatchThatVaries(t *testing.T) {
	traces := 0
	f := tenon.Compile(func(a tenon.Tensor) []tenon.Tensor {
		traces++
		return withSpectralGradient(a)
	})
	for _, count := range []int{5, 6, 7} {
		a := normalBatch(tenon.F64, count, 3)
		got, err := f.Call(t.Context(), a)
		if err != nil {
			t.Fatal(err)
		}
		nearlyEqual(t, got, withSpectralGradient(a))
	}
	// The portable back end compiles for each size.
	if backend, _ := engine.Current(); traces > 2 && backend.Name() != "portable" {
		explanation, _ := f.Explain(t.Context(), normalBatch(tenon.F64, 7, 3))
		t.Errorf("three sizes took %d traces, with the guards %v", traces, explanation.Guards)
	}
}

func TestSpectralNames(t *testing.T) {
	batch, in, out := tenon.Name("batch"), tenon.Name("in"), tenon.Name("out")
	a := normalBatch(tenon.F64, 2, 3)
	got, plain := withSpectralGradient(a.Named(batch, out, in)), withSpectralGradient(a)
	none := tenon.Unnamed
	for i, names := range [][]tenon.Axis{
		{batch, none}, {batch, out, none}, {batch, out, none}, {batch, none}, {batch, none, in},
		{batch, none}, {batch, none}, {batch, in, out},
	} {
		tenontest.Equal(t, got[i], plain[i].Named(names...))
	}
	tenontest.Close(t, got[len(got)-1], plain[len(got)-1].Named(batch, out, in))
}

func TestSpectralBitsDoNotDependOnThreads(t *testing.T) {
	f := tenon.Compile(func(a tenon.Tensor) []tenon.Tensor { return spectralResults(a)[:5] })
	a := normalBatch(tenon.F64, 1, 330)
	alone, err := f.Call(tenon.WithThreads(t.Context(), 1), a)
	shared, other := f.Call(t.Context(), a)
	if err != nil || other != nil {
		t.Fatal(err, other)
	}
	for i := range alone {
		tenontest.Equal(t, shared[i], alone[i])
	}
	// At this size every stage is divided among tasks, which the hard matrices are too small for.
	scaled := alone[2].Mul(alone[3].Unsqueeze(-2))
	tenontest.Within(t, scaled.MatMul(alone[4]), a, tenontest.Tolerance{Abs: 1e-12})
	stretched := alone[1].Mul(alone[0].Unsqueeze(-2))
	tenontest.Within(t, mirrored(a).MatMul(alone[1]), stretched, tenontest.Tolerance{Abs: 1e-12})
}

func TestSpectralStopsWithItsContext(t *testing.T) {
	for _, f := range []func(tenon.Tensor) tenon.Tensor{linalg.EighValues, linalg.SingularValues} {
		a := tenon.Iota(tenon.NewShape(tenon.F32, 2000*2000), 0).Sin().Abs().Reshape(2000, 2000)
		if err := tenon.Eval(t.Context(), a); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := tenon.Eval(ctx, f(a)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
}

func TestNormsOfZerosHaveFiniteGradients(t *testing.T) {
	for kind := range linalg.Nuclear + 1 {
		norm := func(a tenon.Tensor) tenon.Tensor { return linalg.MatrixNorm(a, kind) }
		_, gradient := tenon.Grad(norm, tenon.Zeros(tenon.F32, 3, 2))
		tenontest.Equal(t, gradient.IsFinite().All(), tenon.Scalar(true))
	}
}

func ExampleEigh() {
	values, vectors := linalg.Eigh(tenon.FromSlice([]float64{2, 1, 1, 2}, 2, 2))
	fmt.Printf("%.3f\n%.3f\n", values, vectors)
	// Output:
	// [1.000 3.000]
	// [[ 0.707  0.707]
	//  [-0.707  0.707]]
}

func ExampleLeastSquares() {
	// The line through (0, 1), (1, 3) and (2, 4) that fits best.
	points := tenon.FromSlice([]float64{0, 1, 1, 1, 2, 1}, 3, 2)
	slopeAndOffset := linalg.LeastSquares(points, tenon.FromSlice([]float64{1, 3, 4}))
	fmt.Printf("%.3f\n", slopeAndOffset)
	// Output: [1.500 1.167]
}
