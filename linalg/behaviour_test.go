package linalg_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/linalg"
	"github.com/tenon-ml/tenon/tenontest"
)

// direct returns the results of every direct method. All have a's batch axes.
func direct(a tenon.Tensor) []tenon.Tensor {
	q, r := linalg.QR(a)
	p, l, u := linalg.LU(a)
	sign, logAbs := linalg.LogDet(a)
	x := linalg.Solve(a, a.Slice(-1, 0, 2).Cos())
	return []tenon.Tensor{q, r, p, l, u, sign, logAbs, x, linalg.Inverse(a), linalg.Det(a), linalg.Exp(a)}
}

func directGradient(a tenon.Tensor) []tenon.Tensor {
	_, gradient := tenon.Grad(func(a tenon.Tensor) tenon.Tensor {
		sum := a.Const(0)
		for _, result := range direct(a) {
			sum = sum.Add(result.Tanh().Sum())
		}
		return sum
	}, a)
	return []tenon.Tensor{gradient}
}

func call[In, Out any](t *testing.T, f *tenon.Func[In, Out], in In) Out {
	t.Helper()
	out, err := f.Call(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func allAgree(t *testing.T, agree func(t testing.TB, got, want tenon.Tensor) bool, got, want []tenon.Tensor) {
	t.Helper()
	for i := range want {
		if !agree(t, got[i], want[i]) {
			t.Errorf("in result %d", i)
		}
	}
}

func TestVmapAndScanAgreeWithABatch(t *testing.T) {
	a := gaussian(tenon.F64, 4, 3, 2, 4, 4)
	for _, f := range []func(tenon.Tensor) []tenon.Tensor{direct, directGradient} {
		want := f(a)
		allAgree(t, tenontest.Close, tenon.Vmap(tenon.Vmap(f, 0), 0)(a), want)
		_, scanned := tenon.Scan(func(none struct{}, x tenon.Tensor) (struct{}, []tenon.Tensor) {
			return none, f(x)
		}, struct{}{}, a, 0)
		allAgree(t, tenontest.Close, scanned, want)
	}
}

func TestOneTraceServesEveryBatch(t *testing.T) {
	for _, f := range []func(tenon.Tensor) []tenon.Tensor{direct, directGradient} {
		traces := 0
		compiled := tenon.Compile(func(a tenon.Tensor) []tenon.Tensor {
			traces++
			return f(a)
		})
		for _, batch := range [][2]int{{9, 5}, {10, 6}, {13, 7}, {11, 6}} {
			a := gaussian(tenon.F64, 5, batch[0], batch[1], 3, 3)
			allAgree(t, tenontest.Close, call(t, compiled, a), f(a))
		}
		explanation, err := tenon.Explain(tenon.Ones(tenon.F32, 1))
		if err != nil || traces > 2 && explanation.Backend != "portable" {
			t.Errorf("%d traces, and the error %v", traces, err)
		}
	}
}

func TestBitsDoNotDependOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	for _, sizes := range [][]int{{201, 201}, {300, 5, 5}} {
		a := gaussian(tenon.F32, 6, sizes...)
		alone, shared := tenon.Compile(direct, tenon.Threads(1)), tenon.Compile(direct, tenon.Threads(3))
		allAgree(t, tenontest.Equal, call(t, shared, a), call(t, alone, a))
	}
}

func TestBadNumbersSpoilOnlyTheirOwnMatrix(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, n := range []int{3, 35} {
			a := gaussian(tenon.F32, 7, n, n)
			spoilt := func(v float64) tenon.Tensor { return tenon.Where(a.Equal(a.Max()), a.Const(v), a) }
			all := direct(tenon.Stack(0, spoilt(math.NaN()), a, spoilt(math.Inf(1)), a.MulScalar(math.NaN())))
			for i, want := range direct(a) {
				tenontest.Equal(t, all[i].Index(0, 1), want)
				if isPermutation := i == 2; !isPermutation && i != 3 { // L too may be spared
					tenontest.Equal(t, all[i].Index(0, 3).IsNaN().Any(), tenon.Scalar(true))
				}
			}
			tenontest.Equal(t, linalg.Det(spoilt(math.NaN())).IsNaN(), tenon.Scalar(true))
			tenontest.Equal(t, linalg.Exp(spoilt(math.Inf(-1))).IsNaN().All(), tenon.Scalar(true))
		}
	})
}

func TestSubnormalAndHugeMatrices(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, n := range []int{4, 36} {
			// Few bits, so that scaling is exact.
			a := gaussian(tenon.F32, 8, n, n).MulScalar(2).Round().ClampScalar(-7, 7)
			b := a.Slice(1, 0, 2).Reverse(0)
			q, _ := linalg.QR(a)
			for _, scale := range []float64{0x1p-145, 0x1p125} {
				tenontest.Equal(t, linalg.Solve(a.MulScalar(scale), b.MulScalar(scale)), linalg.Solve(a, b))
				scaled, _ := linalg.QR(a.MulScalar(scale))
				tenontest.Close(t, scaled, q)
			}
		}
	})
}

func TestKernelsStayInsideTheirBuffers(t *testing.T) {
	for _, after := range []bool{false, true} {
		enginetest.GuardPages(t, after, func() {
			for _, sizes := range [][]int{{16, 3, 3}, {5, 7, 7}, {37, 37}} {
				if err := tenon.Eval(t.Context(), direct(gaussian(tenon.F32, 9, sizes...))); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestErrorsNameTheCallersLine(t *testing.T) {
	ones := tenon.Ones(tenon.F32, 2, 2)
	_, _, line, _ := runtime.Caller(0)
	lazy, wrong, absent := linalg.Solve(ones, ones), linalg.Det(ones.Index(0, 0)), linalg.Exp(tenon.Tensor{})
	_, compiled := tenon.Compile(func(a tenon.Tensor) tenon.Tensor { return linalg.Inverse(a) }).Call(t.Context(), ones)
	if lazy.Err() != nil {
		t.Errorf("before evaluation: %v", lazy.Err())
	}
	for want, err := range map[string]error{
		fmt.Sprintf("%d: Solve: a matrix is singular", line+1):        tenon.Eval(t.Context(), lazy),
		fmt.Sprintf("%d: Det: needs a matrix", line+1):                wrong.Err(),
		fmt.Sprintf("%d: Exp: an operand is the zero Tensor", line+1): absent.Err(),
		fmt.Sprintf("%d: Inverse: a matrix is singular", line+2):      compiled,
	} {
		if _, ok := errors.AsType[*tenon.Error](err); !ok || !strings.HasPrefix(err.Error(), "behaviour_test.go:"+want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestLongWorkStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	// A thousand squarings would take a minute.
	err := tenon.Eval(ctx, linalg.Exp(tenon.Eye(tenon.F64, 1000).MulScalar(-1e300)))
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got the error %v", err)
	}
}
