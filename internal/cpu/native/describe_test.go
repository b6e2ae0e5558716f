package native_test

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/cpu/portable"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestPortableKeepsTheCompositesThatItHasKernelsFor(t *testing.T) {
	for op := range ir.OpCount {
		if got := machine.Portable.Keeps(&ir.Node{Def: ir.Def{Op: op}}); op.Composite() &&
			got != portable.HasKernel(op) {
			t.Errorf("Keeps(%v) is %v", op, got)
		}
	}
}
