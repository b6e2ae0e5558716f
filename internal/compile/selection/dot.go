package selection

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// dot chooses the form of a product. What it leaves as a Dot becomes a GEMM step, quantised if its weights are.
func (s *selector) dot(n *ir.Node) *ir.Node {
	if !s.machine.Fuses(n) || n.DepthLength() != 0 {
		return nil
	}
	if cut := dotOverRealDepth(n); cut != nil {
		return cut
	}
	if picked := s.pickedDot(n); picked != nil {
		return picked
	}

	if n.Arg(1).Op == ir.Dequantize || ir.TransposedBlocks(n) != nil {
		return nil
	}
	if rounded := s.roundWeights(n); rounded != nil {
		return rounded
	}
	p, isPicked := matrixPicks(n, n.Arg(1))
	if isPicked && p.sharesMatrices() {
		return nil
	}
	if thin := s.thinDot(n); thin != nil || isPicked {
		return thin
	}
	if signed := s.withSignedBytes(n); signed != nil {
		return signed
	}
	return s.reshapeDot(n)
}

// dotOverRealDepth has a GEMM stop where the padding of its depth starts, so that its operands need no masks.
func dotOverRealDepth(n *ir.Node) *ir.Node {
	var operands [2]ir.Masking
	for i, arg := range n.Args() {
		m, ok := ir.MaskingOf(arg)
		if !ok || m.Axis != arg.Rank()-1 || m.Filler.Value != arg.DType.Literal(0) ||
			vectorsOf(n, arg) == 1 || isQuantized(m.X) {
			return nil
		}
		operands[i] = m
	}
	if operands[0].Length() != operands[1].Length() {
		return nil
	}
	return ir.NewDotOver(operands[0].X, operands[1].X, n.BatchAxes(), operands[0].Length())
}

func isQuantized(n *ir.Node) bool {
	for n.Op.Class() == ir.View {
		n = n.Arg(0)
	}
	return n.Op == ir.Dequantize
}

// A product with up to fewVectors, each at least longVector long, is quicker as sums than as a GEMM.
const fewVectors, longVector = 4, 64

// vectorsOf returns how many vectors an argument of a Dot has in each batch entry.
//
//go:noinline
func vectorsOf(dot, x *ir.Node) int { return ir.Product(x.Dims[dot.BatchAxes() : x.Rank()-1]) }

// thinDot turns a product with a vector, or a very few, into a fused sum of products. The matrix is
// read only once, so packing it would cost more than the product, unless it is constant.
func (s *selector) thinDot(n *ir.Node) *ir.Node {
	a, b, batch := n.Arg(0), n.Arg(1), n.BatchAxes()
	vectors := func(x *ir.Node) int { return vectorsOf(n, x) }
	suits := func(x *ir.Node) bool { return vectors(x) == 1 || !s.isConstant(x) && !x.MovesLastAxis() }
	if vectors(a) == 1 && suits(b) || vectors(b) == 1 && suits(a) {
		return sumOfProducts(n)
	}
	if batch != 0 || a.Dims[a.Rank()-1] < longVector {
		return nil
	}
	isMatrix := func(x *ir.Node) bool { return vectors(x) > fewVectors && !s.isPacked(x) && !x.MovesLastAxis() }
	inOrder := func(x *ir.Node) *ir.Node {
		if isRearranged(x) {
			return s.inRowMajor(x)
		}
		return x
	}
	switch {
	case vectors(b) <= fewVectors && isMatrix(a):
		return sumOfProducts(ir.NewDot(a, inOrder(b), 0))
	case vectors(a) <= fewVectors && isMatrix(b):
		return swapped(n, sumOfProducts(ir.NewDot(b, inOrder(a), 0)))
	}
	return nil
}

func sumOfProducts(dot *ir.Node) *ir.Node {
	a, b := dot.Arg(0), dot.Arg(1)
	dims := append(lists.Clone(dot.Dims), a.Dims[a.Rank()-1])
	ofA, ofB := dot.DotAxes()
	a = ir.NewBroadcast(a, dims, append(ofA, dot.Rank()))
	b = ir.NewBroadcast(b, dims, append(ofB, dot.Rank()))
	return ir.NewReduce(ir.Add, ir.Apply(ir.Mul, a, b), dot.Rank())
}

// swapped returns a product, given that of its operands in the other order.
func swapped(dot, other *ir.Node) *ir.Node {
	ofA, ofB := dot.DotAxes()
	return ir.NewBroadcast(ir.NewCopy(other), dot.Dims, lists.Concat(ofB, ofA))
}

// reshapeDot gives the GEMM a better form of a single product of two values that both change
// from call to call, as in training. Its choice depends on the shapes alone.
func (s *selector) reshapeDot(n *ir.Node) *ir.Node {
	if n.BatchAxes() != 0 {
		return nil
	}
	a, b := n.Arg(0), n.Arg(1)
	depth := a.Dims[a.Rank()-1]
	rows, columns := a.Count()/depth, b.Count()/depth
	if depth < shortestPiece || min(rows, columns) == 1 || s.isPacked(a) || s.isPacked(b) {
		return nil
	}
	const fewRows, smallSide = 64, 256
	switch {
	case rows <= fewRows && columns >= 2*max(rows, fewRows) && !b.MovesLastAxis():
		// Transposing b into panels would cost as much as the product, so transpose a and the result.
		return swapped(n, ir.NewDot(b, a, 0))
	case max(rows, columns) <= smallSide:
		return splitDepth(a, b, depth)
	}
	return nil
}

// shortestPiece is the least depth beside which one more pass over the result costs little.
const shortestPiece = 256

// splitDepth multiplies pieces of a long depth apart, so that threads can share a small result.
func splitDepth(a, b *ir.Node, depth int) *ir.Node {
	const fewestPieces, mostPieces = 2, 64
	if depth < 4*shortestPiece {
		return nil
	}
	for pieces := min(depth/shortestPiece, mostPieces); pieces >= fewestPieces; pieces-- {
		if depth%pieces != 0 {
			continue
		}
		split := func(x *ir.Node) *ir.Node {
			last := x.Rank() - 1
			x = ir.NewReshape(x, ir.SplitAxis(x.Dims, last, pieces, depth/pieces))
			return ir.Permute(x, lists.Insert(ir.OtherAxes(last+2, last), 0, last))
		}
		return ir.NewReduce(ir.Add, ir.NewDot(split(a), split(b), 1), 0)
	}
	return nil
}
