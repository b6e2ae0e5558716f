package onnx_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestScanWhoseBodyHasShapesFromTheData(t *testing.T) {
	body := graphAttribute("body", port(11, "total", i64), input("row", 3),
		node("NonZero row > found"), node("Size found > count"), node("Add total count > sum"),
		output("sum"), output("count"))
	inputs := tensors{"zero": tenon.Scalar[int64](0), "x": tenon.FromSlice([]float32{1, 0, 2, 0, 0, 0, 3, 4, 5}, 3, 3)}
	got := runOnce(t, inputs, port(11, "zero", i64), input("x", 3, 3),
		node("Scan zero x > all each", body, intAttribute("num_scan_inputs", 1)), output("all"), output("each"))
	tenontest.Equal(t, got["all"], tenon.Scalar[int64](5))
	tenontest.Equal(t, got["each"], tenon.FromSlice([]int64{2, 0, 3}))
}
