package stablehlo

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/lowering"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func lowerUnsigned(n *ir.Node) *ir.Node {
	switch {
	case !n.DType.Is(dtype.Unsigned):
		return nil
	case n.Op == ir.Sign:
		return ir.ApplyConst(ir.Min, n.Arg(0), 1)
	}
	return n.Arg(0)
}

// sqrt takes the side of the branch cut from the sign of a zero imaginary part, which XLA ignores.
func (w *writer) sqrt(_ *ir.Node, args []value) value {
	x := args[0]
	root := w.apply("sqrt", args...)
	if !x.dt.Is(dtype.Complex) {
		return root
	}
	part, word := x.as(x.dt.Part()), x.as(dtype.UnsignedOf(x.dt.Part().Bits()))
	side := w.op("bitcast_convert", word, "", w.op("imag", part, "", x))
	below := w.compare("GT", side, w.splat(word, dtype.Literal{Bits: word.dt.Highest() >> 1}))
	size := w.apply("abs", w.op("imag", part, "", root))
	re := w.op("real", part, "", root)
	im := w.apply("select", below, w.apply("negate", size), size)
	return w.op("complex", x.tensor, "", re, im)
}

// lowerIntegerPower is needed because XLA reads only the lowest bits of an exponent.
func lowerIntegerPower(n *ir.Node) *ir.Node {
	if !n.DType.Is(dtype.Integer) || refuses(n) {
		return nil
	}
	return lowering.IntegerPower(n.Arg(0), n.Arg(1))
}
