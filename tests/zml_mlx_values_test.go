package tenon_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

// arranged gives x the axes written as "a=10 20".
func arranged(x tenon.Tensor, shape string) tenon.Tensor {
	s := shaped(shape)
	return x.Reshape(s.Sizes()...).Named(s.Names()...)
}

func upTo(shape string) tenon.Tensor { return counting(dimsOf(shape)...) }

func TestPriorArithmetic(t *testing.T) {
	type T = tenon.Tensor
	with := func(op func(T, T) T, y T) func(T) T { return func(x T) T { return op(x, y) } }
	along := func(op func(T, ...tenon.Axis) T, axes ...tenon.Axis) func(T) T {
		return func(x T) T { return op(x, axes...) }
	}
	three, six, empty := vector(1, 2, 3), vector(1, 2, 3, 4, 5, 6), vector().Reshape(2, 3, 0)
	tied, spoilt := vector(5, 4.1, 7.9, 0, 7.9).Reshape(1, 5), vector(5, nan32, 7.9, 0, 7.9).Reshape(1, 5)
	checkEdges(t, []edgeCase{
		{name: "zeros", x: tenon.Zeros(tenon.F32, 2, 3), f: T.Flatten, want: vector(0, 0, 0, 0, 0, 0)},
		{name: "ones", x: tenon.Ones(tenon.F32, 3), f: T.Flatten, want: vector(1, 1, 1)},
		{name: "too few values", x: tenon.FromSlice([]float32{1, 2}, 3), f: T.Flatten, err: tenon.ErrShape},
		{name: "add", x: three, f: with(T.Add, vector(4, 5, 6)), want: vector(5, 7, 9)},
		{name: "sub", x: vector(5, 7, 9), f: with(T.Sub, three), want: vector(4, 5, 6)},
		{name: "mul", x: vector(2, 3), f: with(T.Mul, vector(4, 5)), want: vector(8, 15)},
		{name: "div", x: vector(10, 9), f: with(T.Div, vector(2, 3)), want: vector(5, 3)},
		{name: "neg", x: vector(1, -2, 3), f: T.Neg, want: vector(-1, 2, -3)},
		{name: "chain", x: vector(1, 2), f: func(x T) T { return x.Add(vector(3, 4)).Mul(vector(2, 3)) }, want: vector(8, 18)},
		{name: "matmul", x: vector(1, 2, 3, 4).Reshape(2, 2), f: with(T.MatMul, vector(5, 6, 7, 8).Reshape(2, 2)), want: vector(19, 22, 43, 50).Reshape(2, 2)},
		{name: "column sums", x: six.Reshape(2, 3), f: along(T.Sum, 0), want: vector(5, 7, 9)},
		{name: "row sums", x: six.Reshape(2, 3), f: along(T.Sum, 1), want: vector(6, 15)},
		{name: "whole sum", x: three, f: along(T.Sum), want: tenon.Scalar[float32](6)},
		{name: "empty sum", x: empty, f: along(T.Sum, 1), want: vector().Reshape(2, 0)},
		{name: "reshape", x: six.Reshape(2, 3), f: func(x T) T { return x.Reshape(3, 2) }, want: tenon.FromSlice([]float32{1, 2, 3, 4, 5, 6}, 3, 2)},
		{name: "transpose", x: six.Reshape(2, 3), f: along(T.Permute), want: vector(1, 4, 2, 5, 3, 6).Reshape(3, 2)},
		{name: "softmax", x: three, f: func(x T) T { return x.Softmax(0) }, want: vector(0.09003057, 0.24472848, 0.66524094), rounded: true},
		{name: "empty softmax", x: empty, f: func(x T) T { return x.Softmax(1) }, want: empty},
		{name: "silu", x: vector(0, 1), f: T.Silu, want: vector(0, 0.7310586), rounded: true},
		{name: "layer norm", x: three, f: func(x T) T { return x.LayerNorm(0, 1e-5) }, want: vector(-1.2247356, 0, 1.2247356), rounded: true},
		{name: "leaky relu", x: vector(-0.6884, 1.6795), f: func(x T) T { return x.LeakyRelu(0.1) }, want: vector(-0.06884, 1.6795), rounded: true},
		{name: "rem by 2", x: vector(-3, -2, -1, 1, 2, 3), f: func(x T) T { return x.RemScalar(2) }, want: vector(-1, minusZero32, -1, 1, 0, 1)},
		{name: "rem by -1.5", x: vector(1, 2, 3, 4, 5, -5), f: func(x T) T { return x.RemScalar(-1.5) }, want: vector(1, 0.5, 0, 1, 0.5, -0.5)},
		{name: "tied max", x: tied, f: along(T.Max, 1), want: vector(7.9)},
		{name: "tied argmax", x: tied, f: func(x T) T { return x.ArgMax(1) }, want: listOf(2)},
		{name: "max with NaN", x: spoilt, f: along(T.Max, 1), want: vector(nan32)},
		{name: "argmax with NaN", x: spoilt, f: func(x T) T { return x.ArgMax(1) }, want: listOf(1)},
	})
}

func TestPriorSlicesAndUpdates(t *testing.T) {
	type T = tenon.Tensor
	a, b, c := axisOf("a"), axisOf("b"), axisOf("c")
	at := func(axis tenon.Axis, start int32) tenon.Offset { return axis.At(tenon.Scalar(start)) }
	update := func(u T, at ...tenon.Offset) func(T) T { return func(x T) T { return x.DynamicUpdate(u, at...) } }
	plain, named, minus := upTo("2 5"), upTo("a=2 b=5"), vector(-1, -1)
	column, corner := vector(0, 1, 2, -1, 4, 5, 6, 7, -1, 9).Reshape(2, 5), vector(0, 1, 2, 3, 4, 5, 6, 7, -1, 9).Reshape(2, 5)
	checkEdges(t, []edgeCase{
		{name: "first row", x: plain, f: func(x T) T { return x.Slice(0, 0, 1) }, want: upTo("1 5")},
		{name: "odd columns", x: plain, f: func(x T) T { return x.SliceStep(1, 1, 5, 2) }, want: vector(1, 3, 6, 8).Reshape(2, 2)},
		{name: "last columns", x: plain, f: func(x T) T { return x.Slice(-1, -2, 5) }, want: vector(3, 4, 8, 9).Reshape(2, 2)},
		{name: "update a vector", x: upTo("a=10"), f: update(minus.Named(a), at(a, 4)), want: vector(0, 1, 2, 3, -1, -1, 6, 7, 8, 9).Named(a)},
		{name: "update a column by name", x: named, f: update(minus.Named(a), at(b, 3)), want: column.Named(a, b)},
		{name: "update a column", x: plain, f: update(minus.Reshape(2, 1), at(1, 3)), want: column},
		{name: "update a column from two starts", x: plain, f: update(minus.Reshape(2, 1), at(0, 0), at(1, 3)), want: column},
		{name: "update an element by name", x: named, f: update(vector(-1).Named(a), at(a, 1), at(b, 3)), want: corner.Named(a, b)},
		{name: "update an element", x: plain, f: update(vector(-1).Reshape(1, 1), at(0, 1), at(1, 3)), want: corner},
		{name: "update part of a row", x: plain, f: update(tenon.Zeros(tenon.F32, 1, 3), at(0, 1)), want: vector(0, 1, 2, 3, 4, 0, 0, 0, 8, 9).Reshape(2, 5)},
		{
			name: "gather windows", x: upTo("a=2 b=4 c=6"),
			f:    func(x T) T { return x.GatherSlices([]tenon.Axis{b, c}, arranged(listOf(2, 1, 0, 3), "n=2 2"), 2, 3) },
			want: arranged(vector(13, 14, 15, 19, 20, 21, 37, 38, 39, 43, 44, 45, 3, 4, 5, 9, 10, 11, 27, 28, 29, 33, 34, 35), "n=2 a=2 b=2 c=3"),
		},
		{
			name: "add to rows", x: upTo("a=3 b=3"), want: arranged(vector(10, 21, 32, 3, 4, 5, 76, 87, 98), "a=3 b=3"),
			f: func(x T) T {
				return x.ScatterSlices([]tenon.Axis{a}, arranged(listOf(0, 2), "n=2 coord=1"), arranged(vector(10, 20, 30, 70, 80, 90), "n=2 b=3"), T.Add)
			},
		},
	})
}

// ZML drops a window that is out of range. Here that is an error, so the same result needs it to add nothing.
func TestPriorBatchedScatter(t *testing.T) {
	type T = tenon.Tensor
	counts := func(stray int32) func(T) T {
		starts := listOf(0, 0, 1, 0, 2, 1, 0, 1, 1, 1, 0, stray, 0, 0, 2, 1, 2, 2, 1, 2, 0, 1, 1, 0)
		updates := arranged(oddOneOut[uint16](1, 0, 12, 5), "n=2 a=2 m=3").Expand(dimsOf("c=2 d=2")...)
		return func(x T) T {
			return x.ScatterSlices(axesOf("c b"), arranged(starts, "n=2 a=2 m=3 coord=2"), updates, T.Add)
		}
	}
	zeros := zerosShaped("a=2 b=3 c=4 d=2").Cast(tenon.U16)
	want := listOf[uint16](2, 3, 1, 0, 0, 0, 2, 2, 0, 0, 1, 1, 0, 1, 1, 0, 2, 3, 1, 0, 0, 1, 1, 0)
	checkEdges(t, []edgeCase{
		{name: "in range", x: zeros, f: counts(0), want: arranged(want, "a=2 b=3 c=4").Expand(d.Of(2))},
		{name: "out of range", x: zeros, f: counts(9), err: tenon.ErrIndex},
	})
}

func TestPriorPoolsAndGrids(t *testing.T) {
	type T = tenon.Tensor
	line, plane := tenon.PoolOptions{Stride: []int{2}}, tenon.PoolOptions{Stride: []int{2, 1}}
	corners := listOf(11, 12, 13, 14, 21, 22, 23, 24).Reshape(2, 4)
	checkEdges(t, []edgeCase{
		{name: "1-D", x: upTo("2 2 5"), f: func(x T) T { return x.MaxPool([]int{3}, line) }, want: vector(2, 4, 7, 9, 12, 14, 17, 19).Reshape(2, 2, 2)},
		{name: "1-D positions", x: upTo("2 2 5"), f: func(x T) T { return x.ArgMaxPool([]int{3}, line) }, want: listOf(2, 4).Tile(0, 4).Reshape(2, 2, 2)},
		{
			name: "2-D", x: upTo("2 2 5 5"), f: func(x T) T { return x.MaxPool([]int{3, 2}, plane) },
			want: corners.Add(listOf(0, 25, 50, 75).Reshape(2, 2, 1, 1)).Cast(tenon.F32),
		},
		{name: "2-D positions", x: upTo("2 2 5 5"), f: func(x T) T { return x.ArgMaxPool([]int{3, 2}, plane) }, want: corners.BroadcastTo(shaped("2 2 2 4"))},
	})
	var pairs []int
	for i := range 24 {
		pairs = append(pairs, i/4, i%4)
	}
	grids := tenon.Meshgrid(listOf(0, 1, 2, 3, 4, 5), listOf(0, 1, 2, 3))
	tenontest.Equal(t, tenon.Stack(-1, grids...), tenon.FromSlice(pairs, 6, 4, 2))
}

func TestPriorArgSort(t *testing.T) {
	type T = tenon.Tensor
	order := func(a tenon.Axis, o tenon.Order) func(T) T { return func(x T) T { return x.ArgSort(a, o) } }
	floats := vector(-0.9264, 0.7156, 1.0202, 0.3992, 1.2349, 1.0003, -0.1932, 1.3935, 0.7316, 0.0851).Reshape(2, 5)
	halves := vector(
		-0.2505, 1.2520, -0.7041, 0.1066, 1.2773, -1.7246, 0.8389, 1.1094, 0.0601, 1.0684,
		0.9619, 1.3916, 1.2246, -0.1406, 0.3674, -1.2480, -1.7051, -0.0934, 0.3435, 0.4373,
		1.3809, 0.5444, -0.6079, 1.2031, -0.6880, 1.2979, -0.1869, 0.2991, 0.0156, 0.1847,
		0.6626, -0.3040, -0.8726, -1.4805, -1.6943, 1.1055, -2.0078, -0.5288, 0.8813, 0.8008,
		2.0527, 1.1230, 0.5430, 0.2494, -0.9434, 0.7876, 0.1818, 0.9258, -2.4902, 1.5918,
	).Reshape(1, 5, 10).Cast(tenon.F16)
	integers := listOf[int32](
		89, 31, 22, 42, 64, 39, 0, 30, 64, 71, 46, 31, 89, 82, 78, 86,
		55, 32, 43, 19, 93, 24, 45, 72, 64, 86, 62, 88, 57, 21, 19, 12,
	).Reshape(4, 2, 1, 4)
	checkEdges(t, []edgeCase{
		{name: "f32", x: floats, f: order(1, tenon.Ascending), want: listOf(0, 3, 1, 2, 4, 1, 4, 3, 0, 2).Reshape(2, 5)},
		{name: "f16", x: halves, f: order(1, tenon.Descending), want: listOf(
			4, 1, 1, 2, 0, 2, 0, 0, 3, 4, 2, 0, 4, 4, 1, 3, 4, 4, 1, 0, 1, 4, 2, 0, 2,
			4, 2, 2, 0, 3, 3, 2, 0, 1, 4, 1, 1, 1, 2, 1, 0, 3, 3, 3, 3, 0, 3, 3, 4, 2,
		).Reshape(1, 5, 10)},
		{name: "i32", x: integers, f: order(3, tenon.Ascending), want: listOf(
			2, 1, 3, 0, 2, 3, 1, 0, 3, 2, 0, 1, 2, 1, 3, 0, 3, 1, 2, 0, 1, 2, 3, 0, 2, 0, 1, 3, 3, 2, 1, 0,
		).Reshape(4, 2, 1, 4)},
	})
}

// ZML's tolerances suit its own bits only, so these have the draws that make them safe for any.
func TestPriorDistributions(t *testing.T) {
	expectNear := func(got tenon.Tensor, within float64, want ...float32) {
		t.Helper()
		tenontest.Within(t, got.Flatten(), vector(want...), tenontest.Tolerance{Abs: within})
	}
	uniform, rng := tenon.NewRNG(1234).Uniform(tenon.NewShape(tenon.F32, 1<<18), -2, 10)
	expectNear(uniform.Mean(), 0.03, 4)
	expectNear(uniform.Var(tenon.VarOptions{}), 0.1, 12)
	expectNear(tenon.Stack(0, uniform.Min(), uniform.Max()), 0.05, -2, 10)
	tenontest.Equal(t, uniform.GreaterEqualScalar(-2).And(uniform.LessScalar(10)).All(), tenon.Scalar(true))

	gumbel, _ := rng.Gumbel(tenon.NewShape(tenon.F32, 1<<16, 4))
	expectNear(gumbel.Mean(), 0.02, 0.5772)
	expectNear(gumbel.Var(tenon.VarOptions{}), 0.03, math.Pi*math.Pi/6)
	chosen := gumbel.Add(vector(2, 1, 4, 3).Log()).ArgMax(1)
	expectNear(chosen.OneHot(-1, unnamed.Of(4), tenon.OneHotOptions{}).Mean(0), 0.01, 0.2, 0.1, 0.4, 0.3)
}
