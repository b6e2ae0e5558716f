package selection

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// callAlgorithm returns nil for a call that has no generated kernel.
func callAlgorithm(call *plan.Call, m *machine.Description) plan.Algorithm {
	var generated bool
	switch call.Def.Op {
	case ir.Attention:
		return attentionAlgorithm(call, m)
	case ir.AttentionGrad:
		return chooseAttentionGradient(call.Attention(), m) // it was decomposed unless m.Keeps it
	case ir.Conv:
		if call.Def.IsLongConv() {
			return plan.WinogradGradient{Call: call}
		}
	case ir.Scatter:
		generated = !slices.ContainsFunc(call.Def.Bodies[0].Nodes, func(n *ir.Node) bool { return !m.Fuses(n) })
	case ir.Sort, ir.ArgSort:
		generated = hasSortKernel(call)
	case ir.Cumulative:
		from, to := call.Args[0].DType, call.Def.DType
		generated = to != dtype.Bool && vecmath.Has(ir.Cast, from, to) && !isLongComplexProduct(&call.Def)
	case ir.TriangularSolve:
		generated = hasSolveKernel(call)
	case ir.FFT:
		generated = vecmath.Holds(call.Args[0].DType.Part())
	}
	if !generated {
		return nil
	}
	return plan.Generated{}
}

// isLongComplexProduct reports whether a Cumulative would need too long a call of the kernel that takes whole lines.
func isLongComplexProduct(def *ir.Def) bool {
	const longestLine = 1 << 15
	combine, axis, _ := def.Cumulation()
	return combine == ir.Mul && def.DType.Is(dtype.Complex) && def.Dims[axis] > longestLine
}

func hasSolveKernel(call *plan.Call) bool {
	const longestStride = 1 << 21 // of the triangle, whose entries the kernel finds by 32-bit offsets
	dt, a := call.Def.DType, call.Args[0]
	isFar := func(stride int) bool { return max(stride, -stride) > longestStride }
	return dt.Is(dtype.Float) && a.DType == dt && call.Args[1].DType == dt && call.Out.DType == dt &&
		a.Dims[len(a.Dims)-1] <= largestTriangle && !slices.ContainsFunc(a.Strides[len(a.Dims)-2:], isFar)
}

func hasSortKernel(call *plan.Call) bool {
	from := call.Args[0].DType
	if !vecmath.Holds(from) || from == dtype.Bool {
		return false
	}
	if call.Def.Op == ir.Sort {
		return vm.LaneType(from) == vm.LaneType(call.Def.DType)
	}
	// An ArgSort's key has an element and its position, padding included, in 32 bits each.
	axis, _ := call.Def.Ordering()
	return from.Size() <= 4 && call.Args[0].Dims[axis] <= math.MaxInt32/2
}
