package export

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/lowering"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// lowerInteger is lower for integers. ONNX shifts only unsigned ones, and runtimes take powers and fmod in floats.
func lowerInteger(n *ir.Node) *ir.Node {
	x, y := n.Arg(0), n.Arg(len(n.Args())-1)
	switch n.Op {
	case ir.Pow:
		if x.DType.Is(dtype.Signed) && (y.Op != ir.Const || y.Value.Int() < 0) {
			// A negative exponent fails the run, as a divisor of 0.
			x = ir.Apply(ir.Div, x, ir.NewCast(ir.Apply(ir.LessEqual, ir.Like(y, 0), y), x.DType))
		}
		return lowering.IntegerPower(x, y)
	case ir.Rem:
		return ir.Apply(ir.Sub, x, ir.Apply(ir.Mul, ir.Apply(ir.Div, x, y), y))
	case ir.FloorDiv:
		return lowering.FloorDiv(n)
	case ir.Sign:
		positive, negative := ir.Apply(ir.Less, ir.Like(x, 0), x), ir.ApplyConst(ir.Less, x, 0)
		return ir.Apply(ir.Sub, ir.NewCast(positive, x.DType), ir.NewCast(negative, x.DType))
	case ir.ShiftLeft, ir.ShiftRightLogical:
		if x.DType.Is(dtype.Signed) {
			return ir.NewBitCast(ir.Apply(n.Op, ir.AsUnsigned(x), asUnsignedCount(y)), x.DType)
		}
	case ir.ShiftRightArithmetic:
		sign := ir.Apply(ir.Neg, ir.ApplyBits(ir.ShiftRightLogical, x, uint64(x.DType.Bits()-1)))
		return ir.Apply(ir.Xor, ir.Apply(ir.ShiftRightLogical, ir.Apply(ir.Xor, x, sign), y), sign)
	case ir.OnesCount:
		return ir.NewCast(onesCount(ir.NewCast(ir.AsUnsigned(x), dtype.U64)), x.DType)
	case ir.LeadingZeros:
		for shift := 1; shift < x.DType.Bits(); shift *= 2 {
			x = ir.Apply(ir.Or, x, ir.ApplyBits(ir.ShiftRightLogical, x, uint64(shift)))
		}
		return ir.Apply(ir.OnesCount, ir.Apply(ir.Not, x))
	}
	return nil
}

func asUnsignedCount(count *ir.Node) *ir.Node {
	if count.Op == ir.Const && count.Value.Int() >= 0 {
		return ir.NewConst(dtype.UnsignedOf(count.DType.Bits()), nil, count.Value)
	}
	return ir.AsUnsigned(count)
}

// onesCount adds up the bits of a U64 in fields that double in width.
func onesCount(x *ir.Node) *ir.Node {
	for width := uint64(1); width < 64; width *= 2 {
		lowHalves := math.MaxUint64 / (uint64(1)<<width + 1)
		high := ir.ApplyBits(ir.ShiftRightLogical, x, width)
		x = ir.Apply(ir.Add, ir.ApplyBits(ir.And, x, lowHalves), ir.ApplyBits(ir.And, high, lowHalves))
	}
	return x
}

// repack is a bit cast between widths, whose pieces lie along the last axis, the lowest first.
func (b *builder) repack(x *value, to dtype.DType, sizes []size) *value {
	wide, narrow := dtype.UnsignedOf(max(x.dt.Bits(), to.Bits())), dtype.UnsignedOf(min(x.dt.Bits(), to.Bits()))
	splits := x.dt.Bits() > to.Bits()
	if splits {
		x = x.spread(sizes, ir.Span(0, x.rank())...)
	}
	last := x.rank() - 1
	pieces := b.compute(func(args ...*ir.Node) *ir.Node {
		shift := ir.NewCast(ir.ApplyConst(ir.Mul, args[1], float64(narrow.Bits())), wide)
		if splits {
			return ir.NewBitCast(ir.NewCast(ir.Apply(ir.ShiftRightLogical, ir.AsUnsigned(args[0]), shift), narrow), to)
		}
		return ir.Apply(ir.ShiftLeft, ir.NewCast(ir.AsUnsigned(args[0]), wide), shift)
	}, x, b.iota(x.sizes, last))
	if splits {
		return pieces
	}
	var parts []*value
	for i := range x.sizes[last].Value {
		parts = append(parts, b.reshaped(b.sliceAt(pieces, last, symbolic.Of(i), one, 1), sizes))
	}
	return b.compute(func(args ...*ir.Node) *ir.Node {
		joined := args[0]
		for _, piece := range args[1:] {
			joined = ir.Apply(ir.Or, joined, piece)
		}
		return ir.NewBitCast(joined, to)
	}, parts...)
}
