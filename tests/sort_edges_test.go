package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestSortsAndScansAtTheEdges(t *testing.T) {
	signsOfSort := func(o tenon.Order) func(tenon.Tensor) tenon.Tensor {
		return func(x tenon.Tensor) tenon.Tensor { return x.Const(1).Div(x.Sort(0, o)) }
	}
	lastSum := func(x tenon.Tensor) tenon.Tensor { return x.CumSum(0).Max(0) }
	zeros := vector(0, 1, minusZero32, 0, -1, minusZero32)
	checkEdges(t, []edgeCase{
		{name: "zeros keep their order", x: zeros, f: signsOfSort(tenon.Ascending), want: vector(-1, inf32, -inf32, inf32, -inf32, 1)},
		{name: "zeros keep it downwards", x: zeros, f: signsOfSort(tenon.Descending), want: vector(1, inf32, -inf32, inf32, -inf32, -1)},
		{
			name: "each row sorts alone", f: func(x tenon.Tensor) tenon.Tensor { return x.ArgSort(1, tenon.Ascending) },
			x:    vector(-0.9264, 0.7156, 1.0202, 0.3992, 1.2349, 1.0003, -0.1932, 1.3935, 0.7316, 0.0851).Reshape(2, 5),
			want: listOf[int64](0, 3, 1, 2, 4, 1, 4, 3, 0, 2).Reshape(2, 5),
		},
		{
			name: "top-k takes the first of equals", x: vector(7).BroadcastTo(tenon.NewShape(tenon.F32, 5000)), want: listOf[int64](0, 1, 2),
			f: func(x tenon.Tensor) tenon.Tensor {
				_, positions := x.TopK(0, 3, tenon.Descending)
				return positions
			},
		},
		{
			name: "an F32 running sum keeps small terms", f: lastSum,
			x: tenon.Concat(0, vector(1<<24), vector(1).BroadcastTo(tenon.NewShape(tenon.F32, 100_000))), want: tenon.Scalar[float32](1<<24 + 100_000),
		},
	})
}
