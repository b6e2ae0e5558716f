package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// BitCast reads t's bits as another type, which like t's own may be any but Bool. A narrower
// type adds an unnamed last axis for the pieces of each element, the lowest bits first.
// A wider type takes the last axis away, and that must hold exactly one element's pieces.
func (t Tensor) BitCast(dt DType) Tensor {
	return recordSymbolic("BitCast", func() Tensor {
		t.requireKind(dtype.Number)
		if dt == Bool {
			fault.Raise(ErrDType, "cannot read the bits of %v as bool; use Cast", *t.shape)
		}
		s := *t.shape
		switch from, to := t.node.DType.Bits(), dt.checked().Bits(); {
		case from > to:
			s = s.spliced(t.Rank(), 0, Unnamed.Of(from/to))
		case from < to:
			if t.Rank() == 0 || t.node.Dims[t.Rank()-1] != to/from {
				fault.Raise(ErrShape, "the last axis of %v must have size %d to make one %v", s, to/from, dt)
			}
			s = s.without(t.Rank() - 1)
		}
		return newTensor(ir.NewBitCast(t.node, dt.checked()), s)
	}, t)
}

// LeadingZeros counts the zero bits above each integer's highest one. The count has t's type.
func (t Tensor) LeadingZeros() Tensor { return t.unary("LeadingZeros", ir.LeadingZeros) }

// OnesCount counts the bits that are set in each integer. The count has t's type.
func (t Tensor) OnesCount() Tensor { return t.unary("OnesCount", ir.OnesCount) }

// ShiftLeft returns t << by. A count that is negative, or the width or more, gives 0.
func (t Tensor) ShiftLeft(by Tensor) Tensor { return t.binary("ShiftLeft", ir.ShiftLeft, by) }

// ShiftRightLogical shifts zeros in from the top, even for a signed type.
// A count that is negative, or the width or more, gives 0.
func (t Tensor) ShiftRightLogical(by Tensor) Tensor {
	return t.binary("ShiftRightLogical", ir.ShiftRightLogical, by)
}

// ShiftRightArithmetic shifts copies of the top bit in, even for an unsigned type.
// A count that is negative, or the width or more, leaves only those.
func (t Tensor) ShiftRightArithmetic(by Tensor) Tensor {
	return t.binary("ShiftRightArithmetic", ir.ShiftRightArithmetic, by)
}

// ReducePrecision rounds floats, ties to even, to a format with so many bits of exponent and of mantissa,
// and keeps t's type. With fewer exponent bits than t has, what is too large becomes infinite and
// what would be subnormal becomes zero.
func (t Tensor) ReducePrecision(exponentBits, mantissaBits int) Tensor {
	return recordSymbolic("ReducePrecision", func() Tensor {
		t.requireKind(dtype.Float)
		if exponentBits < 1 || mantissaBits < 0 {
			fault.Raise(ErrValue, "a format needs 1 exponent bit or more and 0 mantissa bits or more, not %d and %d",
				exponentBits, mantissaBits)
		}
		x := t.node
		if x.DType.Bits() < 16 {
			x = ir.Widen(x)
		}
		return t.with(ir.NewCast(ir.NewReducePrecision(x, exponentBits, mantissaBits), t.node.DType))
	}, t)
}
