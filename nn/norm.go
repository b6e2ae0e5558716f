package nn

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

const usualEps = 1e-5

// LayerNorm gives one axis a mean of 0 and a variance of 1, and then scales and shifts it.
// By position that is the last axis.
type LayerNorm struct {
	Weight tenon.Tensor `safetensors:"weight"`        // {width}
	Bias   tenon.Tensor `safetensors:"bias,optional"` // {width}, or absent
	Eps    float64      // added to the variance
}

// NewLayerNorm returns a layer with a weight of 1, a bias of 0 and an Eps of 1e-5.
func NewLayerNorm(width tenon.Dim) LayerNorm {
	return LayerNorm{tenon.Full(shapeOf(width), 1), tenon.Full(shapeOf(width), 0), usualEps}
}

// Apply normalises x.
func (n LayerNorm) Apply(x tenon.Tensor) tenon.Tensor {
	return normalized("LayerNorm", tenon.Tensor.LayerNorm, x, n)
}

// RMSNorm gives one axis a mean square of 1, and then scales it. By position that is the last axis.
type RMSNorm struct {
	Weight tenon.Tensor `safetensors:"weight"` // {width}
	Eps    float64      // added to the mean square
}

// NewRMSNorm returns a layer with a weight of 1 and an Eps of 1e-5.
func NewRMSNorm(width tenon.Dim) RMSNorm { return RMSNorm{tenon.Full(shapeOf(width), 1), usualEps} }

// Apply normalises x.
func (n RMSNorm) Apply(x tenon.Tensor) tenon.Tensor {
	return normalized("RMSNorm", tenon.Tensor.RMSNorm, x, LayerNorm{Weight: n.Weight, Eps: n.Eps})
}

// normalization is [tenon.Tensor.LayerNorm] or [tenon.Tensor.RMSNorm].
type normalization func(x tenon.Tensor, over tenon.Axis, eps float64) tenon.Tensor

func normalized(op string, norm normalization, x tenon.Tensor, n LayerNorm) tenon.Tensor {
	return attempt(op, func() tenon.Tensor {
		requireRank("weight", n.Weight, 1)
		axis := meeting(x, n.Weight, 0, -1)
		return affine(norm(widened(x), axis, n.Eps), n.Weight, n.Bias, axis).Cast(x.DType())
	})
}

// GroupNorm cuts the channels into groups, normalises each group of each example over all the other axes,
// and then scales and shifts each channel. By position the channels are axis 1.
type GroupNorm struct {
	Weight tenon.Tensor `safetensors:"weight"`        // {channels}, or absent
	Bias   tenon.Tensor `safetensors:"bias,optional"` // {channels}, or absent
	Groups int
	Batch  tenon.Axis // the axis of the examples: by default the first
	Eps    float64    // added to the variance
}

// NewGroupNorm returns a layer with a weight of 1, a bias of 0 and an Eps of 1e-5. groups must divide the channels.
func NewGroupNorm(channels tenon.Dim, groups int) GroupNorm {
	n := GroupNorm{Bias: tenon.Full(shapeOf(channels), 0), Groups: groups, Eps: usualEps}
	n.Weight = attempt("NewGroupNorm", func() tenon.Tensor {
		n.groupSize(shapeOf(channels).Size(0))
		return tenon.Full(shapeOf(channels), 1)
	})
	return n
}

// Apply normalises x.
func (n GroupNorm) Apply(x tenon.Tensor) tenon.Tensor {
	return attempt("GroupNorm", func() tenon.Tensor {
		channel, batch := locate(x, 1), locate(x, n.Batch)
		if present(n.Weight) {
			requireRank("weight", n.Weight, 1)
			channel = meeting(x, n.Weight, 0, 1)
		}
		if channel == batch {
			refuse(tenon.ErrShape, "axis %v of %v cannot be both the batch and the channels", batch, x.Shape())
		}
		if batch > channel {
			batch++
		}
		size := n.groupSize(x.Size(channel))
		grouped := widened(x).SplitAxis(channel, tenon.Unnamed.Of(n.Groups), tenon.Unnamed.Of(size))
		require(grouped)
		within := slices.DeleteFunc(otherAxes(grouped, channel), func(a tenon.Axis) bool { return a == batch })
		within = append(within, tenon.Keep)
		centred := grouped.Sub(grouped.Mean(within...))
		scale := centred.Mul(centred).Mean(within...).AddScalar(n.Eps).Rsqrt()
		y := centred.Mul(scale).Merge(x.SymbolicShape().Name(channel), channel, channel+1)
		return affine(y, n.Weight, n.Bias, channel).Cast(x.DType())
	})
}

func (n GroupNorm) groupSize(channels int) int {
	if n.Groups < 1 || channels%n.Groups != 0 {
		refuse(tenon.ErrShape, "cannot cut %d channels into %d groups", channels, n.Groups)
	}
	return channels / n.Groups
}

// BatchNorm normalises each channel over all the other axes. By position the channels are axis 1.
type BatchNorm struct {
	Weight tenon.Tensor `safetensors:"weight"`        // {channels}
	Bias   tenon.Tensor `safetensors:"bias,optional"` // {channels}, or absent

	// Mean and Variance are running estimates, which [BatchNorm.Train] moves and optimisers leave alone.
	Mean     tenon.Tensor `safetensors:"running_mean" optim:"frozen"`
	Variance tenon.Tensor `safetensors:"running_var" optim:"frozen"`

	Momentum float64 // the share of the newest batch in the estimates
	Eps      float64 // added to the variance
}

// NewBatchNorm returns a layer with a weight and a variance of 1, a Momentum of 0.1 and an Eps of 1e-5.
func NewBatchNorm(channels tenon.Dim) BatchNorm {
	full := func(v float64) tenon.Tensor { return tenon.Full(shapeOf(channels), v) }
	return BatchNorm{Weight: full(1), Bias: full(0), Mean: full(0), Variance: full(1), Momentum: 0.1, Eps: usualEps}
}

// Apply normalises x by the running estimates, as inference does.
func (n BatchNorm) Apply(x tenon.Tensor) tenon.Tensor {
	return attempt("BatchNorm", func() tenon.Tensor {
		channel, wide := n.channel(x), widened(x)
		centred := wide.Sub(along("mean", tenon.StopGradient(n.Mean), wide, channel))
		return affine(centred, n.scale(tenon.StopGradient(n.Variance), wide), n.Bias, channel).Cast(x.DType())
	})
}

// Train normalises x by its own statistics, and returns the layer with its estimates moved towards
// them. Pass that layer out of the loss with [tenon.GradAux].
func (n BatchNorm) Train(x tenon.Tensor) (tenon.Tensor, BatchNorm) {
	y := attempt("BatchNorm", func() tenon.Tensor {
		channel, wide := n.channel(x), widened(x)
		others, count := otherAxes(x, channel), tenon.FixedSize(1)
		for _, axis := range others {
			count = count.Mul(x.SymbolicSize(axis))
		}
		if count.Less(tenon.FixedSize(2)) {
			refuse(tenon.ErrShape, "training needs more than one value in each channel of %v", x.Shape())
		}
		// The mean's derivatives come in through drift, which is zero and has one value for each channel.
		// With that and the checkpoints, neither pass stores the centred values.
		mean := wide.Mean(others...)
		origin := tenon.StopGradient(mean)
		drift := mean.Sub(origin)
		variance := tenon.Checkpoint(func(x tenon.Tensor) tenon.Tensor {
			distance := along("mean", origin, x, channel).Sub(x)
			return distance.Mul(distance).Mean(others...)
		})(wide).Sub(drift.Mul(drift))
		values := count.Tensor().Cast(wide.DType())
		unbiased := variance.Mul(values.Div(values.SubScalar(1)))
		n.Mean, n.Variance = n.towards(n.Mean, mean), n.towards(n.Variance, unbiased)

		scale := n.scale(variance, wide)
		shift := along("mean", drift, scale, 0).Mul(scale).Neg()
		if present(n.Bias) {
			shift = shift.Add(along("bias", n.Bias, shift, 0))
		}
		return tenon.Checkpoint(func(x tenon.Tensor) tenon.Tensor {
			return affine(x.Sub(along("mean", origin, x, channel)), scale, shift, channel)
		})(wide).Cast(x.DType())
	})
	if y.Err() != nil {
		n.Mean, n.Variance = y, y
	}
	return y, n
}

func (n BatchNorm) channel(x tenon.Tensor) tenon.Axis {
	requireRank("weight", n.Weight, 1)
	return meeting(x, n.Weight, 0, 1)
}

// scale returns the factor of each channel, in the type of like.
func (n BatchNorm) scale(variance, like tenon.Tensor) tenon.Tensor {
	weight := castLike(n.Weight, like)
	return weight.Mul(along("variance", widened(variance).AddScalar(n.Eps).Rsqrt(), weight, 0))
}

func (n BatchNorm) towards(estimate, latest tenon.Tensor) tenon.Tensor {
	change := along("batch's statistic", latest, estimate, 0).Sub(estimate).MulScalar(n.Momentum)
	return tenon.StopGradient(estimate.Add(change))
}
