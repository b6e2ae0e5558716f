package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestOneWindowThatLeavesPartOfATransposedInputOut(t *testing.T) {
	x := tenon.Arange(tenon.F32, 0, 9, 1).Reshape(3, 3).Permute()
	sum := x.ReduceWindow([]int{2, 2}, tenon.Tensor.Add, tenon.PoolOptions{})
	tenontest.Within(t, sum, tenon.FromSlice([]float32{0 + 1 + 3 + 4}, 1, 1), tenontest.Tolerance{})
}
