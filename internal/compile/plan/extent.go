package plan

import (
	"math"

	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Extent numbers a size that each run works out from the real lengths of its padded axes. 0 stands for none.
type Extent int

// extentRule is a given length, or the greater of two earlier extents. That is then multiplied by scale,
// shifted, divided with rounding up, and kept from 1 to most. With none of the three, it is a constant.
type extentRule struct {
	given                       ir.Length
	from, other                 Extent
	scale, shift, divisor, most int
}

// AppendExtents appends the value of every Extent, from 0 on, given that of each ir.Length from 1 on.
func (p *Plan) AppendExtents(values, lengths []int) []int {
	values = append(values, 0)
	for i := range p.extents {
		rule := &p.extents[i]
		value := max(values[rule.from], values[rule.other])
		if rule.given != 0 {
			value = lengths[rule.given-1]
		}
		values = append(values, rule.apply(value))
	}
	return values
}

func (r *extentRule) apply(value int) int {
	value = max(value*r.scale+r.shift, 1)
	if r.divisor > 1 {
		value = tiling.CeilDiv(value, r.divisor)
	}
	return min(value, r.most)
}

// NeededDims returns dims, with the value of each Extent in needed in place of the size.
func NeededDims(dims []int, needed []Extent, values []int) []int {
	sizes := make([]int, len(dims))
	for axis, size := range dims {
		sizes[axis] = size
		if needed != nil && needed[axis] != 0 {
			sizes[axis] = min(size, values[needed[axis]])
		}
	}
	return sizes
}

// extents makes a plan's extents, each once.
type extents struct {
	plan  *Plan
	known map[extentRule]Extent
}

func (e *extents) add(rule extentRule) Extent {
	if e.known[rule] == 0 {
		e.plan.extents = append(e.plan.extents, rule)
		e.known[rule] = Extent(len(e.plan.extents))
	}
	return e.known[rule]
}

//go:noinline
func (e *extents) given(length ir.Length) Extent {
	if length == 0 {
		return 0
	}
	return e.add(extentRule{given: length, scale: 1, most: math.MaxInt})
}

func (e *extents) constant(value int) Extent {
	return e.add(extentRule{shift: value, most: math.MaxInt})
}

// constantOf returns the value of an extent that is the same in every run.
func (e *extents) constantOf(x Extent) (value int, ok bool) {
	rule := e.plan.extents[x-1]
	return rule.shift, rule.given == 0 && rule.from == 0
}

// scaled returns (x*scale + shift) / divisor.
func (e *extents) scaled(x Extent, scale, shift, divisor, most int) Extent {
	rule := extentRule{from: x, scale: scale, shift: shift, divisor: divisor, most: most}
	if value, ok := e.constantOf(x); ok {
		return e.constant(rule.apply(value))
	}
	return e.add(rule)
}

func (e *extents) greater(x, y Extent) Extent {
	a, isFirstConstant := e.constantOf(x)
	b, isSecondConstant := e.constantOf(y)
	switch {
	case x == y:
		return x
	case isFirstConstant && isSecondConstant:
		return e.constant(max(a, b))
	}
	return e.add(extentRule{from: min(x, y), other: max(x, y), scale: 1, most: math.MaxInt})
}
