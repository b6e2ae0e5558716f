package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// use is a node as a group's loops see it.
type use struct {
	node *ir.Node
	position
	flat bool // the position has one axis, so the node must be stored

	args []*use // if the group computes the node
	twin *use   // an equal use that stands for this one
	expr int
}

func (u *use) same(other *use) bool {
	return u.node == other.node && u.flat == other.flat && u.equal(&other.position)
}

// Past these limits a view is stored, which keeps planning linear in the graph's size.
const (
	longestViewChain = 64
	mostJumps        = 6
)

// follow turns the views under u into index arithmetic, for as long as they allow it.
func (g *group) follow(u *use, gathers bool) {
	for range longestViewChain {
		n := u.node
		if n.Op.Class() != ir.View || g.stored[n.ID] && n != g.root || len(u.jumps) >= mostJumps {
			return
		}
		switch n.Op {
		case ir.Reshape:
			g.followReshape(u)
		case ir.Broadcast:
			u.remap(n.Arg(0).Rank(), func(axis int) term {
				if from := slices.Index(n.BroadcastTo(), axis); from >= 0 && n.Arg(0).Dims[from] > 1 {
					return term{from, 1}
				}
				return term{}
			})
		case ir.Slice:
			g.followSlice(u)
		case ir.Window:
			g.followWindow(u)
		case ir.Gather:
			if !gathers || u.varies() {
				return
			}
			g.followGather(u)
		}
		u.node = n.Arg(0)
		if u.flat {
			return
		}
	}
}

func (g *group) followReshape(u *use) {
	source := u.node.Arg(0)
	if slices.Equal(source.Dims, u.node.Dims) {
		return
	}
	u.flatten(u.node.Dims)
	loops := len(g.loops)
	u.flat = g.stored[source.ID] && g.lodgingOf(source) == nil || !g.unflatten(&u.position, source.Dims)
	if len(g.loops) > loops && g.firstSplit == nil {
		g.firstSplit = source
	}
}

func (g *group) followSlice(u *use) {
	n := u.node
	sliced, step, start := n.Slicing().Axis, n.Slicing().Step, n.Arg(1)
	u.remap(n.Rank(), func(axis int) term {
		if axis == sliced {
			return term{axis, step}
		}
		return term{axis, 1}
	})
	if start.Op == ir.Const {
		u.offsets[sliced] += int(start.Value.Int())
	} else if reach := n.Arg(0).Dims[sliced] - (n.Dims[sliced]-1)*step; reach > 1 {
		index := g.newUse(start, position{slabs: &g.slabs, terms: make([]term, len(g.loops))})
		g.follow(index, false)
		u.jumps = append(u.jumps, jump{term: term{sliced, 1}, reach: reach, index: index})
	}
}

func (g *group) followWindow(u *use) {
	source := u.node.Arg(0)
	along, _, step, dilation := u.node.Windowing()
	u.remap(source.Rank(), func(axis int) term {
		switch {
		case axis < along:
			return term{axis, 1}
		case axis == along:
			return term{along, step}
		case axis == along+1:
			return term{along, dilation}
		}
		return term{axis - 1, 1}
	})
	if u.node.Count() <= source.Count() {
		return
	}
	// Windows that overlap would compute an element once each.
	for i := 0; i < longestViewChain && repeatable(source) && !g.stored[source.ID]; i++ {
		source = source.Arg(0)
	}
	if source.Op.Class() != ir.Leaf && g.lodgingOf(source) == nil {
		g.bufferOf(source)
	}
}

func (g *group) followGather(u *use) {
	n := u.node
	walks, indexed := n.GatherAxes()
	var jumps []jump
	for i, axis := range indexed {
		reach := n.Arg(0).Dims[axis]
		if walker := slices.Index(walks, axis); walker >= 0 {
			reach -= n.Dims[walker] - 1
		}
		if reach > 1 {
			index := g.newUse(n.Arg(i+1), u.clone())
			g.follow(index, false)
			jumps = append(jumps, jump{term{axis, 1}, reach, index, true})
		}
	}
	u.remap(n.Arg(0).Rank(), func(axis int) term {
		if walks[axis] < 0 {
			return term{}
		}
		return term{walks[axis], 1}
	})
	u.jumps = append(u.jumps, jumps...)
}

// load returns the access that reads u's node from memory, and so has that node stored.
func (g *group) load(u *use) Access {
	a := g.accessAt(&u.position, g.stridesOf(u))
	a.DType = u.node.DType
	if place := g.lodgingOf(u.node); place != nil && !u.flat {
		a.Buffer, a.Offset = place.Buffer, a.Offset+place.Offset
	} else {
		a.Buffer = g.bufferOf(u.node)
	}
	return a
}

// stridesOf returns how u's node lies in its buffer.
func (g *group) stridesOf(u *use) []int {
	switch {
	case u.node.Op == ir.Const:
		return make([]int, len(u.offsets))
	case u.flat:
		return []int{1}
	case g.lodgingOf(u.node) != nil:
		return g.lodgingOf(u.node).Strides
	}
	return ir.Strides(u.node.Dims)
}

// operand returns an access with one stride for each of n's own axes, as products
// and calls need. It sees through views and widening casts where such strides exist.
func (p *planner) operand(n *ir.Node) Access { return p.view(n, nil, (*ir.Node).Widens) }

// view is operand for a node that may be root, the stored view that is being computed.
// Its reader carries out the casts that skipped accepts.
func (p *planner) view(n, root *ir.Node, skipped func(*ir.Node) bool) Access {
	for {
		g, u := p.newGroup(n, root)
		for g.follow(u, false); skipped(u.node) && !u.flat && !p.stored[u.node.ID]; g.follow(u, false) {
			u.node = u.node.Arg(0)
		}
		if g.rejoins(u) {
			a := g.load(u)
			reorder(g.innermostLoops(n.Rank()), stridesOf(withIndices([]*Access{&a})))
			return a
		}
		// What is stored in row-major order needs no loop split, and its producer can often write it so.
		p.bufferOf(g.firstSplit)
	}
}

// rejoins reports whether u steps evenly through the loops that each of the group's axes was split into.
func (g *group) rejoins(u *use) bool {
	strides := g.stridesOf(u)
	stride := func(loop int) int { return u.terms[loop].step * strides[u.terms[loop].axis] }
	for loop := 1; loop < len(g.loops) && len(strides) > 0; loop++ {
		if g.loops[loop].axis == g.loops[loop-1].axis && stride(loop-1) != stride(loop)*g.loops[loop].size {
			return false
		}
	}
	return true
}

// innermostLoops returns the last loop over each axis, or -1 for an axis of size 1.
func (g *group) innermostLoops(rank int) []int {
	order := slices.Repeat([]int{-1}, rank)
	for i, l := range g.loops {
		order[l.axis] = i
	}
	return order
}
