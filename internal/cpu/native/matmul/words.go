package matmul

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// operandCopier is Copier for a product's operand. If narrow is set, each element of
// the result is a word of that type's elements, which are neighbours along depthAxis.
func operandCopier(g *gen.Generator, dims [2]int, from, to plan.Access, depthAxis int, narrow dtype.DType) *gen.Loop {
	if narrow == 0 {
		return g.Copier(dims[0], dims[1], from, to)
	}
	count := 4 / narrow.Size()
	apart := from.Strides[depthAxis] / count
	switch other := from.Strides[1-depthAxis]; {
	case apart == 1 && from.DType == narrow && other%count == 0:
		return g.Copier(dims[0], dims[1], gen.Strided(to.DType, from.Strides[0]/count, from.Strides[1]/count), to)
	case apart == 1 && depthAxis == 1:
		return g.Copier(dims[0], dims[1]*count, gen.Strided(from.DType, other, 1),
			gen.Strided(narrow, to.Strides[0]*count, 1))
	}
	l := &plan.Loop{Dims: dims[:]}
	word := l.Cast(narrowBits(l, l.Load(from), narrow), dtype.U32)
	l.Store(0, gen.Strided(dtype.U32, to.Strides...))
	for i := 1; i < count; i++ {
		bits := l.Cast(narrowBits(l, l.Load(from), narrow), dtype.U32)
		word = l.Apply(ir.Or, word, l.Apply(ir.ShiftLeft, bits, l.Const(dtype.U32, float64(i*narrow.Bits()))))
	}
	l.Stores[0].Expr = word
	joiner := g.Loop(l, 0)
	joiner.Joins, joiner.SourcesApart = count, apart*from.DType.Size()
	return joiner
}

func narrowBits(l *plan.Loop, expr int, narrow dtype.DType) int {
	return l.Add(plan.Expr{Op: ir.BitCast, DType: dtype.UnsignedOf(narrow.Bits()), Args: []int{l.Cast(expr, narrow)}})
}
