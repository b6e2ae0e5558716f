package tenon_test

import (
	"context"
	"fmt"

	"github.com/tenon-ml/tenon"
)

func ExampleCond() {
	table, i := tenon.FromSlice([]int{10, 20}), tenon.Scalar(5)
	fmt.Println(tenon.Cond(i.LessScalar(2),
		func() tenon.Tensor { return table.Take(0, i) }, // not run, so no error
		func() tenon.Tensor { return table.Const(-1) }))
	// Output: -1
}

func ExampleWhile() {
	type pair struct{ A, B tenon.Tensor }
	euclid := tenon.While(
		func(p pair) tenon.Tensor { return p.B.NotEqualScalar(0) },
		func(p pair) pair { return pair{p.B, p.A.Mod(p.B)} },
		pair{tenon.Scalar(1071), tenon.Scalar(462)})
	fmt.Println(euclid.A)
	// Output: 21
}

func ExampleScan() {
	digits := tenon.FromSlice([]int{1, 0, 1, 1})
	value, prefixes := tenon.Scan(func(value, digit tenon.Tensor) (next, output tenon.Tensor) {
		value = value.MulScalar(2).Add(digit)
		return value, value
	}, tenon.Scalar(0), digits, 0)
	fmt.Println(value, prefixes)
	// Output: 11 [ 1  2  5 11]
}

func ExampleShapes() {
	gram := func(x tenon.Tensor) tenon.Tensor { return x.MatMul(x.Permute()) }
	y, err := tenon.Shapes(gram, tenon.Zeros(tenon.BF16, 1_000_000, 64))
	fmt.Println(y.Shape(), err)
	// Output: {1000000,1000000,bf16} <nil>
}

func ExampleReadStats() {
	double := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Add(x) })
	ctx := tenon.WithThreads(context.Background(), 1)
	before := tenon.ReadStats()
	for _, size := range []int{2, 2, 3, 2, 3} {
		if _, err := double.Call(ctx, tenon.FromSlice(make([]float32, size))); err != nil {
			fmt.Println(err)
		}
	}
	after := tenon.ReadStats()
	fmt.Println(after.Calls-before.Calls, after.CacheHits-before.CacheHits, after.Compilations-before.Compilations)
	// Output: 5 3 2
}

func ExampleStream() {
	ctx, stream := context.Background(), tenon.NewStream(tenon.Threads(1))
	squares := tenon.Arange(tenon.I32, 0, 4, 1).PowScalar(2)
	stream.Eval(ctx, squares) // returns at once
	fmt.Println(stream.Wait(ctx), squares)
	// Output: <nil> [0 1 4 9]
}

func ExampleDevice() {
	device := tenon.DefaultDevice()
	negate := tenon.Compile(tenon.Tensor.Neg, tenon.OnDevice(device))
	y, err := negate.Call(context.Background(), tenon.FromSlice([]int{-1, -2}).To(device))
	fmt.Println(y, y.Device(), err)
	// Output: [1 2] cpu <nil>
}

func ExampleSize() {
	seq := tenon.Name("seq")
	lastHalf := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		length := x.SymbolicSize(seq)
		half := length.Div(tenon.FixedSize(2))
		total := x.SliceSized(seq, half, length, 1).Sum()
		return total.Div(length.Sub(half).Tensor().Cast(tenon.F32))
	})
	for _, length := range []float64{4, 9, 12} { // the second call's trace serves the third
		fmt.Println(lastHalf.Call(context.Background(), tenon.Arange(tenon.F32, 0, length, 1).Named(seq)))
	}
	// Output:
	// 2.5 <nil>
	// 6.0 <nil>
	// 8.5 <nil>
}
