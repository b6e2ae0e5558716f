package linalg

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/factor"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
	"github.com/tenon-ml/tenon/linalg/internal/small"
)

// Det returns the determinant of each square matrix. It overflows only if the result does; for large
// matrices, where that is usual, see [LogDet]. Its first and second derivatives hold for singular matrices too.
func Det(a tenon.Tensor) tenon.Tensor {
	if err := checkSquare("Det", a); err != nil {
		return tenon.Failed("Det", err)
	}
	if a.Size(-1) == 0 {
		return fullBeside(a, batchOf(a), 1)
	}
	return scaledDet(detRoutine, a, tenon.Full(batchOf(a), 0))
}

// LogDet returns the sign of each square matrix's determinant and the logarithm of
// its magnitude, as NumPy's slogdet does. For a singular matrix they are 0 and -Inf.
func LogDet(a tenon.Tensor) (sign, logAbs tenon.Tensor) {
	if err := checkSquare("LogDet", a); err != nil {
		return tenon.Failed("LogDet", err), tenon.Failed("LogDet", err)
	}
	if a.Size(-1) == 0 {
		return fullBeside(a, batchOf(a), 1), fullBeside(a, batchOf(a), 0)
	}
	results := logDetRoutine.Apply("LogDet", a.Rank()-2, []tenon.Tensor{a}, batchOf(a), batchOf(a))
	return tenon.StopGradient(results[0]), results[1]
}

// scaledDet returns each determinant times a power of two, which lets a gradient be in range where it is not.
func scaledDet(r routine.Routine, a, exponents tenon.Tensor) tenon.Tensor {
	return r.Apply("Det", a.Rank()-2, []tenon.Tensor{a, exponents}, batchOf(a))[0]
}

// The gradient of regularDetRoutine is zero for a singular matrix.
var detRoutine, regularDetRoutine, logDetRoutine routine.Routine

func init() {
	det := func(cofactors func(a, exponents tenon.Tensor) tenon.Tensor) routine.Routine {
		return routine.New(routine.Definition{
			F32: runDet[float32], F64: runDet[float64], Decompose: decomposeDet,
			Pull: func(args, _, cotangents []tenon.Tensor) []tenon.Tensor {
				return []tenon.Tensor{cofactors(args[0], args[1]).Mul(perMatrix(cotangents[0])), {}}
			},
		})
	}
	detRoutine, regularDetRoutine = det(cofactors), det(regularCofactors)
	logDetRoutine = routine.New(routine.Definition{
		F32: runDet[float32], F64: runDet[float64], Decompose: decomposeLogDet,
		Pull: func(args, results, cotangents []tenon.Tensor) []tenon.Tensor {
			ofLog := perMatrix(orZeros(cotangents[1], results[1]))
			return []tenon.Tensor{transposed(lenientSolver.invert("LogDet", args[0])).Mul(ofLog)}
		},
	})
}

// wideProduct is a product with an exponent of its own, so that it never overflows on the way.
type wideProduct struct {
	mantissa float64
	exponent int
}

// times multiplies by the pivot of a matrix that had been scaled, and by -1 if that was swapped in.
func (p *wideProduct) times(pivot, scale float64, swapped bool) {
	const limit = 0x1p500
	if swapped {
		pivot = -pivot
	}
	if next := p.mantissa * pivot; scale == 1 && math.Abs(next) < limit && math.Abs(next) > 1/limit {
		p.mantissa = next
		return
	}
	own, ownExponent := math.Frexp(p.mantissa)
	other, otherExponent := math.Frexp(pivot)
	p.mantissa = own * other
	if p.mantissa == 0 {
		p.mantissa = 0 // not -0
	}
	p.exponent += ownExponent + otherExponent - math.Ilogb(scale)
}

// value returns the product times a power of two.
func (p wideProduct) value(exponent float64) float64 {
	switch {
	case math.IsNaN(exponent):
		return exponent
	case p.exponent == 0 && exponent == 0:
		return p.mantissa
	}
	return math.Ldexp(p.mantissa, p.exponent+int(exponent))
}

func (p wideProduct) signAndLog() (sign, logAbs float64) {
	sign = p.mantissa
	if math.Abs(sign) > 0 {
		sign = math.Copysign(1, sign)
	}
	return sign, math.Log(math.Abs(p.mantissa)) + float64(p.exponent)*math.Ln2
}

func wideDeterminant[T blas.Float](e small.Eliminated[T], matrix int) wideProduct {
	p, group, lane := wideProduct{mantissa: 1}, matrix/e.Lanes, matrix%e.Lanes
	for i := range e.Rows {
		swapped := e.Pivots.Vector(group, i, 0)[lane] != T(i)
		p.times(float64(e.Vector(group, i, i)[lane]), float64(e.Scales.Data[matrix]), swapped)
	}
	return p
}

// runDet serves scaledDet, which has two arguments, and LogDet, which has two results.
func runDet[T blas.Float](call *routine.Call) {
	n := call.Args[0].Dims[0]
	products, takesLog := n*n*n/3, len(call.Results) == 2
	finish := func(p wideProduct, index int, exponents []T, results [2][]T) {
		if takesLog {
			sign, logAbs := p.signAndLog()
			results[0][index], results[1][index] = T(sign), T(logAbs)
		} else {
			results[0][index] = T(p.value(float64(exponents[index])))
		}
	}
	if small.Takes(call) {
		small.Each(call, 2*products, func(c *blas.Context, args []small.Batch[T]) []small.Batch[T] {
			e := small.Eliminate(c, args[0], false)
			first, second := e.Determinants(c), e.Like(c, 1, 1)
			exponents := args[len(args)-1].Data
			for matrix, quick := range first.Data {
				p := wideProduct{mantissa: float64(quick)}
				if math.IsNaN(p.mantissa) {
					p = wideDeterminant(e, matrix)
				} else if !takesLog && exponents[matrix] == 0 {
					continue
				}
				finish(p, matrix, exponents, [2][]T{first.Data, second.Data})
			}
			return []small.Batch[T]{first, second}[:len(call.Results)]
		})
		return
	}
	exponents := routine.Elements[T](call.Args[len(call.Args)-1])
	results := [2][]T{routine.Elements[T](call.Results[0]), routine.Elements[T](call.Results[len(call.Results)-1])}
	call.Each(call.Count, blockedCycles[T](call, products), func(c *blas.Context, entry int) {
		a, p := blas.NewMatrix[T](c, n, n), wideProduct{mantissa: 1}
		scale := factor.Load(c, a, routine.Matrix[T](call.Args[0], entry))
		for i, pivot := range factor.Eliminate(c, a, n) {
			p.times(float64(a.At(i, i)), float64(scale), pivot != i)
		}
		finish(p, entry, exponents, results)
	})
}
