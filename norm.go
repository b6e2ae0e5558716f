package tenon

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Norm returns the vector p-norm along axes, as torch.linalg.vector_norm does: 2 is the Euclidean length, +Inf and -Inf
// are the greatest and least absolute value, and 0 counts what is not zero. It overflows or underflows only if the
// result does. Where the norm is 0, so is its gradient.
func (t Tensor) Norm(p float64, axes ...Axis) Tensor {
	return t.reduce("Norm", dtype.Inexact, axes, func(node *ir.Node, positions []int) *ir.Node {
		if math.IsNaN(p) {
			fault.Raise(ErrValue, "the order of a norm cannot be NaN")
		}
		if p == 2 {
			return memoized("Norm", positions, node, func(node *ir.Node) *ir.Node { return t.norm(node, 2, positions) })
		}
		return t.norm(node, p, positions)
	})
}

// norm is Norm of a node that has t's axes.
func (t Tensor) norm(node *ir.Node, p float64, positions []int) *ir.Node {
	x, kept := t.positional().with(node), append(axesAt(positions), Keep)
	var norm Tensor
	switch size := x.Abs(); {
	case p == 0:
		norm = size.Sign().Sum(kept...)
	case p == 1:
		norm = size.Sum(kept...)
	case p == math.Inf(1):
		return t.extreme(ir.Max, size.node, positions)
	case p == math.Inf(-1):
		return t.extreme(ir.Min, size.node, positions)
	default:
		norm = CustomGradient(
			func(x Tensor) Tensor { return rootOfPowers(x, p, kept) },
			func(x, norm, cotangent Tensor) Tensor { return normSlope(x, norm, p).Mul(cotangent.Cast(x.DType())) },
		)(x)
	}
	if len(positions) > 0 {
		norm = norm.Squeeze(axesAt(positions)...)
	}
	usable(norm)
	return norm.node
}

func rootOfPowers(x Tensor, p float64, kept []Axis) Tensor {
	if p != 2 || x.DType() != F32 {
		return scaledNorm(x.Abs(), p, kept)
	}
	// F64 holds the square of any F32, so one pass does, with none before it to find a scale.
	wide := x.Cast(F64)
	return wide.Mul(wide).Sum(kept...).Sqrt().Cast(F32)
}

func axesAt(positions []int) []Axis {
	axes := make([]Axis, len(positions))
	for i, position := range positions {
		axes[i] = Axis(position)
	}
	return axes
}

// scaledNorm divides by the size that matters most before it takes powers.
func scaledNorm(size Tensor, p float64, kept []Axis) Tensor {
	usable(size)
	scale := size.Const(1)
	switch {
	case slices.Contains(size.node.Dims, 0):
	case p == 2:
		// A power of two rounds nothing, so the norm of 5 and 12 is 13.
		scale = size.Max(kept...).apply(leadingPowerOfTwo)
	case p > 0:
		scale = size.Max(kept...)
	default:
		scale = size.Min(kept...)
	}
	scale = Where(scale.IsFinite().And(scale.GreaterScalar(0)), scale, scale.Const(1))
	return size.Div(scale).PowScalar(p).Sum(kept...).PowScalar(1 / p).Mul(scale)
}

// leadingPowerOfTwo rounds x down to a power of two, or up to the least normal number.
func leadingPowerOfTwo(x *ir.Node) *ir.Node {
	lowest := uint64(1) << x.DType.MantissaBits()
	bits := ir.ApplyBits(ir.Max, ir.AsUnsigned(x), lowest)
	return ir.NewBitCast(ir.ApplyBits(ir.And, bits, bits.DType.Highest()&^(lowest-1)), x.DType)
}

func normSlope(x, norm Tensor, p float64) Tensor {
	vanishes := norm.EqualScalar(0)
	norm = norm.filled(vanishes, 1)
	if p == 2 {
		return x.Div(norm.Cast(x.DType())).filled(vanishes, 0)
	}
	vanishes = x.EqualScalar(0).Or(vanishes)
	share := x.Abs().Div(norm).filled(vanishes, 1).PowScalar(p - 1)
	return x.Sign().Mul(share.filled(vanishes, 0).Cast(x.DType()))
}
