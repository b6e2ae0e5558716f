package linalg

// Devices and ONNX files run no Go, so they get the factorisations as ordinary operations.
// Each halves its columns down to a width that one loop takes, so that most arithmetic is in products.

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/linalg/internal/factor"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
)

// widestLoop is the most columns that a loop takes one by one.
const widestLoop = 64

// exponentOf returns about the logarithm to base 2 of a magnitude, as a whole number. It is 0 for 0, NaN and infinity.
func exponentOf(magnitude tenon.Tensor) tenon.Tensor { return finiteLog2(magnitude).Round() }

func finiteLog2(magnitude tenon.Tensor) tenon.Tensor {
	log := magnitude.Log().DivScalar(math.Ln2)
	return tenon.Where(log.IsFinite(), log, log.Const(0))
}

// timesPowerOfTwo takes two steps, since the power alone may be out of range.
func timesPowerOfTwo(x, exponent tenon.Tensor) tenon.Tensor {
	most := 1022.0
	if x.DType() == tenon.F32 {
		most = 126
	}
	exponent = exponent.ClampScalar(-2*most, 2*most)
	half := exponent.MulScalar(0.5).Floor()
	return x.Mul(x.Const(2).Pow(half)).Mul(x.Const(2).Pow(exponent.Sub(half)))
}

// scaleWithin is Range.Scale for the largest element along some axes.
func scaleWithin(rangeOf func(dtype.DType) factor.Range, x tenon.Tensor, axes ...tenon.Axis) tenon.Tensor {
	r, largest := rangeOf(dtype.DType(x.DType())), x.MaxAbs(append(axes, tenon.Keep)...)
	scale := tenon.Where(largest.LessScalar(r.Least), x.Const(r.Up), x.Const(1))
	return tenon.Where(largest.GreaterScalar(r.Greatest), x.Const(r.Down), scale)
}

// forEachStep is a loop over an I64 counter.
func forEachStep[S any](steps int, initial S, step func(state S, k tenon.Tensor) S) S {
	last, _ := tenon.Scan(func(state S, k tenon.Tensor) (S, struct{}) {
		return step(state, k), struct{}{}
	}, initial, tenon.Iota(tenon.NewShape(tenon.I64, steps), 0), 0)
	return last
}

// lineOf returns row or column k, which keeps its axis.
func lineOf(x tenon.Tensor, axis tenon.Axis, k tenon.Tensor) tenon.Tensor {
	return x.DynamicSlice(axis.At(k), 1)
}

// pickRows takes a column of row numbers for each matrix.
func pickRows(x, rows tenon.Tensor) tenon.Tensor {
	return x.TakeAlong(-2, rows.BroadcastTo(rows.SymbolicShape().Resize(-1, x.Size(-1))))
}

// elimination is what luRoutine gives, with Order as a column of I64, and the Sign of that permutation.
type elimination struct{ Packed, Order, Sign tenon.Tensor }

func eliminate(a tenon.Tensor) elimination {
	rows, columns := a.Size(-2), a.Size(-1)
	if columns <= widestLoop {
		return eliminateByColumns(a)
	}
	cut := min(columns/2, rows)
	left := eliminate(a.Slice(-1, 0, cut))
	right := pickRows(a.Slice(-1, cut, columns), left.Order)
	top, below := left.Packed.Slice(-2, 0, cut), left.Packed.Slice(-2, cut, rows)
	upper := top.TriangularSolve(right.Slice(-2, 0, cut), tenon.TriangularSolveOptions{UnitDiagonal: true})
	top = tenon.Concat(-1, top, upper)
	if cut == rows {
		return elimination{top, left.Order, left.Sign}
	}
	rest := eliminate(right.Slice(-2, cut, rows).Sub(below.MatMul(upper)))
	return elimination{
		Packed: tenon.Concat(-2, top, tenon.Concat(-1, pickRows(below, rest.Order), rest.Packed)),
		Order:  tenon.Concat(-2, left.Order.Slice(-2, 0, cut), pickRows(left.Order.Slice(-2, cut, rows), rest.Order)),
		Sign:   left.Sign.Mul(rest.Sign),
	}
}

func eliminateByColumns(a tenon.Tensor) elimination {
	rows, columns, one := positions(a, -2), positions(a, -1), tenon.Unnamed.Of(1)
	order := tenon.Iota(batchOf(a, dimOf(a, -2), one).WithDType(tenon.I64), -2)
	initial := elimination{a, order, tenon.Full(batchOf(a, one, one), 1)}
	return forEachStep(min(a.Size(-2), a.Size(-1)), initial, func(e elimination, k tenon.Tensor) elimination {
		sizes := tenon.Where(rows.Less(k), a.Const(-1), lineOf(e.Packed, -1, k).Abs())
		chosen := sizes.ArgMax(-2).Unsqueeze(-1)
		swapped := tenon.Where(rows.Equal(k), chosen, tenon.Where(rows.Equal(chosen), k, rows))
		packed := pickRows(e.Packed, swapped)
		top := lineOf(packed, -2, k)
		pivot := lineOf(top, -1, k)
		multipliers := lineOf(packed, -1, k).Div(tenon.Where(pivot.EqualScalar(0), a.Const(1), pivot))
		reduced := tenon.Where(columns.Equal(k), multipliers, packed.Sub(multipliers.Mul(top)))
		return elimination{
			Packed: tenon.Where(rows.Greater(k).And(columns.GreaterEqual(k)), reduced, packed),
			Order:  pickRows(e.Order, swapped),
			Sign:   tenon.Where(chosen.Equal(k), e.Sign, e.Sign.Neg()),
		}
	})
}

func eliminateScaled(a tenon.Tensor) (e elimination, scale tenon.Tensor) {
	scale = scaleWithin(factor.MatrixRange, a, -2, -1)
	return eliminate(a.Mul(scale)), scale
}

func (e elimination) pivots() tenon.Tensor { return e.Packed.Diagonal(-2, -1, 0) }

func decomposeLU(args []tenon.Tensor) []tenon.Tensor {
	a := args[0]
	e, scale := eliminateScaled(a)
	packed := tenon.Where(positions(a, -2).Greater(positions(a, -1)), e.Packed, e.Packed.Div(scale))
	return []tenon.Tensor{packed, e.Order.Squeeze(-1).Cast(a.DType())}
}

func decomposeSolve(args []tenon.Tensor, refuses bool) []tenon.Tensor {
	e, scale := eliminateScaled(args[0])
	x := e.Order.Equal(positions(e.Packed, -1)).Cast(scale.DType())
	if len(args) > 1 {
		x = pickRows(args[1], e.Order).Mul(scale)
	}
	x = e.Packed.TriangularSolve(x, tenon.TriangularSolveOptions{UnitDiagonal: true})
	x = e.Packed.TriangularSolve(x, tenon.TriangularSolveOptions{Upper: true})
	if len(args) == 1 {
		x = x.Mul(scale) // last, since a device may flush small terms to zero
	}
	if refuses {
		x = routine.Refuse(x, e.pivots().EqualScalar(0), singular)
	}
	return []tenon.Tensor{x}
}

// splitDeterminant returns a determinant as a mantissa and an exponent. Each pivot
// gives up the power of two that keeps the running product near 1.
func splitDeterminant(a tenon.Tensor) (mantissa, exponent tenon.Tensor) {
	e, scale := eliminateScaled(a)
	n, pivots := a.Size(-1), e.pivots()
	running := finiteLog2(pivots.Abs()).CumSum(-1).Round()
	shifts := running.Pad(-1, 1, 0, tenon.PadOptions{}).Slice(-1, 0, n).Sub(running)
	mantissa = timesPowerOfTwo(pivots, shifts).Prod(-1).Mul(e.Sign.Squeeze(-2, -1))
	return mantissa, running.Index(-1, n-1).Sub(exponentOf(scale).Squeeze(-2, -1).MulScalar(float64(n)))
}

func decomposeDet(args []tenon.Tensor) []tenon.Tensor {
	mantissa, exponent := splitDeterminant(args[0])
	return []tenon.Tensor{timesPowerOfTwo(mantissa, exponent.Add(args[1]))}
}

func decomposeLogDet(args []tenon.Tensor) []tenon.Tensor {
	mantissa, exponent := splitDeterminant(args[0])
	return []tenon.Tensor{mantissa.Sign(), mantissa.Abs().Log().Add(exponent.MulScalar(math.Ln2))}
}

// reflection is a matrix as (I - V T Vᵀ) times R, which has as many rows as it.
type reflection struct{ V, T, R tenon.Tensor }

func (f reflection) applyTransposed(x tenon.Tensor) tenon.Tensor {
	return x.Sub(f.V.MatMul(transposed(f.T).MatMul(transposed(f.V).MatMul(x))))
}

// triangularise takes a matrix that is not wide.
func triangularise(a tenon.Tensor) reflection {
	rows, columns := a.Size(-2), a.Size(-1)
	if columns <= widestLoop {
		return triangulariseByColumns(a)
	}
	cut := columns / 2
	left := triangularise(a.Slice(-1, 0, cut))
	right := left.applyTransposed(a.Slice(-1, cut, columns))
	rest := triangularise(right.Slice(-2, cut, rows))
	v := rest.V.Pad(-2, cut, 0, tenon.PadOptions{})
	corner := left.T.MatMul(transposed(left.V).MatMul(v)).MatMul(rest.T).Neg()
	return reflection{
		V: tenon.Concat(-1, left.V, v),
		T: tenon.Concat(-2, tenon.Concat(-1, left.T, corner), rest.T.Pad(-1, cut, 0, tenon.PadOptions{})),
		R: tenon.Concat(-1, left.R, tenon.Concat(-2, right.Slice(-2, 0, cut), rest.R)),
	}
}

func triangulariseByColumns(a tenon.Tensor) reflection {
	rows, columns, zero, width := positions(a, -2), positions(a, -1), a.Const(0), dimOf(a, -1)
	initial := reflection{tenon.Full(a.SymbolicShape(), 0), tenon.Full(batchOf(a, width, width), 0), a}
	return forEachStep(a.Size(-1), initial, func(f reflection, k tenon.Tensor) reflection {
		x := tenon.Where(rows.Less(k), zero, lineOf(f.R, -1, k))
		reflects := rows.Greater(k).And(x.NotEqualScalar(0)).Any(-2, tenon.Keep)
		scale := scaleWithin(factor.SquaresRange, x, -2)
		x = x.Mul(scale)
		alpha, length := lineOf(x, -2, k), x.Mul(x).Sum(-2, tenon.Keep).Sqrt()
		length = tenon.Where(a.Const(1).Div(alpha).LessScalar(0), length, length.Neg()) // -0 counts as negative
		tau := tenon.Where(reflects, length.Sub(alpha).Div(length), zero)
		v := tenon.Where(rows.Equal(k), a.Const(1), tenon.Where(reflects, x.Div(alpha.Sub(length)), zero))

		reflected := f.R.Sub(v.Mul(v.Mul(f.R).Sum(-2, tenon.Keep).Mul(tau)))
		r := tenon.Where(columns.Greater(k).And(rows.GreaterEqual(k)), reflected, f.R)
		r = tenon.Where(columns.Equal(k).And(rows.Equal(k)).And(reflects), length.Div(scale), r)
		above := f.T.Mul(f.V.Mul(v).Sum(-2, tenon.Keep)).Sum(-1, tenon.Keep).Mul(tau).Neg()
		t := tenon.Where(transposed(columns).Equal(k), tau, above)
		return reflection{tenon.Where(columns.Equal(k), v, f.V), tenon.Where(columns.Equal(k), t, f.T), r}
	})
}

func decomposeQR(args []tenon.Tensor) []tenon.Tensor {
	scale := scaleWithin(factor.MatrixRange, args[0], -2, -1)
	a, columns := args[0].Mul(scale), args[0].Size(-1)
	steps := min(a.Size(-2), columns)
	f := triangularise(a.Slice(-1, 0, steps))
	r := f.R.Slice(-2, 0, steps).Triu(0)
	if columns > steps {
		r = tenon.Concat(-1, r, f.applyTransposed(a.Slice(-1, steps, columns)))
	}
	q := identityLike(f.V).Sub(f.V.MatMul(f.T.MatMul(transposed(f.V.Slice(-2, 0, steps)))))
	return []tenon.Tensor{q, r.Div(scale)}
}
