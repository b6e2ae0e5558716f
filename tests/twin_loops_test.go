package tenon_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

const recurrentWidth = 150

func ripples(phase float64, dims ...tenon.Dim) tenon.Tensor {
	return counting(dims...).AddScalar(phase).Sin().MulScalar(0.1)
}

// recur is a recurrent layer. Unrolled, it has no loop.
func recur(xs, w tenon.Tensor, unrolled bool) tenon.Tensor {
	step := func(h, x tenon.Tensor) (tenon.Tensor, tenon.Tensor) {
		h = h.MatMul(w).Add(x).Tanh()
		return h, h
	}
	h := xs.Index(0, 0)
	if !unrolled {
		_, ys := tenon.Scan(step, h, xs.MulScalar(2), 0)
		return ys
	}
	var ys []tenon.Tensor
	for i := range xs.Size(0) {
		h, _ = step(h, xs.Index(0, i).MulScalar(2))
		ys = append(ys, h)
	}
	return tenon.Stack(0, ys...)
}

func countSideBySide(t *testing.T, e tenon.Explanation, err error) int {
	mustSucceed(t, err)
	alone := func(k tenon.Kernel) bool { return !strings.HasPrefix(k.Method, "beside") }
	return len(slices.DeleteFunc(e.Kernels, alone))
}

func TestTwinLoopsRunSideBySide(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	width := tenon.Unnamed.Of(recurrentWidth)
	forward, backward := ripples(1, width, width), ripples(2, width, width)
	mustSucceed(t, tenon.Eval(t.Context(), forward, backward))
	twoLayers := func(x tenon.Tensor, unrolled bool) tenon.Tensor {
		for range 2 {
			x = recur(x, forward, unrolled).Exp().Sub(recur(x.Reverse(0), backward, unrolled).Reverse(0))
		}
		return x
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		var first []tenon.Tensor
		for _, threads := range []int{1, 2, 3, 4} {
			f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return twoLayers(x, false) }, tenon.Threads(threads))
			for i, steps := range []int{5, 3, 4} { // the later ones share a trace, whose loops count their steps
				x := ripples(3, tenon.Unnamed.Of(steps), tenon.Unnamed.Of(13), width)
				got, err := f.Call(t.Context(), x)
				mustSucceed(t, err)
				if threads == 1 {
					tenontest.Within(t, got, twoLayers(x, true), tenontest.Tolerance{Abs: 1e-5})
					first = append(first, got)
				}
				tenontest.Equal(t, got, first[i])
				e, err := f.Explain(t.Context(), x)
				if pairs := countSideBySide(t, e, err); pairs != 2 {
					t.Errorf("%d steps have %d pairs of loops, want 2:\n%v", steps, pairs, e)
				}
			}
		}
	})
}

func TestALoopWaitsForTheOneThatItReads(t *testing.T) {
	width := tenon.Unnamed.Of(recurrentWidth)
	x, w := ripples(3, tenon.Unnamed.Of(4), tenon.Unnamed.Of(2), width), ripples(1, width, width)
	y := recur(recur(x, w, false), w, false)
	e, err := tenon.Explain(y)
	if countSideBySide(t, e, err) != 0 {
		t.Errorf("stacked loops run at once:\n%v", e)
	}
	tenontest.Within(t, y, recur(recur(x, w, true), w, true), tenontest.Tolerance{Abs: 1e-5})
}

func TestEitherTwinLoopCanFail(t *testing.T) {
	w := ripples(1, tenon.Unnamed.Of(4), tenon.Unnamed.Of(4))
	lookUp := func(indices tenon.Tensor) tenon.Tensor {
		last, _ := tenon.Scan(func(h, i tenon.Tensor) (tenon.Tensor, struct{}) {
			return h.MatMul(w).Add(w.Take(0, i)), struct{}{}
		}, w, indices, 0)
		return last
	}
	f := tenon.Compile(func(in [2]tenon.Tensor) tenon.Tensor { return lookUp(in[0]).Add(lookUp(in[1])) })
	for named, indices := range map[string][2]int{"77": {77, 0}, "88": {0, 88}, "55": {55, 66}} {
		in := [2]tenon.Tensor{tenon.FromSlice([]int{1, indices[0]}), tenon.FromSlice([]int{2, indices[1]})}
		_, err := f.Call(t.Context(), in)
		expectError(t, err, tenon.ErrIndex, "index "+named)
	}
}
