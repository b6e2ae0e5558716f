package stablehlo

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func (w *writer) convert(x value, to dtype.DType) value {
	if x.dt == to {
		return x
	}
	return w.op("convert", x.as(to), "", x)
}

// cast relies on XLA to saturate a float that becomes an integer, with NaN giving 0.
func (w *writer) cast(x value, to dtype.DType) value {
	x = w.convert(x, x.dt.Accumulator())
	switch {
	case to == dtype.Bool:
		return w.compare("NE", x, w.whole(x.tensor, 0))
	case x.dt.Is(dtype.Complex) && !to.Is(dtype.Complex):
		return w.cast(w.op("real", x.as(x.dt.Part()), "", x), to)
	case to.Is(dtype.Complex) && !x.dt.Is(dtype.Complex):
		x = w.convert(x, to.Part())
		return w.op("complex", x.as(to), "", x, w.whole(x.tensor, 0))
	case to != carrier(to):
		return w.toFourBits(x, to)
	case to != to.Accumulator():
		return w.toNarrowFloat(x, to)
	}
	return w.convert(x, to)
}

func (w *writer) toNarrowFloat(x value, to dtype.DType) value {
	if x.dt != dtype.F32 && x.dt.Bits() >= 32 {
		x = w.roundToOdd(x)
	}
	x = w.convert(x, dtype.F32)
	if !math.Signbit(to.Round(math.Copysign(0, -1))) {
		// The bits of -0 mean NaN in this type, and some of XLA's code generators give them.
		vanishes := w.compare("LE", w.apply("abs", x), w.splat(x.tensor, x.dt.Literal(to.Minifloat().Decode(1)/2)))
		x = w.apply("select", vanishes, w.whole(x.tensor, 0), x)
	}
	return w.convert(x, to)
}

func (w *writer) toFourBits(x value, to dtype.DType) value {
	y := w.convert(x, carrier(to))
	if x.dt.Is(dtype.Float) {
		return w.apply("clamp", w.whole(y.tensor, int(to.Lowest())), y, w.whole(y.tensor, int(to.Highest())))
	}
	four, back := w.whole(y.tensor, 4), ir.ShiftRightLogical
	if to.Is(dtype.Signed) {
		back = ir.ShiftRightArithmetic
	}
	return w.apply(counterparts[back], w.apply("shift_left", y, four), four)
}

// roundToOdd converts x to an F32 that rounds to a narrower float as x itself does, with no false tie.
func (w *writer) roundToOdd(x value) value {
	nearest := w.convert(x, dtype.F32)
	back := w.convert(nearest, x.dt)
	bits := w.op("bitcast_convert", x.as(dtype.U32), "", nearest)
	above, below := w.compare("GT", back, x), w.compare("LT", back, x)
	grew := w.apply("select", w.compare("GT", x, w.whole(x.tensor, 0)), above, below)
	bits = w.apply("subtract", bits, w.convert(grew, dtype.U32))
	inexact := w.convert(w.apply("or", above, below), dtype.U32)
	return w.op("bitcast_convert", nearest.tensor, "", w.apply("or", bits, inexact))
}

func (w *writer) bitCast(n *ir.Node, args []value) value {
	if x := args[0]; x.dt == n.DType {
		// This is an [ir.RoundedProduct]. XLA fuses a sum with a product across a barrier, but not across a choice.
		return w.apply("select", w.compare("EQ", x, x), x, w.splat(x.tensor, x.dt.Literal(math.NaN())))
	}
	return w.like(n, "bitcast_convert", "", args...)
}

// lowerBitCast leaves only the bit casts between real types of whole bytes.
func lowerBitCast(n *ir.Node) *ir.Node {
	plain := func(dt dtype.DType) bool { return dt.Is(dtype.Real) && dt.Bits() >= 8 }
	if plain(n.DType) && plain(n.Arg(0).DType) {
		return nil
	}
	return reinterpret(n.Arg(0), n.DType, n.Dims)
}

// reinterpret reads all of x's bits, in order, as an array of another type and shape.
func reinterpret(x *ir.Node, dt dtype.DType, dims []int) *ir.Node {
	from, last := x.DType, len(dims)
	switch {
	case from.Is(dtype.Complex):
		return reinterpret(pairs(ir.NewCast(x, from.Part()), ir.Apply(ir.Imag, x)), dt, dims)
	case dt.Is(dtype.Complex):
		parts := reinterpret(x, dt.Part(), append(lists.Clone(dims), 2))
		re, im := ir.SliceAt(parts, last, 0, 1, 1), ir.SliceAt(parts, last, 1, 1, 1)
		return ir.NewReshape(ir.Apply(ir.Complex, re, im), dims)
	case from.Bits() == 4 && dt.Bits() == 4:
		return ir.NewCast(x, dt)
	case from.Bits() == 4:
		nibbles := ir.NewReshape(ir.NewCast(x, dtype.U8), []int{x.Count()})
		low, high := ir.SliceAt(nibbles, 0, 0, x.Count()/2, 2), ir.SliceAt(nibbles, 0, 1, x.Count()/2, 2)
		packed := ir.Apply(ir.Or, ir.ApplyBits(ir.And, low, 0xF), ir.ApplyBits(ir.ShiftLeft, high, 4))
		return reinterpret(packed, dt, dims)
	case dt.Bits() == 4:
		bytes := reinterpret(x, dtype.U8, []int{ir.Product(dims) / 2})
		return ir.NewReshape(ir.NewCast(pairs(bytes, ir.ApplyBits(ir.ShiftRightLogical, bytes, 4)), dt), dims)
	case from.Bits() < dt.Bits():
		x = ir.NewReshape(x, append(lists.Clone(dims), dt.Bits()/from.Bits()))
	}
	return ir.NewReshape(ir.NewBitCast(x, dt), dims)
}

// pairs stacks two nodes along a new last axis.
func pairs(first, second *ir.Node) *ir.Node {
	dims := append(lists.Clone(first.Dims), 1)
	return ir.NewConcat(first.Rank(), ir.NewReshape(first, dims), ir.NewReshape(second, dims))
}
