package bounded

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Generated code trusts its indices, so those in the padding must be in range too.

// checkIndex checks against the real size. Its failure names the wrong index, so the caller then runs an exact plan.
func (l *lowering) checkIndex(n *ir.Node) *ir.Node {
	numbers := n.Varying.Numbers
	if numbers == nil {
		return l.resized(n, l.cleared(n.Arg(0)))
	}
	size, starts := l.resolved(numbers[0]), l.resolved(numbers[1])
	x := l.cleared(n.Arg(0))
	if size.Formula == nil && starts.Formula == nil {
		return l.resized(n, x)
	}
	if x.DType == dtype.U64 {
		x = ir.Apply(ir.Min, x, ir.NewConst(x.DType, x.Dims, dtype.Literal{Bits: dtype.I64.Highest()}))
	}
	x = ir.NewCast(x, dtype.I64)
	isNegative := func(x *ir.Node) *ir.Node { return ir.Apply(ir.Less, x, ir.IndexLike(x, 0)) }
	x = ir.NewSelect(isNegative(x), ir.Apply(ir.Add, x, l.numberLike(x, size)), x)
	x = ir.NewSelect(ir.Apply(ir.Less, x, l.numberLike(x, starts)), x, ir.IndexLike(x, -1))
	// With a size of 0 nothing wraps again. The check's own limit only tells the compiler how far indices reach.
	most := max(starts.At(l.bounds), size.At(l.bounds))
	return ir.NewCheckIndex(x, 0, 1-most)
}

// validIndices returns indices whose padding is 0.
func (l *lowering) validIndices(indices *ir.Node) *ir.Node {
	return l.beneathBroadcasts(indices, func(source *ir.Node) *ir.Node {
		if source.Op == ir.CheckIndex || source.Op == ir.Const || source.Op == ir.Scalar {
			return l.lowered[source]
		}
		return l.cleared(source)
	})
}

// selection is where a Gather reads, or a Scatter writes.
type selection struct {
	walks, indexed []int
	indices        []*ir.Node
}

func (l *lowering) selectionOf(n *ir.Node, indices []*ir.Node) (s selection) {
	walks, indexed := n.GatherAxes()
	s.walks, s.indexed = lists.Clone(walks), lists.Clone(indexed)
	for _, index := range indices {
		s.indices = append(s.indices, l.validIndices(index))
	}
	return s
}

// realPositions returns the positions along an axis of n, with the last real one in place of the padding's.
func (l *lowering) realPositions(n *ir.Node, axis int) *ir.Node {
	positions := ir.NewIota(dtype.I64, l.dims(n)[axis:axis+1], 0)
	return ir.Apply(ir.Min, positions, l.numberLike(positions, l.size(n, axis).Plus(-1)))
}

// stayInside has the selection's walk along an axis stop at the last real position.
func (s *selection) stayInside(axis int, positions *ir.Node) {
	steps := ir.NewBroadcast(positions, s.indices[0].Dims, []int{axis})
	if at := slices.Index(s.indexed, s.walks[axis]); at >= 0 {
		s.indices[at] = compactSum(s.indices[at], steps)
	} else {
		s.indexed, s.indices = append(s.indexed, s.walks[axis]), append(s.indices, steps)
	}
	s.walks[axis] = -1
}

// compactSum adds two nodes only along the axes where either may change, and repeats the sum along the others.
func compactSum(a, b *ir.Node) *ir.Node {
	var moving []int
	for axis := range a.Dims {
		if a.VariesAlong(axis) || b.VariesAlong(axis) {
			moving = append(moving, axis)
		}
	}
	compact := func(x *ir.Node) *ir.Node {
		for _, axis := range ir.OtherAxes(x.Rank(), moving...) {
			x = ir.SliceAt(x, axis, 0, 1, 1)
		}
		return ir.NewReshape(x, ir.Pick(a.Dims, moving))
	}
	return ir.NewBroadcast(ir.Apply(ir.Add, compact(a), compact(b)), a.Dims, moving)
}

func (l *lowering) gather(n *ir.Node) *ir.Node {
	if n.Count() == 0 {
		return nil
	}
	source, s := n.Arg(0), l.selectionOf(n, n.Args()[1:])
	x := l.lowered[source]
	if len(l.varyingAmong(source, s.indexed)) > 0 {
		x = l.realPart(source)
	}
	for _, axis := range l.varyingAxes(n) {
		if slices.Contains(s.indexed, s.walks[axis]) {
			s.stayInside(axis, l.realPositions(n, axis))
		}
	}
	return ir.NewGather(x, s.walks, s.indexed, s.indices...)
}

// scatter keeps the padding of the updates from changing a real element. Where it does not land in the target's
// own padding, it is the identity of the combining function, or else overwrites again what the last real update did.
func (l *lowering) scatter(n *ir.Node) *ir.Node {
	source, combine := n.Arg(1), n.Bodies[0]
	if source.Count() == 0 {
		return nil
	}
	s, updates := l.selectionOf(n, n.Args()[2:]), l.realPart(source)
	op, _ := combine.Known()
	for _, axis := range l.varyingAxes(source) {
		walked := s.walks[axis]
		isWindow := slices.Contains(s.indexed, walked)
		if walked >= 0 && !isWindow && l.length(n, walked) == l.length(source, axis) {
			continue
		}
		positions := l.realPositions(source, axis)
		if !combine.Overwrites() {
			updates = l.masked(updates, axis, l.length(source, axis), neutral(op, updates))
		} else {
			updates = repeatingLast(updates, axis, positions)
			for i, index := range s.indices {
				s.indices[i] = repeatingLast(index, axis, positions)
			}
		}
		if isWindow || walked >= 0 && combine.Overwrites() {
			s.stayInside(axis, positions)
		}
	}
	return ir.NewScatter(combine, l.lowered[n.Arg(0)], updates, s.walks, s.indexed, s.indices...)
}

// neutral returns updates like the given ones that change nothing, not even the sign of a zero.
func neutral(op ir.Op, like *ir.Node) *ir.Node {
	if op == ir.Add {
		return ir.Like(like, math.Copysign(0, -1))
	}
	return ir.NewConst(like.DType, like.Dims, ir.Identity(op, like.DType))
}

// repeatingLast returns x at positions along an axis.
func repeatingLast(x *ir.Node, axis int, positions *ir.Node) *ir.Node {
	switch {
	case !x.VariesAlong(axis):
		return x
	case x.Op == ir.Broadcast:
		return ir.New(x.Def, repeatingLast(x.Arg(0), slices.Index(x.BroadcastTo(), axis), positions))
	}
	return ir.AtPositions(x, axis, ir.NewBroadcast(positions, x.Dims, []int{axis}))
}
