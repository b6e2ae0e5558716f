package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// perAxis spreads an option that has no value, one, or one for each of count spatial axes.
func perAxis[T any](option string, values []T, count int, usual T) []T {
	switch len(values) {
	case 0:
		return slices.Repeat([]T{usual}, count)
	case 1:
		return slices.Repeat(values, count)
	case count:
		return values
	}
	fault.Raise(ErrValue, "%s has %d values for %d spatial axes", option, len(values), count)
	return nil
}

// stepsPerAxis is perAxis for an option that is positive, and usually 1.
func stepsPerAxis(option string, values []int, count int) []int {
	if slices.ContainsFunc(values, func(v int) bool { return v <= 0 }) {
		fault.Raise(ErrValue, "%s must be positive, not %v", option, values)
	}
	return perAxis(option, values, count, 1)
}

// sliding is the options that convolution and pooling share.
type sliding struct {
	stride, dilation, inputDilation []int
	padding, paddingAfter           []int
	same                            bool
}

// along works out how windows of the given sizes move along axes of s.
func (o sliding) along(s *Shape, axes, sizes []int) []ir.ConvAxis {
	count := len(axes)
	if o.same && len(o.padding)+len(o.paddingAfter) > 0 {
		fault.Raise(ErrValue, "Same chooses the padding, so none may be given")
	}
	if slices.Min(sizes) <= 0 {
		fault.Raise(ErrShape, "the window's sizes must be positive, not %v", sizes)
	}
	stride, dilation := stepsPerAxis("Stride", o.stride, count), stepsPerAxis("Dilation", o.dilation, count)
	inputDilation := stepsPerAxis("InputDilation", o.inputDilation, count)
	before := perAxis("Padding", o.padding, count, 0)
	after := before
	if len(o.paddingAfter) > 0 {
		after = perAxis("PaddingAfter", o.paddingAfter, count, 0)
	}
	moves := make([]ir.ConvAxis, count)
	for i, axis := range axes {
		m := ir.ConvAxis{
			Stride:        stride[i],
			Before:        before[i],
			After:         after[i],
			Dilation:      dilation[i],
			InputDilation: inputDilation[i],
		}
		if length := ir.Dilated(s.axes[axis].size, m.InputDilation); o.same && length > 0 {
			left := s.sizeAt(axis).Plus(-1).Times(m.InputDilation).Mod(m.Stride).Int()
			total := max(ir.Dilated(sizes[i], m.Dilation)-1-left, 0)
			m.Before, m.After = total/2, total-total/2
		}
		moves[i] = m
	}
	return moves
}

// requireWindowFits refuses a window that has no position along an axis that is not empty.
func requireWindowFits(s *Shape, axis, size int, m ir.ConvAxis) {
	if input := s.axes[axis].size; input > 0 && m.Positions(input, size) == 0 {
		fault.Raise(ErrShape, "a window that covers %d elements does not fit in %v with a padding of %d and %d",
			ir.Dilated(size, m.Dilation), indexedAxis{s, axis}, m.Before, m.After)
	}
}
