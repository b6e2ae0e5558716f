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
