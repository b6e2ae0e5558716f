package onnx_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
)

func labelsOf(e tenon.Explanation) (labels []string) {
	for _, k := range e.Kernels {
		labels = append(labels, k.Labels...)
	}
	return slices.Compact(labels)
}

func TestMeasureNamesTheNodesOfEveryStretch(t *testing.T) {
	model := must(onnx.Parse(modelOf(input("x", 4), output("y"),
		node("Relu x > r", text(3, "before")), node("NonZero r > i"), node("Neg i > y", text(3, "after"))), onnx.Options{}))
	e := must(model.Measure(t.Context(), tensors{"x": tenon.FromSlice([]float32{1, -1, 2, 0})}))
	if got := labelsOf(e); !slices.Equal(got, []string{"before", "after"}) || !slices.Equal(e.Kernels[len(e.Kernels)-1].Sizes, []int{1, 2}) {
		t.Errorf("the labels are %q in\n%v", got, e)
	}
	if _, err := model.Measure(t.Context(), nil); err == nil {
		t.Error("a missing input is no error")
	}
}

func TestTheCallersOperationsAreNotANodes(t *testing.T) {
	model := must(onnx.Parse(modelOf(input("x", 4), output("y"), node("Neg x > y")), onnx.Options{}))
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return must(model.Apply(tensors{"x": x.Exp()}))["y"] })
	if got := labelsOf(must(f.Explain(t.Context(), tenon.Ones(tenon.F32, 4)))); !slices.Equal(got, []string{"x", "Neg"}) {
		t.Errorf("the labels are %q", got)
	}
}
