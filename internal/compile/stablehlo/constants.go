package stablehlo

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// keepConstantsApart stops XLA from turning (x + a) + b into x + (a + b), and likewise for products.
// That loses the digits of a constant that is held in two floats.
func keepConstantsApart(n *ir.Node) *ir.Node {
	if !n.DType.Is(dtype.Float) || !hasConstant(n) {
		return nil
	}
	for i, arg := range n.Args() {
		alike := arg.Op == n.Op || isSum(arg) && isSum(n)
		if alike && hasConstant(arg) {
			args := []*ir.Node{n.Arg(0), n.Arg(1)}
			// XLA cannot see through a bit cast to the same type: see [writer.bitCast].
			def := ir.Def{Op: ir.BitCast, DType: arg.DType, Dims: arg.Dims, Attrs: ir.BitCastAttrs{From: arg.DType}}
			args[i] = ir.New(def, arg)
			return ir.New(n.Def, args...)
		}
	}
	return nil
}

func isSum(n *ir.Node) bool { return n.Op == ir.Add || n.Op == ir.Sub }

func hasConstant(n *ir.Node) bool {
	return slices.ContainsFunc(n.Args(), func(arg *ir.Node) bool { return arg.Op == ir.Const })
}
