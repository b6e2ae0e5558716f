package tenon_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"log"
	"strings"

	"github.com/tenon-ml/tenon"
)

func Example() {
	Seq, D := tenon.Name("seq"), tenon.Name("d")
	x := tenon.FromSlice([]float32{1, 2, 3, 5, 6, 10}, 2, 3).Named(Seq, D)
	centred := x.Sub(x.Mean(D)) // the mean lines up with seq by name
	fmt.Printf("%+v\n", centred)
	// Output:
	// {seq=2,d=3,f32}
	// [[-1.  0.  1.]
	//  [-2. -1.  3.]]
}

func ExampleError() {
	Seq, Key := tenon.Name("seq"), tenon.Name("key")
	x := tenon.Ones(tenon.F32, 4).Named(Seq)
	err := x.Sum(Key).Exp().Err() // later operations pass the first error on

	_, cause, _ := strings.Cut(err.Error(), " ") // after the file and line
	fmt.Println(cause)
	fmt.Println(errors.Is(err, tenon.ErrShape))
	// Output:
	// Sum: no axis key in {seq=4,f32}
	// true
}

func ExampleShape() {
	Seq, D, Head, Chan := tenon.Name("seq"), tenon.Name("d"), tenon.Name("head"), tenon.Name("chan")
	s := tenon.NewShape(tenon.F32, 128, 384).Named(Seq, D)
	fmt.Println(s.SplitAxis(D, Head.Of(12), Chan.Of(tenon.Auto)), s.Bytes())
	// Output: {seq=128,head=12,chan=32,f32} 196608
}

func ExampleArange() {
	fmt.Println(tenon.Arange(tenon.I32, 0, 10, 3))
	fmt.Println(tenon.Linspace(tenon.F64, 0, 1, 5))
	// Output:
	// [0 3 6 9]
	// [0.   0.25 0.5  0.75 1.  ]
}

func ExampleFromBytes() {
	fmt.Println(tenon.FromBytes([]byte{0x80, 0x3f, 0x20, 0xc0}, tenon.NewShape(tenon.BF16, 2), nil))
	// Output: [ 1.  -2.5]
}

func ExampleData() {
	values, err := tenon.Data[float32](tenon.Eye(tenon.BF16, 2)) // narrow types widen exactly
	fmt.Println(values, err)
	// Output: [1 0 0 1] <nil>
}

func ExampleEval() {
	squares := tenon.Arange(tenon.F32, 1, 5, 1).PowScalar(2)
	total, peak := squares.Sum(), squares.Max()
	if err := tenon.Eval(context.Background(), total, peak); err != nil {
		log.Fatal(err)
	}
	fmt.Println(total, peak)
	// Output: 30.0 16.0
}

func ExampleTensor_Format() {
	fmt.Printf("%6.2f\n", tenon.FromSlice([]float64{1.0 / 3, -20}))
	fmt.Println(tenon.Arange(tenon.I32, 0, 5000, 1))
	// Output:
	// [  0.33 -20.00]
	// [   0    1    2 ... 4997 4998 4999]
}

func ExampleCompile() {
	weights := tenon.FromSlice([]float32{1, -1, 2, -2}, 2, 2) // captured, so a constant
	layer := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		fmt.Println("tracing", x.Shape())
		return x.MatMul(weights).Relu()
	})
	for _, row := range [][]float32{{1, 1}, {-1, 0}} {
		y, err := layer.Call(context.Background(), tenon.FromSlice(row))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(y)
	}
	// Output:
	// tracing {2,f32}
	// [3. 0.]
	// [0. 1.]
}

func ExampleMap() {
	type Linear struct{ Weight, Bias tenon.Tensor }
	model := []Linear{{Weight: tenon.Eye(tenon.F32, 2)}, {tenon.Ones(tenon.F32, 2, 1), tenon.Zeros(tenon.F32, 1)}}
	half, err := tenon.Map(model, func(t tenon.Tensor) tenon.Tensor { return t.Cast(tenon.BF16) })
	if err != nil {
		log.Fatal(err)
	}
	leaves, _ := tenon.Leaves(half)
	for _, leaf := range leaves {
		fmt.Println(leaf.Path, leaf.Tensor.Shape())
	}
	// Output:
	// 0.Weight {2,2,bf16}
	// 1.Weight {2,1,bf16}
	// 1.Bias {1,bf16}
}

func ExampleFromImage() {
	img := image.NewRGBA(image.Rect(0, 0, 2, 1))
	img.Set(0, 0, color.RGBA{R: 255, G: 51, A: 255})
	x := tenon.FromImage(img, tenon.ImageOptions{DType: tenon.F32})
	mirrored, err := tenon.ToImage(x.Reverse(1))
	fmt.Println(x.Shape(), mirrored.At(1, 0), err)
	// Output: {1,2,3,f32} {255 51 0 255} <nil>
}
