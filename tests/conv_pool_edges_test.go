package tenon_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestEdgesOfConvolutionAndPooling(t *testing.T) {
	type T = tenon.Tensor
	one, two, three := []int{1}, []int{2}, []int{3}
	ceil, sliding := tenon.PoolOptions{Stride: two, Padding: one, Ceil: true}, tenon.PoolOptions{Stride: one}
	padded := tenon.PoolOptions{Stride: one, Padding: one}
	zeroPad := func(x T) T { return x.Pad(0, 1, 1, tenon.PadOptions{}) }
	cases := []edgeCase{
		{name: "overhanging window", x: vector(1, 2, 3, 4), f: func(x T) T { return x.AvgPool(three, ceil) }, want: vector(1, 3, 2)},
		{name: "window starting in padding", x: vector(-1, -2, -3, -4, -5), f: func(x T) T { return x.MaxPool(two, ceil) }, want: vector(-1, -2, -4)},
		{name: "integer padding", x: listOf[int8](-5, -7), f: func(x T) T { return x.MaxPool(two, padded) }, want: listOf[int8](-5, -5, -7)},
		{name: "pad then average", x: vector(-4, -8), f: func(x T) T { return zeroPad(x).AvgPool(two, sliding) }, want: vector(-2, -6, -4)},
		{name: "pad then max", x: vector(-4, -8), f: func(x T) T { return zeroPad(x).MaxPool(two, sliding) }, want: vector(0, -4, 0)},
		{name: "stride leaves a tail", x: vector(1, 2, 3, 4, 5, 6).Reshape(1, 6), want: vector(321, 543).Reshape(1, 2), f: func(x T) T {
			return x.Conv(vector(1, 10, 100).Reshape(1, 1, 3), tenon.ConvOptions{Stride: two})
		}},
		{name: "offset 1x1 kernel", x: vector(10, 1).Reshape(1, 2, 1, 1), want: vector(23, 67).Reshape(1, 2, 1, 1), f: func(x T) T {
			return x.Conv(vector(1, 2, 3, 4, 5, 6, 7, 8).Reshape(2, 4, 1, 1).Slice(1, 1, 3), tenon.ConvOptions{})
		}},
	}
	eachPlace(func(place string, length, at int) {
		spread := func(usual, odd float32) T {
			values := slices.Repeat([]float32{usual}, length+1)
			values[at], values[at+1] = odd, odd
			return vector(values...)
		}
		pool := func(x T) T { return x.MaxPool(two, padded) }
		cases = append(cases,
			edgeCase{name: "NaN" + place, x: oddOneOut(-9, nan32, length, at), f: pool, want: spread(-9, nan32)},
			edgeCase{name: "zero" + place, x: oddOneOut(minusZero32, 0, length, at), f: pool, want: spread(minusZero32, 0)})
	})
	checkEdges(t, cases)
}

func TestEdgeOfRotaryAngle(t *testing.T) {
	cosine := func(position tenon.Tensor) tenon.Tensor {
		return vector(1, 0).Cast(tenon.BF16).Rope(0, position, tenon.RopeOptions{}).Slice(0, 0, 1)
	}
	checkEdges(t, []edgeCase{{name: "bf16", x: tenon.Scalar(1001), f: cosine, want: vector(-0.39257812).Cast(tenon.BF16)}})
}

func TestPoolingMakesNoPaddedCopy(t *testing.T) {
	x, window := upTo("8 64 64"), []int{3, 3}
	o := tenon.PoolOptions{Stride: []int{2}, Padding: []int{1}}
	for _, pooled := range []tenon.Tensor{x.MaxPool(window, o), x.AvgPool(window, o)} {
		explanation, err := tenon.Explain(pooled)
		mustSucceed(t, err)
		if explanation.ArenaBytes >= x.Shape().Bytes()/2 {
			t.Errorf("pooling %v needs %d bytes besides:\n%v", x.Shape(), explanation.ArenaBytes, explanation)
		}
	}
}
