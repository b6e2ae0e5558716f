package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// NewCholesky returns the lower triangular L with L Lᴴ = a, for each matrix in a's last two axes.
// It reads only the lower triangle, and fails at run time unless a is positive definite.
func NewCholesky(a *Node) *Node {
	requireSquare(Cholesky, a)
	return New(Def{Op: Cholesky, DType: a.DType, Dims: a.Dims}, a)
}

// Triangle says which part of a square matrix is read.
type Triangle struct {
	Upper bool
	Unit  bool // the diagonal counts as ones
}

func (t Triangle) appendKey(key []byte) []byte {
	return appendNumbers(key, flag(t.Upper), flag(t.Unit))
}

// NewTriangularSolve returns the x with a x = b, for a [batch..., n, n] and b [batch..., n, m].
func NewTriangularSolve(a, b *Node, t Triangle) *Node {
	requireSquare(TriangularSolve, a)
	last := a.Rank() - 1
	fits := b.Rank() == a.Rank() && slices.Equal(a.Dims[:last], b.Dims[:last])
	require(b.DType == a.DType && fits, TriangularSolve, "arguments differ")
	return New(Def{Op: TriangularSolve, DType: b.DType, Dims: b.Dims, Attrs: t}, a, b)
}

// Triangle returns the argument of NewTriangularSolve.
func (d *Def) Triangle() Triangle { return d.Attrs.(Triangle) }

func requireSquare(op Op, a *Node) {
	require(a.DType.Is(dtype.Inexact) && a.DType == a.DType.Accumulator(), op, "wrong type")
	require(a.Rank() >= 2 && a.Dims[a.Rank()-1] == a.Dims[a.Rank()-2], op, "not square")
}
