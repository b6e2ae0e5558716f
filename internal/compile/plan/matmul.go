package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Matmul is a batched matrix product and the elementwise work on its result.
type Matmul struct {
	DType dtype.DType // of the arithmetic; A and B may be narrower
	Depth int         // the size of the contracted axis

	Precision dtype.DType // how far A and B may be rounded

	// Epilogue has the axes [batch..., rows, columns], and reads the product as ir.Dot.
	Epilogue *Loop

	// A stands still along the columns and B along the rows.
	A, B           Access
	ADepth, BDepth int // their strides along the contracted axis

	// In a convolution the rows lie along OuterRowAxes more axes, before their last. A's
	// depth lies in segments, numbered along axes of their own, and ADepth holds within each.
	Convolves                bool
	OuterRowAxes             int
	Segments, SegmentStrides []int

	Words Words // a back end may set it in a copy of its own

	Sliding *Sliding // if set, it says what the axes are instead
}

// Words has the types in which the operands are multiplied, several to a 32-bit word. Depth and its strides then count words.
type Words struct{ A, B dtype.DType }

// Count returns the elements in one step of the depth.
func (w Words) Count() int {
	if w.A == 0 {
		return 1
	}
	return 4 / w.A.Size()
}

// BatchDims returns the sizes of the epilogue's batch axes.
func (m *Matmul) BatchDims() []int { return m.Epilogue.Dims[:len(m.Epilogue.Dims)-2-m.OuterRowAxes] }

// ReadUnpacked reports, for each buffer, whether a step needs it other than as the B of a Matmul.
func (p *Plan) ReadUnpacked() []bool {
	read := make([]bool, len(p.Buffers))
	for i := range p.Steps {
		m := p.Steps[i].Matmul
		for _, a := range p.Steps[i].accesses() {
			if a.Buffer != NoBuffer && (m == nil || m.Sliding != nil || a != &m.B || len(a.Indirect) > 0) {
				read[a.Buffer] = true
			}
		}
	}
	return read
}

// arrange picks the rows and the columns among the epilogue's axes. Vectors run along
// the columns, so they are the axis along which the result is contiguous if that can be.
func (m *Matmul) arrange() {
	l := m.Epilogue
	strides := stridesOf(withIndices(append(l.accesses(), &m.A, &m.B)))
	l.Dims = Coalesce(l.Dims, strides...)
	out := l.Accesses[l.Stores[0].Access].Strides

	columns := slices.Index(out, 1)
	swaps := m.B.Blocks == 0
	if swaps && columns >= 0 && m.A.Strides[columns] != 0 && m.B.Strides[columns] == 0 {
		m.swap()
	}
	if columns < 0 || m.A.Strides[columns] != 0 {
		if swaps && longestStill(l.Dims, &m.A, -1) < 0 {
			m.swap()
		}
		columns = longestStill(l.Dims, &m.A, -1)
	}
	rows := longestStill(l.Dims, &m.B, columns)
	l.Dims = reorderDims(l.Dims, append(ir.OtherAxes(len(l.Dims), rows, columns), rows, columns), strides)
}

func (m *Matmul) swap() { m.A, m.B, m.ADepth, m.BDepth = m.B, m.A, m.BDepth, m.ADepth }

// longestStill returns the longest axis but one along which a does not move, or -1.
func longestStill(dims []int, a *Access, except int) int {
	longest := -1
	for axis, size := range dims {
		if axis != except && a.Strides[axis] == 0 && (longest < 0 || size >= dims[longest]) {
			longest = axis
		}
	}
	return longest
}

// matmul completes a group that holds a Dot or a Conv. It returns nil if that must be stored instead.
func (g *group) matmul(epilogue *Loop) *Matmul {
	dot := g.product.node
	if dot.Op == ir.Conv && dot.ConvTile() != nil {
		return g.sliding(epilogue)
	}
	if dot.Op == ir.Conv {
		return g.convolution(epilogue)
	}
	ofA, ofB := dot.DotAxes()
	m := &Matmul{DType: dot.DType, Depth: dot.Arg(0).Dims[len(ofA)], Epilogue: epilogue}
	m.A, m.ADepth = g.factor(g.factorView(dot.Arg(0)), ofA)
	weights, isQuantized := g.blocksOf(dot)
	if !isQuantized {
		weights = g.factorView(dot.Arg(1))
	}
	m.B, m.BDepth = g.factor(weights, ofB)
	m.arrange()
	return m
}

// blocksOf returns the access to the blocks of a Dot's second argument, if that is quantised.
func (p *planner) blocksOf(n *ir.Node) (a Access, ok bool) {
	if n.Op != ir.Dot || n.Arg(1).Op != ir.Dequantize {
		return a, false
	}
	data := n.Arg(1).Arg(0)
	if a = p.operand(data); a.Strides[data.Rank()-1] != 1 || a.DType != data.DType {
		a = Access{Buffer: p.bufferOf(data), DType: data.DType, Strides: ir.Strides(data.Dims)}
	}
	a.Blocks = n.Arg(1).BlockFormat()
	return a, true
}

// factor gives the group's loops to an argument of its Dot, whose axes become the given ones of the product.
func (g *group) factor(access Access, axes []int) (_ Access, depthStride int) {
	own := access.Strides
	strides := make([]int, g.product.node.Rank())
	for i, axis := range axes {
		strides[axis] = own[i]
	}
	return g.throughProduct(access, strides), own[len(axes)]
}

func (g *group) factorView(arg *ir.Node) Access {
	return g.view(arg, nil, func(n *ir.Node) bool { return n.Widens() && g.fuses(n) })
}

// throughProduct gives an access the group's loops, from its strides along the axes of the product.
func (g *group) throughProduct(access Access, strides []int) Access {
	through := g.accessAt(&g.product.position, strides)
	access.Offset += through.Offset
	access.Strides = through.Strides
	for _, index := range withIndices([]*Access{&access})[1:] {
		index.Strides = make([]int, len(through.Strides))
	}
	return access
}
