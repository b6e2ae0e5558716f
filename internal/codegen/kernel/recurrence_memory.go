package kernel

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// pick loads into each of so many lanes the element of n with a row-major number.
func (w *recurrenceWriter) pick(n *ir.Node, lanes int, number func(lane int) int) vm.Value {
	return w.loadLanes(n.DType, lanes, func(lane int) vm.Address { return w.address(n, number(lane)) })
}

func (w *recurrenceWriter) loadLanes(t dtype.DType, lanes int, at func(lane int) vm.Address) vm.Value {
	places := make([]vm.Address, lanes)
	for lane := range places {
		places[lane] = at(lane)
	}
	switch {
	case areApart(places, 0):
		return w.b.Broadcast(t, places[0])
	case areApart(places, t.Size()):
		return w.b.Load(t, places[0], lanes)
	}
	return w.b.LoadRuns(t, 1, func(int) vm.Run {
		return vm.Run{Count: lanes, Lane: func(lane int) vm.Address { return places[lane] }}
	})
}

// areApart reports whether each place is known to lie so many bytes after the one before.
func areApart(places []vm.Address, bytes int) bool {
	for i, at := range places {
		if at != places[0].Plus(i*bytes) {
			return false
		}
	}
	return true
}

// storePart writes one vector of n into memory that starts with n's first element.
func (w *recurrenceWriter) storePart(n *ir.Node, start vm.Address, part int, v vm.Value) {
	w.b.Store(n.DType, start.Plus(part*w.b.Lanes*n.DType.Size()), w.lanesOf(n, part), v)
}

// address returns where the element of n with a row-major number lies. What is in registers is stored first.
func (w *recurrenceWriter) address(n *ir.Node, number int) vm.Address {
	return w.displaced(n, number, nil)
}

// jump adds an index that only the run knows to the coordinate along an axis.
type jump struct {
	axis  int
	index vm.Scalar
}

// displaced is address for an element that is moved by jumps.
func (w *recurrenceWriter) displaced(n *ir.Node, number int, jumps []jump) vm.Address {
	if n.Op == ir.Const {
		return w.start(n)
	}
	if !w.held[n.ID] {
		if at, ok := w.throughView(n, number, jumps); ok {
			return at
		}
	}
	return w.jumped(w.start(n), n, number, jumps)
}

// jumped is displaced for a node that lies in row-major order from start.
func (w *recurrenceWriter) jumped(start vm.Address, n *ir.Node, number int, jumps []jump) vm.Address {
	at, strides := start.Plus(number*n.DType.Size()), ir.Strides(n.Dims)
	for _, j := range jumps {
		moved := vm.Address{Base: at.Base, Index: j.index, Scale: strides[j.axis] * n.DType.Size()}
		if w.bases[moved] == 0 {
			w.bases[moved] = w.b.Locate(moved)
		}
		at.Base = w.bases[moved]
	}
	return at
}

// start returns the address of n in row-major order.
func (w *recurrenceWriter) start(n *ir.Node) vm.Address {
	switch {
	case w.held[n.ID]:
	case n.Op == ir.Param:
		return vm.At(w.pointers[n.ParamIndex()], 0)
	case n.Op == ir.Reshape:
		return w.start(n.Arg(0))
	case n.Op == ir.Scatter:
		return w.carryOf(n)
	}
	if _, ok := w.slots[n]; !ok {
		slot := w.scratch
		w.scratch = slot.Plus(w.slotBytes(w.b.Machine, n))
		parts := w.partsOf(n)
		if n.Op == ir.Const {
			parts = 1
		}
		for part := range parts {
			// Whole vectors, since a load has to wait for a masked store.
			w.b.Store(n.DType, slot.Plus(part*w.b.Lanes*n.DType.Size()), w.b.Lanes, w.part(n, part))
		}
		w.slots[n] = slot
	}
	return w.slots[n]
}

// carryOf returns the address of the carry that a Scatter updates.
func (w *recurrenceWriter) carryOf(n *ir.Node) vm.Address {
	for n.Op != ir.Param {
		n = n.Arg(0)
	}
	return vm.At(w.pointers[n.ParamIndex()], 0)
}

// throughView finds an element of a view in the view's source, if it can.
func (w *recurrenceWriter) throughView(n *ir.Node, number int, jumps []jump) (at vm.Address, ok bool) {
	switch {
	case n.Op == ir.Broadcast:
		x, strides := n.Arg(0), make([]int, n.Rank())
		var own []jump
		for axis, stride := range ir.Strides(x.Dims) {
			to := n.BroadcastTo()[axis]
			if x.Dims[axis] == 1 {
				continue
			}
			strides[to] = stride
			for _, j := range jumps {
				if j.axis == to {
					own = append(own, jump{axis, j.index})
				}
			}
		}
		return w.displaced(x, plan.OffsetOf(number, n.Dims, strides), own), true
	case n.Op == ir.Slice && (jumps == nil || n.Slicing().Step == 1):
		s, strides := n.Slicing(), ir.Strides(n.Arg(0).Dims)
		first, jumps := w.move(n.Arg(0), s.Axis, n.Arg(1), 0, jumps)
		strides[s.Axis] *= s.Step
		return w.displaced(n.Arg(0), first+plan.OffsetOf(number, n.Dims, strides), jumps), true
	case jumps != nil:
		return at, false
	case n.Op == ir.Reshape:
		return w.address(n.Arg(0), number), true
	case n.Op == ir.Gather:
		return w.indexed(n, n.Dims, n.Args()[1:], number), true
	case n.Op == ir.Concat:
		inner := ir.Product(n.Dims[n.Axis()+1:])
		row, column := number/(n.Dims[n.Axis()]*inner), number%(n.Dims[n.Axis()]*inner)
		for _, part := range n.Args() {
			width := part.Dims[n.Axis()] * inner
			if column < width {
				return w.address(part, row*width+column), true
			}
			column -= width
		}
	}
	return at, false
}

// indexed returns the place in its first argument that a Gather or a Scatter has for one of its indices.
func (w *recurrenceWriter) indexed(n *ir.Node, dims []int, indices []*ir.Node, number int) vm.Address {
	x := n.Arg(0)
	walks, axes := n.GatherAxes()
	own, strides := ir.Strides(x.Dims), make([]int, len(walks))
	for axis, walked := range walks {
		if walked >= 0 {
			strides[axis] = own[walked]
		}
	}
	element := plan.OffsetOf(number, dims, strides)
	var jumps []jump
	for i, index := range indices {
		var offset int
		offset, jumps = w.move(x, axes[i], index, number, jumps)
		element += offset
	}
	if n.Op == ir.Scatter {
		return w.jumped(w.carryOf(n), n, element, jumps)
	}
	return w.displaced(x, element, jumps)
}

// move goes along an axis of x by one element of index: by an offset if that is known, and else by one more jump.
func (w *recurrenceWriter) move(x *ir.Node, axis int, index *ir.Node, number int, jumps []jump) (int, []jump) {
	if index.Op == ir.Const {
		return int(index.Value.Int()) * ir.Strides(x.Dims)[axis], jumps
	}
	at := w.address(index, number)
	if w.indices[at] == 0 {
		w.indices[at] = w.b.LoadInteger(at)
	}
	return 0, append(slices.Clip(jumps), jump{axis, w.indices[at]})
}
