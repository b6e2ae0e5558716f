package linalg_test

import (
	"fmt"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg"
)

func ExampleSolve() {
	a := tenon.FromSlice([]float64{2, 1, 1, 3}, 2, 2)
	b := tenon.FromSlice([]float64{4, 7})
	x := linalg.Solve(a, b)
	_, gradient := tenon.Grad(linalg.Det, a)

	fmt.Println(tenon.Data[float64](x))
	fmt.Println(tenon.Data[float64](gradient.Round()))
	// Output:
	// [1 2] <nil>
	// [3 -1 -1 2] <nil>
}

func ExampleSVD() {
	Point, D, Component := tenon.Name("point"), tenon.Name("d"), tenon.Name("component")
	points := tenon.FromSlice([]float64{3, 0, 0, -3, 0, 0, 0, 2, 0, 0, -2, 0, 0, 0, 1, 0, 0, -1}, 6, 3).Named(Point, D)

	project := func(x tenon.Tensor) tenon.Tensor { // {point, d} to {point, component=2}
		centred := x.Sub(x.Mean(Point))
		_, _, vt := linalg.SVD(centred.Permute(Point, D))
		return centred.Dot(vt.Named(Component, D).Slice(Component, 0, 2), D)
	}
	kept, gradient := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return project(x).PowScalar(2).Sum() }, points)

	// The gradient is twice each point's projection on the plane of the two components.
	fmt.Println(tenon.Item[int](kept.Round().Cast(tenon.I64)))
	fmt.Println(tenon.Data[int](gradient.Round().Cast(tenon.I64)))
	// Output:
	// 26 <nil>
	// [6 0 0 -6 0 0 0 4 0 0 -4 0 0 0 0 0 0 0] <nil>
}
