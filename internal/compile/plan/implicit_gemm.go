package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// walksChannels reports whether the group's last loop, and no other, runs along a Conv's output channels.
func (g *group) walksChannels(u *use) bool {
	channels := u.node.Rank() - 1
	first := slices.IndexFunc(u.terms, func(t term) bool { return t.step != 0 && t.axis == channels })
	return u.node.Dims[channels] == 1 || first >= 0 && first == len(u.terms)-1 && u.terms[first].step == 1
}

// convolution completes a group that holds a Conv with no padding. It is a product whose rows are
// the result's pixels, and whose depth runs over the kernel's taps and the input channels.
func (g *group) convolution(epilogue *Loop) *Matmul {
	conv := g.product.node
	x, w, last := conv.Arg(0), conv.Arg(1), conv.Rank()-1
	depthDims := w.Dims[1:last]
	m := &Matmul{DType: conv.DType, Depth: ir.Product(depthDims), Epilogue: epilogue, Convolves: true}

	a := g.factorView(x)
	along, within := slices.Clone(a.Strides), make([]int, 0, len(depthDims))
	for i, axis := range conv.ConvAxes() {
		along[i+1], within = along[i+1]*axis.Stride, append(within, along[i+1]*axis.Dilation)
	}
	along[last], within = 0, append(within, a.Strides[last])
	m.A = g.throughProduct(a, along)
	if dims := Coalesce(depthDims, &within); len(dims) > 0 {
		outer := len(dims) - 1
		m.Segments, m.SegmentStrides, m.ADepth = dims[:outer], within[:outer], within[outer]
	}

	b := g.factorView(w)
	if within = b.Strides[1:last]; len(Coalesce(depthDims, &within)) > 1 {
		g.bufferOf(w)
		b = g.factorView(w)
		within = b.Strides[1:last]
		Coalesce(depthDims, &within)
	}
	if len(within) > 0 {
		m.BDepth = within[0]
	}
	along = make([]int, last+1)
	along[last-1], along[last] = b.Strides[0], b.Strides[last]
	m.B = g.throughProduct(b, along)
	m.arrangePixels()
	return m
}

// arrangePixels is arrange for a convolution, where every axis along which B stands still counts as rows.
func (m *Matmul) arrangePixels() {
	l := m.Epilogue
	strides := stridesOf(withIndices(append(l.accesses(), &m.A, &m.B)))
	l.Dims = Coalesce(l.Dims, strides...)
	columns := len(l.Dims) - 1
	if columns >= 0 && m.A.Strides[columns] != 0 {
		columns = -1
	}
	var batches, rows []int
	for axis := range l.Dims {
		if axis != columns && m.B.Strides[axis] == 0 {
			rows = append(rows, axis)
		} else if axis != columns {
			batches = append(batches, axis)
		}
	}
	if len(rows) == 0 {
		rows = []int{-1}
	}
	m.OuterRowAxes = len(rows) - 1
	l.Dims = reorderDims(l.Dims, slices.Concat(batches, rows, []int{columns}), strides)
}
