package tenon_test

import (
	"math"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
)

func checkFinite(t *testing.T) {
	tenon.CheckFinite(true)
	t.Cleanup(func() { tenon.CheckFinite(false) })
}

func maskedBelowZero(x tenon.Tensor) tenon.Tensor {
	return tenon.Where(x.LessScalar(0), tenon.Full(x.SymbolicShape(), math.Inf(-1)), x)
}

func TestCheckFiniteNamesTheFirstLine(t *testing.T) {
	checkFinite(t)
	line := ""
	mark := func(x tenon.Tensor, at string) tenon.Tensor { line = at; return x }
	log := func(x tenon.Tensor) tenon.Tensor { return mark(x.Log(), thisLine()) }
	root := func(x tenon.Tensor) tenon.Tensor { return mark(x.Sqrt(), thisLine()) }
	for name, c := range map[string]struct {
		f    unary
		want string
	}{
		"spreads": {func(x tenon.Tensor) tenon.Tensor {
			y := log(x.SubScalar(1)).Reshape(1, 3)
			return y.Permute(1, 0).MatMul(y).Softmax(1).Sum()
		}, "Log: gave NaN"},
		"overflows first": {func(x tenon.Tensor) tenon.Tensor {
			y := mark(x.MulScalar(100).Exp(), thisLine())
			return y.Sub(y)
		}, "Exp: gave +Inf"},
		"after one that is not picked": {func(x tenon.Tensor) tenon.Tensor {
			return log(tenon.Where(x.GreaterScalar(0), x.Sqrt(), x.Abs()))
		}, "Log: gave -Inf"},
		"composite": {func(x tenon.Tensor) tenon.Tensor {
			return mark(maskedBelowZero(x.SubScalar(9)).Softmax(0), thisLine())
		}, "Softmax: gave NaN"},
		"narrow": {func(x tenon.Tensor) tenon.Tensor {
			return mark(x.MulScalar(1e5).Abs().Cast(tenon.F16), thisLine()).Cast(tenon.F32)
		}, "Cast: gave +Inf"},
		"hidden in an index": {func(x tenon.Tensor) tenon.Tensor { return root(x).ArgMax(0) }, "Sqrt: gave NaN"},
		"backward": {slopeOf(func(x tenon.Tensor) tenon.Tensor { return root(x.Mul(x)) }),
			"Grad(Sqrt): the gradient of this line gave +Inf"},
		"backward from the side not picked": {slopeOf(func(x tenon.Tensor) tenon.Tensor {
			return tenon.Where(x.GreaterScalar(0), root(x), x)
		}), "Sqrt: gave NaN, which reached the results only through a gradient"},
		"scan": {func(x tenon.Tensor) tenon.Tensor {
			_, ys := tenon.Scan(func(carry, x tenon.Tensor) (_, _ tenon.Tensor) { return carry, root(x.Neg()) }, x, x, 0)
			return ys
		}, "Sqrt: gave NaN at step 2 of the loop at finite_test.go"},
		"backward in a scan": {slopeOf(tenon.Checkpoint(func(x tenon.Tensor) tenon.Tensor {
			return foldOver(x, x.Sum(), func(carry, x tenon.Tensor) tenon.Tensor { return carry.Add(root(x.Mul(x))) })
		})), "Grad(Sqrt): the gradient of this line gave +Inf at step 1"},
		"while and cond": {func(x tenon.Tensor) tenon.Tensor {
			return tenon.While(func(y tenon.Tensor) tenon.Tensor { return y.GreaterScalar(-9) },
				func(y tenon.Tensor) tenon.Tensor {
					return tenon.Cond(y.GreaterScalar(9), y.Neg, func() tenon.Tensor { return log(y) })
				}, x.Sum())
		}, "Log: gave NaN at step 2"},
		"vmap": {tenon.Vmap(root, 0), "Sqrt: gave NaN"},
	} {
		lazilyAndCompiled(t, c.f, vector(-1, 0, 3), func(_ tenon.Tensor, err error) {
			t.Log(name)
			expectError(t, err, tenon.ErrValue, line+""+c.want)
		})
	}
	_, err := tenon.Data[float32](root(vector(-1)))
	expectError(t, err, tenon.ErrValue, line+"Sqrt: gave NaN")
	_, err = callOnce(t, tenon.Tensor.Neg, root(vector(-1)))
	expectError(t, err, tenon.ErrValue, line+"Sqrt: gave NaN")
	if got := root(vector(-1)).String(); got != "[nan]" {
		t.Errorf("String gave %s", got)
	}
}

func TestCheckFiniteRaisesNoFalseAlarm(t *testing.T) {
	checkFinite(t)
	mask := vector(float32(math.Inf(-1)), 0, 0)
	for _, f := range []unary{
		maskedBelowZero,
		func(x tenon.Tensor) tenon.Tensor { return maskedBelowZero(x).MulScalar(2).LogSoftmax(0) },
		func(x tenon.Tensor) tenon.Tensor { return x.Add(mask).LogSoftmax(0) },
		func(x tenon.Tensor) tenon.Tensor { return x.Add(mask).ArgMax(0) },
		slopeOf(func(x tenon.Tensor) tenon.Tensor { return x.Add(mask).Softmax(0).Mul(x) }),
		func(x tenon.Tensor) tenon.Tensor { return tenon.Where(x.GreaterScalar(0), x.Log(), mask) },
		func(x tenon.Tensor) tenon.Tensor { return x.MulScalar(1000).Softplus().Sigmoid() },
		func(x tenon.Tensor) tenon.Tensor { return maskedBelowZero(x.SubScalar(9)).LogSumExp(0) },
	} {
		lazilyAndCompiled(t, f, vector(-1, 0, 3), func(_ tenon.Tensor, err error) { mustSucceed(t, err) })
	}
	meanLog := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Log().Mean() })
	for _, size := range []int{2, 3, 5, 6} {
		y, err := meanLog.Call(t.Context(), tenon.Ones(tenon.F32, size))
		mustSucceed(t, err)
		expectValues(t, y, 0)
	}
}

func TestCheckFiniteTellsWhatCameIn(t *testing.T) {
	type pair struct{ Good, Bad tenon.Tensor }
	weight, line := tenon.FromSlice([]float32{1, float32(math.NaN())}, 2), thisLine()
	add := tenon.Compile(func(p pair) tenon.Tensor { return p.Good.Add(p.Bad) })
	_, err := add.Call(t.Context(), pair{vector(1, 2), weight})
	mustSucceed(t, err)

	checkFinite(t)
	_, err = add.Call(t.Context(), pair{vector(1, 2), weight})
	expectError(t, err, tenon.ErrValue, "NaN came in with the argument at", "Bad")
	lazilyAndCompiled(t, weight.Mul, vector(1, 2), func(_ tenon.Tensor, err error) {
		expectError(t, err, tenon.ErrValue, "NaN came in with a tensor f32[2]", "FromSlice at "+strings.TrimSuffix(line, ": "))
	})
}

func TestCheckFiniteSparesDonationsAndPrintsOnce(t *testing.T) {
	checkFinite(t)
	expect := printed(t)
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		return foldOver(vector(0), x, func(x, _ tenon.Tensor) tenon.Tensor { whole(x).Print("x"); return x.Sqrt() })
	})
	bad, good := vector(-4), vector(4)
	_, err := f.Call(t.Context(), tenon.Donate(bad))
	expectError(t, err, tenon.ErrValue, "Sqrt: gave NaN")
	expectValues(t, bad, -4)
	y, err := f.Call(t.Context(), tenon.Donate(good))
	mustSucceed(t, err)
	expectValues(t, y, 2)
	expectError(t, good.Err(), tenon.ErrDonated)
	expect("x: {1,i32} [-4]", "x: {1,i32} [4]")
}
