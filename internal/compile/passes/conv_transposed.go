package passes

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/ints"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// mostPhases bounds the convolutions that one axis is split into.
const mostPhases = 32

// splitTransposed undilates a convolution. Every back end needs it, to agree on which zeros meet an infinite weight.
func splitTransposed(n *ir.Node) *ir.Node {
	axes := n.ConvAxes()
	axis := slices.IndexFunc(axes, func(a ir.ConvAxis) bool { return a.InputDilation > 1 })
	if axis < 0 {
		return nil
	}
	return undilate(n.Arg(0), n.Arg(1), axes, axis)
}

// undilate returns a convolution that does not dilate its input along one axis, and so skips the zeros
// between the elements. The positions that meet the same taps of the kernel are a phase.
func undilate(x, w *ir.Node, axes []ir.ConvAxis, axis int) *ir.Node {
	a, at := axes[axis], axis+1
	positions := a.Positions(x.Dims[at], w.Dims[at])
	phases := min(a.InputDilation/ints.GCD(a.Stride, a.InputDilation), positions)
	switch {
	case a.Stride == 1 && a.Dilation == 1 && (w.Dims[at]%a.InputDilation == 0 || w.Dims[at] < a.InputDilation):
		return phasesAsChannels(x, w, axes, axis, positions)
	case phases <= mostPhases:
		return phasesApart(x, w, axes, axis, positions, phases)
	}
	axes[axis].InputDilation = 1
	return ir.NewConv(ir.Pad(x, ir.NewConst(x.DType, nil, x.DType.Literal(0)), at, 0, 0, a.InputDilation-1), w, axes)
}

// phasesAsChannels is for phases that all have as many taps: one convolution computes them side by side.
// If the taps are fewer than the phases, each has one, and the rest of the phases are zeros.
func phasesAsChannels(x, w *ir.Node, axes []ir.ConvAxis, axis, positions int) *ir.Node {
	at, last := axis+1, w.Rank()-1
	phases, out := axes[axis].InputDilation, w.Dims[last]
	computed := min(phases, w.Dims[at])
	taps, shift := w.Dims[at]/computed, w.Dims[at]-1-axes[axis].Before
	first := ints.FloorDiv(shift, phases)
	count := ints.FloorDiv(shift+positions-1, phases) - first + 1

	byPhase := ir.SliceAt(ir.NewReshape(w, ir.SplitAxis(w.Dims, at, taps, computed)), at+1, computed-1, computed, -1)
	byPhase = ir.Permute(byPhase, append(ir.OtherAxes(last+1, at+1), at+1, last+1))
	w = ir.NewReshape(byPhase, ir.Resized(ir.Resized(w.Dims, at, taps), last, computed*out))

	before := taps - 1 - first
	after := count + taps - 1 - before - x.Dims[at]
	axes[axis] = ir.ConvAxis{Stride: 1, Dilation: 1, InputDilation: 1, Before: before, After: after}
	y := ir.NewConv(x, w, axes)
	y = ir.NewReshape(y, ir.SplitAxis(y.Dims, last, computed, out))
	y = ir.Permute(y, lists.Insert(ir.OtherAxes(last+2, last), at+1, last))
	return interleaved(ir.PadWithZeros(y, at+1, 0, phases-computed), at, shift-first*phases, positions)
}

// phasesApart gives each phase a convolution of its own, over one padded input.
func phasesApart(x, w *ir.Node, axes []ir.ConvAxis, axis, positions, phases int) *ir.Node {
	a, at := axes[axis], axis+1
	count, tapStep := (positions+phases-1)/phases, a.InputDilation/ints.GCD(a.Dilation, a.InputDilation)
	stride, dilation := a.Stride/ints.GCD(a.Stride, a.InputDilation), a.Dilation/ints.GCD(a.Dilation, a.InputDilation)
	type reach struct{ firstTap, taps, start, length int }
	reaches, lowest, highest := make([]reach, phases), 0, x.Dims[at]
	for phase := range reaches {
		for tap := range min(tapStep, w.Dims[at]) {
			if place := phase*a.Stride + tap*a.Dilation - a.Before; place%a.InputDilation == 0 {
				taps := (w.Dims[at] - tap + tapStep - 1) / tapStep
				r := reach{tap, taps, place / a.InputDilation, (count-1)*stride + ir.Dilated(taps, dilation)}
				reaches[phase] = r
				lowest, highest = min(lowest, r.start), max(highest, r.start+r.length)
			}
		}
	}
	dims := ir.SplitAxis(ir.NewConv(x, w, axes).Dims, at, count, 1)
	x = ir.PadWithZeros(x, at, -lowest, highest-x.Dims[at])
	axes[axis] = ir.ConvAxis{Stride: stride, Dilation: dilation, InputDilation: 1}
	parts := make([]*ir.Node, phases)
	for phase, r := range reaches {
		if r.taps == 0 {
			parts[phase] = ir.NewConst(x.DType, dims, x.DType.Literal(0))
			continue
		}
		input := ir.SliceAt(x, at, r.start-lowest, r.length, 1)
		taps := ir.SliceAt(w, at, r.firstTap, r.taps, tapStep)
		parts[phase] = ir.NewReshape(ir.NewConv(input, taps, axes), dims)
	}
	return interleaved(ir.NewConcat(at+1, parts...), at, 0, positions)
}

// interleaved merges an axis with the phases that follow it, and takes some of the result.
func interleaved(y *ir.Node, axis, start, length int) *ir.Node {
	y = ir.NewReshape(y, lists.Replace(lists.Clone(y.Dims), axis, axis+2, y.Dims[axis]*y.Dims[axis+1]))
	if length == y.Dims[axis] {
		return y
	}
	return ir.SliceAt(y, axis, start, length, 1)
}
