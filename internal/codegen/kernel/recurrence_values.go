package kernel

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func (w *recurrenceWriter) partsOf(n *ir.Node) int { return (n.Count() + w.b.Lanes - 1) / w.b.Lanes }

func (w *recurrenceWriter) lanesOf(n *ir.Node, part int) int {
	return min(n.Count()-part*w.b.Lanes, w.b.Lanes)
}

// part returns one vector of a node, and writes the code for it if there is none yet.
func (w *recurrenceWriter) part(n *ir.Node, part int) vm.Value {
	v, ok := w.parts[nodePart{n.ID, part}]
	if !ok {
		v = w.compute(n, part)
		w.parts[nodePart{n.ID, part}] = v
	}
	return v
}

func (w *recurrenceWriter) compute(n *ir.Node, part int) vm.Value {
	first := part * w.b.Lanes
	switch {
	case n.Op == ir.Const:
		return vecmath.Constant(w.b, n.DType, n.Value)
	case n.Op == ir.Iota:
		return w.b.Sequence(n.DType, first, min(n.Count()-1, 1))
	case n.Op == ir.Reshape:
		return w.part(n.Arg(0), part)
	case n.Op == ir.Broadcast && n.Arg(0).Count() == 1:
		return w.part(n.Arg(0), 0)
	case n.Op == ir.CheckIndex:
		return w.checkIndex(n, part)
	case n.Op == ir.Reduce:
		return w.reduce(n, part)
	case n.Op == ir.Dot:
		return w.dot(n, part)
	case n.Op.Class() == ir.Elementwise:
		return w.elementwise(n, part)
	}
	return w.pick(n, w.lanesOf(n, part), func(lane int) int { return first + lane })
}

func (w *recurrenceWriter) elementwise(n *ir.Node, part int) vm.Value {
	if (n.Op == ir.Add || n.Op == ir.Sub) && (n.DType == dtype.F32 || n.DType == dtype.F64) {
		for side, product := range n.Args() {
			if product.Op != ir.Mul || w.users[product.ID] > 1 || w.held[product.ID] {
				continue
			}
			op := [2]vm.Op{vm.MulSub, vm.NegMulAdd}[side]
			if n.Op == ir.Add {
				op = vm.MulAdd
			}
			return w.part(product.Arg(0), part).Apply(op, w.part(product.Arg(1), part), w.part(n.Arg(1-side), part))
		}
	}
	var args []vm.Value
	for _, arg := range n.Args() {
		args = append(args, w.part(arg, part))
	}
	if n.MayFail() && slices.Contains(w.Checks(), n) {
		if zero := args[1].Const(0); n.Op == ir.Pow {
			w.refuse(n, part, args[1].Less(zero))
		} else {
			w.refuse(n, part, args[1].Equal(zero))
		}
	}
	return vecmath.Apply(n.Op, n.Arg(len(args)-1).DType, n.DType, args...)
}

// checkIndex gives 0 for a bad index, so that the checks after it read nothing out of bounds.
func (w *recurrenceWriter) checkIndex(n *ir.Node, part int) vm.Value {
	index := vecmath.Cast(w.part(n.Arg(0), part), n.Arg(0).DType, dtype.I64)
	valid, zero := n.IndexRange(), index.Const(0)
	index = index.Less(zero).Select(index.Add(index.Bits(uint64(valid.Size))), index)
	failing := index.Less(zero).Or(index.Bits(uint64(valid.Starts - 1)).Less(index))
	w.refuse(n, part, failing)
	return failing.Select(zero, index)
}

func (w *recurrenceWriter) reduce(n *ir.Node, part int) vm.Value {
	x := n.Arg(0)
	op, axes := n.Reduction()
	combine := func(a, b vm.Value) vm.Value { return vecmath.Apply(op, n.DType, n.DType, a, b) }
	identity := vecmath.Constant(w.b, n.DType, ir.Identity(op, n.DType))
	total := identity
	if n.Count() == 1 {
		for part := range w.partsOf(x) {
			v := w.part(x, part)
			if lanes := w.lanesOf(x, part); lanes < w.b.Lanes {
				v = v.FirstLanes(lanes).Select(v, identity)
			}
			total = combine(total, v)
		}
		return total.Fold(combine)
	}
	strides := ir.Strides(x.Dims)
	kept := ir.Pick(strides, ir.OtherAxes(x.Rank(), axes...))
	for term := range x.Count() / n.Count() {
		start := plan.OffsetOf(term, ir.Pick(x.Dims, axes), ir.Pick(strides, axes))
		total = combine(total, w.pick(x, w.lanesOf(n, part), func(lane int) int {
			return start + plan.OffsetOf(part*w.b.Lanes+lane, n.Dims, kept)
		}))
	}
	return total
}

func (w *recurrenceWriter) dot(n *ir.Node, part int) vm.Value {
	ofA, ofB := n.DotAxes()
	factor := func(x *ir.Node, axes []int, term int) vm.Value {
		strides := make([]int, n.Rank())
		for axis, stride := range ir.Strides(x.Dims)[:len(axes)] {
			strides[axes[axis]] = stride
		}
		return w.pick(x, w.lanesOf(n, part), func(lane int) int {
			return term + plan.OffsetOf(part*w.b.Lanes+lane, n.Dims, strides)
		})
	}
	total := w.b.Const(n.DType, 0)
	for term := range n.Arg(0).Dims[len(ofA)] {
		total = factor(n.Arg(0), ofA, term).MulAdd(factor(n.Arg(1), ofB, term), total)
	}
	return total
}
