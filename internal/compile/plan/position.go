package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// position maps the indices of a group's loops to the coordinates of a node.
type position struct {
	*slabs
	terms   []term // one for each loop
	offsets []int  // one for each axis of the node
	jumps   []jump
}

// term says that a loop moves along an axis by step. A step of 0 moves nothing.
type term struct{ axis, step int }

// jump moves along an axis by step times a value that is read at run time, from 0 to below reach.
type jump struct {
	term
	reach  int
	index  *use
	varies bool // with the loops; otherwise the host can read it
}

func (p *position) clone() position {
	return position{p.slabs, p.termSlab.copyOf(p.terms), p.intSlab.copyOf(p.offsets), lists.Clone(p.jumps)}
}

func (p *position) equal(q *position) bool {
	return slices.Equal(p.terms, q.terms) && slices.Equal(p.offsets, q.offsets) &&
		slices.EqualFunc(p.jumps, q.jumps, func(a, b jump) bool { return a.term == b.term && a.index.same(b.index) })
}

func (p *position) varies() bool {
	return slices.ContainsFunc(p.jumps, func(j jump) bool { return j.varies })
}

// moves reports whether a loop changes the coordinates.
func (p *position) moves(loop int) bool {
	return p.terms[loop].step != 0 || slices.ContainsFunc(p.jumps, func(j jump) bool { return j.index.moves(loop) })
}

// remap moves to a node of the given rank. For each present axis, to gives the new
// axis and the step along it; a step of 0 drops the axis.
func (p *position) remap(rank int, to func(axis int) term) {
	convert := func(t term) term {
		if t.step == 0 {
			return term{}
		}
		if target := to(t.axis); target.step != 0 {
			return term{target.axis, target.step * t.step}
		}
		return term{}
	}
	for i, t := range p.terms {
		p.terms[i] = convert(t)
	}
	for i := range p.jumps {
		p.jumps[i].term = convert(p.jumps[i].term)
	}
	p.jumps = slices.DeleteFunc(p.jumps, func(j jump) bool { return j.step == 0 })
	offsets := p.intSlab.take(rank)
	for axis, offset := range p.offsets {
		if moved := convert(term{axis, offset}); moved.step != 0 {
			offsets[moved.axis] += moved.step
		}
	}
	p.offsets = offsets
}

// flatten moves to one axis that counts a node's elements in row-major order.
func (p *position) flatten(dims []int) {
	strides := ir.Strides(dims)
	p.remap(1, func(axis int) term { return term{0, strides[axis]} })
}

// unflatten is the inverse of flatten, splitting loops that cross several axes. It
// fails, leaving the position flat, where a coordinate would carry into the next axis.
func (g *group) unflatten(p *position, dims []int) bool {
	strides := ir.Strides(dims)
	locate := func(step int) (term, bool) {
		for axis, stride := range strides {
			if dims[axis] > 1 && stride <= max(step, -step) {
				return term{axis, step / stride}, step%stride == 0
			}
		}
		return term{}, step == 0
	}
	for loop := len(g.loops) - 1; loop >= 0; loop-- {
		if t, ok := locate(p.terms[loop].step); ok && t.step != 0 {
			fit, size := dims[t.axis]/max(t.step, -t.step), g.loops[loop].size
			if fit > 1 && fit < size && size%fit == 0 && dims[t.axis]%t.step == 0 {
				g.splitLoop(loop, fit)
				loop++ // the outer part may cross further axes
			}
		}
	}

	result := p.clone()
	result.offsets = p.intSlab.take(len(dims))
	for axis, stride := range strides {
		result.offsets[axis] = p.offsets[0] / stride % dims[axis]
	}
	lowest, highest := p.intSlab.copyOf(result.offsets), p.intSlab.copyOf(result.offsets)
	place := func(t *term, count int) (ok bool) {
		*t, ok = locate(t.step)
		if !ok || t.step == 0 {
			return ok
		}
		lowest[t.axis] += min(t.step, 0) * (count - 1)
		highest[t.axis] += max(t.step, 0) * (count - 1)
		return lowest[t.axis] >= 0 && highest[t.axis] < dims[t.axis]
	}
	for loop := range result.terms {
		if !place(&result.terms[loop], g.loops[loop].size) {
			return false
		}
	}
	for i := range result.jumps {
		if !place(&result.jumps[i].term, result.jumps[i].reach) {
			return false
		}
	}
	*p = result
	return true
}

// accessAt returns the access, without its buffer, to a node that lies in memory with the given strides.
func (g *group) accessAt(p *position, strides []int) Access {
	a := Access{Strides: make([]int, len(p.terms))}
	for loop, t := range p.terms {
		if t.step != 0 {
			a.Strides[loop] = t.step * strides[t.axis]
		}
	}
	for axis, offset := range p.offsets {
		a.Offset += offset * strides[axis]
	}
	for _, j := range p.jumps {
		index := g.load(j.index)
		a.Indirect = append(a.Indirect, Indirect{Index: &index, Scale: j.step * strides[j.axis], Reach: j.reach})
	}
	return a
}
