package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// byName reports whether shapes align by name rather than by position. Mixing
// the two is an error: a guess by position is how a mask lands on the wrong axis.
func byName(shapes ...*Shape) bool {
	var named, other *Shape
	for _, s := range shapes {
		switch {
		case s.rank == 0:
		case s.FullyNamed():
			named = s
		default:
			other = s
		}
	}
	if named != nil && other != nil {
		fault.Raise(ErrShape, "%v is fully named but %v is not; use Named", *named, *other)
	}
	return named != nil
}

// placement returns the axis of target that each axis of s lines up with.
func placement(s, target *Shape, named bool) []int {
	to := make([]int, s.rank)
	for i, d := range s.dims() {
		if named {
			to[i] = indexOfName(target.dims(), d.name)
			if to[i] < 0 {
				fault.Raise(ErrShape, "axis %v of %v is not in %v; use Expand to add it", d.name, *s, *target)
			}
			continue
		}
		to[i] = target.Rank() - s.Rank() + i
		if to[i] < 0 {
			fault.Raise(ErrShape, "%v has more axes than %v", *s, *target)
		}
		requireNamesAgree(target, to[i], s, i)
	}
	return to
}

// requireNamesAgree fails if the given axes of two shapes have different names.
func requireNamesAgree(a *Shape, ofA int, b *Shape, ofB int) {
	if x, y := a.axes[ofA], b.axes[ofB]; x.named() && y.named() && x.name != y.name {
		fault.Raise(ErrShape, "axis %v of %v meets axis %v of %v", x.name, *a, y.name, *b)
	}
}

// sizeMismatch fails for the given axes of two shapes.
func sizeMismatch(a *Shape, ofA int, b *Shape, ofB int) {
	if other := b.label(ofB); other != a.label(ofA) {
		fault.Raise(ErrShape, "axis %v has size %d in %v but axis %v has size %d in %v",
			a.label(ofA), a.axes[ofA].size, *a, other, b.axes[ofB].size, *b)
	}
	fault.Raise(ErrShape, "axis %v has size %d in %v but %d in %v",
		a.label(ofA), a.axes[ofA].size, *a, b.axes[ofB].size, *b)
}

// meet merges d into the axis that it lines up with, and reports whether their sizes allow it.
func (into *Dim) meet(d Dim) bool {
	// That a size is not 1 needs no guard: it then meets only its equal or a 1, as it would if it were 1.
	isOne := func(d Dim) bool { return d.size == 1 && d.symbolic().Equal(symbolic.Of(1)) }
	switch {
	case isOne(*into):
		*into = into.withSize(d.symbolic())
	case !isOne(d) && !d.symbolic().Equal(into.symbolic()):
		return false
	}
	if d.named() {
		into.name = d.name
	}
	into.shardedOver = max(into.shardedOver, d.shardedOver)
	return true
}

// absorb is meet for axes that the caller has paired, whose names may differ: into keeps its own.
func (into *Dim) absorb(d Dim) bool {
	if into.named() {
		d.name = Unnamed
	}
	return into.meet(d)
}

// commonShape returns the shape that shapes broadcast to, and where each one's axes go in it.
func commonShape(named bool, shapes ...*Shape) (Shape, [][]int) {
	result := *slices.MaxFunc(shapes, func(a, b *Shape) int { return a.Rank() - b.Rank() })
	places := make([][]int, len(shapes))
	for i, s := range shapes {
		before := result
		places[i] = placement(s, &before, named)
		for axis, target := range places[i] {
			if !result.axes[target].meet(s.axes[axis]) {
				sizeMismatch(&before, target, s, axis)
			}
		}
	}
	return result.validated(), places
}

// broadcast stretches tensors to one shape.
func broadcast(ts ...Tensor) (Shape, []*ir.Node) {
	shapes, nodes := make([]*Shape, len(ts)), make([]*ir.Node, len(ts))
	for i, t := range ts {
		shapes[i], nodes[i] = t.shape, t.node
	}
	if !slices.ContainsFunc(shapes, func(s *Shape) bool { return s.axes != shapes[0].axes }) {
		return *shapes[0], nodes
	}
	result, places := commonShape(byName(shapes...), shapes...)
	sizes := result.sizes()
	for i := range nodes {
		nodes[i] = ir.NewBroadcast(nodes[i], sizes, places[i])
	}
	return result, nodes
}

// fit checks that the axes of s, sent to the given axes of target, can stretch to them.
func fit(s, target *Shape, to []int) []int {
	for axis, position := range to {
		if size := s.axes[axis].size; size != 1 && size != target.axes[position].size {
			sizeMismatch(s, axis, target, position)
		}
	}
	return to
}

// stretched broadcasts t to target's axes, which stay as they are.
func (t Tensor) stretched(target *Shape) *ir.Node {
	to := placement(t.shape, target, byName(t.shape, target))
	return ir.NewBroadcast(t.node, target.sizes(), fit(t.shape, target, to))
}

// BroadcastTo repeats t to fill the axes of s, by name or by position. It keeps t's type.
func (t Tensor) BroadcastTo(s Shape) Tensor {
	return recordSymbolic("BroadcastTo", func() Tensor {
		s.usable()
		node := t.stretched(&s)
		result, _ := commonShape(byName(&s, t.shape), &s, t.shape)
		return newTensor(node, result)
	}, t)
}

// CanBroadcastTo reports whether a tensor of shape s can be given to BroadcastTo(target).
func (s Shape) CanBroadcastTo(target Shape) bool {
	return Full(s, 0).BroadcastTo(target).Err() == nil
}

// Expand appends axes along which t repeats.
func (t Tensor) Expand(dims ...Dim) Tensor {
	return recordSymbolic("Expand", func() Tensor {
		s := t.shape.spliced(t.Rank(), 0, dims...)
		return newTensor(ir.NewBroadcast(t.node, s.sizes(), ir.Span(0, t.Rank())), s)
	}, t)
}
