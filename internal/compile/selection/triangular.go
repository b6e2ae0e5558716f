package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// largestTriangle is the side of the largest matrix that is factored or solved element by element.
const largestTriangle = 32

// halveTriangle splits a Cholesky or a TriangularSolve in two. Applied again and again, it
// turns nearly all their arithmetic into matrix products.
func halveTriangle(n *ir.Node) *ir.Node {
	a := n.Arg(0)
	side := a.Dims[a.Rank()-1]
	if side <= largestTriangle || a.Bytes() > memory.Limit() {
		return nil // what cannot run is refused sooner whole
	}
	cut := (side/2 + largestTriangle/2 - 1) / (largestTriangle / 2) * (largestTriangle / 2)
	first, second := span{0, cut}, span{cut, side - cut}
	if n.Op == ir.Cholesky {
		return halveCholesky(a, first, second)
	}
	return halveSolve(a, n.Arg(1), n.Triangle(), first, second)
}

type span struct{ start, length int }

func rowsOf(x *ir.Node, rows span) *ir.Node {
	return ir.SliceAt(x, x.Rank()-2, rows.start, rows.length, 1)
}

func blockOf(x *ir.Node, rows, columns span) *ir.Node {
	return ir.SliceAt(rowsOf(x, rows), x.Rank()-1, columns.start, columns.length, 1)
}

// lessProduct returns c - a b.
func lessProduct(c, a, b *ir.Node) *ir.Node {
	return ir.Apply(ir.Sub, c, ir.NewDot(a, ir.SwapLast(b), c.Rank()-2))
}

func adjoint(x *ir.Node) *ir.Node {
	if x.DType.Is(dtype.Complex) {
		x = formula.Conj(x)
	}
	return ir.SwapLast(x)
}

func halveCholesky(a *ir.Node, first, second span) *ir.Node {
	top := ir.NewCholesky(blockOf(a, first, first))
	across := ir.NewTriangularSolve(top, adjoint(blockOf(a, second, first)), ir.Triangle{})
	below := adjoint(across)
	corner := ir.NewCholesky(lessProduct(blockOf(a, second, second), below, across))
	columns := a.Rank() - 1
	return ir.NewConcat(columns-1, ir.NewConcat(columns, top, ir.Like(across, 0)), ir.NewConcat(columns, below, corner))
}

func halveSolve(a, b *ir.Node, t ir.Triangle, first, second span) *ir.Node {
	if t.Upper {
		first, second = second, first
	}
	x := ir.NewTriangularSolve(blockOf(a, first, first), rowsOf(b, first), t)
	rest := lessProduct(rowsOf(b, second), blockOf(a, second, first), x)
	y := ir.NewTriangularSolve(blockOf(a, second, second), rest, t)
	if t.Upper {
		x, y = y, x
	}
	return ir.NewConcat(b.Rank()-2, x, y)
}
