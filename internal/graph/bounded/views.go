package bounded

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/ints"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// span is some neighbouring axes.
type span struct{ start, end int }

func (s span) of(sizes []symbolic.Size) []symbolic.Size { return sizes[s.start:s.end] }

// run is axes of a reshape's argument, and those of its result that hold the same elements.
type run struct{ from, to span }

// runsOf cuts a reshape into as many runs as it can. An axis of size 1 between two runs is in neither.
func runsOf(from, to []symbolic.Size) (runs []run) {
	for i, j := 0, 0; ; {
		for i < len(from) && from[i].Value == 1 {
			i++
		}
		for j < len(to) && to[j].Value == 1 {
			j++
		}
		if i == len(from) || j == len(to) {
			return runs
		}
		r := run{span{i, i + 1}, span{j, j + 1}}
		for a, b := from[i], to[j]; a != b; {
			if r.from.end < len(from) && (a.Value <= b.Value || r.to.end == len(to)) {
				a = a.Mul(from[r.from.end])
				r.from.end++
			} else if r.to.end < len(to) {
				b = b.Mul(to[r.to.end])
				r.to.end++
			} else {
				break // the counts are equal by a guard
			}
		}
		runs = append(runs, r)
		i, j = r.from.end, r.to.end
	}
}

func hasFormula(size symbolic.Size) bool { return size.Formula != nil }

// reshape is free if the padding of each run is all at its end. Otherwise the real elements must move.
func (l *lowering) reshape(n *ir.Node) *ir.Node {
	source := n.Arg(0)
	if n.Count() == 0 {
		return nil
	}
	from, to := l.sizes(source), l.sizes(n)
	var x *ir.Node
	for _, r := range slices.Backward(runsOf(from, to)) {
		if !slices.ContainsFunc(r.from.of(from)[1:], hasFormula) && !slices.ContainsFunc(r.to.of(to)[1:], hasFormula) {
			continue
		}
		if x == nil {
			x = l.realPart(source)
		}
		x = l.regrouped(x, r.from, r.from.of(from), r.to.of(to))
	}
	if x == nil {
		return nil
	}
	return ir.NewReshape(x, l.dims(n))
}

// regrouped replaces some axes of x, which have the sizes from, by two that hold the elements of to.
// The second is what both end with, and moves as a whole.
func (l *lowering) regrouped(x *ir.Node, axes span, from, to []symbolic.Size) *ir.Node {
	from, fromTail := withoutTail(from)
	to, toTail := withoutTail(to)
	row := ints.GCD(fromTail, toTail)
	from, to = append(from, symbolic.Of(fromTail/row)), append(to, symbolic.Of(toTail/row))
	rows := symbolic.Product(to).At(l.bounds)

	// A place in the result has a number among the real rows, which has a place in x.
	number := l.renumbered(ir.NewIota(dtype.I64, []int{rows}, 0), l.atBounds(to), to)
	place := clamped(l.renumbered(number, from, l.atBounds(from)), rows)

	outer, inner := x.Dims[:axes.start], x.Dims[axes.end:]
	x = ir.NewReshape(x, lists.Concat(outer, []int{rows, row}, inner))
	return ir.AtPositions(x, axes.start, ir.NewBroadcast(place, x.Dims, []int{axes.start}))
}

// withoutTail returns sizes up to the last that varies, and the product of the rest.
func withoutTail(sizes []symbolic.Size) (head []symbolic.Size, tail int) {
	end := len(sizes)
	for end > 0 && !hasFormula(sizes[end-1]) {
		end--
	}
	return lists.Clone(sizes[:end]), symbolic.Product(sizes[end:]).Value
}

func (l *lowering) atBounds(sizes []symbolic.Size) []symbolic.Size {
	bounds := make([]symbolic.Size, len(sizes))
	for i, size := range sizes {
		bounds[i] = symbolic.Of(size.At(l.bounds))
	}
	return bounds
}

// renumbered turns row-major numbers among some sizes into those of the same coordinates among others.
func (l *lowering) renumbered(numbers *ir.Node, from, to []symbolic.Size) *ir.Node {
	result := numbers
	for axis := len(from) - 1; axis > 0; axis-- {
		if from[axis] != to[axis] {
			// Each time that this axis starts again, the numbers move apart by the difference.
			restarts := ir.Apply(ir.Div, numbers, l.numberLike(numbers, symbolic.Product(from[axis:])))
			gap := to[axis].Sub(from[axis]).Mul(symbolic.Product(to[axis+1:]))
			result = ir.Apply(ir.Add, result, ir.Apply(ir.Mul, restarts, l.numberLike(numbers, gap)))
		}
	}
	return result
}

// clamped keeps indices within an axis of so many elements.
func clamped(indices *ir.Node, size int) *ir.Node {
	return ir.Apply(ir.Max, ir.Apply(ir.Min, indices, ir.IndexLike(indices, size-1)), ir.IndexLike(indices, 0))
}

// slice gathers if its padding, from a start that varies, might reach past its argument's.
func (l *lowering) slice(n *ir.Node) *ir.Node {
	source, start := n.Arg(0), l.lowered[n.Arg(1)]
	axis, step := n.Slicing().Axis, n.Slicing().Step
	if start.Op == ir.Const || start.Op == ir.Scalar {
		return nil
	}
	x := l.lowered[source]
	if l.varies(source, axis) {
		x = l.realPart(source)
	}
	if !l.varies(n, axis) {
		return l.resized(n, x, start)
	}
	dims := l.dims(n)
	steps := ir.NewIota(dtype.I64, dims[axis:axis+1], 0)
	steps = ir.Apply(ir.Mul, steps, ir.IndexLike(steps, step))
	positions := clamped(ir.Apply(ir.Add, steps, ir.NewBroadcast(start, steps.Dims, nil)), x.Dims[axis])
	return ir.AtPositions(x, axis, ir.NewBroadcast(positions, dims, []int{axis}))
}

// concat writes each part that follows padding where the real elements end.
func (l *lowering) concat(n *ir.Node) *ir.Node {
	axis, parts := n.Axis(), n.Args()
	first := slices.IndexFunc(parts, func(part *ir.Node) bool { return l.varies(part, axis) })
	if first < 0 || first == len(parts)-1 {
		return nil
	}
	joined, size := l.lowered[parts[0]], symbolic.Of(0)
	if first > 0 {
		joined = ir.NewConcat(axis, l.standIns(parts[:first+1])...)
	}
	for i, part := range parts {
		if i > first && part.Dims[axis] > 0 {
			joined = l.appended(joined, axis, size, part)
		}
		size = size.Add(l.size(part, axis))
	}
	return joined
}

// appended returns the stand-in x, which has so many real elements along an axis, and then part.
func (l *lowering) appended(x *ir.Node, axis int, size symbolic.Size, part *ir.Node) *ir.Node {
	added := l.lowered[part]
	if size.Formula == nil {
		return ir.NewConcat(axis, x, added)
	}
	if value := uniform(added); value != nil {
		x = l.masked(x, axis, l.lengthOf(size), stretched(value, x.Dims))
		return ir.NewConcat(axis, x, added)
	}
	l.lengthOf(size) // which a call must keep within its bound
	room := ir.NewConcat(axis, x, ir.Like(added, 0))
	start := ir.NewBroadcast(l.number(size), added.Dims, nil)
	return ir.NewScatter(ir.Overwriting(x.DType), room, l.realPart(part), ir.Span(0, x.Rank()), []int{axis}, start)
}

// uniform returns the value of rank 0 that a stand-in has everywhere, or nil.
func uniform(x *ir.Node) *ir.Node {
	switch args := x.Args(); {
	case x.Op == ir.Const || x.Op == ir.Scalar:
		return ir.NewConst(x.DType, nil, x.Value)
	case x.Rank() == 0:
		return x
	case x.Op == ir.Broadcast && len(args) > 0:
		return uniform(args[0])
	}
	return nil
}

func stretched(value *ir.Node, dims []int) *ir.Node {
	if value.Op == ir.Const {
		return ir.NewConst(value.DType, dims, value.Value)
	}
	return ir.NewBroadcast(value, dims, nil)
}
