package bounded

import (
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// callback passes the real sizes as further arguments, so that the routine never sees padding.
func (l *lowering) callback(n *ir.Node) *ir.Node {
	def, attrs := n.Def, n.Callback()
	args := l.standIns(n.Args())
	boundsOf := func(sizes []symbolic.Size) []int {
		bounds, given := symbolic.Values(sizes), make([]int, len(sizes))
		for axis, size := range sizes {
			size = l.resolved(size)
			if size.Formula != nil && size.Value >= symbolic.Least {
				bounds[axis], given[axis] = size.At(l.bounds), len(args)
				args = append(args, l.number(size))
			}
		}
		attrs.RealSizes = append(attrs.RealSizes, given)
		return bounds
	}
	for _, arg := range n.Args() {
		boundsOf(l.sizes(arg))
	}
	def.Results = make([]ir.Type, len(n.Results))
	for i, result := range n.Results {
		def.Results[i] = ir.Type{DType: result.DType, Dims: boundsOf(ir.CallbackSizes(n, i))}
	}
	def.Attrs, def.Varying = attrs, nil
	return ir.New(def, args...)
}
