package tenon_test

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

func ExampleTensor_Conv() {
	signal := tenon.FromSlice([]float32{1, 2, 4, 8}, 1, 4) // channel, time
	kernel := tenon.FromSlice([]float32{-1, 1}, 1, 1, 2)   // output channel, input channel, time
	fmt.Println(signal.Conv(kernel, tenon.ConvOptions{}))
	fmt.Println(signal.Conv(kernel, tenon.ConvOptions{Padding: []int{1}, Stride: []int{2}}))
	// Output:
	// [[1. 2. 4.]]
	// [[ 1.  2. -8.]]
}

// PyTorch's transposed convolution with stride s and padding p spreads the input, flips
// the kernel, swaps its channel axes, and pads by the kernel's size less 1 less p.
func ExampleTensor_Conv_transposed() {
	signal, kernel := tenon.FromSlice([]int{1, 10}, 1, 2), tenon.FromSlice([]int{1, 2, 3}, 1, 1, 3)
	fmt.Println(signal.Conv(kernel, tenon.ConvOptions{
		InputDilation: []int{2}, Reverse: []bool{true}, Kernel: []tenon.Axis{1, 0, 2}, Padding: []int{2},
	}))
	// Output: [[ 1  2 13 20 30]]
}

func ExampleTensor_MaxPool() {
	x, window := tenon.FromSlice([]float32{1, 5, 4, 2, 9}), []int{2}
	fmt.Println(x.MaxPool(window, tenon.PoolOptions{}), x.ArgMaxPool(window, tenon.PoolOptions{}))
	fmt.Println(x.AvgPool(window, tenon.PoolOptions{Ceil: true}))
	// Output:
	// [5. 4.] [1 2]
	// [3. 3. 9.]
}

func ExampleTensor_Pad() {
	x := tenon.FromSlice([]int{1, 2, 3})
	fmt.Println(x.Pad(0, 2, 1, tenon.PadOptions{Mode: tenon.PadReflect}))
	fmt.Println(x.Pad(0, 1, -1, tenon.PadOptions{Value: x.Const(9), Between: 1}))
	// Output:
	// [3 2 1 2 3 2]
	// [9 1 9 2 9]
}

func ExampleEinsum() {
	m := tenon.FromSlice([]int{1, 2, 3, 4}, 2, 2)
	fmt.Println(tenon.Einsum("ii", m), tenon.Einsum("ij,j->i", m, tenon.FromSlice([]int{10, 1})))
	// Output: 5 [12 34]
}

func ExampleTensor_Diagonal() {
	m := tenon.FromSlice([]int{1, 2, 3, 4, 5, 6}, 2, 3)
	fmt.Println(m.Diagonal(0, 1, 1))
	fmt.Println(m.Triu(0))
	// Output:
	// [2 6]
	// [[1 2 3]
	//  [0 5 6]]
}

func ExampleStack() {
	x := tenon.FromSlice([]int{1, 2, 3})
	fmt.Println(tenon.Stack(0, x, x.Roll(0, 1)))
	// Output:
	// [[1 2 3]
	//  [3 1 2]]
}

func ExampleTensor_Outer() {
	fmt.Println(tenon.FromSlice([]int{1, 2}).Outer(tenon.FromSlice([]int{1, 2, 3})))
	// Output:
	// [[1 2 3]
	//  [2 4 6]]
}

func ExampleTensor_Rope() {
	x := tenon.FromSlice([]float32{1, 0, 1, 0}, 2, 2) // position, feature
	fmt.Printf("%.2f\n", x.Rope(-1, tenon.FromSlice([]int{0, 1}), tenon.RopeOptions{}))
	// Output:
	// [[1.00 0.00]
	//  [0.54 0.84]]
}

func ExampleTensor_Reduce() {
	firstNonzero := func(old, update tenon.Tensor) tenon.Tensor { return tenon.Where(old.NotEqualScalar(0), old, update) }
	fmt.Println(tenon.FromSlice([]int{0, 7, 3, 0, 0, 5}, 2, 3).Reduce(firstNonzero, 1))
	// Output: [7 5]
}
