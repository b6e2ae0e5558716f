package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/passes"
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
		return passes.ComplexProduct(n)
	case !n.DType.Is(dtype.Integer) || n.DType.Bits() < 8:
		return nil
	case n.DType.Bits() <= 32:
		// Sums wrap, so the low bits of a wider one are right.
		return ir.NewCast(passes.ProductIn(dtype.I32, n), n.DType)
	case isPlainDot:
		return sumOfProducts(n)
	}
	return nil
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
