package plan

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// mostFused bounds a kernel's size and the time to generate it.
const mostFused = 128

// group is a kernel in the making. It grows from its result towards its inputs,
// taking in each node whose every use it holds and that it would compute only once.
type group struct {
	*planner
	root       *ir.Node // a stored node that the group computes rather than loads, or nil
	loops      []loop
	uses       []*use
	waiting    []*candidate // by rising ID
	reached    []*use       // the expressions, by falling ID
	fused      []*ir.Node
	product    *use
	reduces    bool
	firstSplit *ir.Node // the reshaped node that first made a loop split
}

type loop struct {
	size    int
	axis    int // of the group's result, or -1
	reduced bool
}

// candidate is a node that the group needs, and the number of its uses that the group holds.
type candidate struct {
	node  *ir.Node
	uses  []*use
	paths int
}

// newGroup returns a group with one loop for each axis of n that is longer than 1, and n's use in it.
func (p *planner) newGroup(n, root *ir.Node) (*group, *use) {
	g := &p.groupSlab.take(1)[0]
	g.planner, g.root, g.loops = p, root, p.loopSlab.take(n.Rank() + 1)[:0]
	g.uses, g.reached = p.useListSlab.take(32)[:0], p.useListSlab.take(32)[:0]
	at := position{slabs: &p.slabs, terms: p.termSlab.take(n.Rank())[:0], offsets: p.intSlab.take(n.Rank())}
	for axis, size := range n.Dims {
		if size > 1 {
			g.loops = append(g.loops, loop{size: size, axis: axis})
			at.terms = append(at.terms, term{axis, 1})
		}
	}
	return g, g.newUse(n, at)
}

func (g *group) newUse(n *ir.Node, at position) *use {
	u := &g.useSlab.take(1)[0]
	u.node, u.position = n, at
	g.uses = append(g.uses, u)
	return u
}

// splitLoop replaces a loop by an outer one and an inner one of the given size.
func (g *group) splitLoop(at, inner int) {
	g.loops = lists.Insert(g.loops, at, g.loops[at])
	g.loops[at].size /= inner
	g.loops[at+1].size = inner
	for _, u := range g.uses {
		u.terms = lists.Insert(u.terms, at, term{u.terms[at].axis, u.terms[at].step * inner})
	}
}

// need notes that the group uses u's node, on so many of the paths to it.
func (g *group) need(u *use, paths int) *use {
	g.follow(u, true)
	at, found := slices.BinarySearchFunc(g.waiting, u.node.ID, func(c *candidate, id int) int {
		return cmp.Compare(c.node.ID, id)
	})
	if !found {
		c := &g.candidateSlab.take(1)[0]
		c.node, c.uses = u.node, g.useListSlab.take(1)[:0]
		g.waiting = lists.Insert(g.waiting, at, c)
	}
	c := g.waiting[at]
	c.paths += paths
	if i := slices.IndexFunc(c.uses, u.same); i >= 0 {
		u.twin = c.uses[i]
	} else {
		c.uses = append(c.uses, u)
	}
	return u
}

// grow settles the waiting nodes, the latest first, so that each has met all its users by its turn.
func (g *group) grow() {
	for len(g.waiting) > 0 {
		c := g.waiting[len(g.waiting)-1]
		g.waiting = g.waiting[:len(g.waiting)-1]
		g.reached = append(g.reached, c.uses...)
		if c.node.Op.Class() == ir.Leaf || !g.admit(c) {
			continue
		}
		g.fused = append(g.fused, c.node)
		paths := 1
		if repeatable(c.node) {
			paths = c.paths
		}
		for _, u := range c.uses {
			u.args = g.useListSlab.take(len(u.node.Args()))[:0]
			switch u.node.Op {
			case ir.Dot, ir.Conv:
				g.product = u
			case ir.Reduce:
				u.args = append(u.args, g.need(g.reducedArg(u), 1))
			default:
				for _, arg := range u.node.Args() {
					u.args = append(u.args, g.need(g.newUse(arg, u.clone()), paths))
				}
			}
			paths = 0 // the other uses of a repeatable node are on the same paths
		}
	}
	slices.Reverse(g.reached)
	slices.Reverse(g.fused)
}

// admit decides whether the group computes c's node.
func (g *group) admit(c *candidate) bool {
	n, u := c.node, c.uses[0]
	switch {
	case n.Op.Class() == ir.View || !g.fusable(n) || slices.ContainsFunc(c.uses, func(u *use) bool { return u.flat }):
		return false
	case n != g.root && (g.stored[n.ID] || len(g.fused) >= mostFused):
		return false
	case repeatable(n):
		return true
	case n != g.root && c.paths < g.paths[n.ID] || len(c.uses) > 1 || u.varies():
		return false
	}
	idle := g.idleLoops(u)
	switch {
	case n.Op == ir.Dot || n.Op == ir.Conv:
		return g.product == nil && !g.reduces && len(idle) == 0 && len(u.jumps) == 0 && (n.Op == ir.Dot ||
			g.admitsConv(u))
	case n.Op == ir.Reduce:
		return g.admitReduction(n, idle)
	case len(idle) == 0 || slices.Equal(idle, g.reducedLoops()):
		return true
	}
	// A repeated value would be computed again at each repeat, unless it is one for each row of a reduction.
	return g.rowReduction[n.ID] != nil && !g.reduces && g.admitReduction(g.rowReduction[n.ID], idle)
}

// idleLoops returns the loops along which u repeats.
func (g *group) idleLoops(u *use) (idle []int) {
	for i := range g.loops {
		if !u.moves(i) {
			idle = append(idle, i)
		}
	}
	return idle
}

func (g *group) reducedLoops() (reduced []int) {
	for i, l := range g.loops {
		if l.reduced {
			reduced = append(reduced, i)
		}
	}
	return reduced
}

// admitReduction has a reduction run over the loops along which its result repeats,
// or over new ones. All the reductions of a group share one set of loops.
func (g *group) admitReduction(n *ir.Node, idle []int) bool {
	if g.product != nil || g.reduces && !slices.Equal(idle, g.reducedLoops()) {
		return false
	}
	_, axes := n.Reduction()
	if len(idle) == 0 {
		for _, size := range ir.Pick(n.Arg(0).Dims, axes) {
			if size > 1 {
				g.loops = append(g.loops, loop{size: size, axis: -1, reduced: true})
				for _, u := range g.uses {
					u.terms = append(u.terms, term{})
				}
			}
		}
	} else if g.coverAxes(n, idle) == nil {
		return false
	}
	for _, i := range idle {
		g.loops[i].reduced = true
	}
	g.reduces = true
	return true
}

// coverAxes returns terms with which loops visit each element of n's reduced axes once, or nil.
func (g *group) coverAxes(n *ir.Node, loops []int) []term {
	terms, next := make([]term, len(loops)), len(loops)-1
	_, axes := n.Reduction()
	for _, axis := range slices.Backward(axes) {
		covered := 1
		for ; covered < n.Arg(0).Dims[axis] && next >= 0; next-- {
			terms[next] = term{axis, covered}
			covered *= g.loops[loops[next]].size
		}
		if covered != n.Arg(0).Dims[axis] {
			return nil
		}
	}
	if next >= 0 {
		return nil
	}
	return terms
}

func (g *group) reducedArg(u *use) *use {
	operand := u.node.Arg(0)
	_, axes := u.node.Reduction()
	kept, loops := ir.OtherAxes(operand.Rank(), axes...), g.reducedLoops()
	arg := g.newUse(operand, u.clone())
	arg.remap(operand.Rank(), func(axis int) term { return term{kept[axis], 1} })
	for i, t := range g.coverAxes(u.node, loops) {
		arg.terms[loops[i]] = t
	}
	return arg
}

// loop writes the grown group out, with result stored through out, which has the result's axes.
func (g *group) loop(result *use, at *position, out Access) *Loop {
	l := &Loop{
		Reduced: len(g.reducedLoops()), Exprs: make([]Expr, 0, len(g.reached)), Dims: make([]int, 0, len(g.loops)),
	}
	l.Accesses = make([]Access, 0, len(g.reached)-len(g.fused)+1)
	for _, u := range g.reached {
		u.expr = len(l.Exprs)
		l.Exprs = append(l.Exprs, g.expression(u, l))
	}
	store := g.accessAt(at, out.Strides)
	store.Buffer, store.DType, store.Offset = out.Buffer, out.DType, out.Offset
	l.Stores = []Store{{result.exprIndex(), len(l.Accesses)}}
	l.Accesses = append(l.Accesses, store)
	for _, each := range g.loops {
		l.Dims = append(l.Dims, each.size)
	}
	if l.Reduced > 0 {
		order := append(ir.OtherAxes(len(g.loops), g.reducedLoops()...), g.reducedLoops()...)
		l.Dims = reorderDims(l.Dims, order, stridesOf(withIndices(l.accesses())))
	}
	return l
}

func (u *use) exprIndex() int {
	if u.twin != nil {
		return u.twin.expr
	}
	return u.expr
}

func (g *group) expression(u *use, l *Loop) Expr {
	n := u.node
	e := Expr{Op: n.Op, DType: n.DType}
	switch {
	case n.Op == ir.Const:
		e.Value = n.Value
	case n.Op == ir.Iota && !u.varies():
		counter := g.accessAt(&u.position, []int{1})
		counter.Buffer, counter.DType = NoBuffer, n.DType
		e.Access, l.Accesses = len(l.Accesses), append(l.Accesses, counter)
	case u.args == nil:
		e.Op = ir.Param
		e.Access = len(l.Accesses)
		l.Accesses = append(l.Accesses, g.load(u))
	case n.Op == ir.Conv:
		e.Op = ir.Dot
	case n.Op == ir.Reduce:
		e.Combine, _ = n.Reduction()
	}
	for _, arg := range u.args {
		e.Args = append(e.Args, arg.exprIndex())
	}
	return e
}
