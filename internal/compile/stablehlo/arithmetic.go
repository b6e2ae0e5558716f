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

// approximates reports whether the device's own quotient or root for n would not be correctly rounded.
// Rounding that of F64 gives the right one, since F64 has more than twice the bits.
func (w *writer) approximates(n *ir.Node) bool {
	driver, ok := w.device.Driver.(interface{ ApproximatesF32() bool })
	return ok && n.DType == dtype.F32 && driver.ApproximatesF32()
}

// divideInF64 doubles both operands, or LLVM would see that they were F32 and divide them so.
func (w *writer) divideInF64(a, b value) value {
	a, b = w.convert(a, dtype.F64), w.convert(b, dtype.F64)
	return w.convert(w.apply("divide", w.apply("add", a, a), w.apply("add", b, b)), dtype.F32)
}

// sqrt takes the side of the branch cut from the sign of a zero imaginary part, which XLA ignores.
func (w *writer) sqrt(n *ir.Node, args []value) value {
	x := args[0]
	if w.approximates(n) {
		return w.convert(w.apply("sqrt", w.convert(x, dtype.F64)), dtype.F32)
	}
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
