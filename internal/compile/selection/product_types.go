package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// inKernelTypes rewrites a Dot or a Conv whose type has no kernel. It returns nil for any other.
func (s *selector) inKernelTypes(n *ir.Node) *ir.Node {
	if !s.machine.Generates() || s.machine.Fuses(n) {
		return nil
	}
	isPlainDot := n.Op == ir.Dot && len(n.Args()) == 2
	switch {
	case n.DType.Is(dtype.Complex) && isPlainDot && min(vectorsOf(n, n.Arg(0)), vectorsOf(n, n.Arg(1))) == 1:
		return sumOfProducts(n) // which reads the matrix once, and does not store its parts
	case n.DType.Is(dtype.Complex):
		return complexProduct(n)
	case !n.DType.Is(dtype.Integer) || n.DType.Bits() < 8:
		return nil
	case n.DType.Bits() <= 32:
		// Sums wrap, so the low bits of a wider one are right.
		wide := func(x *ir.Node) *ir.Node {
			return beneathViews(x, func(x *ir.Node) *ir.Node { return ir.NewCast(x, dtype.I32) })
		}
		return ir.NewCast(productOf(n, wide(n.Arg(0)), wide(n.Arg(1))), n.DType)
	case isPlainDot:
		return sumOfProducts(n)
	}
	return nil
}

// complexProduct is four real products. Three would do, but lose the accuracy of a part that is much the smaller.
func complexProduct(n *ir.Node) *ir.Node {
	realPart := func(z *ir.Node) *ir.Node { return ir.NewCast(z, z.DType.Part()) }
	imagPart := func(z *ir.Node) *ir.Node { return ir.Apply(ir.Imag, z) }
	a, b := beneathViews(n.Arg(0), realPart), beneathViews(n.Arg(0), imagPart)
	c, d := beneathViews(n.Arg(1), realPart), beneathViews(n.Arg(1), imagPart)
	re := ir.Apply(ir.Sub, productOf(n, a, c), productOf(n, b, d))
	return ir.Apply(ir.Complex, re, ir.Apply(ir.Add, productOf(n, a, d), productOf(n, b, c)))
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

// beneathViews applies an elementwise function before x is permuted or repeated, so that it keeps its layout.
func beneathViews(x *ir.Node, f func(*ir.Node) *ir.Node) *ir.Node {
	if x.Op != ir.Broadcast && x.Op != ir.Reshape {
		return f(x)
	}
	source, def := beneathViews(x.Arg(0), f), x.Def
	def.DType = source.DType
	return ir.New(def, source)
}

// A GEMM takes as long to start on each matrix of a batch as a loop takes over a tiny product.
const (
	fewestTinyProducts = 16
	mostTinyTerms      = 8 * 8 * 8
	mostTinyResults    = 16 // at any depth, since they would leave most of a GEMM's tile empty
)

// tinyDots turns a batch of tiny products into a fused sum of products. It returns nil for any other Dot.
func (s *selector) tinyDots(n *ir.Node) *ir.Node {
	if !s.machine.Generates() || n.DType.Bits() < 32 || len(n.Args()) > 2 || isQuantized(n.Arg(1)) {
		return nil
	}
	batch, depth := ir.Product(n.Dims[:n.BatchAxes()]), n.Arg(0).Dims[n.Arg(0).Rank()-1]
	results := n.Count() / batch
	if batch < fewestTinyProducts || results > mostTinyResults && results > mostTinyTerms/depth {
		return nil
	}
	return sumOfProducts(n)
}
