package tenon_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestEdgesOfSortingNaN(t *testing.T) {
	type T = tenon.Tensor
	up, down := func(x T) T { return x.ArgSort(0, tenon.Ascending) }, func(x T) T { return x.ArgSort(0, tenon.Descending) }
	var cases []edgeCase
	for _, dt := range []tenon.DType{tenon.F32, tenon.F16} {
		x := vector(3, nan32, -inf32, 1, 3).Cast(dt)
		cases = append(cases,
			edgeCase{name: "up in " + dt.String(), x: x, f: up, want: listOf(2, 3, 0, 4, 1)},
			edgeCase{name: "down in " + dt.String(), x: x, f: down, want: listOf(1, 0, 4, 3, 2)})
	}
	eachPlace(func(place string, length, at int) {
		var others []int
		for i := range length {
			if i != at {
				others = append(others, i)
			}
		}
		x := oddOneOut(inf32, nan32, length, at)
		cases = append(cases,
			edgeCase{name: "up" + place, x: x, f: up, want: listOf(slices.Concat(others, []int{at})...)},
			edgeCase{name: "down" + place, x: x, f: down, want: listOf(slices.Concat([]int{at}, others)...)})
	})
	checkEdges(t, cases)
}

func TestEdgeOfHalfRunningTotal(t *testing.T) {
	last := func(x tenon.Tensor) tenon.Tensor { return x.CumSum(0).Index(0, -1) }
	checkEdges(t, []edgeCase{
		{name: "vector", x: tenon.Ones(tenon.F16, 3000), f: last, want: tenon.Scalar(3000).Cast(tenon.F16)},
		{name: "columns", x: tenon.Ones(tenon.F16, 3000, 2), f: last, want: vector(3000, 3000).Cast(tenon.F16)},
	})
}

func TestEdgeOfRandomIntegers(t *testing.T) {
	distinct := func(lo, hi float64) func(tenon.Tensor) tenon.Tensor {
		return func(like tenon.Tensor) tenon.Tensor {
			draws, _ := tenon.NewRNG(1).Uniform(like.Shape(), lo, hi)
			values, _, _ := draws.UniquePadded(5)
			return values
		}
	}
	like := zerosShaped("999")
	checkEdges(t, []edgeCase{
		{name: "beyond f32", x: like, f: distinct(1<<25, 1<<25+3), want: listOf[int32](1<<25, 1<<25+1, 1<<25+2, 0, 0)},
		{name: "across zero", x: like, f: distinct(-2, 2), want: listOf[int32](-2, -1, 0, 1, 0)},
	})
}
