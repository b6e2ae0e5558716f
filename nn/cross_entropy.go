package nn

import "github.com/tenon-ml/tenon"

// CrossEntropyOptions are the options of [CrossEntropy].
type CrossEntropyOptions struct {
	// Reduction is by default the mean over the labels that count, each by the weight of its class.
	Reduction Reduction
	// Smoothing is the share of each target, from 0 to 1, that is spread evenly over the classes.
	Smoothing float64
	// Weights, if present, is a vector that scales the terms of each class.
	Weights tenon.Tensor
	// Ignore lists labels that do not count, such as padding. Negative ones, such as PyTorch's -100, never do.
	Ignore []int
}

// CrossEntropy is the loss of Softmax(logits) along the axis class. The target is either integer labels
// with the other axes of logits, or probabilities with all of them. A label past the last class is a
// [tenon.ErrIndex] at evaluation. The mean over no labels is NaN.
func CrossEntropy(logits, target tenon.Tensor, class tenon.Axis, o CrossEntropyOptions) tenon.Tensor {
	return attempt("CrossEntropy", func() tenon.Tensor {
		if !(o.Smoothing >= 0 && o.Smoothing <= 1) {
			refuse(tenon.ErrValue, "Smoothing must be from 0 to 1, not %v", o.Smoothing)
		}
		class, logits := locate(logits, class), widened(logits)
		if !target.DType().IsFloat() {
			return o.forLabels(logits, aligned(target, logits.SymbolicShape().Remove(class)), class)
		}
		if len(o.Ignore) > 0 {
			refuse(tenon.ErrValue, "Ignore needs labels, not the probabilities %v", target.Shape())
		}
		target := aligned(target, logits.SymbolicShape()).Cast(logits.DType())
		return o.Reduction.of(o.shares(target, class).Mul(logits.LogSoftmax(class)).Sum(class).Neg())
	})
}

// shares returns the factor of each class's logarithm in the loss.
func (o CrossEntropyOptions) shares(probabilities tenon.Tensor, class tenon.Axis) tenon.Tensor {
	if o.Smoothing > 0 {
		classes := probabilities.SymbolicSize(class).Tensor().Cast(probabilities.DType())
		probabilities = probabilities.MulScalar(1 - o.Smoothing).Add(classes.Const(o.Smoothing).Div(classes))
	}
	return affine(probabilities, o.Weights, tenon.Tensor{}, class)
}

func (o CrossEntropyOptions) forLabels(logits, labels tenon.Tensor, class tenon.Axis) tenon.Tensor {
	counts := labels.GreaterEqualScalar(0)
	for _, ignored := range o.Ignore {
		counts = counts.And(labels.NotEqualScalar(float64(ignored)))
	}
	// Looking the labels up is what refuses one that is out of range.
	labels = countTo(logits.SymbolicSize(class)).Take(0, tenon.Where(counts, labels, labels.Const(0)))

	zero := logits.Const(0)
	terms := tenon.Where(counts, o.labelTerms(logits, labels, class), zero)
	if o.Reduction != Mean {
		return o.Reduction.of(terms)
	}
	weights := logits.Const(1)
	if present(o.Weights) {
		weights = o.Weights.Cast(logits.DType()).Take(0, labels)
	}
	return terms.Sum().Div(tenon.Where(counts, weights, zero).Sum())
}

// countTo returns the I32 numbers below size. If that is fixed they are a constant, which takes no kernel.
func countTo(size tenon.Size) tenon.Tensor {
	if !size.Varies() {
		return tenon.Arange(tenon.I32, 0, float64(size.Int()), 1)
	}
	return tenon.Iota(shapeOf(tenon.Unnamed.Sized(size)).WithDType(tenon.I32), 0)
}

// labelTerms returns the loss of each label. It picks by a comparison, since a gather's gradient is a
// scatter, and the way back works the softmax out again. So each way is one kernel, with nothing stored.
func (o CrossEntropyOptions) labelTerms(logits, labels tenon.Tensor, class tenon.Axis) tenon.Tensor {
	return tenon.Checkpoint(func(in [2]tenon.Tensor) tenon.Tensor {
		logs, s := in[0].LogSoftmax(class), logits.SymbolicShape()
		chosen := tenon.Iota(s.WithDType(tenon.I32), class).Equal(in[1].BroadcastAlong(s, otherAxes(logs, class)...))
		if o.Smoothing == 0 { // selecting keeps another class's -Inf out
			return tenon.Where(chosen, affine(logs, o.Weights, tenon.Tensor{}, class), logs.Const(0)).Sum(class).Neg()
		}
		return o.shares(chosen.Cast(s.DType()), class).Mul(logs).Sum(class).Neg()
	})([2]tenon.Tensor{logits, labels})
}
