package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Some instructions multiply all the narrow elements in a 32-bit word at once. A product that
// can use one is the usual GEMM, with the words that its operands are packed into as its depth.

// wordTypes returns the types in which such an instruction takes A and B, or zeros if none suits the product.
func wordTypes(p *plan.Matmul, m *machine.Description) (ofA, ofB dtype.DType) {
	a, b := p.A.DType, p.B.DType
	mayRoundToBF16 := a == dtype.BF16 && b == dtype.BF16 || p.Precision == dtype.BF16 || p.Precision == dtype.I8
	fitsI16 := func(t dtype.DType) bool { return t == dtype.I16 || t.WidensTo(dtype.I16) }
	switch {
	case p.B.Blocks != 0 || p.SegmentDepth()%2 != 0 || p.NeededDepth != 0:
		return 0, 0
	case p.DType == dtype.F32 && m.DotProducts.Has(vm.BF16Pairs) && mayRoundToBF16:
		return dtype.BF16, dtype.BF16
	case p.DType != dtype.I32 || !fitsI16(a) || !fitsI16(b):
		return 0, 0
	case m.DotProducts.Has(vm.U8I8Quads) && p.SegmentDepth()%4 == 0 && a == dtype.U8 && b == dtype.I8:
		return dtype.U8, dtype.I8
	case m.DotProducts.Has(vm.I8Quads) && p.SegmentDepth()%4 == 0 && a == dtype.I8 && b == dtype.I8:
		return dtype.I8, dtype.I8
	}
	return dtype.I16, dtype.I16
}

// inWords returns a copy of p, whose depth counts words if an instruction suits it.
func inWords(p *plan.Matmul, m *machine.Description) plan.Matmul {
	words := *p
	if ofA, ofB := wordTypes(p, m); ofA != 0 {
		words.A = operandInWords(p.A, ofA)
		words.B = operandInWords(p.B, ofB)
		words.Depth /= words.A.Packing.WordElements()
	}
	return words
}

func operandInWords(o plan.Operand, element dtype.DType) plan.Operand {
	o.Packing.Word = element
	last, count := len(o.Dims)-1, o.Packing.WordElements()
	o.Dims = ir.Resized(o.Dims, last, o.Dims[last]/count)
	o.Strides = ir.Resized(o.Strides, last, o.Strides[last]*count)
	return o
}
