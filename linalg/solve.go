package linalg

import (
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/factor"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
	"github.com/tenon-ml/tenon/linalg/internal/small"
)

// Solve returns the x with a x = b, for each square matrix of a. b has matrices in its last two axes,
// or is one vector. The axes before those broadcast, and x's last axes have the names of b's.
//
// Evaluating it is a [tenon.ErrValue] if a matrix is singular, which as in LAPACK means that elimination
// with partial pivoting meets a pivot of exactly 0. For one that may be nearly so, use LeastSquares.
func Solve(a, b tenon.Tensor) tenon.Tensor {
	if err := checkSquare("Solve", a); err != nil {
		return tenon.Failed("Solve", err)
	}
	matrices, sides, solution, err := alignSystem("Solve", a, b)
	if err != nil {
		return tenon.Failed("Solve", err)
	}
	if a.Rank() == 2 && b.Rank() > 2 && a.Size(-1) > small.LongestSide {
		return solveTogether(unnamed(a), sides).ReshapeTo(solution)
	}
	return solveRoutine.solve(matrices, sides).ReshapeTo(solution)
}

// solveTogether factors one matrix once, for a whole batch of sides.
func solveTogether(a, sides tenon.Tensor) tenon.Tensor {
	columns := transposed(sides)
	s := columns.Shape()
	x := solveRoutine.solve(a, transposed(columns.Reshape(s.Count()/a.Size(-1), a.Size(-1))))
	return transposed(transposed(x).ReshapeTo(s))
}

// Inverse returns the inverse of each square matrix. A singular one is an error at
// evaluation, as in [Solve]. The last two axes keep their names, in the same order.
func Inverse(a tenon.Tensor) tenon.Tensor {
	if err := checkSquare("Inverse", a); err != nil {
		return tenon.Failed("Inverse", err)
	}
	return solveRoutine.invert("Inverse", a)
}

const singular = "a matrix is singular"

// solver takes a and b, or a alone for its inverse.
type solver struct{ routine.Routine }

func (s solver) solve(a, b tenon.Tensor) tenon.Tensor {
	return apply("Solve", s.Routine, []tenon.Tensor{a, b}, b.SymbolicShape())[0]
}

func (s solver) invert(op string, a tenon.Tensor) tenon.Tensor {
	return apply(op, s.Routine, []tenon.Tensor{a}, a.SymbolicShape())[0]
}

// All but solveRoutine give infinities or NaN for a singular matrix, as a gradient should.
// The last two take triangular matrices, which spares a device the loops of an elimination.
var solveRoutine, lenientSolver, upperSolver, lowerSolver solver

func init() {
	solveRoutine = newSolver(true, &lenientSolver, func(args []tenon.Tensor) []tenon.Tensor {
		return decomposeSolve(args, true)
	})
	lenientSolver = newSolver(false, &lenientSolver, func(args []tenon.Tensor) []tenon.Tensor {
		return decomposeSolve(args, false)
	})
	upperSolver = newSolver(false, &lowerSolver, func(args []tenon.Tensor) []tenon.Tensor {
		return []tenon.Tensor{args[0].TriangularSolve(args[1], tenon.TriangularSolveOptions{Upper: true})}
	})
	lowerSolver = newSolver(false, &upperSolver, func(args []tenon.Tensor) []tenon.Tensor {
		return []tenon.Tensor{args[0].TriangularSolve(args[1], tenon.TriangularSolveOptions{})}
	})
}

// newSolver takes the solver for transposed matrices, which its gradient uses.
func newSolver(refuses bool, adjoint *solver, decompose func([]tenon.Tensor) []tenon.Tensor) solver {
	return solver{routine.New(routine.Definition{
		F32:       func(call *routine.Call) { runSolve[float32](call, refuses) },
		F64:       func(call *routine.Call) { runSolve[float64](call, refuses) },
		Pull:      adjoint.pull,
		Decompose: decompose,
	})}
}

func runSolve[T blas.Float](call *routine.Call, refuses bool) {
	n, sides := call.Results[0].Dims[0], call.Results[0].Dims[1]
	products := n * n * (n/3 + sides)
	check := func(pivots []T) {
		if refuses && slices.Contains(pivots, 0) {
			fault.Raise(fault.ErrValue, singular)
		}
	}
	if small.Takes(call) {
		small.Each(call, 2*products, func(c *blas.Context, args []small.Batch[T]) []small.Batch[T] {
			e := small.Eliminate(c, args[0], false)
			for group := range e.Groups {
				for i := range n {
					check(e.Vector(group, i, i))
				}
			}
			if len(args) == 1 {
				args = append(args, e.Like(c, n, n))
				args[1].SetIdentity()
			}
			e.Solve(c, args[1])
			return args[1:]
		})
		return
	}
	call.Each(call.Count, blockedCycles[T](call, products), func(c *blas.Context, entry int) {
		both := blas.NewMatrix[T](c, n, n+sides)
		a, x := both.Block(0, 0, n, n), both.From(0, n)
		scale := factor.Load(c, a, routine.Matrix[T](call.Args[0], entry))
		if len(call.Args) == 1 {
			x.SetIdentity()
		} else {
			blas.Copy(c, x, routine.Matrix[T](call.Args[1], entry))
		}
		factor.Rescale(c, scale, x)
		factor.Eliminate(c, both, n)
		for i := range n {
			check(a.Row(i)[i : i+1])
		}
		factor.Substitute(c, factor.Triangle{Upper: true}, a, x)
		blas.Copy(c, routine.Matrix[T](call.Results[0], entry), x)
	})
}

// pull is the gradient of the solver whose adjoint s is.
func (s *solver) pull(args, results, cotangents []tenon.Tensor) []tenon.Tensor {
	x, ofX := results[0], cotangents[0]
	if len(args) == 1 {
		return []tenon.Tensor{pullInverse(x, ofX)}
	}
	ofB := s.solve(transposed(args[0]), ofX)
	return []tenon.Tensor{ofB.MatMul(transposed(x)).Neg(), ofB}
}

func pullInverse(inverse, ofInverse tenon.Tensor) tenon.Tensor {
	return transposed(inverse).MatMul(ofInverse).MatMul(transposed(inverse)).Neg()
}

// solveUpper is TriangularSolve for gradients, whose batch may vary. Elimination leaves such a matrix as it is.
func solveUpper(upper, b tenon.Tensor) tenon.Tensor { return upperSolver.solve(upper, b) }
