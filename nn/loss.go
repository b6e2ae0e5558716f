package nn

import "github.com/tenon-ml/tenon"

// Reduction says what a loss makes of its terms.
type Reduction int

// The reductions.
const (
	Mean Reduction = iota // their mean
	Sum                   // their sum
	Each                  // the terms themselves
)

func (r Reduction) of(terms tenon.Tensor) tenon.Tensor {
	switch r {
	case Mean:
		return terms.Mean()
	case Sum:
		return terms.Sum()
	case Each:
	default:
		refuse(tenon.ErrValue, "%d is no Reduction", r)
	}
	return terms
}

// MSE is the squared error. As in the other losses, the prediction and the target must have
// the same axes: they do not broadcast, since {n, 1} against {n} is a mistake.
func MSE(prediction, target tenon.Tensor, r Reduction) tenon.Tensor {
	return elementwise("MSE", prediction, target, r, func(x, y tenon.Tensor) tenon.Tensor {
		difference := x.Sub(y)
		return difference.Mul(difference)
	})
}

// L1 is the absolute error.
func L1(prediction, target tenon.Tensor, r Reduction) tenon.Tensor {
	return elementwise("L1", prediction, target, r, func(x, y tenon.Tensor) tenon.Tensor { return x.Sub(y).Abs() })
}

// Huber is half the squared error up to an error of delta, and goes on from there in a straight line.
func Huber(prediction, target tenon.Tensor, delta float64, r Reduction) tenon.Tensor {
	return elementwise("Huber", prediction, target, r, func(x, y tenon.Tensor) tenon.Tensor {
		if !(delta > 0) {
			refuse(tenon.ErrValue, "delta must be positive, not %v", delta)
		}
		distance := x.Sub(y).Abs()
		curved := distance.MinimumScalar(delta)
		return curved.Mul(distance.Sub(curved.MulScalar(0.5)))
	})
}

// BinaryCrossEntropy is the cross-entropy of Sigmoid(logits) against probabilities. It is finite for large logits.
func BinaryCrossEntropy(logits, target tenon.Tensor, r Reduction) tenon.Tensor {
	return elementwise("BinaryCrossEntropy", logits, target, r, func(x, y tenon.Tensor) tenon.Tensor {
		return x.Neg().Softplus().Add(y.Const(1).Sub(y).Mul(x))
	})
}

// KL is the Kullback-Leibler divergence from probabilities, target, to a prediction that is given as
// logarithms. A target of 0 adds nothing. For the mean over a batch, divide the [Sum] by its size.
func KL(logPrediction, target tenon.Tensor, r Reduction) tenon.Tensor {
	return elementwise("KL", logPrediction, target, r, func(x, y tenon.Tensor) tenon.Tensor {
		never := y.EqualScalar(0)
		return y.Mul(tenon.Where(never, y.Const(0), tenon.Where(never, y.Const(1), y).Log().Sub(x)))
	})
}

func elementwise(
	op string, prediction, target tenon.Tensor, r Reduction, term func(x, y tenon.Tensor) tenon.Tensor,
) tenon.Tensor {
	return attempt(op, func() tenon.Tensor {
		x := widened(prediction)
		return r.of(term(x, aligned(target, x.SymbolicShape()).Cast(x.DType())))
	})
}

// aligned gives a target the axes of s, which it must have: by name if both are fully named, and else by position.
func aligned(target tenon.Tensor, s tenon.Shape) tenon.Tensor {
	require(target)
	given := target.SymbolicShape()
	fits := given.Rank() == s.Rank()
	if fits && s.Rank() > 0 && given.FullyNamed() && s.FullyNamed() {
		target = target.Permute(s.Names()...)
	}
	fits = fits && target.Err() == nil && target.SymbolicShape().SameSizes(s)
	for _, axis := range positions(s.Rank()) {
		name, wanted := target.SymbolicShape().Name(axis), s.Name(axis)
		fits = fits && (name == wanted || name == tenon.Unnamed || wanted == tenon.Unnamed)
	}
	if !fits {
		refuse(tenon.ErrShape, "the target is %v, but must be %v", given, s.WithDType(given.DType()))
	}
	return target.Named(s.Names()...)
}
