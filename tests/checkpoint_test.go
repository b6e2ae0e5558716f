package tenon_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestOneResultOfACheckpointDoesNotRunTheOthers(t *testing.T) {
	results := tenon.Checkpoint(func(x tenon.Tensor) [2]tenon.Tensor {
		return [2]tenon.Tensor{x.Neg(), x.Take(0, x.Cast(tenon.I32))}
	})(vector(5, 6))
	expectValues(t, results[0], -5, -6)
	expectError(t, tenon.Eval(t.Context(), results[1]), tenon.ErrIndex, "Take", "checkpoint_test.go")
}

func TestConstantsInACheckpointAreFoldedAndItsWorkIsLabelled(t *testing.T) {
	w := vector(1, 2)
	inner := tenon.Checkpoint(func(x tenon.Tensor) tenon.Tensor { return x.Mul(w.Exp()) })
	e, err := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		return tenon.Checkpoint(inner)(x).Label("layer")
	}).Explain(t.Context(), vector(3, 4))
	mustSucceed(t, err)
	if len(e.Kernels) != 1 || !slices.Equal(e.Kernels[0].Ops, []string{"Mul"}) || !slices.Equal(e.Kernels[0].Labels, []string{"layer"}) {
		t.Errorf("got %v", e)
	}
}
