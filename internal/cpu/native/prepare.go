package native

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/attention"
	"github.com/tenon-ml/tenon/internal/cpu/native/conv"
	"github.com/tenon-ml/tenon/internal/cpu/native/cumulative"
	"github.com/tenon-ml/tenon/internal/cpu/native/fft"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/cpu/native/matmul"
	"github.com/tenon-ml/tenon/internal/cpu/native/scatter"
	"github.com/tenon-ml/tenon/internal/cpu/native/sort"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Constants tells Prepare which buffers never change.
type Constants = gen.Constants

// Packs holds the packed forms of constants.
type Packs = gen.Packs

// Prepare generates the code for a step that has an Algorithm, and packs its constant weights.
func (b *Backend) Prepare(s *plan.Step, known *Constants) (run.Step, error) {
	g := gen.New(b.Machine(), b.machine)
	step := prepare(g, s, known)
	return step, g.Err
}

// Packed returns the packed form of a step's constant weights, or nil if Prepare will need their value.
// It lasts for as long as the caller keeps it alive.
func Packed(s *plan.Step, known *Constants) *memory.Block {
	switch a := s.Algorithm.(type) {
	case *plan.GEMM:
		return matmul.Packed(&a.Matmul, known)
	case *plan.ImplicitGEMM:
		return matmul.Packed(&a.Matmul, known)
	case *plan.QuantizedGEMM:
		return matmul.Packed(&a.Matmul, known)
	case *plan.DepthwiseConv:
		return matmul.Packed(a.Source, known)
	}
	return nil
}

// Listing returns the assembly of a step's kernels, for the machine that its Algorithm was selected for.
// That need not be the host. It is empty for a step that has no generated code.
func Listing(s *plan.Step, m *machine.Description) (string, error) {
	if s.Algorithm == nil {
		return "", nil
	}
	instructions := *m.Instructions
	instructions.DotProducts = m.DotProducts
	return gen.List(m, &instructions, func(g *gen.Generator) { prepare(g, s, nil) })
}

func prepare(g *gen.Generator, s *plan.Step, known *Constants) run.Step {
	switch a := s.Algorithm.(type) {
	case *plan.GEMM:
		return matmul.PrepareGEMM(g, a, known)
	case *plan.ImplicitGEMM:
		return matmul.PrepareGEMM(g, &a.GEMM, known)
	case *plan.QuantizedGEMM:
		return matmul.PrepareQuantized(g, a, known)
	case *plan.ByteGEMM:
		return matmul.PrepareBytes(g, a, known)
	case *plan.DirectConv:
		return conv.PrepareDirect(g, a)
	case *plan.DepthwiseConv:
		return conv.PrepareDepthwise(g, a, known)
	case *plan.Winograd:
		return conv.PrepareWinograd(g, a, known)
	case plan.WinogradGradient:
		return conv.PrepareWeightGradient(g, a.Call)
	case *plan.TiledAttention:
		return attention.PrepareTiled(g, a)
	case *plan.SingleQueryAttention:
		return attention.PrepareSingleQuery(g, a)
	case *plan.AttentionGradient:
		return attention.PrepareGradient(g, a)
	}
	if s.Loop != nil {
		return g.LoopStep(s.Loop)
	}
	return callSteps[s.Call.Def.Op](g, s.Call)
}

// callSteps has the operations that have just one generated form.
var callSteps = map[ir.Op]func(g *gen.Generator, call *plan.Call) run.Step{
	ir.Scatter:         scatter.Prepare,
	ir.Sort:            sort.Prepare,
	ir.ArgSort:         sort.Prepare,
	ir.Cumulative:      cumulative.Prepare,
	ir.FFT:             fft.Prepare,
	ir.TriangularSolve: prepareSolve,
}
