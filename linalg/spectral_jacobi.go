package linalg

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg/internal/spectral"
)

// Devices get Jacobi's method in parallel order, as ordinary operations in two loops. A round rotates each row of the
// upper half with its counterpart in the lower, and then reseats the rows as in a round-robin tournament.

// tournament is the state of the loops. The number of rows is even.
type tournament struct {
	Rows, Vectors tenon.Tensor // the vectors are absent if they are not wanted
	Turned        tenon.Tensor // whether this sweep has rotated anything
	Count         tenon.Tensor // of rounds or of sweeps
}

// rotations has a column of those of one round.
type rotations struct{ sine, halfTangent, tangent tenon.Tensor }

// findRotations diagonalises each [first off; off second] where needed is true.
func findRotations(first, second, off, needed tenon.Tensor) rotations {
	difference := second.Sub(first)
	opposite := tenon.Where(difference.LessScalar(0), off.Neg(), off).MulScalar(2)
	opposite = tenon.Where(needed, opposite, off.Const(0))
	distance := tenon.Where(needed, difference.Abs(), off.Const(1))
	hypot := func(x tenon.Tensor) tenon.Tensor { return x.Mul(x).Add(opposite.Mul(opposite)).Sqrt() }
	adjacent := distance.Add(hypot(distance))
	hypotenuse := hypot(adjacent)
	return rotations{opposite.Div(hypotenuse), opposite.Div(hypotenuse.Add(adjacent)), opposite.Div(adjacent)}
}

func halvesOf(rows tenon.Tensor) (upper, lower tenon.Tensor) {
	halves := rows.Chunk(-2, 2)
	return halves[0], halves[1]
}

func (r rotations) applyTo(rows tenon.Tensor) tenon.Tensor {
	x, y := halvesOf(rows)
	return tenon.Concat(-2,
		x.Sub(r.sine.Mul(y.Add(r.halfTangent.Mul(x)))),
		y.Add(r.sine.Mul(x.Sub(r.halfTangent.Mul(y)))))
}

// reseated moves all the rows but the first one place round. They are back after a sweep.
func reseated(rows tenon.Tensor) tenon.Tensor {
	half := rows.Size(-2) / 2
	if half == 1 {
		return rows
	}
	some := func(from, to int) tenon.Tensor { return rows.Slice(-2, from, to) }
	return tenon.Concat(-2, some(0, 1), some(half, half+1), some(1, half-1), some(half+1, 2*half), some(half-1, half))
}

// round returns the rotated and reseated rows, and where a rotation was needed.
type round func(rows tenon.Tensor) (next tenon.Tensor, r rotations, needed tenon.Tensor)

// sweepUntilStill plays sweeps until one rotates nothing. It takes an even number of rows.
func sweepUntilStill(rows tenon.Tensor, vectors bool, play round) tournament {
	n := rows.Size(-2)
	start := tournament{Rows: rows, Turned: tenon.Scalar(true), Count: tenon.Scalar(int32(0))}
	if vectors {
		square := tenon.Full(batchOf(rows, tenon.Unnamed.Of(n), tenon.Unnamed.Of(n)), 0)
		start.Vectors = square.Add(identityLike(square))
	}
	playRound := func(t tournament) tournament {
		next, r, needed := play(t.Rows)
		if vectors {
			t.Vectors = reseated(r.applyTo(t.Vectors))
		}
		return tournament{next, t.Vectors, t.Turned.Or(needed.Any()), t.Count.AddScalar(1)}
	}
	sweep := func(t tournament) tournament {
		unfinished := func(t tournament) tenon.Tensor { return t.Count.LessScalar(float64(n - 1)) }
		next := tenon.While(unfinished, playRound, tournament{t.Rows, t.Vectors, tenon.Scalar(false), start.Count})
		next.Count = t.Count.AddScalar(1)
		return next
	}
	moving := func(t tournament) tenon.Tensor { return t.Turned.And(t.Count.LessScalar(spectral.MostSweeps)) }
	return tenon.While(moving, sweep, start)
}

// scaledMatrices has matrices at the size that the rotations need, or zeros for those that are not finite.
type scaledMatrices struct {
	matrices     tenon.Tensor
	unit, finite tenon.Tensor // a 1 by 1 matrix for each
}

func scaleForJacobi(a tenon.Tensor) scaledMatrices {
	widest := 1022.0 // of the exponents of normal numbers with normal reciprocals
	if a.DType() == tenon.F32 {
		widest = 126
	}
	finite := a.IsFinite().All(-2, -1, tenon.Keep)
	a = tenon.Where(finite, a, a.Const(0))
	exponent := a.MaxAbs(-2, -1, tenon.Keep).Log().MulScalar(math.Log2E).Floor().ClampScalar(-widest, widest)
	unit := a.Const(2).Pow(exponent)
	return scaledMatrices{a.Div(unit).MulScalar(spectral.Headroom), unit, finite}
}

func (m scaledMatrices) orNaN(x tenon.Tensor) tenon.Tensor {
	return tenon.Where(m.finite, x, x.Const(math.NaN()))
}

// unscaled takes values as a column.
func (m scaledMatrices) unscaled(values tenon.Tensor) tenon.Tensor {
	// The selection also keeps XLA from joining the two factors, whose product may underflow.
	return m.orNaN(values.DivScalar(spectral.Headroom)).Mul(m.unit).Squeeze(-1)
}

func evenRows(a tenon.Tensor) tenon.Tensor { return a.Pad(-2, 0, a.Size(-2)%2, tenon.PadOptions{}) }

func diagonalColumn(a tenon.Tensor, offset int) tenon.Tensor {
	return a.Diagonal(-2, -1, offset).Unsqueeze(-1)
}

func rowsInOrder(rows, order tenon.Tensor) tenon.Tensor {
	return rows.TakeAlong(-2, order.BroadcastTo(rows.SymbolicShape().WithDType(order.DType())))
}

// signsOf returns the column of signs that makes the largest element of each row positive.
func signsOf(rows tenon.Tensor) tenon.Tensor {
	large := rows.Abs().GreaterEqual(rows.MaxAbs(-1, tenon.Keep).MulScalar(spectral.NearlyLargest))
	return rows.TakeAlong(-1, large.Cast(tenon.I32).ArgMax(-1).Unsqueeze(-1)).Sign()
}

func eighByJacobi(a tenon.Tensor, vectors bool) []tenon.Tensor {
	n, roundoff := a.Size(-1), epsilonOf(a)/2
	m := scaleForJacobi(a.Tril(0).Add(transposed(a.Tril(-1))))
	half, negligible := (n+1)/2, spectral.Headroom*roundoff*roundoff
	play := func(rows tenon.Tensor) (tenon.Tensor, rotations, tenon.Tensor) {
		first, second := halvesOf(diagonalColumn(rows, 0))
		off := diagonalColumn(rows, half)
		needed := off.Abs().Greater(first.Mul(second).Abs().Sqrt().MulScalar(roundoff).AddScalar(negligible))
		r := findRotations(first, second, off, needed)
		shift, diagonal := r.tangent.Mul(off), onDiagonal(rows)
		rows = transposed(r.applyTo(transposed(r.applyTo(rows))))
		rows = tenon.Where(diagonal.Roll(-1, half), rows.Const(0), rows)
		rows = tenon.Where(diagonal, tenon.Concat(-2, first.Sub(shift), second.Add(shift)), rows)
		return reseated(transposed(reseated(transposed(rows)))), r, needed
	}
	end := sweepUntilStill(evenRows(transposed(evenRows(m.matrices))), vectors, play)
	values := diagonalColumn(end.Rows, 0).Slice(-2, 0, n)
	order := values.ArgSort(-2, tenon.Ascending)
	results := []tenon.Tensor{m.unscaled(rowsInOrder(values, order))}
	if !vectors {
		return results
	}
	sorted := rowsInOrder(end.Vectors.Slice(-2, 0, n).Slice(-1, 0, n), order)
	return append(results, m.orNaN(transposed(sorted.Mul(signsOf(sorted)))))
}

// svdByJacobi rotates the rows of the wide form until they are orthogonal. It returns s, and then any u and vt.
func svdByJacobi(a tenon.Tensor, vectors bool) []tenon.Tensor {
	tall := a.Size(-2) >= a.Size(-1)
	if tall {
		a = transposed(a)
	}
	n, roundoff, m := a.Size(-2), epsilonOf(a)/2, scaleForJacobi(a)
	tolerance, negligible := roundoff*math.Sqrt(float64(max(a.Size(-1), 4))), spectral.Headroom*roundoff/4
	length := func(x tenon.Tensor) tenon.Tensor { return x.Mul(x).Sum(-1, tenon.Keep).Sqrt() }
	play := func(rows tenon.Tensor) (tenon.Tensor, rotations, tenon.Tensor) {
		x, y := halvesOf(rows)
		first, second, off := length(x), length(y), x.Mul(y).Sum(-1, tenon.Keep)
		needed := off.Abs().Greater(first.Mul(second).MulScalar(tolerance))
		needed = needed.And(first.Minimum(second).GreaterScalar(negligible))
		r := findRotations(first.Mul(first), second.Mul(second), off, needed)
		return reseated(r.applyTo(rows)), r, needed
	}
	end := sweepUntilStill(evenRows(m.matrices), vectors, play)
	rows := end.Rows.Slice(-2, 0, n)
	order := length(rows).ArgSort(-2, tenon.Descending)
	s := m.unscaled(rowsInOrder(length(rows), order))
	if !vectors {
		return []tenon.Tensor{s}
	}
	// QR normalises the rows, and completes the basis where they are negligible.
	q, r := QR(transposed(rowsInOrder(rows, order)))
	left := rowsInOrder(end.Vectors.Slice(-2, 0, n).Slice(-1, 0, n), order)
	signs := signsOf(left)
	right := transposed(q).Mul(tenon.Where(diagonalColumn(r, 0).LessScalar(0), signs.Neg(), signs))
	left = left.Mul(signs)
	if tall {
		left, right = right, left
	}
	return []tenon.Tensor{s, m.orNaN(transposed(left)), m.orNaN(right)}
}
