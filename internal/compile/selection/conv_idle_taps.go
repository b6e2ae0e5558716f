package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// withoutIdleTaps drops the taps that meet only padding, as the outer ones of a widely dilated kernel do on a small
// image. It returns nil if there are none. Their weights still count if they are not finite.
func (s *selector) withoutIdleTaps(n *ir.Node) *ir.Node {
	x, w, axes, last := n.Arg(0), n.Arg(1), n.ConvAxes(), n.Rank()-1
	for i, a := range axes {
		meetsImage := func(tap int) bool {
			start := tap*a.Dilation - a.Before
			return start < x.Dims[i+1] && start+(n.Dims[i+1]-1)*a.Stride >= 0
		}
		first, end := 0, w.Dims[i+1]
		for first < end && !meetsImage(first) {
			first++
		}
		for first < end && !meetsImage(end-1) {
			end--
		}
		if first == end || end-first == w.Dims[i+1] || n.DType.Is(dtype.Integer) {
			continue
		}
		axes[i].Before -= first * a.Dilation
		axes[i].After -= (w.Dims[i+1] - end) * a.Dilation
		if end-first == 1 {
			axes[i].Dilation = 1
		}
		y := ir.NewConv(x, ir.SliceAt(w, i+1, first, end-first, 1), axes)
		for _, idle := range [][2]int{{0, first}, {end, w.Dims[i+1] - end}} {
			if idle[1] > 0 {
				zeros := ir.ApplyConst(ir.Mul, ir.SliceAt(w, i+1, idle[0], idle[1], 1), 0)
				sums := s.derivedOrSame(ir.NewReduce(ir.Add, zeros, ir.Span(1, last)...))
				y = ir.Apply(ir.Add, y, ir.NewBroadcast(sums, n.Dims, []int{last - 1, last}))
			}
		}
		return y
	}
	return nil
}
