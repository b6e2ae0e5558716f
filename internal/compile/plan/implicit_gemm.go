package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// walksChannels reports whether the group's last loop, and no other, runs along a Conv's output channels.
func (g *group) walksChannels(u *use) bool {
	channels := u.node.Rank() - 1
	first := slices.IndexFunc(u.terms, func(t term) bool { return t.step != 0 && t.axis == channels })
	return u.node.Dims[channels] == 1 || first >= 0 && first == len(u.terms)-1 && u.terms[first].step == 1
}

// implicitGEMM completes a group that holds a Conv with no padding. It is a product whose rows are
// the result's pixels, and whose depth runs over the kernel's taps and the input channels.
func (g *group) implicitGEMM(parts ProductParts) *Matmul {
	w := g.product.node.Arg(1)
	depthDims := w.Dims[1 : w.Rank()-1]
	parts.Depth = ir.Product(depthDims)
	a := g.patches(depthDims)
	b := g.filters(depthDims)
	rowAxes := arrangePixels(parts.Epilogue, &a.Access, &b.Access)
	parts.A = a.withDepth(parts.Epilogue.Dims)
	parts.B = b.withDepth(parts.Epilogue.Dims)
	return &Matmul{ProductParts: parts, RowAxes: rowAxes, Convolves: true}
}

// patches returns the input of the group's Conv as a matrix with a row for each pixel, which is never stored.
func (g *group) patches(depthDims []int) (f factor) {
	conv := g.product.node
	last := conv.Rank() - 1
	x := g.factorView(conv.Arg(0))
	along := lists.Clone(x.Strides)
	for i, axis := range conv.ConvAxes() {
		f.depthStrides = append(f.depthStrides, along[i+1]*axis.Dilation)
		along[i+1] *= axis.Stride
	}
	f.depthStrides = append(f.depthStrides, x.Strides[last])
	along[last] = 0
	f.Access = g.throughProduct(x, along)
	f.joinDepth(depthDims)
	return f
}

// filters returns the weights of the group's Conv as a matrix, storing them if their depth has no single stride.
func (g *group) filters(depthDims []int) (f factor) {
	w := g.product.node.Arg(1)
	last := w.Rank() - 1
	view := func() {
		f.Access = g.factorView(w)
		f.depthStrides = f.Strides[1:last]
		f.joinDepth(depthDims)
	}
	view()
	if len(f.depthDims) > 1 {
		g.bufferOf(w)
		view()
	}
	along := make([]int, last+1)
	along[last-1], along[last] = f.Strides[0], f.Strides[last]
	f.Access = g.throughProduct(f.Access, along)
	return f
}

// joinDepth gives the depth as few axes as its strides allow, and at least one.
func (f *factor) joinDepth(dims []int) {
	f.depthDims = Coalesce(dims, &f.depthStrides)
	if len(f.depthDims) == 0 {
		f.depthDims, f.depthStrides = []int{1}, []int{0}
	}
}

// arrangePixels is arrangeMatrices for a convolution, where every axis along which b stands still counts as rows.
func arrangePixels(l *Loop, a, b *Access) (rowAxes int) {
	strides := stridesOf(withIndices(append(l.accesses(), a, b)))
	l.Dims = Coalesce(l.Dims, strides...)
	columns := len(l.Dims) - 1
	if columns >= 0 && a.Strides[columns] != 0 {
		columns = -1
	}
	var batches, rows []int
	for axis := range l.Dims {
		if axis != columns && b.Strides[axis] == 0 {
			rows = append(rows, axis)
		} else if axis != columns {
			batches = append(batches, axis)
		}
	}
	if len(rows) == 0 {
		rows = []int{-1}
	}
	l.Dims = reorderDims(l.Dims, lists.Concat(batches, rows, []int{columns}), strides)
	return len(rows)
}
