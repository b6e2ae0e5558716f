package autodiff

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// pullCholesky gives the whole gradient to the lower triangle, since nothing else is read.
func pullCholesky(s *step, g *ir.Node, _ int) *ir.Node {
	l, lower := s.Node, ir.Triangle{}
	halved := func(x *ir.Node) *ir.Node {
		return times(add(triangleOf(x, lower), triangleOf(x, ir.Triangle{Unit: true})), 0.5)
	}
	inner := halved(ir.NewDot(adjoint(l), ir.SwapLast(g), l.Rank()-2))
	outer := solveAdjoint(l, adjoint(solveAdjoint(l, inner, lower)), lower)
	return halved(add(outer, adjoint(outer)))
}

func pullTriangularSolve(s *step, g *ir.Node, i int) *ir.Node {
	ofB := solveAdjoint(s.args[0], g, s.Triangle())
	if i == 1 {
		return ofB
	}
	return triangleOf(neg(ir.NewDot(ofB, conj(s.Node), g.Rank()-2)), s.Triangle())
}

func adjoint(x *ir.Node) *ir.Node { return ir.SwapLast(conj(x)) }

// solveAdjoint returns the x with aᴴ x = b.
func solveAdjoint(a, b *ir.Node, t ir.Triangle) *ir.Node {
	t.Upper = !t.Upper
	return ir.NewTriangularSolve(adjoint(a), b, t)
}

// triangleOf keeps the elements that t reads.
func triangleOf(x *ir.Node, t ir.Triangle) *ir.Node {
	greater, lesser := ir.NewIota(dtype.I32, x.Dims, x.Rank()-2), ir.NewIota(dtype.I32, x.Dims, x.Rank()-1)
	if t.Upper {
		greater, lesser = lesser, greater
	}
	if t.Unit {
		return where(ir.Apply(ir.Less, lesser, greater), x)
	}
	return where(ir.Apply(ir.LessEqual, lesser, greater), x)
}
