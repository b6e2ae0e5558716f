package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// factor is an argument of a Matmul while its other axes are still the group's loops.
type factor struct {
	Operand
	depthDims, depthStrides []int
}

// withDepth returns the operand with the arranged axes, and then those of its depth.
func (f *factor) withDepth(dims []int) Operand {
	o := f.Operand
	o.Dims = lists.Concat(dims, f.depthDims)
	for axis := range dims {
		if o.Strides[axis] == 0 {
			o.Dims[axis] = 1
		}
	}
	o.Strides = lists.Concat(o.Strides, f.depthStrides)
	for _, index := range withIndices([]*Access{&o.Access})[1:] {
		index.Strides = lists.Concat(index.Strides, make([]int, len(f.depthStrides)))
	}
	return o
}

// matmul completes a group that holds a Dot.
func (g *group) matmul(parts ProductParts) *Matmul {
	dot := g.product.node
	ofA, ofB := dot.DotAxes()
	parts.Depth = dot.Arg(0).Dims[len(ofA)]
	rows, isPicked := g.pickedView(dot, dot.Arg(0), false)
	if !isPicked {
		rows = g.factorView(dot.Arg(0))
	}
	a := g.factor(Operand{Access: rows}, ofA, parts.Depth)
	weights, isFound := g.weightsInPlace(dot)
	if !isFound {
		weights, isFound = g.transposedBlocks(dot)
	}
	if !isFound {
		weights = Operand{Access: g.factorView(dot.Arg(1))}
	}
	b := g.factor(weights, ofB, parts.Depth)
	arrangeMatrices(parts.Epilogue, &a, &b)
	parts.A = a.withDepth(parts.Epilogue.Dims)
	parts.B = b.withDepth(parts.Epilogue.Dims)
	m := &Matmul{ProductParts: parts, RowAxes: 1, depthLength: dot.DepthLength()}
	m.overlaps = len(m.B.Indirect) > 0 && !g.picksApart(m)
	return m
}

// weightsInPlace returns a Dot's second argument if it is picked from a table or quantised, and so need not be stored.
func (p *planner) weightsInPlace(n *ir.Node) (o Operand, ok bool) {
	if picked, ok := p.pickedWeights(n); ok {
		return picked, true
	}
	return p.blocksOf(n)
}

// arrangeMatrices picks the rows and the columns among the epilogue's axes, and may exchange the factors.
// Vectors run along the columns, so they are the axis along which the result is contiguous if that can be.
func arrangeMatrices(l *Loop, a, b *factor) {
	strides := stridesOf(withIndices(append(l.accesses(), &a.Access, &b.Access)))
	l.Dims = Coalesce(l.Dims, strides...)
	out := l.Accesses[l.Stores[0].Access].Strides

	columns := slices.Index(out, 1)
	swaps := b.Blocks == 0 && !b.Gathers()
	isRow := func(axis int) bool { return a.Strides[axis] != 0 || b.picks(axis) }
	if swaps && columns >= 0 && a.Strides[columns] != 0 && b.Strides[columns] == 0 {
		*a, *b = *b, *a
	}
	if columns < 0 || isRow(columns) {
		if swaps && longestAxis(l.Dims, isRow) < 0 {
			*a, *b = *b, *a
		}
		columns = longestAxis(l.Dims, isRow)
	}
	rows := longestAxis(l.Dims, func(axis int) bool { return axis == columns || b.Strides[axis] != 0 })
	l.Dims = reorderDims(l.Dims, append(ir.OtherAxes(len(l.Dims), rows, columns), rows, columns), strides)
}

// longestAxis returns the longest axis that is not excluded, or -1.
func longestAxis(dims []int, excluded func(axis int) bool) int {
	longest := -1
	for axis, size := range dims {
		if !excluded(axis) && (longest < 0 || size >= dims[longest]) {
			longest = axis
		}
	}
	return longest
}

// blocksOf returns the blocks of a Dot's second argument, if that is quantised.
func (p *planner) blocksOf(n *ir.Node) (o Operand, ok bool) {
	if n.Op != ir.Dot || n.Arg(1).Op != ir.Dequantize {
		return o, false
	}
	data := n.Arg(1).Arg(0)
	a := p.operand(data)
	if a.Strides[data.Rank()-1] != 1 || a.DType != data.DType {
		a = rowMajor(p.bufferOf(data), data)
	}
	return Operand{Access: a, Dims: n.Arg(1).Dims, Blocks: n.Arg(1).BlockFormat()}, true
}

// factor gives the group's loops to an argument of its Dot, whose axes become the given ones of the product.
func (g *group) factor(o Operand, axes []int, depth int) factor {
	depthStride := o.Strides[len(axes)]
	for _, a := range withIndices([]*Access{&o.Access}) {
		strides := make([]int, g.product.node.Rank())
		for i, axis := range axes {
			strides[axis] = a.Strides[i]
		}
		through := g.accessAt(&g.product.position, strides)
		a.Offset += through.Offset
		a.Strides = through.Strides
	}
	return factor{o, []int{depth}, []int{depthStride}}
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
