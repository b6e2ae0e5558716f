package passes

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// ComplexProduct returns a complex Dot or Conv as four real ones.
// Three would do, but lose the accuracy of a part that is much the smaller.
func ComplexProduct(n *ir.Node) *ir.Node {
	realPart := func(z *ir.Node) *ir.Node { return ir.NewCast(z, z.DType.Part()) }
	imagPart := func(z *ir.Node) *ir.Node { return ir.Apply(ir.Imag, z) }
	a, b := beneathViews(n.Arg(0), realPart), beneathViews(n.Arg(0), imagPart)
	c, d := beneathViews(n.Arg(1), realPart), beneathViews(n.Arg(1), imagPart)
	re := ir.Apply(ir.Sub, productOf(n, a, c), productOf(n, b, d))
	return ir.Apply(ir.Complex, re, ir.Apply(ir.Add, productOf(n, a, d), productOf(n, b, c)))
}

// ProductIn returns a Dot or Conv of its operands cast to dt.
func ProductIn(dt dtype.DType, n *ir.Node) *ir.Node {
	cast := func(x *ir.Node) *ir.Node { return ir.NewCast(x, dt) }
	return productOf(n, beneathViews(n.Arg(0), cast), beneathViews(n.Arg(1), cast))
}

// productOf returns the Dot or Conv n of other operands, which it never rounds.
func productOf(n, a, b *ir.Node) *ir.Node {
	def := n.Def
	def.DType = a.DType
	if a.DType.Is(dtype.Float) {
		def.Precision = dtype.F32
	}
	return ir.New(def, lists.Concat([]*ir.Node{a, b}, n.Args()[2:])...)
}
