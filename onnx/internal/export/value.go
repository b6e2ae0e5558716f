package export

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// A value stands for a node of the trace. It is a view of a tensor, whose axes it may reorder and repeat.
// Tenon's views cost nothing and ONNX's are copies, so none is written until an operator needs it.
type value struct {
	dt    dtype.DType // the tensor has its carrier
	sizes []size
	base  *tensor
	axes  []int // where each axis lies in base, or none if it repeats or has size 1. Base's others have size 1

	imag      *value // of a complex value, whose real part is the rest
	unchecked *value // of checked indices: the same ones, for a Gather that wraps and checks them itself
}

const none = -1

// A layout says which of a value's axes lies at each axis of a tensor, or none.
type layout = []int

// viewOf returns the value that t holds in a layout. A tensor of lower rank has the last axes.
func viewOf(t *tensor, l layout, sizes []size) *value {
	v := &value{dt: t.dt, sizes: sizes, base: t, axes: slices.Repeat([]int{none}, len(sizes))}
	for at, axis := range l[len(l)-t.rank():] {
		if axis != none && t.sizes[at] != one {
			v.axes[axis] = at
		}
	}
	return v
}

func whole(t *tensor) *value { return viewOf(t, ir.Span(0, t.rank()), t.sizes) }

func (v *value) rank() int { return len(v.sizes) }

func (v *value) moves(axis int) bool { return v.axes[axis] != none }

func (v *value) as(dt dtype.DType) *value {
	typed := *v
	typed.dt = dt
	return &typed
}

// moving returns the axes along which v may change, in the order in which they lie.
func (v *value) moving() []int {
	return slices.DeleteFunc(v.layoutWith(), func(axis int) bool { return axis == none })
}

// layoutWith returns the layout of v's own tensor if that has all of axes, or else the plain one.
func (v *value) layoutWith(axes ...int) layout {
	l := slices.Repeat([]int{none}, v.base.rank())
	for axis, at := range v.axes {
		if at != none {
			l[at] = axis
		} else if slices.Contains(axes, axis) {
			return ir.Span(0, v.rank())
		}
	}
	return l
}

// inOrder returns axes in the order in which they lie, if v moves along them all.
func (v *value) inOrder(axes []int) []int {
	if slices.ContainsFunc(axes, func(axis int) bool { return !v.moves(axis) }) {
		return axes
	}
	return slices.SortedFunc(slices.Values(axes), func(a, b int) int { return v.axes[a] - v.axes[b] })
}

// spread puts axis i of v at axis to[i] of a value with the given sizes, which repeats along the others.
func (v *value) spread(sizes []size, to ...int) *value {
	result := &value{dt: v.dt, sizes: sizes, base: v.base, axes: slices.Repeat([]int{none}, len(sizes))}
	for axis, target := range to {
		if target != none {
			result.axes[target] = v.axes[axis]
		}
	}
	if v.unchecked != nil {
		result.unchecked = v.unchecked.spread(sizes, to...)
	}
	return result
}

// permuted makes axis order[i] of v the result's axis i.
func (v *value) permuted(order ...int) *value {
	to := make([]int, len(order))
	for axis, from := range order {
		to[from] = axis
	}
	return v.spread(ir.Pick(v.sizes, order), to...)
}

func (v *value) swapLast() *value {
	return v.permuted(ir.Swapping(v.rank(), v.rank()-2, v.rank()-1)...)
}

// laid returns v in a layout that has all its moving axes. Where v repeats the size is 1, except along stretched.
func (b *builder) laid(v *value, l layout, stretched ...int) *tensor {
	sizes := slices.Repeat([]size{one}, len(l))
	var order []int
	for at, axis := range l {
		if axis != none && v.moves(axis) {
			sizes[at] = v.sizes[axis]
			order = append(order, v.axes[axis])
		}
	}
	t := v.base
	if !slices.IsSorted(order) {
		// The axes of size 1 go where they are wanted, which spares a reshape.
		units := ir.OtherAxes(t.rank(), order...)
		for at, s := range sizes {
			if s == one && len(units) > 0 {
				order = slices.Insert(order, at, units[0])
				units = units[1:]
			}
		}
		t = b.transpose(t, append(order, units...))
	}
	t = b.reshape(t, slices.Clone(sizes))
	for at, axis := range l {
		if slices.Contains(stretched, axis) {
			sizes[at] = v.sizes[axis]
		}
	}
	return b.expand(t, sizes)
}

// dense returns all of v's elements in row-major order.
func (b *builder) dense(v *value) *tensor {
	all := ir.Span(0, v.rank())
	return b.laid(v, all, all...)
}

// grouped returns all of v's elements, with an axis for each group of its axes.
func (b *builder) grouped(v *value, groups ...[]int) *tensor {
	return b.groupedAfter(v, nil, groups...)
}

// groupedAfter is grouped with some axes first, which stay apart and are not stretched.
func (b *builder) groupedAfter(v *value, first layout, groups ...[]int) *tensor {
	merged := slices.Concat(groups...)
	t := b.laid(v, slices.Concat(first, merged), merged...)
	sizes := slices.Clone(t.sizes[:len(first)])
	for _, group := range groups {
		sizes = append(sizes, symbolic.Product(ir.Pick(v.sizes, group)))
	}
	return b.reshape(t, sizes)
}

// ungrouped undoes groupedAfter.
func (b *builder) ungrouped(t *tensor, sizes []size, first layout, groups ...[]int) *value {
	l, split := slices.Clone(first), slices.Clone(t.sizes[:len(first)])
	for _, group := range groups {
		long := slices.DeleteFunc(slices.Clone(group), func(axis int) bool { return sizes[axis] == one })
		if len(long) == 0 {
			l, split = append(l, none), append(split, one)
		}
		l, split = append(l, long...), append(split, ir.Pick(sizes, long)...)
	}
	return viewOf(b.reshape(t, split), l, sizes)
}

// run is some axes of a reshape's argument, and those of its result that hold the same elements.
type run struct{ from, to []int }

func longAxes(sizes []size) []int {
	return slices.DeleteFunc(ir.Span(0, len(sizes)), func(axis int) bool { return sizes[axis] == one })
}

// runsOf cuts a reshape into as many runs as it can. Axes of size 1 are in none.
func runsOf(from, to []size) (runs []run) {
	before, after := longAxes(from), longAxes(to)
	for len(before) > 0 && len(after) > 0 {
		i, j := 1, 1
		for i < len(before) || j < len(after) {
			a, b := symbolic.Product(ir.Pick(from, before[:i])), symbolic.Product(ir.Pick(to, after[:j]))
			if a == b {
				break
			}
			if j == len(after) || i < len(before) && a.Value <= b.Value {
				i++
			} else {
				j++
			}
		}
		runs = append(runs, run{before[:i], after[:j]})
		before, after = before[i:], after[j:]
	}
	return runs
}

// reshaped keeps v's order of axes and its repeats, unless a run mixes them up.
func (b *builder) reshaped(v *value, sizes []size) *value {
	runs := slices.DeleteFunc(runsOf(v.sizes, sizes), func(r run) bool { return !slices.ContainsFunc(r.from, v.moves) })
	var used []int
	together, moving := true, v.moving()
	for _, r := range runs {
		used = append(used, r.from...)
		start := slices.Index(moving, r.from[0])
		end := start + len(r.from)
		together = together && start >= 0 && end <= len(moving) && slices.Equal(moving[start:end], r.from)
	}
	if all := ir.Span(0, v.rank()); !together {
		v = viewOf(b.laid(v, all, used...), all, v.sizes).as(v.dt)
	}
	var l layout
	var split []size
	for _, axis := range v.layoutWith() {
		if axis == none {
			l, split = append(l, none), append(split, one)
		} else if at := slices.IndexFunc(runs, func(r run) bool { return r.from[0] == axis }); at >= 0 {
			l, split = append(l, runs[at].to...), append(split, ir.Pick(sizes, runs[at].to)...)
		}
	}
	return viewOf(b.reshape(v.base, split), l, sizes).as(v.dt)
}

// commonLayout returns a layout for values of one rank: that of one which moves along all the axes that any does.
func commonLayout(values []*value, needed ...int) layout {
	for _, v := range values {
		needed = append(needed, v.moving()...)
	}
	for _, constantWillDo := range []bool{false, true} {
		for _, v := range values {
			lacks := slices.ContainsFunc(needed, func(axis int) bool { return !v.moves(axis) })
			if !lacks && (constantWillDo || !v.base.isConstant()) {
				return v.layoutWith()
			}
		}
	}
	return ir.Span(0, values[0].rank())
}

// each applies f, which broadcasts as NumPy does, to values of one shape.
func (b *builder) each(values []*value, f func(args []*tensor) *tensor) *value {
	l := commonLayout(values)
	args := make([]*tensor, len(values))
	for i, v := range values {
		own := l
		for len(own) > 0 && (len(own) > v.base.rank() || v.base.isConstant()) && (own[0] == none || !v.moves(own[0])) {
			own = own[1:]
		}
		args[i] = b.laid(v, own)
	}
	return viewOf(f(args), l, values[0].sizes)
}

// along applies f, which may change the size of one axis, to v as it lies.
func (b *builder) along(v *value, axis int, f func(x *tensor, at int) *tensor) *value {
	l := v.layoutWith(axis)
	at := slices.Index(l, axis)
	y := f(b.laid(v, l, axis), at)
	return viewOf(y, l, resized(v.sizes, axis, y.sizes[at]))
}

func (b *builder) filled(dt dtype.DType, sizes []size, number float64) *value {
	return whole(b.number(dt, number)).spread(sizes)
}

// iota returns each element's position along an axis.
func (b *builder) iota(sizes []size, axis int) *value {
	if sizes[axis] == one {
		return b.filled(dtype.I64, sizes, 0)
	}
	return whole(b.positions(sizes[axis])).spread(sizes, axis)
}

// sized returns a size everywhere, as an I64.
func (b *builder) sized(sizes []size, s size) *value { return whole(b.count(s)).spread(sizes) }
