package tenon_test

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

func gradientOfSum(f func(tenon.Tensor) tenon.Tensor, x tenon.Tensor) tenon.Tensor {
	_, grad := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return f(x).Sum() }, x)
	return grad
}

func TestGradientsAtEdges(t *testing.T) {
	type T = tenon.Tensor
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	cumProd := func(x T) T { return x.CumProd(0) }
	convolve := func(x, w T) T { return x.Reshape(1, 6).Conv(w.Reshape(1, 1, 3), tenon.ConvOptions{Stride: []int{2}}) }
	signal, taps, twice := vector(1, 2, 3, 4, 5, 6), vector(1, 10, 100), tenon.FromSlice([]int{1, 1, 0})
	cases := map[string]struct {
		f       func(T) T
		x, want T
	}{
		"CumProd with a zero":    {cumProd, vector(3, 0, 5, 2), vector(1, 48, 0, 0)},
		"CumProd with two zeros": {cumProd, vector(3, 0, 5, 0), vector(1, 18, 0, 0)},
		"Prod with a zero":       {func(x T) T { return x.Prod() }, vector(3, 0, 5), vector(0, 15, 0)},
		"unused branch": {
			func(x T) T { return tenon.Where(x.GreaterScalar(0), x.Sqrt(), x.Const(0)) }, vector(-4, 0, 4), vector(nan, nan, 0.25),
		},
		"guarded branch": {func(x T) T {
			return tenon.Where(x.GreaterScalar(0), tenon.Where(x.GreaterScalar(0), x, x.Const(1)).Sqrt(), x.Const(0))
		}, vector(-4, 0, 4), vector(0, 0, 0.25)},
		"tied Max":     {func(x T) T { return x.Max() }, vector(7, 7, 1), vector(0.5, 0.5, 0)},
		"tied CumMax":  {func(x T) T { return x.CumMax(0) }, vector(7, 7, 1, 9), vector(2, 1, 0, 1)},
		"tied MaxPool": {func(x T) T { return x.MaxPool([]int{2}, tenon.PoolOptions{}) }, vector(7, 7, 1, 9), vector(0.5, 0.5, 0, 1)},
		"tied Scatter": {func(x T) T { return vector(0, 7).Scatter(0, twice, x, T.Maximum) }, vector(7, 1, 2), vector(0.5, 0, 1)},
		"Overwrite":    {func(x T) T { return vector(0, 0).Scatter(0, twice, x, tenon.Overwrite) }, taps, vector(0, 1, 1)},
		"many tied F16": {
			func(x T) T { return x.Max() }, tenon.Ones(tenon.F16, 66000), tenon.Full(tenon.NewShape(tenon.F16, 66000), 1.514e-5),
		},
		"long BF16 sum": {
			func(x T) T { return x.Take(0, tenon.Zeros(tenon.I64, 1024)) }, tenon.Ones(tenon.BF16, 1), vector(1024).Cast(tenon.BF16),
		},
		"Relu":        {T.Relu, vector(-1, 0, 1), vector(0, 0, 1)},
		"Abs":         {T.Abs, vector(-1, 0, 1), vector(-1, 0, 1)},
		"Clamp":       {func(x T) T { return x.ClampScalar(0, 1) }, vector(-1, 0, 1, 2), vector(0, 1, 1, 0)},
		"Maximum":     {func(x T) T { return x.MaximumScalar(0) }, vector(-1, 0, 1), vector(0, 0.5, 1)},
		"base 0":      {func(x T) T { return x.Pow(vector(0, 1, 2, 0.5)) }, vector(0, 0, 0, 0), vector(0, 1, 0, inf)},
		"powers of 0": {func(x T) T { return x.Const(0).Pow(x) }, vector(0, 2, -1), vector(0, 0, -inf)},
		"Sigmoid":     {T.Sigmoid, vector(-1e30, 0, 1e30), vector(0, 0.25, 0)},
		"GeluTanh":    {T.GeluTanh, vector(-1e30, 0, 1e30), vector(0, 0.5, 1)},
		"LogSumExp":   {func(x T) T { return x.LogSumExp() }, vector(1e30, 1e30, -inf), vector(0.5, 0.5, 0)},
		"Softmax":     {func(x T) T { return x.Softmax(0).Index(0, 0) }, vector(1e30, 1e30, -1e30), vector(0.25, -0.25, 0)},
		"F64 Softmax": {
			func(x T) T { return x.Softmax(1).Index(1, 0) },
			tenon.FromSlice([]float64{0, 0, 0, math.Log(3)}, 2, 2), tenon.FromSlice([]float64{0.25, -0.25, 0.1875, -0.1875}, 2, 2),
		},
		"one of a stride":    {func(x T) T { return x.SliceStep(0, 0, 3, 3).MulScalar(7) }, taps, vector(7, 0, 0)},
		"one from the end":   {func(x T) T { return x.Reverse().SliceStep(0, 0, 3, 3).MulScalar(7) }, taps, vector(0, 0, 7)},
		"tail of the input":  {func(x T) T { return convolve(x, taps) }, signal, vector(1, 10, 101, 10, 100, 0)},
		"tail of the kernel": {func(w T) T { return convolve(signal, w) }, taps, vector(4, 6, 8)},
		"1 against 0":        {vector().Mul, vector(5), vector(0)},
		"0 against 1":        {vector(5).Mul, vector(), vector()},
		"hidden NaN": {func(x T) T {
			x = x.Reshape(2, 1)
			return tenon.Attention(tenon.Ones(tenon.F32, 1, 1), x, x, 0, 0, 1, tenon.AttentionOptions{KeyLength: tenon.Scalar(1)})
		}, vector(2, nan), vector(1, 0)},
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		for name, c := range cases {
			if !tenontest.Within(t, gradientOfSum(c.f, c.x), c.want, tenontest.Tolerance{Rel: 1e-6}) {
				t.Errorf("that is %s", name)
			}
		}
	})
}

func TestDerivativesOfADeepChainNeedNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	chain := func(steps int) func(tenon.Tensor) tenon.Tensor {
		return func(x tenon.Tensor) tenon.Tensor {
			for range steps {
				x = x.AddScalar(1)
			}
			return x
		}
	}
	value, grad := tenon.Grad(chain(200_000), vector(0))
	expectValues(t, value, 200_000)
	expectValues(t, grad, 1)
	_, tangent := tenon.JVP(tenon.Vmap(chain(10_000), 0), vector(0, 1), vector(2, 3))
	expectValues(t, tangent, 2, 3)
}

// The loop reads only the loss, and keeps a running value that it worked out and read under Grad.
func TestMemoryIsFlatOverUncompiledSteps(t *testing.T) {
	w, running := normals(t, 1, 16, 16)[0], tenon.Scalar[float32](0)
	run := func(steps int) int64 {
		for range steps {
			loss, grad := tenon.Grad(func(w tenon.Tensor) tenon.Tensor {
				y := w.MatMul(w).Tanh()
				running = running.Add(y.Mean())
				mustSucceed(t, tenon.Eval(t.Context(), running))
				return y.Mul(y).Mean()
			}, w)
			mustSucceed(t, tenon.Eval(t.Context(), loss))
			w = w.Sub(grad.MulScalar(0.01))
		}
		return liveBytes()
	}
	if early, late := run(100), run(2000); late > early+256<<10 {
		t.Errorf("live memory grew from %d to %d bytes", early, late)
	}
}
