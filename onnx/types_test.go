package onnx_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

// The values are from the tables of ONNX and of the OCP's microscaling formats.
func TestNarrowInitializersAreDecoded(t *testing.T) {
	const float4e2m1, float8e8m0, uint2, int2, float6e2m3, float6e3m2 = 23, 24, 25, 26, 27, 28
	raw := func(bytes ...byte) []byte { return message(9, bytes) }
	for name, c := range map[string]struct {
		dtype int
		data  []byte
		want  []float32
	}{
		"int2":          {int2, raw(0b11_10_01_00, 0b10), []float32{0, 1, -2, -1, -2}},
		"uint2, listed": {uint2, integer(5, 0b11_10_01), []float32{1, 2, 3}},
		"e2m1":          {float4e2m1, raw(0xf1, 0x05), []float32{0.5, -6, 3}},
		"e2m3":          {float6e2m3, raw(0b11_000001, 0b1000_1111, 0), []float32{0.125, -7.5, 1}},
		"e3m2, listed":  {float6e3m2, message(5, []byte{1, 63, 12}), []float32{0.0625, -28, 1}},
		"e8m0":          {float8e8m0, raw(0, 127, 254, 255), []float32{0x1p-127, 1, 0x1p127, float32(math.NaN())}},
	} {
		stored := message(5, integer(1, len(c.want)), integer(2, c.dtype), text(8, "w"), c.data)
		got := runOnce(t, nil, stored, node("Cast w > y", intAttribute("to", f32)), output("y"))["y"]
		tenontest.Equal(labelled{t, name}, got, tenon.FromSlice(c.want))
	}
	short := message(5, integer(1, 5), integer(2, int2), text(8, "y"), raw(0))
	expectError(t, parseError(modelOf(short, output("y"))), "as int2", "takes 2 bytes, but it has 1")
}

// sparseFields writes a matrix of 2 by 3, with 5 and 7 at some indices.
func sparseFields(sizes []int, indices ...byte) []byte {
	listed := slices.Concat(integer(2, i64), message(7, indices))
	for _, size := range sizes {
		listed = append(listed, integer(1, size)...)
	}
	values := message(1, integer(1, 2), integer(2, f32), text(8, "y"), message(9, floatBytes(5, 7)))
	return slices.Concat(values, message(2, listed), integer(3, 2), integer(3, 3))
}

func TestSparseTensorsGetTheirZeros(t *testing.T) {
	want := tenon.FromSlice([]float32{0, 5, 0, 0, 0, 7}, 2, 3)
	for _, fields := range [][]byte{sparseFields([]int{2}, 1, 5), sparseFields([]int{2, 2}, 0, 1, 1, 2)} {
		tenontest.Equal(t, runOnce(t, nil, message(15, fields), output("y"))["y"], want)
		constant := node("Constant > y", message(5, text(1, "sparse_value"), message(22, fields), integer(20, 11)))
		tenontest.Equal(t, runOnce(t, nil, constant, output("y"))["y"], want)
	}
	expectError(t, parseError(modelOf(message(15, sparseFields([]int{1}, 1)), output("y"))), "for the indices")
	outside := must(onnx.Parse(modelOf(message(15, sparseFields([]int{2}, 1, 6)), output("y")), onnx.Options{}))
	_, err := outside.Run(t.Context(), nil)
	expectError(t, err, "6")
}

func TestLogSoftmaxKeepsASmallLoss(t *testing.T) {
	inputs := tensors{"x": tenon.FromSlice([]float32{0, -30, 5, 5}, 2, 2)}
	y := runOnce(t, inputs, input("x", 2, 2), node("LogSoftmax x > y"), output("y"))["y"]
	want := tenon.FromSlice([]float64{-math.Exp(-30), -30, -math.Ln2, -math.Ln2}, 2, 2).Cast(tenon.F32)
	tenontest.Within(t, y, want, tenontest.Tolerance{Rel: 1e-5})
}
