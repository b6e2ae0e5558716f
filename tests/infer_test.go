package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
)

func init() { packageFunctions["Shapes"] = tenon.Shapes[any, any] }

func TestShapesKeepsTheTreeAndGivesNoValues(t *testing.T) {
	type dense struct{ Weight, Bias tenon.Tensor }
	model := [2]dense{{zerosShaped("out=500 in=784"), zerosShaped("out=500")}, {Weight: zerosShaped("10 500")}}
	got, err := tenon.Shapes(func(m [2]dense) [2]dense {
		m[0].Weight, m[0].Bias = m[0].Weight.Permute(), vector(1, 2)
		return m
	}, model)
	mustSucceed(t, err)
	if got[0].Weight.Shape() != shaped("in=784 out=500") || got[1].Weight.Shape() != shaped("10 500") || got[1].Bias != (tenon.Tensor{}) {
		t.Errorf("got %v, %v and %v", got[0].Weight.Shape(), got[1].Weight.Shape(), got[1].Bias.Shape())
	}
	expectError(t, tenon.Eval(t.Context(), got[0].Weight), tenon.ErrTraced)
	expectError(t, tenon.Eval(t.Context(), got[0].Bias), tenon.ErrTraced)
}

func TestShapesReturnsTheFunctionsErrors(t *testing.T) {
	line, failing := thisLine(), func(x tenon.Tensor) tenon.Tensor { return x.Sum(1) }
	_, err := tenon.Shapes(failing, vector(1))
	expectError(t, err, tenon.ErrShape, line+"Sum")
	_, err = tenon.Shapes(func(x tenon.Tensor) int { return x.Size(seq) }, vector(1))
	expectError(t, err, tenon.ErrShape, "Size")
	_, err = tenon.Shapes(tenon.Tensor.Exp, vector(1).Reshape(2))
	expectError(t, err, tenon.ErrShape, "Reshape")
}
