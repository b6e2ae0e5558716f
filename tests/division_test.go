package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func TestAFusedDivisionByZeroNamesItsOwnLine(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		x := tenon.Arange(tenon.I32, -20, 20, 1)
		byTensor, tensorLine := x.AddScalar(1).Div(x.MulScalar(3)), thisLine()
		byNumber, numberLine := x.AddScalar(1).ModScalar(0), thisLine()
		power, powerLine := x.Pow(x), thisLine()
		expectError(t, tenon.Eval(t.Context(), byTensor.Abs().Sum()), tenon.ErrValue, tensorLine, "Div", "division by zero")
		expectError(t, tenon.Eval(t.Context(), byNumber.Neg()), tenon.ErrValue, numberLine, "ModScalar", "division by zero")
		expectError(t, tenon.Eval(t.Context(), power.Neg()), tenon.ErrValue, powerLine, "Pow", "negative power")
	})
}

func TestNothingToDivideIsNoDivisionByZero(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		mustSucceed(t, tenon.Eval(t.Context(), tenon.Zeros(tenon.I32, 0, 3).Div(tenon.Zeros(tenon.I32, 3))))
	})
}
