package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A Matmul's B may be picked from a table of matrices by indices that are known only at run time: its Indirect terms.
// If they move along the batch axes or the rows, the product is grouped. They never move along the columns
// or the depth.

// FewestPickedColumns is the width under which a table's matrices would be mostly padding when they are packed.
const FewestPickedColumns = 4

// Grouped reports whether each row picks its own matrix.
func (m *Matmul) Grouped() bool { return m.B.Gathers() }

// Table returns the product whose B is every matrix that can be picked, with a new first batch axis
// for each index. It serves only to pack B.
func (m *Matmul) Table() *Matmul {
	if len(m.B.Indirect) == 0 {
		return m
	}
	var reaches, scales []int
	for _, term := range m.B.Indirect {
		reaches = append(reaches, term.Reach)
		scales = append(scales, term.Scale)
	}
	table := *m
	table.Epilogue = &Loop{Dims: lists.Concat(reaches, m.Epilogue.Dims)}
	table.B.Dims = lists.Concat(reaches, m.B.Dims)
	table.B.Strides = lists.Concat(scales, m.B.Strides)
	table.B.Indirect = nil
	return &table
}

// Groups returns the most matrices that one run can pick.
func (m *Matmul) Groups() int {
	matrices, _ := m.Table().PackedBatches()
	return min(ir.Product(matrices), int(m.B.distinct(m.Epilogue.Dims[:m.ColumnAxis()])))
}

// picksApart reports whether the matrices that B is picked from can be packed one after another in about the memory
// that they have now. They cannot if they overlap, as the windows of a DynamicSlice along the columns do.
func (p *planner) picksApart(m *Matmul) bool {
	rowLength := m.Depth
	if m.B.Blocks != 0 {
		layout := m.B.Blocks.Layout()
		rowLength = layout.Count(m.Depth) * layout.Bytes
	}
	matrices, _ := m.Table().PackedBatches()
	elements := count(matrices) * float64(m.ColumnCount()) * float64(rowLength)
	return m.ColumnCount() >= FewestPickedColumns && elements <= count(p.plan.Buffers[m.B.Buffer].Node.Dims)
}

// pickedWeights returns a Dot's second argument where it lies in its table, if it is picked from one.
func (p *planner) pickedWeights(dot *ir.Node) (o Operand, ok bool) {
	if dot.Op != ir.Dot {
		return o, false
	}
	w := dot.Arg(1)
	o.Dims = w.Dims
	if w.Op != ir.Dequantize {
		o.Access, ok = p.pickedView(dot, w, true)
		return o, ok
	}
	o.Blocks = w.BlockFormat()
	o.Access, ok = p.pickedView(dot, w.Arg(0), true)
	return o, ok && o.LastStride() == 1 && o.DType == w.Arg(0).DType
}

// pickedView is view for an argument of a Dot, or its blocks, that is gathered: a whole matrix for each index.
// Unless several is set, there must be just one index.
func (p *planner) pickedView(dot, n *ir.Node, several bool) (Access, bool) {
	if !isGathered(n) {
		return Access{}, false
	}
	skipped := func(n *ir.Node) bool { return p.widensInKernel(n) || n.Widens() && !p.machine.Fuses(dot) }
	g, u := p.newGroup(n, nil)
	for g.follow(u, true); skipped(u.node) && !u.flat && !p.stored[u.node.ID]; g.follow(u, true) {
		u.node = u.node.Arg(0)
	}
	columns := 1
	for i, l := range g.loops {
		isDepth := l.axis == n.Rank()-1
		picks := slices.ContainsFunc(u.jumps, func(j jump) bool { return j.index.moves(i) })
		if picks && (isDepth || !several) {
			return Access{}, false
		}
		if !picks && !isDepth && l.axis >= dot.BatchAxes() && u.moves(i) {
			columns *= l.size
		}
	}
	splitsIndex := slices.ContainsFunc(u.jumps, func(j jump) bool { return !g.rejoins(j.index) })
	if columns < FewestPickedColumns || splitsIndex || !g.rejoins(u) {
		return Access{}, false
	}
	a := g.load(u)
	reorder(g.innermostLoops(n.Rank()), stridesOf(withIndices([]*Access{&a})))
	return a, true
}

func isGathered(n *ir.Node) bool {
	for i := 0; i < longestViewChain && repeatable(n) && n.Op != ir.Gather; i++ {
		n = n.Arg(0)
	}
	return n.Op == ir.Gather
}

// picks reports whether an index changes along an axis.
func (a *Access) picks(axis int) bool {
	return slices.ContainsFunc(a.Indirect, func(term Indirect) bool { return term.Index.Moves(axis) })
}
