package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// CholeskyOptions changes [Tensor.Cholesky].
type CholeskyOptions struct {
	// Upper reads the upper triangle, and gives the upper triangular U with Uᴴ U = t.
	Upper bool
}

// Cholesky returns the lower triangular L with L Lᴴ = t, for each square matrix in the last two
// axes. It reads only the lower triangle, which stands for a symmetric or Hermitian matrix.
// Evaluating it is an [ErrValue] if a matrix is not positive definite.
func (t Tensor) Cholesky(o CholeskyOptions) Tensor {
	return record("Cholesky", func() Tensor {
		t.requireSquareMatrices()
		a := swappedIf(o.Upper, ir.Widen(t.node))
		return t.with(ir.NewCast(swappedIf(o.Upper, ir.NewCholesky(a)), t.node.DType))
	}, t)
}

// TriangularSolveOptions changes [Tensor.TriangularSolve].
type TriangularSolveOptions struct {
	Upper        bool // read t's upper triangle, not its lower one
	UnitDiagonal bool // take t's diagonal to be ones, without reading it
	Right        bool // solve x t = b
	Transpose    bool // solve with t's transpose
	Conjugate    bool // solve with t's conjugate; with Transpose, that is its adjoint
}

// TriangularSolve returns the x with t x = b, for each lower triangular matrix in t's last two axes.
// b has matrices in its last two axes, or is one vector. The axes before those broadcast, and x's
// last axes have the names of b's. A zero on the diagonal gives infinities or NaN.
func (t Tensor) TriangularSolve(b Tensor, o TriangularSolveOptions) Tensor {
	return record("TriangularSolve", func() Tensor {
		requireSameDType(t, b)
		t.requireSquareMatrices()
		s, a, right := alignSystem(t, b, o.Right)
		a = ir.Widen(a)
		if o.Conjugate && a.DType.Is(dtype.Complex) {
			a = formula.Conj(a)
		}
		// x t = b is tᵀ xᵀ = bᵀ.
		transposed := o.Transpose != o.Right
		triangle := ir.Triangle{Upper: o.Upper != transposed, Unit: o.UnitDiagonal}
		x := ir.NewTriangularSolve(swappedIf(transposed, a), swappedIf(o.Right, ir.Widen(right)), triangle)
		return newTensor(ir.NewCast(ir.NewReshape(swappedIf(o.Right, x), s.Sizes()), t.node.DType), s)
	}, t, b)
}

// alignSystem returns the shape of a solution, and t and b as matrices with the same batch axes.
func alignSystem(t, b Tensor, fromRight bool) (solution Shape, a, right *ir.Node) {
	if b.Rank() == 0 {
		fault.Raise(ErrShape, "cannot solve %v for %v, which has no axis", *t.shape, *b.shape)
	}
	first, solved := max(b.Rank()-2, 0), b.Rank()-1
	if !fromRight {
		solved = first
	}
	if b.node.Dims[solved] != t.Size(-1) {
		sizeMismatch(t.shape, t.Rank()-1, b.shape, solved)
	}
	ofT, ofB := shapeOf(t.DType(), t.shape.dims()[:t.Rank()-2]), shapeOf(t.DType(), b.shape.dims()[:first])
	batches, places := commonShape(byName(&ofT, &ofB), &ofT, &ofB)
	stretch := func(x *ir.Node, places []int) *ir.Node {
		dims := lists.Concat(batches.Sizes(), x.Dims[x.Rank()-2:])
		return ir.NewBroadcast(x, dims, append(places, batches.Rank(), batches.Rank()+1))
	}
	right = b.node
	if b.Rank() == 1 {
		right = swappedIf(fromRight, ir.NewReshape(right, []int{right.Dims[0], 1}))
	}
	solution = batches.spliced(batches.Rank(), 0, b.shape.dims()[first:]...)
	return solution, stretch(t.node, places[0]), stretch(right, places[1])
}

func (t Tensor) requireSquareMatrices() {
	t.requireKind(dtype.Inexact)
	if t.Rank() < 2 || t.Size(-1) != t.Size(-2) {
		fault.Raise(ErrShape, "the last two axes of %v are not a square matrix", *t.shape)
	}
}

func swappedIf(swap bool, x *ir.Node) *ir.Node {
	if swap {
		return ir.SwapLast(x)
	}
	return x
}
