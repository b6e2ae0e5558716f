package stablehlo

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestEveryOpHasALineOrADecomposition(t *testing.T) {
	linesFilled.Do(fillLines)
	byGraph := []ir.Op{ir.Param, ir.Result}
	neverExported := []ir.Op{
		ir.Data, ir.Scalar, // the engine turns these into a Param or a Const
		ir.Checkpoint, ir.CustomGradient, ir.Bundle, // the passes remove these
		ir.Derived, // only selection makes it
		ir.Extent,  // a device gets exact traces
	}
	for op := ir.Data; op < ir.OpCount; op++ {
		written := lines[op] != nil || tuples[op] != nil || slices.Contains(byGraph, op)
		if !written && replacements[op] == nil && !op.Composite() && !slices.Contains(neverExported, op) {
			t.Errorf("%v needs an entry in lines or in replacements, or a decomposition", op)
		}
		if adjustments[op] != nil && !written {
			t.Errorf("%v has an adjustment, but no line for what that leaves", op)
		}
	}
}
