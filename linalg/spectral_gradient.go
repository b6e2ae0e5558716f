package linalg

import "github.com/tenon-ml/tenon"

// The gradients of vectors divide by the differences of values, and so do not exist where two values are equal.
// A loss that cannot tell such a pair's vectors apart, as with a projector or a polar factor, has a gradient all the
// same, which lacks the pair's term. That is taken to be so if the values have no cotangent. If they have one, even
// of zeros, the term depends on the loss's second derivative, which is not known here. The quotient is then left as it
// is, so that the gradient is NaN rather than wrong.

// tiedRoundings is the relative distance, in epsilons, within which two values may be equal but for rounding.
const tiedRoundings = 16

func epsilonOf(x tenon.Tensor) float64 {
	if x.DType() == tenon.F32 {
		return 0x1p-23
	}
	return 0x1p-52
}

func given(cotangent tenon.Tensor) bool { return cotangent != tenon.Tensor{} }

// quotient is 0 where dropped is true, with derivatives that are 0 there too.
func quotient(numerator, denominator, dropped tenon.Tensor) tenon.Tensor {
	safe := tenon.Where(dropped, denominator.Const(1), denominator)
	return tenon.Where(dropped, numerator.Const(0), numerator.Div(safe))
}

// asFunctionOf returns a cotangent of some values, as if it were computed from those of a second decomposition.
// The second derivative then knows that it depends on more than that one's vectors.
func asFunctionOf(values, cotangent tenon.Tensor) tenon.Tensor {
	return tenon.Where(tenon.Scalar(false), values, cotangent)
}

// skew returns the antisymmetric part of x.
func skew(x tenon.Tensor) tenon.Tensor { return x.Sub(transposed(x)).MulScalar(0.5) }

// overGaps divides element i, j of the skew part of turns by value j less value i. The diagonal is 0.
func overGaps(turns, values, ofValues tenon.Tensor) tenon.Tensor {
	columns, rows := values.Unsqueeze(-2), values.Unsqueeze(-1)
	gaps := columns.Sub(rows)
	if given(ofValues) {
		return quotient(skew(turns), gaps, onDiagonal(gaps))
	}
	tied := gaps.Abs().LessEqual(columns.Abs().Maximum(rows.Abs()).MulScalar(tiedRoundings * epsilonOf(values)))
	return quotient(skew(turns), gaps, tied)
}

func onDiagonal(a tenon.Tensor) tenon.Tensor { return positions(a, -2).Equal(positions(a, -1)) }

func pullEigh(values, vectors, ofValues, ofVectors tenon.Tensor) tenon.Tensor {
	if !given(ofVectors) {
		return vectors.Mul(ofValues.Unsqueeze(-2)).MatMul(transposed(vectors))
	}
	inner := overGaps(transposed(vectors).MatMul(ofVectors), values, ofValues)
	return vectors.MatMul(withDiagonal(inner, ofValues)).MatMul(transposed(vectors))
}

// withDiagonal fills the zero diagonal of x, if any values are given.
func withDiagonal(x, values tenon.Tensor) tenon.Tensor {
	if !given(values) {
		return x
	}
	return tenon.Where(onDiagonal(x), values.Unsqueeze(-2), x)
}

// singularFactors is the results of SVD, or their cotangents.
type singularFactors struct{ u, s, vt tenon.Tensor }

// transposed returns those of the transposed matrix.
func (f singularFactors) transposed() singularFactors {
	swapped := singularFactors{s: f.s}
	if given(f.vt) {
		swapped.u = transposed(f.vt)
	}
	if given(f.u) {
		swapped.vt = transposed(f.u)
	}
	return swapped
}

func pullSVD(f, of singularFactors) tenon.Tensor {
	if f.u.Size(-2) < f.vt.Size(-1) {
		return transposed(pullSVD(f.transposed(), of.transposed()))
	}
	if !given(of.u) && !given(of.vt) {
		return f.u.Mul(of.s.Unsqueeze(-2)).MatMul(f.vt)
	}
	left := tenon.Full(f.vt.SymbolicShape(), 0)
	right := left
	if given(of.u) {
		left = transposed(f.u).MatMul(of.u)
	}
	if given(of.vt) {
		right = f.vt.MatMul(transposed(of.vt))
	}
	// Turning both sides together goes with the difference of two values, and turning them apart with their sum.
	// Unlike the usual difference of squares, neither overflows, and only the first is singular at a repeated value.
	apart, sums := skew(left.Sub(right)), f.s.Unsqueeze(-2).Add(f.s.Unsqueeze(-1))
	sums = tenon.Where(onDiagonal(sums), sums.Const(1), sums) // where apart is 0
	inner := overGaps(left.Add(right), f.s, of.s).Add(overValues(apart, sums, of.s))
	pulled := f.u.MatMul(withDiagonal(inner, of.s))
	if given(of.u) && f.u.Size(-2) > f.u.Size(-1) {
		pulled = pulled.Add(overValues(of.u.Sub(f.u.MatMul(left)), f.s.Unsqueeze(-2), of.s))
	}
	return pulled.MatMul(f.vt)
}

// overValues takes 0/0 to be 0 for a loss of the vectors alone, which then does not use those of that zero value.
func overValues(x, values, ofValues tenon.Tensor) tenon.Tensor {
	if given(ofValues) {
		return x.Div(values)
	}
	return quotient(x, values, values.EqualScalar(0).And(x.EqualScalar(0)))
}
