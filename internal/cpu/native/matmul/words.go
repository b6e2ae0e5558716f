package matmul

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Some instructions multiply all the narrow elements in a 32-bit word at once. A product that
// can use one is the usual template, with the words that its operands are copied to as its depth.

// InWords returns p with its depth counted in words, or p itself if no instruction suits it.
func InWords(m *vm.Machine, p *plan.Matmul) *plan.Matmul {
	segment, isFloat := p.Depth/ir.Product(p.Segments), p.DType == dtype.F32
	words, fitsI16 := *p, func(t dtype.DType) bool { return t == dtype.I16 || t.WidensTo(dtype.I16) }
	switch bothBF16 := p.A.DType == dtype.BF16 && p.B.DType == dtype.BF16; {
	case p.B.Blocks != 0 || segment%2 != 0:
		return p
	case isFloat && m.DotProducts.Has(vm.BF16Pairs) && (bothBF16 || p.Precision == dtype.BF16 || p.Precision == dtype.I8):
		words.Words = plan.Words{A: dtype.BF16, B: dtype.BF16}
	case p.DType != dtype.I32 || !fitsI16(p.A.DType) || !fitsI16(p.B.DType):
		return p
	case m.DotProducts.Has(vm.U8I8Quads) && segment%4 == 0 && p.A.DType == dtype.U8 && p.B.DType == dtype.I8:
		words.Words = plan.Words{A: dtype.U8, B: dtype.I8}
	default:
		words.Words = plan.Words{A: dtype.I16, B: dtype.I16}
	}
	count := words.Words.Count()
	words.Depth, words.ADepth, words.BDepth = p.Depth/count, p.ADepth*count, p.BDepth*count
	return &words
}

// packedType returns the type that a whole packed B has.
func packedType(m *plan.Matmul) dtype.DType {
	if m.Words.Count() > 1 {
		return m.DType
	}
	return m.B.DType
}

// operandCopier is copier for a matmul's operand. If narrow is set, each element of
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
		return g.Copier(dims[0], dims[1]*count, gen.Strided(from.DType, other, 1), gen.Strided(narrow, to.Strides[0]*count, 1))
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
