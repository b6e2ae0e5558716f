package stablehlo

import (
	"cmp"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A GPU's tensor cores multiply narrow operands, and sum in F32.

const (
	// fullPrecision keeps a GPU from rounding F32 operands to fewer bits, as it would by default.
	fullPrecision = "precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"
	// highPrecision lets it round them to TF32, which has three bits more than BF16.
	highPrecision = "precision_config = [#stablehlo<precision HIGH>, #stablehlo<precision HIGH>]"
)

// mayRound reports whether a product's operands may be rounded to BF16. That is also within what I8 allows.
func (w *writer) mayRound(n *ir.Node) bool {
	precision := cmp.Or(n.Precision, w.precision)
	return n.DType == dtype.F32 && (precision == dtype.BF16 || precision == dtype.I8)
}

// convPrecision does not round to BF16, since cuDNN would then round the sums to it too.
func (w *writer) convPrecision(n *ir.Node) string {
	if w.mayRound(n) {
		return highPrecision
	}
	return fullPrecision
}

// narrowDot gives a product the operands that tensor cores take, if those hold its values or it may round them.
func narrowDot(n *ir.Node, mayRound bool) *ir.Node {
	if n.Arg(0).DType != n.DType {
		return nil
	}
	a, b := beforeWidening(n.Arg(0)), beforeWidening(n.Arg(1))
	switch {
	case n.DType == dtype.I32 && a.DType == dtype.I8 && b.DType == dtype.I8:
		return ir.New(n.Def, a, b)
	case n.DType != dtype.F32:
		return nil
	case a.DType == dtype.F16 && b.DType == dtype.F16:
		return ir.New(n.Def, a, b)
	case mayRound || fitsBF16(a.DType) && fitsBF16(b.DType):
		return ir.New(n.Def, ir.NewCast(a, dtype.BF16), ir.NewCast(b, dtype.BF16))
	}
	return nil
}

func fitsBF16(dt dtype.DType) bool { return dt == dtype.BF16 || dt.Bits() <= 8 }

// beforeWidening returns n in a narrower type, if it is a view of a cast from one, and otherwise n.
func beforeWidening(n *ir.Node) *ir.Node {
	if n.Op == ir.Cast && n.Arg(0).DType.Bits() <= 16 && n.Arg(0).DType.Bits() < n.DType.Bits() {
		return n.Arg(0)
	}
	if n.Op != ir.Reshape && n.Op != ir.Broadcast {
		return n
	}
	x, def := beforeWidening(n.Arg(0)), n.Def
	if x == n.Arg(0) {
		return n
	}
	def.DType = x.DType
	return ir.New(def, x)
}
