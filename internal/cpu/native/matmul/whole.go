package matmul

import (
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// PackWhole packs B into panels for a step that multiplies by itself. It returns where they lie in a run, and for
// a B that is not constant, the step that must run first.
func PackWhole(g *gen.Generator, m *plan.Matmul, known *gen.Constants) (func(*run.Frame) []byte, run.Step) {
	if m.B.Packing.When == plan.PackedPerCall {
		return func(f *run.Frame) []byte { return f.Shared }, panelPacking(g, m).shared()
	}
	packed := packConstant(g, m, known, panelPacking(g, m))
	return func(*run.Frame) []byte { return packed.Bytes }, nil
}
