package export

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// dot contracts x [batch..., m..., k] with y [batch..., n..., k].
func (b *builder) dot(x, y *value, batch int) *value {
	rows, columns := ir.Span(batch, x.rank()-1), ir.Span(batch, y.rank()-1)
	sizes := slices.Concat(x.sizes[:x.rank()-1], y.sizes[batch:y.rank()-1])
	if isZero(x.sizes[x.rank()-1]) {
		return b.filled(x.base.dt, sizes, 0).as(x.dt)
	}
	shared := ir.Span(0, batch)
	if x.base.isConstant() && !y.base.isConstant() && !slices.ContainsFunc(shared, x.moves) {
		// Runtimes pack a constant only on the right.
		order := slices.Concat(shared, ir.Span(batch+len(columns), len(sizes)), columns)
		return b.dot(y, x, batch).permuted(order...)
	}
	columns = y.inOrder(columns)
	ofResult := slices.Clone(columns)
	for i := range ofResult {
		ofResult[i] += len(rows)
	}
	depth := []int{x.rank() - 1}
	if !slices.ContainsFunc(shared, y.moves) {
		// One matrix serves all of x's axes, as they lie.
		first := slices.DeleteFunc(x.moving(), func(axis int) bool { return axis == depth[0] })
		if len(first) == 0 || x.layoutWith()[0] == none {
			first = slices.Insert(first, 0, none)
		}
		product := b.matMul(b.groupedAfter(x, first, depth), b.grouped(y, []int{y.rank() - 1}, columns), x.dt)
		return b.ungrouped(product, sizes, first, ofResult).as(x.dt)
	}
	rows = x.inOrder(rows)
	left, right := b.groupedAfter(x, shared, rows, depth), b.groupedAfter(y, shared, []int{y.rank() - 1}, columns)
	product := b.matMul(left, right, x.dt)
	return b.ungrouped(product, sizes, shared, rows, ofResult).as(x.dt)
}

func (b *builder) matMul(x, y *tensor, dt dtype.DType) *tensor {
	batchOf := func(t *tensor) *tensor { return &tensor{sizes: t.sizes[:t.rank()-2]} }
	sizes := append(broadcastSizes(list(batchOf(x), batchOf(y))), x.sizes[x.rank()-2], y.sizes[y.rank()-1])
	working := kernelType("MatMul", x.dt)
	return b.rounded(b.emit("MatMul", working, sizes, list(b.convert(x, working), b.convert(y, working))), dt)
}
