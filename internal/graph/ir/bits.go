package ir

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// BitCastAttrs belongs to a BitCast or a Repack, whose kernel may be given a narrower form of its argument.
type BitCastAttrs struct{ From dtype.DType }

func (a BitCastAttrs) appendKey(key []byte) []byte { return append(key, byte(a.From)) }

// BitsFrom returns the type whose bits a BitCast or a Repack reads.
func (d *Def) BitsFrom() dtype.DType { return d.Attrs.(BitCastAttrs).From }

// NewBitCast reads x's bits as another type. A narrower type adds a last axis for the pieces
// of each element, the lowest first, and a wider one takes that axis away.
func NewBitCast(x *Node, dt dtype.DType) *Node {
	require(x.DType != dtype.Bool && dt != dtype.Bool, BitCast, "not numbers")
	def := Def{Op: Repack, DType: dt, Dims: x.Dims, Attrs: BitCastAttrs{x.DType}}
	switch from, to := x.DType.Bits(), dt.Bits(); {
	case x.DType == dt:
		return x
	case from == to:
		def.Op = BitCast
	case from > to:
		def.Dims = append(lists.Clone(x.Dims), from/to)
	default:
		require(x.Rank() > 0 && x.Dims[x.Rank()-1] == to/from, Repack, "wrong last axis")
		def.Dims = slices.Clip(x.Dims[:x.Rank()-1])
	}
	return sized(def, x)
}

// RoundedProduct returns a*b as a value that no addition fuses with, so it is the same on every back end.
func RoundedProduct(a, b *Node) *Node {
	return New(Def{Op: BitCast, DType: a.DType, Dims: a.Dims, Attrs: BitCastAttrs{a.DType}}, Apply(Mul, a, b))
}

// AsUnsigned reads x's bits as the unsigned type of its width.
func AsUnsigned(x *Node) *Node { return NewBitCast(x, dtype.UnsignedOf(x.DType.Bits())) }

// ApplyBits returns an elementwise operation on the integer x and a constant that is not negative.
func ApplyBits(op Op, x *Node, bits uint64) *Node {
	return Apply(op, x, NewConst(x.DType, x.Dims, dtype.Literal{Bits: bits}))
}

// FloatFormat is the attributes of a ReducePrecision.
type FloatFormat struct{ ExponentBits, MantissaBits int }

func (f FloatFormat) appendKey(key []byte) []byte {
	return appendNumbers(key, f.ExponentBits, f.MantissaBits)
}

// NewReducePrecision rounds x, a float of 16 bits or more, to a format with so many bits.
func NewReducePrecision(x *Node, exponentBits, mantissaBits int) *Node {
	require(x.DType.Is(dtype.Float) && x.DType.Bits() >= 16, ReducePrecision, "wrong type")
	require(exponentBits >= 1 && mantissaBits >= 0, ReducePrecision, "bad format")
	format := FloatFormat{exponentBits, mantissaBits}
	return New(Def{Op: ReducePrecision, DType: x.DType, Dims: x.Dims, Attrs: format}, x)
}

func decomposeReducePrecision(n *Node) *Node {
	x, ownMantissa := n.Arg(0), n.DType.MantissaBits()
	format, rounded := n.Attrs.(FloatFormat), x
	if dropped := ownMantissa - format.MantissaBits; dropped > 0 {
		bits := AsUnsigned(x)
		odd := ApplyBits(And, ApplyBits(ShiftRightLogical, bits, uint64(dropped)), 1)
		bits = Apply(Add, ApplyBits(Add, bits, 1<<(dropped-1)-1), odd)
		rounded = NewBitCast(ApplyBits(And, bits, bits.DType.Highest()>>dropped<<dropped), x.DType)
	}
	if format.ExponentBits < n.DType.Bits()-1-ownMantissa {
		size, bias := Apply(Abs, rounded), 1<<(format.ExponentBits-1)-1
		overflowed := ApplyConst(Mul, rounded, math.Inf(1))
		inRange := NewSelect(ApplyConst(Less, size, math.Ldexp(1, bias+1)), rounded, overflowed)
		rounded = NewSelect(ApplyConst(Less, size, math.Ldexp(1, 1-bias)), ApplyConst(Mul, rounded, 0), inRange)
	}
	return NewSelect(Apply(Equal, x, x), rounded, x)
}
