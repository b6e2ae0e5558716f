package tenon_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

// These are kinds of fault that other tensor libraries have had. The values are those of NumPy,
// PyTorch and JAX, or Tenon's documented choice where those disagree.

var (
	nan32, inf32 = float32(math.NaN()), float32(math.Inf(1))
	minusZero32  = float32(math.Copysign(0, -1))
	// edgeLengths lie on both sides of each vector and unroll width.
	edgeLengths = []int{1, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257}
)

func listOf[T tenon.Element](values ...T) tenon.Tensor { return tenon.FromSlice(values) }

// edgeCase says that f(x) is want, or fails with err.
type edgeCase struct {
	name    string
	x       tenon.Tensor
	f       func(x tenon.Tensor) tenon.Tensor
	want    tenon.Tensor
	rounded bool // want is close, not exact
	err     error
}

// checkEdges runs each case lazily and compiled, on each back end.
func checkEdges(t *testing.T, cases []edgeCase) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				lazy := c.f(c.x)
				c.verify(t, lazy, tenon.Eval(t.Context(), lazy))
				compiled, err := tenon.Compile(c.f).Call(t.Context(), c.x)
				c.verify(t, compiled, err)
			})
		}
	})
}

func (c edgeCase) verify(t *testing.T, got tenon.Tensor, err error) {
	t.Helper()
	switch {
	case c.err != nil:
		expectError(t, err, c.err)
	case err != nil:
		t.Error(err)
	case c.rounded:
		tenontest.Close(t, got, c.want)
	default:
		tenontest.Equal(t, got, c.want)
	}
}

// eachPlace calls f with the first, middle and last position of each of edgeLengths.
func eachPlace(f func(name string, length, at int)) {
	for i, length := range edgeLengths {
		for _, at := range slices.Compact([]int{0, length / 2, length - 1}) {
			if !testing.Short() || i%6 == 1 {
				f(fmt.Sprintf(" at %d of %d", at, length), length, at)
			}
		}
	}
}

// oddOneOut returns length copies of usual, but for odd at one position.
func oddOneOut[T tenon.Element](usual, odd T, length, at int) tenon.Tensor {
	values := slices.Repeat([]T{usual}, length)
	values[at] = odd
	return tenon.FromSlice(values)
}

func TestEdgesOfNaNAndSignedZero(t *testing.T) {
	type T = tenon.Tensor
	argMax, argMin := func(x T) T { return x.ArgMax(0) }, func(x T) T { return x.ArgMin(0) }
	highest, lowest := func(x T) T { return x.Max() }, func(x T) T { return x.Min() }
	clamp := func(x T) T { return x.ClampScalar(0, 6) }
	cases := []edgeCase{
		{name: "max", x: vector(2, nan32, 7), f: highest, want: tenon.Scalar(nan32)},
		{name: "argmax", x: vector(4, nan32, 9, nan32), f: argMax, want: tenon.Scalar(1)},
		{name: "argmin", x: vector(4, nan32, 9, nan32), f: argMin, want: tenon.Scalar(1)},
		{name: "relu", x: vector(nan32, -3, 9), f: T.Relu, want: vector(nan32, 0, 9)},
		{name: "clamp", x: vector(nan32, -3, 9), f: clamp, want: vector(nan32, 0, 6)},
	}
	eachPlace(func(place string, length, at int) {
		x, zeros := oddOneOut(9, nan32, length, at), oddOneOut(0, minusZero32, length, at)
		all := func(v float32) T { return oddOneOut(v, v, length, at) }
		cases = append(cases, []edgeCase{
			{name: "max" + place, x: x, f: highest, want: tenon.Scalar(nan32)},
			{name: "min" + place, x: x, f: lowest, want: tenon.Scalar(nan32)},
			{name: "argmax" + place, x: x, f: argMax, want: tenon.Scalar(at)},
			{name: "argmin" + place, x: x, f: argMin, want: tenon.Scalar(at)},
			{name: "relu" + place, x: x, f: T.Relu, want: x},
			{name: "clamp" + place, x: x, f: clamp, want: oddOneOut(6, nan32, length, at)},
			{name: "least zero" + place, x: zeros, f: lowest, want: tenon.Scalar(minusZero32)},
			{name: "minimum of zeros" + place, x: zeros, f: func(x T) T { return x.Minimum(x.Neg()) }, want: all(minusZero32)},
			{name: "maximum of zeros" + place, x: zeros, f: func(x T) T { return x.Maximum(x.Neg()) }, want: all(0)},
		}...)
	})
	checkEdges(t, cases)
}

func TestEdgesOfIntegersAndCasts(t *testing.T) {
	type T = tenon.Tensor
	by := func(op func(T, T) T, y T) func(T) T { return func(x T) T { return op(x, y) } }
	toI32 := func(x T) T { return x.Cast(tenon.I32) }
	dividends, divisors, lowest := listOf[int32](-8, 8, -8), listOf[int32](3, -3, -3), listOf[int32](math.MinInt32)
	cases := []edgeCase{
		{name: "floored remainder", x: dividends, f: by(T.Mod, divisors), want: listOf[int32](1, -1, -2)},
		{name: "truncated remainder", x: dividends, f: by(T.Rem, divisors), want: listOf[int32](-2, 2, -2)},
		{name: "float floor division", x: vector(2, inf32, 1), f: by(T.FloorDiv, vector(-inf32, 2, 0.1)), want: vector(-1, nan32, 9)},
		{name: "lowest floored over -1", x: lowest, f: by(T.FloorDiv, listOf[int32](-1)), want: lowest},
		{name: "lowest over -1", x: lowest, f: by(T.Div, listOf[int32](-1)), want: lowest},
		{name: "non-finite cast", x: vector(nan32, inf32, -inf32, 3e9), f: toI32, want: listOf[int32](0, math.MaxInt32, math.MinInt32, math.MaxInt32)},
		{name: "i32 beyond f32", x: listOf[int32](0, 1, 2), f: func(x T) T { return x.AddScalar(1 << 25) }, want: listOf[int32](1<<25, 1<<25+1, 1<<25+2)},
		{name: "i64 beyond f64", x: listOf[int64](1<<60, 1<<60+1), f: func(x T) T { return x.Max() }, want: tenon.Scalar[int64](1<<60 + 1)},
	}
	eachPlace(func(place string, length, at int) {
		zero := oddOneOut[int32](6, 0, length, at)
		cases = append(cases, []edgeCase{
			{name: "division by zero" + place, x: zero, f: func(x T) T { return x.Const(-6).FloorDiv(x) }, err: tenon.ErrValue},
			{name: "remainder by zero" + place, x: zero, f: func(x T) T { return x.Const(-6).Mod(x) }, err: tenon.ErrValue},
			{name: "cast of NaN" + place, x: oddOneOut(3e9, nan32, length, at), f: toI32, want: oddOneOut[int32](math.MaxInt32, 0, length, at)},
		}...)
	})
	checkEdges(t, cases)
}

func TestEdgesOfPrecision(t *testing.T) {
	type T = tenon.Tensor
	filled := func(dt tenon.DType, v float64, sizes ...int) T {
		x := tenon.Full(tenon.NewShape(dt, sizes...), v)
		return tenon.FromBytes(mustBytes(t, x), x.Shape(), nil)
	}
	sum := func(x T) T { return x.Sum(0) }
	sumInF32 := func(x T) T { return x.Cast(tenon.F32).Sum() }
	checkEdges(t, []edgeCase{
		{name: "f16 sum", x: filled(tenon.F16, 1, 3000), f: sum, want: filled(tenon.F16, 3000)},
		{name: "f16 column sum", x: filled(tenon.F16, 1, 3000, 17), f: sum, want: filled(tenon.F16, 3000, 17)},
		{name: "f16 dot", x: filled(tenon.F16, 1, 3000), f: func(x T) T { return x.Dot(x, 0) }, want: filled(tenon.F16, 3000)},
		{name: "bf16 sum", x: filled(tenon.BF16, 1, 1000), f: sum, want: filled(tenon.BF16, 1000)},
		{name: "f16 softmax", x: filled(tenon.F16, 1, 3000), f: func(x T) T { return sumInF32(x.Softmax(0)) }, want: tenon.Scalar[float32](0.99993), rounded: true},
		{name: "long f32 sum", x: filled(tenon.F32, 0.1, 1<<20), f: sum, want: tenon.Scalar[float32](0.1 * (1 << 20)), rounded: true},
		{name: "long f32 column sum", x: filled(tenon.F32, 0.1, 1<<18, 2), f: sum, want: filled(tenon.F32, 0.1*(1<<18), 2), rounded: true},
		{name: "variance", x: vector(30000, 30001, 30002), f: func(x T) T { return x.LayerNorm(0, 1e-5) }, want: vector(-1.2247356, 0, 1.2247356), rounded: true},
		{name: "angle in f32", x: listOf(1001), f: func(x T) T { return x.Cast(tenon.F32).Cos().Cast(tenon.BF16) }, want: filled(tenon.BF16, -0.39257812, 1)},
		{name: "angle in bf16", x: listOf(1001), f: func(x T) T { return x.Cast(tenon.BF16).Cos() }, want: filled(tenon.BF16, 0.5625, 1)},
		{name: "block sum in f32", x: filled(tenon.F16, 2500, 32), f: sumInF32, want: tenon.Scalar[float32](80000)},
		{name: "block sum in f16", x: filled(tenon.F16, 2500, 32), f: sum, want: filled(tenon.F16, math.Inf(1))},
	})
}

func mustBytes(t testing.TB, x tenon.Tensor) []byte {
	t.Helper()
	data, err := tenon.Bytes(x)
	mustSucceed(t, err)
	return data
}

func TestEdgesOfEmptyAndUnitAxes(t *testing.T) {
	type T = tenon.Tensor
	empty, logits := vector().Reshape(2, 0), vector(0, float32(math.Log(3))).Reshape(1, 2)
	ones := tenon.Ones(tenon.F32, 3, 2)
	checkEdges(t, []edgeCase{
		{name: "concat", x: vector().Reshape(3, 0), f: func(x T) T { return tenon.Concat(1, x, ones) }, want: ones},
		{name: "0 against 1", x: vector(), f: func(x T) T { return x.Mul(vector(5)) }, want: vector()},
		{name: "sum", x: empty, f: func(x T) T { return x.Sum(1) }, want: vector(0, 0)},
		{name: "prod", x: empty, f: func(x T) T { return x.Prod(1) }, want: vector(1, 1)},
		{name: "mean", x: empty, f: func(x T) T { return x.Mean(1) }, want: vector(nan32, nan32)},
		{name: "max", x: empty, f: func(x T) T { return x.Max(1) }, err: tenon.ErrShape},
		{name: "softmax of one row", x: logits, f: func(x T) T { return x.Softmax(1) }, want: vector(0.25, 0.75).Reshape(1, 2), rounded: true},
		{name: "softmax over one row", x: logits, f: func(x T) T { return x.Softmax(0) }, want: tenon.Ones(tenon.F32, 1, 2)},
	})
}

func TestEdgesOfViewsAndIndexing(t *testing.T) {
	type T = tenon.Tensor
	table := vector(10, 20, 30)
	lookUp := func(i T) T { return table.Take(0, i) }
	cases := []edgeCase{
		{name: "offset weights", x: vector(10, 1), want: vector(23, 67), f: func(x T) T {
			return vector(1, 2, 3, 4, 5, 6, 7, 8).Reshape(2, 4).Slice(1, 1, 3).MatMul(x)
		}},
		{name: "slice of a transpose", x: vector(0, 1, 2, 3, 4, 5), want: vector(2, 4, 3, 5).Reshape(2, 2), f: func(x T) T {
			return x.Reshape(3, 2).Permute().Slice(1, 1, 3)
		}},
	}
	eachPlace(func(place string, length, at int) {
		cases = append(cases,
			edgeCase{name: "index 3" + place, x: oddOneOut(0, 3, length, at), f: lookUp, err: tenon.ErrIndex},
			edgeCase{name: "index -1" + place, x: oddOneOut(0, -1, length, at), f: lookUp, want: oddOneOut[float32](10, 30, length, at)})
	})
	checkEdges(t, cases)
}

func TestEdgesOfAttention(t *testing.T) {
	type T = tenon.Tensor
	attend := func(k, v T, visible ...bool) T {
		options := tenon.AttentionOptions{Mask: tenon.FromSlice(visible, 2, 2)}
		return tenon.Attention(tenon.Ones(tenon.F32, 2, 1), k.Reshape(2, 1), v.Reshape(2, 1), 0, 0, 1, options).Flatten()
	}
	checkEdges(t, []edgeCase{
		{name: "fully masked row", x: vector(2, 6), f: func(v T) T { return attend(vector(1, 1), v, true, true, false, false) }, want: vector(4, 0)},
		{name: "plain softmax", x: vector(-inf32, -inf32), f: func(x T) T { return x.Softmax(0) }, want: vector(nan32, nan32)},
		{name: "hidden NaN key", x: vector(1, nan32), f: func(k T) T { return attend(k, vector(2, 6), true, false, true, false) }, want: vector(2, 2)},
		{name: "hidden NaN value", x: vector(2, nan32), f: func(v T) T { return attend(vector(1, 1), v, true, false, true, false) }, want: vector(2, 2)},
	})
}

func TestEdgesOfFusionAndRewrites(t *testing.T) {
	type T = tenon.Tensor
	inputs, specials := vector(1, 2, 3, 4, 5, 6).Reshape(3, 2), vector(inf32, nan32, -3)
	head := func(x T) T { return x.MatMul(vector(0.5, -0.25).Reshape(2, 1)).AddScalar(0.125).Tanh() }
	swap, outputs := vector(0, 1, 1, 0).Reshape(2, 2), vector(0.124353, 0.5546, 0.809301).Reshape(3, 1)
	checkEdges(t, []edgeCase{
		{name: "width-1 output", x: inputs, f: head, want: outputs, rounded: true},
		{name: "width-1 last layer", x: inputs, f: func(x T) T { return head(x.MatMul(swap).Relu().MatMul(swap).Relu()) }, want: outputs, rounded: true},
		{name: "every bit of a constant", x: vector(1), f: func(x T) T { return x.MulScalar(1.0 / 7) }, want: vector(math.Float32frombits(0x3e124925))},
		{name: "x*0", x: specials, f: func(x T) T { return x.MulScalar(0) }, want: vector(nan32, nan32, minusZero32)},
		{name: "x-x", x: specials, f: func(x T) T { return x.Sub(x) }, want: vector(nan32, nan32, 0)},
		{name: "-0+0", x: vector(minusZero32), f: func(x T) T { return x.AddScalar(0) }, want: vector(0)},
		{name: "slice through a broadcast", x: vector(0, 1, 2, 3, 4, 5), want: vector(102, 203, 104, 205).Reshape(2, 2), f: func(x T) T {
			return x.Reshape(3, 2).Add(vector(100, 200).Reshape(1, 2)).Slice(0, 1, 3)
		}},
	})
}
