package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
)

// Steps gives each step of a plan its algorithm. constant says, by buffer, which values are known before any run.
func Steps(p *plan.Plan, m *machine.Description, constant []bool) {
	for i := range p.Steps {
		p.Steps[i].Algorithm = Algorithm(&p.Steps[i], m, constant)
	}
	shareTransposes(p, m)
}

// Algorithm chooses for one step, which it leaves as it is. It returns nil if no generated code runs the step.
func Algorithm(s *plan.Step, m *machine.Description, constant []bool) plan.Algorithm {
	if !m.Generates() {
		return nil
	}
	weights := s.Weights()
	constantB := weights != nil && constant[weights.Buffer]
	switch p := s.Product.(type) {
	case *plan.Matmul:
		return matmulAlgorithm(p, m, constantB)
	case *plan.Conv:
		if p.IsWinograd() {
			return chooseWinograd(p, m, constantB)
		}
		if p.IsDepthwise(m.Lanes(dtype.F32)) {
			return chooseDepthwise(p, m, constantB)
		}
		return chooseDirect(p, m)
	}
	if s.Call != nil {
		return callAlgorithm(s.Call, m)
	}
	return plan.Generated{}
}

func matmulAlgorithm(p *plan.Matmul, m *machine.Description, constantB bool) plan.Algorithm {
	switch {
	case p.B.Blocks != 0 && p.B.RowLength == 0 && p.Precision != dtype.F32:
		return chooseQuantizedGEMM(p, m, constantB)
	case constantB && multipliesBytePairs(p, m):
		return chooseByteGEMM(p, m)
	case p.Convolves:
		return &plan.ImplicitGEMM{GEMM: *chooseGEMM(p, m, constantB)}
	}
	return chooseGEMM(p, m, constantB)
}

// wholePackTime returns when an operand that must be packed whole is packed.
func wholePackTime(isConstant bool) plan.PackTime {
	if isConstant {
		return plan.PackedOnce
	}
	return plan.PackedPerCall
}
