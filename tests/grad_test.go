package tenon_test

import (
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

func squared(x tenon.Tensor) tenon.Tensor { return x.Mul(x) }

func TestGradOfATree(t *testing.T) {
	type model struct {
		Tied          map[string]tenon.Tensor
		Unused, Steps tenon.Tensor
		Power         float64
	}
	w := vector(1, 2).Named(d)
	at := &model{map[string]tenon.Tensor{"a": w, "b": w}, vector(5), tenon.Scalar(3), 2}
	_, grads := tenon.Grad(func(m *model) tenon.Tensor { return m.Tied["a"].PowScalar(m.Power).Mul(m.Tied["b"]).Mul(w).Sum() }, at)
	tenontest.Equal(t, grads.Tied["a"], vector(2, 16).Named(d))
	tenontest.Equal(t, grads.Tied["b"], vector(1, 8).Named(d))
	tenontest.Equal(t, grads.Unused, vector(0))
	if grads.Steps != (tenon.Tensor{}) || grads.Power != 2 || at.Tied["a"] != w {
		t.Errorf("the gradient at %v is %v", at, grads)
	}
}

func TestReadingValuesLeavesTheGradientAlone(t *testing.T) {
	reading := func(x tenon.Tensor) tenon.Tensor {
		y := squared(x)
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() { expectValues(t, y, 9) })
		}
		readers.Wait()
		return squared(y)
	}
	expectValues(t, gradientOfSum(reading, vector(3)), 108)
	expectValues(t, gradientOfSum(func(x tenon.Tensor) tenon.Tensor {
		grad := gradientOfSum(reading, x)
		expectValues(t, grad, 108)
		return grad
	}, vector(3)), 108)

	out, pull := tenon.VJP(reading, vector(3))
	expectValues(t, out, 81)
	expectValues(t, pull(vector(1)), 108)
	expectValues(t, pull(vector(2)), 216)
}

func TestNestedGradientsKeepTheirVariablesApart(t *testing.T) {
	outer := func(x tenon.Tensor) tenon.Tensor { return x.Mul(gradientOfSum(x.Add, x)) }
	expectValues(t, gradientOfSum(outer, vector(5)), 1)
	got, err := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return gradientOfSum(outer, x) }).Call(t.Context(), vector(5))
	mustSucceed(t, err)
	expectValues(t, got, 1)
}

func TestCustomGradientSurvivesOtherTransforms(t *testing.T) {
	doubled := tenon.CustomGradient(tenon.Tensor.Floor, func(_, _, g tenon.Tensor) tenon.Tensor { return g.MulScalar(2) })
	for _, f := range []func(tenon.Tensor) tenon.Tensor{doubled, tenon.Vmap(doubled, 0), tenon.Checkpoint(doubled)} {
		expectValues(t, gradientOfSum(f, vector(1.5, 2.5)), 2, 2)
		out, tangent := tenon.JVP(f, vector(1.5, 2.5), vector(1, 3))
		expectValues(t, out, 1, 2)
		expectValues(t, tangent, 2, 6)
	}
}

func TestDerivativesAlignByNameAndMayBeAbsent(t *testing.T) {
	x := counting(seq.Of(2), d.Of(3))
	_, pull := tenon.VJP(func(x tenon.Tensor) [2]tenon.Tensor { return [2]tenon.Tensor{x.Exp(), x.Neg()} }, x)
	tenontest.Close(t, pull([2]tenon.Tensor{1: x.Permute()}), x.Neg())
}

func TestVmapSharesWhatLacksTheName(t *testing.T) {
	x, shared := counting(d.Of(2), batch.Of(3)), vector(1, 10).Named(d)
	got := tenon.Vmap(func(in []tenon.Tensor) []tenon.Tensor {
		return []tenon.Tensor{in[0].Dot(in[1], d), in[1].Sum()}
	}, batch)([]tenon.Tensor{x, shared})
	tenontest.Equal(t, got[0], vector(30, 41, 52).Named(batch))
	tenontest.Equal(t, got[1], vector(11, 11, 11).Named(batch))
	tenontest.Equal(t, tenon.Vmap(squared, 0)(tenon.Zeros(tenon.F32, 0, 2)), tenon.Zeros(tenon.F32, 0, 2))
}

func TestGradientOfRank8(t *testing.T) {
	x, _ := tenon.NewRNG(1).Normal(tenon.NewShape(tenon.F64, 2, 1, 2, 1, 1, 2, 2, 3), 0, 1)
	tenontest.Gradient(t, func(x tenon.Tensor) tenon.Tensor {
		y := x.CumProd(-1).MatMul(x.SwapAxes(-1, -2)).Softmax(2).Sort(0, tenon.Ascending)
		return y.SliceStep(-1, 0, 2, 2).MaxPool([]int{2, 1}, tenon.PoolOptions{})
	}, x, tenontest.GradientOptions{})
}

func TestTransformsSayWhatIsWrong(t *testing.T) {
	type T = tenon.Tensor
	x := vector(1, 2)
	failure := func(f func(T) T) error { return gradientOfSum(f, x).Err() }

	expectError(t, failure(func(x T) T { return x.BitCast(tenon.F16) }), tenon.ErrValue, thisLine(), "BitCast", "no gradient")
	expectError(t, failure(func(x T) T { return x.ArgMax(0).Cast(tenon.F32) }), tenon.ErrValue, thisLine(), "ArgMax", "no gradient")
	expectError(t, failure(func(T) T { return x }), tenon.ErrValue, "Grad", "depends on no")
	expectError(t, failure(func(x T) T {
		return tenon.While(func(x T) T { return x.Sum().LessScalar(9) }, squared, x)
	}), tenon.ErrValue, "While", "reverse mode")
	expectError(t, failure(func(x T) T {
		return tenon.CustomGradient(x.Mul, func(_, _, g T) T { return g })(x)
	}), tenon.ErrValue, "CustomGradient", "captures")
	expectError(t, failure(tenon.CustomGradient(squared, func(_, _, g T) T { return g.Sum() })), tenon.ErrShape, "the gradient is")
	expectError(t, failure(func(x T) T { return x.Reshape(x.Size(seq)) }), tenon.ErrShape, thisLine(), "Size")
	expectError(t, failure(tenon.Checkpoint[T, T](nil)), tenon.ErrValue, "the function is nil")

	value, grads := tenon.Grad(func(xs []T) T { return xs[0] }, []T{x, x})
	for _, marked := range append(grads, value) {
		expectError(t, marked.Err(), tenon.ErrShape, "one number")
	}
	_, tangent := tenon.JVP(squared, x, x.Cast(tenon.F64))
	expectError(t, tangent.Err(), tenon.ErrDType, "the tangent is")
	_, pull := tenon.VJP(func(x T) []T { return []T{x} }, x)
	expectError(t, pull([]T{x, x}).Err(), tenon.ErrTree, "the cotangent at 1")
	expectError(t, tenon.Vmap(squared, batch)(x).Err(), tenon.ErrShape, "no tensor", "batch")
	expectError(t, tenon.Vmap(func(xs []T) T { return xs[0] }, 0)([]T{x, vector(1)}).Err(), tenon.ErrShape, "Vmap")
	for _, position := range []tenon.Axis{1, -2} { // only a name shares what lacks it
		expectError(t, tenon.Vmap(func(xs []T) T { return xs[0] }, position)([]T{x.Expand(d.Of(2)), x}).Err(), tenon.ErrShape, "no axis")
	}

	released := gradientOfSum(func(x T) T {
		y := x.Exp()
		defer tenon.Release(y)
		return y.Sum()
	}, x)
	expectError(t, tenon.Eval(t.Context(), released), tenon.ErrDonated)
}
