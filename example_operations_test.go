package tenon_test

import (
	"context"
	"fmt"

	"github.com/tenon-ml/tenon"
)

func ExampleTensor_Add() {
	Row, Column := tenon.Name("row"), tenon.Name("column")
	tens, ones := tenon.FromSlice([]int{10, 20}).Named(Row), tenon.FromSlice([]int{1, 2, 3}).Named(Column)
	fmt.Println(tens.Expand(Column.Of(3)).Add(ones))
	// Output:
	// [[11 12 13]
	//  [21 22 23]]
}

func ExampleTensor_FloorDiv() {
	x, two := tenon.FromSlice([]int{7, -7}), tenon.Scalar(2)
	fmt.Println(x.FloorDiv(two), x.Mod(two))
	fmt.Println(x.Div(two), x.Rem(two))
	// Output:
	// [ 3 -4] [1 1]
	// [ 3 -3] [ 1 -1]
}

func ExampleTensor_Exp() {
	fmt.Printf("%.3f\n", tenon.FromSlice([]float32{-1, 0, 1}).Exp())
	// Output: [0.368 1.000 2.718]
}

func ExampleTensor_Cast() {
	fmt.Println(tenon.FromSlice([]float32{-1.9, 2.9, 1000}).Cast(tenon.I8))
	// Output: [ -1   2 127]
}

func ExampleWhere() {
	x := tenon.FromSlice([]int{3, -1, 4})
	positive := x.GreaterScalar(0)
	fmt.Println(positive, tenon.Where(positive, x, x.Const(0)))
	// Output: [ True False  True] [3 0 4]
}

func ExampleTensor_Sum() {
	x := tenon.FromSlice([]int{1, 2, 3, 4, 5, 6}, 2, 3)
	fmt.Println(x.Sum(), x.Sum(-1), x.Sum(0, tenon.Keep))
	// Output: 21 [ 6 15] [[5 7 9]]
}

func ExampleTensor_ArgMax() {
	fmt.Println(tenon.FromSlice([]float32{1, 9, 9, 7, 2, 3}, 2, 3).ArgMax(-1))
	// Output: [1 0]
}

func ExampleTensor_Softmax() {
	fmt.Printf("%.3f\n", tenon.FromSlice([]float32{1000, 1001, 1002}).Softmax(0))
	// Output: [0.090 0.245 0.665]
}

func ExampleTensor_LayerNorm() {
	fmt.Printf("%.3f\n", tenon.FromSlice([]float32{1, 2, 3, 4}).LayerNorm(-1, 1e-5))
	// Output: [-1.342 -0.447  0.447  1.342]
}

func ExampleTensor_Dot() {
	Seq, In, Out := tenon.Name("seq"), tenon.Name("in"), tenon.Name("out")
	x := tenon.FromSlice([]float32{1, 2}, 1, 2).Named(Seq, In)
	weights := tenon.FromSlice([]float32{1, 0, 0, 1, 1, 1}, 3, 2).Named(Out, In)
	fmt.Printf("%+v\n", x.Dot(weights, In))
	// Output:
	// {seq=1,out=3,f32}
	// [[1. 2. 3.]]
}

func ExampleTensor_MatMul() {
	x := tenon.FromSlice([]float32{1, 2, 3, 4}, 2, 2)
	fmt.Println(x.MatMul(x))
	// Output:
	// [[ 7. 10.]
	//  [15. 22.]]
}

func ExampleAttention() {
	Seq, Key, Chan := tenon.Name("seq"), tenon.Name("key"), tenon.Name("chan")
	q := tenon.Zeros(tenon.F32, 3, 1).Named(Seq, Chan) // equal scores: each query averages what it sees
	kv := tenon.FromSlice([]float32{2, 4, 9}, 3, 1).Named(Key, Chan)
	y := tenon.Attention(q, kv, kv, Seq, Key, Chan, tenon.AttentionOptions{Causal: true})
	fmt.Printf("%.1f\n", y.Squeeze(Chan))
	// Output: [2.0 3.0 5.0]
}

func ExampleAttention_packed() {
	q := tenon.Zeros(tenon.F32, 5, 1) // equal scores: each query averages what it sees
	kv := tenon.FromSlice([]float32{1, 3, 10, 20, 60}, 5, 1)
	o := tenon.AttentionOptions{Lengths: tenon.FromSlice([]int32{2, 3})}
	fmt.Printf("%.1f\n", tenon.Attention(q, kv, kv, 0, 0, 1, o).Squeeze(1))
	// Output: [ 2.0  2.0 30.0 30.0 30.0]
}

func ExampleAttention_pages() {
	Batch, Page, Key := tenon.Name("batch"), tenon.Name("page"), tenon.Name("key")
	Seq, Chan := tenon.Name("seq"), tenon.Name("chan")
	q := tenon.Zeros(tenon.F32, 2, 1, 1).Named(Batch, Seq, Chan)
	pool := tenon.FromSlice([]float32{1, 2, 30, 40, 5, 6}, 3, 2, 1).Named(Page, Key, Chan)
	y := tenon.Attention(q, pool, pool, Seq, Key, Chan, tenon.AttentionOptions{
		Pages:     tenon.FromSlice([]int32{2, 0, 1, -1}, 2, 2).Named(Batch, Page),
		PageAxis:  Page,
		KeyLength: tenon.FromSlice([]int32{3, 2}).Named(Batch), // 5, 6 and 1; 30 and 40
	})
	fmt.Printf("%.1f\n", y.Flatten())
	// Output: [ 4.0 35.0]
}

func ExampleTensor_SplitAxis() {
	D, Head, Chan := tenon.Name("d"), tenon.Name("head"), tenon.Name("chan")
	heads := tenon.Arange(tenon.I32, 0, 6, 1).Named(D).SplitAxis(D, Head.Of(2), Chan.Of(tenon.Auto))
	fmt.Println(heads.Shape(), heads.Merge(D, Chan, Head))
	// Output: {head=2,chan=3,i32} [0 3 1 4 2 5]
}

func ExampleTensor_Slice() {
	x := tenon.Arange(tenon.I32, 0, 6, 1)
	fmt.Println(x.Slice(0, 1, -1), x.SliceStep(0, 0, 6, 2), x.Reverse())
	// Output: [1 2 3 4] [0 2 4] [5 4 3 2 1 0]
}

func ExampleConcat() {
	parts := tenon.Arange(tenon.I32, 0, 5, 1).Split(0, 2, tenon.Auto)
	fmt.Println(tenon.Concat(0, parts[1], parts[0]))
	// Output: [2 3 4 0 1]
}

func ExampleTensor_Take() {
	Vocab, Seq, D := tenon.Name("vocab"), tenon.Name("seq"), tenon.Name("d")
	table := tenon.FromSlice([]float32{0, 1, 10, 11, 20, 21}, 3, 2).Named(Vocab, D)
	fmt.Printf("%+v\n", table.Take(Vocab, tenon.FromSlice([]int{2, 0}).Named(Seq)))
	// Output:
	// {seq=2,d=2,f32}
	// [[20. 21.]
	//  [ 0.  1.]]
}

func ExampleTensor_DynamicSlice() {
	Seq := tenon.Name("seq")
	fmt.Println(tenon.Arange(tenon.I32, 0, 60, 10).Named(Seq).DynamicSlice(Seq.At(tenon.Scalar(3)), 2))
	// Output: [30 40]
}

func ExampleTensor_RFFT() {
	spectrum := tenon.FromSlice([]float32{3, 1, -1, 1}).RFFT()
	fmt.Println(tenon.Data[float32](spectrum.Abs()))
	fmt.Println(tenon.Data[float32](spectrum.IRFFT(4)))
	// Output:
	// [4 4 0] <nil>
	// [3 1 -1 1] <nil>
}

func ExampleTensor_Cholesky() {
	// Solve a x = b, as L (Lᵀ x) = b.
	a, b := tenon.FromSlice([]float32{4, 2, 2, 10}, 2, 2), tenon.FromSlice([]float32{8, 22})
	l := a.Cholesky(tenon.CholeskyOptions{})
	y := l.TriangularSolve(b, tenon.TriangularSolveOptions{})
	fmt.Println(tenon.Data[float32](l.TriangularSolve(y, tenon.TriangularSolveOptions{Transpose: true})))
	// Output: [1 2] <nil>
}

func ExampleTensor_Quantize() {
	in, out := tenon.Name("in"), tenon.Name("out")
	weights := tenon.Iota(tenon.NewShape(tenon.F32, 64, 3).Named(in, out), out).Quantize(tenon.Q4_0, in)
	if err := tenon.Eval(context.Background(), weights); err != nil { // keeps 108 bytes, not 768
		fmt.Println(err)
	}
	fmt.Printf("%.1f\n", tenon.Ones(tenon.F32, 64).Named(in).Dot(weights, in))
	// Output: [  0.0  64.0 128.0]
}

func ExampleTensor_BitCast() {
	one := tenon.Scalar[float32](1)
	fmt.Println(one.BitCast(tenon.U32), one.BitCast(tenon.U8))
	// Output: 1065353216 [  0   0 128  63]
}

func ExampleTensor_ShiftRightArithmetic() {
	x, by := tenon.Scalar[int8](-128), tenon.FromSlice([]int8{1, 7, 8})
	fmt.Println(x.ShiftRightArithmetic(by), x.ShiftRightLogical(by))
	// Output: [-64  -1  -1] [64  1  0]
}

func ExampleTensor_OnesCount() {
	x := tenon.FromSlice([]uint8{0, 0b101, 255})
	fmt.Println(x.OnesCount(), x.LeadingZeros())
	// Output: [0 2 8] [8 5 0]
}

func ExampleTensor_ReducePrecision() {
	const exponentBits, mantissaBits = 5, 2
	fmt.Println(tenon.Data[float32](tenon.FromSlice([]float32{1.3, 1e-6, 1e6}).ReducePrecision(exponentBits, mantissaBits)))
	// Output: [1.25 0 +Inf] <nil>
}

func ExampleComplex() {
	z := tenon.Complex(tenon.Scalar(3.0), tenon.Scalar(4.0))
	fmt.Printf("%.0f %.0f %.0f\n", z.Abs(), z.Real(), z.Conj().Imag())
	// Output: 5 3 -4
}

func ExampleTensor_Atan2() {
	y, x := tenon.FromSlice([]float32{1, 1, 0}), tenon.FromSlice([]float32{1, 0, -1})
	fmt.Printf("%.3f\n", y.Atan2(x))
	// Output: [0.785 1.571 3.142]
}

func ExampleTensor_SwiGLU() {
	gate, value := tenon.FromSlice([]float32{0, 1, 2}), tenon.Scalar[float32](3)
	fmt.Printf("%.3f\n", gate.SwiGLU(value))
	// Output: [0.000 2.193 5.285]
}

// Each draw returns the generator for the next one.
func ExampleRNG() {
	rng, shape := tenon.NewRNG(0), tenon.NewShape(tenon.F32, 3)
	first, next := rng.Uniform(shape, 0, 1)
	again, _ := rng.Uniform(shape, 0, 1)
	second, _ := next.Uniform(shape, 0, 1)
	fmt.Printf("%.3f\n", first)
	fmt.Println(tenon.Item[bool](first.Equal(again).All()))
	fmt.Println(tenon.Item[bool](first.Equal(second).Any()))
	// Output:
	// [0.948 0.979 0.332]
	// true <nil>
	// false <nil>
}
