package tenon_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func TestABadIndexNamesItsValueAxisAndLine(t *testing.T) {
	x, one := counting(batch.Of(2), seq.Of(5)), tenon.Scalar[float32](1)
	bad, coords := tenon.FromSlice([]int{1, 7}), tenon.FromSlice([]int32{1, 7})
	both, add := []tenon.Axis{batch, seq}, tenon.Tensor.Add
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, c := range []struct {
			result   tenon.Tensor
			line, op string
		}{
			{x.TakeAlong(seq, bad.Reshape(2, 1).Named(batch, seq)), thisLine(), "TakeAlong"},
			{x.TakeCoords(both, coords), thisLine(), "TakeCoords"},
			{x.GatherND(0, coords), thisLine(), "GatherND"},
			{x.GatherSlices(both, coords, 1, 2), thisLine(), "GatherSlices"},
			{bad.OneHot(-1, seq.Of(5), tenon.OneHotOptions{}), thisLine(), "OneHot"},
			{x.ReverseSequence(seq, batch, bad), thisLine(), "ReverseSequence"},
			{x.Scatter(seq, bad, one, add), thisLine(), "Scatter"},
			{x.ScatterFresh(seq, bad, one, tenon.Tensor.Sub), thisLine(), "ScatterFresh"},
			{x.ScatterND(0, coords, one, add), thisLine(), "ScatterND"},
			{x.ScatterSlices(both, coords, one, add), thisLine(), "ScatterSlices"},
			{x.DynamicUpdate(one, seq.At(tenon.Scalar(7))), thisLine(), "DynamicUpdate"},
			{x.ScatterSequence(seq, batch, bad, one, tenon.SequenceOptions{}), thisLine(), "ScatterSequence"},
		} {
			expectError(t, tenon.Eval(t.Context(), c.result), tenon.ErrIndex, c.line+c.op+":", "index 7", "axis seq")
		}
	})
}

func TestTheFirstOfManyBadIndicesIsReported(t *testing.T) {
	indices := slices.Repeat([]int{100}, 200_000)
	clear(indices[:99_999])
	indices[99_999] = -4
	expectError(t, tenon.Eval(t.Context(), vector(1, 2, 3).Take(0, tenon.FromSlice(indices))), tenon.ErrIndex, "index -4")
}

func TestASizeThatDependsOnDataPointsToThePaddedForm(t *testing.T) {
	for name, f := range map[string]func(tenon.Tensor) tenon.Tensor{
		"Nonzero":      tenon.Tensor.Nonzero,
		"MaskedSelect": func(x tenon.Tensor) tenon.Tensor { return x.MaskedSelect(x.GreaterScalar(0)) },
		"Compress":     func(x tenon.Tensor) tenon.Tensor { return x.Compress(0, x.GreaterScalar(0)) },
		"Unique":       func(x tenon.Tensor) tenon.Tensor { values, _, _ := x.Unique(); return values },
	} {
		_, err := tenon.Compile(f).Call(t.Context(), vector(1, 0))
		expectError(t, err, tenon.ErrTraced, name+"Padded")
	}
	byConstant := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Compress(0, tenon.FromSlice([]bool{false, true})) })
	expectValues(t, mustCall(t, byConstant, vector(3, 4)), 4)
}
