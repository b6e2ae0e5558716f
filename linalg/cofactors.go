package linalg

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
)

// cofactors returns the gradient of scaledDet, in a form whose own gradient holds for singular matrices.
func cofactors(a, exponents tenon.Tensor) tenon.Tensor {
	inverse, isSingular := inverseIfRegular(a)
	regular := cofactorsByInverse(a, inverse, exponents)
	return tenon.Cond(isSingular.Any(), func() tenon.Tensor {
		return tenon.Where(isSingular, singularCofactors(a, exponents), regular)
	}, func() tenon.Tensor { return regular })
}

func regularCofactors(a, exponents tenon.Tensor) tenon.Tensor {
	inverse, _ := inverseIfRegular(a)
	return cofactorsByInverse(a, inverse, exponents)
}

// cofactorsByInverse moves the magnitude of the inverse into the determinant, which alone might be out of range.
func cofactorsByInverse(a, inverse, exponents tenon.Tensor) tenon.Tensor {
	largest := tenon.StopGradient(inverse).MaxAbs(-2, -1)
	shift := tenon.Where(largest.EqualScalar(0), largest, exponentOf(largest))
	det := scaledDet(regularDetRoutine, a, exponents.Add(shift))
	det = tenon.Where(largest.EqualScalar(0), largest, det)
	return transposed(timesPowerOfTwo(inverse, perMatrix(shift.Neg()))).Mul(perMatrix(det))
}

// inverseIfRegular gives zeros for a matrix whose determinant is lost in the rounding of its elements.
func inverseIfRegular(a tenon.Tensor) (inverse, isSingular tenon.Tensor) {
	const roundings = 64
	fixed := tenon.StopGradient(a)
	inverse = lenientSolver.invert("Det", fixed)
	// This is the determinant's condition number, which no scaling of rows or columns changes.
	condition := fixed.Mul(transposed(inverse)).Abs().Sum(-2, -1, tenon.Keep)
	isSingular = condition.LessScalar(1 / (roundings * epsilonOf(a))).Not().And(a.IsFinite().All(-2, -1, tenon.Keep))
	inverse = tenon.Where(isSingular, a.Const(0), inverse)
	return apply("Det", asInverseRoutine, []tenon.Tensor{a, inverse}, a.SymbolicShape())[0], isSingular
}

// asInverseRoutine gives its second argument the gradient of the inverse of its first.
var asInverseRoutine routine.Routine

func init() {
	second := func(call *routine.Call) { copy(call.Results[0].Bytes, call.Args[1].Bytes) }
	asInverseRoutine = routine.New(routine.Definition{
		F32: second, F64: second,
		Decompose: func(args []tenon.Tensor) []tenon.Tensor { return args[1:] },
		Pull: func(_, results, cotangents []tenon.Tensor) []tenon.Tensor {
			return []tenon.Tensor{pullInverse(results[0], cotangents[0]), {}}
		},
	})
}

// singularCofactors uses that cofactors are linear along any matrix of rank one. So they are exactly the mean of
// those at four regular matrices, which lie to either side along the last two pairs of singular vectors. If the rank
// is short by more than two, those are singular too and give zeros, which is right for the first two derivatives.
func singularCofactors(a, exponents tenon.Tensor) tenon.Tensor {
	n := a.Size(-1)
	moved := min(n, 2)
	u, s, vt := SVD(tenon.StopGradient(a))
	distance := s.Slice(-1, max(n-3, 0), max(n-2, 1)).MulScalar(2).Unsqueeze(-1)
	distance = tenon.Where(distance.EqualScalar(0), a.Const(1), distance)
	u, vt = u.Slice(-1, n-moved, n).Mul(distance), vt.Slice(-2, n-moved, n)
	corners := tenon.NewShape(tenon.I32, 1<<moved, moved)
	bits := tenon.Iota(corners, 0).ShiftRightLogical(tenon.Iota(corners, 1)).RemScalar(2)
	mean, _ := tenon.Scan(func(sum, signs tenon.Tensor) (tenon.Tensor, struct{}) {
		corner := regularCofactors(a.Add(u.Mul(signs).MatMul(vt)), exponents)
		return sum.Add(corner.DivScalar(float64(int(1) << moved))), struct{}{}
	}, tenon.Full(a.SymbolicShape(), 0), bits.MulScalar(2).SubScalar(1).Cast(a.DType()), 0)
	return mean
}
