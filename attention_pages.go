package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// findPages notes which axis of k and v numbers the pages.
func (l *attentionLayout) findPages(page Axis) {
	l.k.page = l.k.shape.axis(page)
	if l.named {
		page = l.k.shape.axes[l.k.page].name
	}
	l.v.page = l.v.shape.axis(page)
	for _, x := range []attentionOperand{l.k, l.v} {
		if x.page == x.row || x.page == x.feature {
			fault.Raise(ErrShape, "%v cannot number the pages as well as the keys or features; set PageAxis",
				indexedAxis{x.shape, x.page})
		}
	}
	if l.k.node.Dims[l.k.page] != l.v.node.Dims[l.v.page] {
		sizeMismatch(l.k.shape, l.k.page, l.v.shape, l.v.page)
	}
}

// pageTable returns the checked table as [batch..., entry]. The rows of packed sequences are joined into one.
func (l *attentionLayout) pageTable(o AttentionOptions) *ir.Node {
	table := o.Pages
	if table.Rank() == 0 {
		fault.Raise(ErrShape, "Pages must have an axis that lists pages, but is %v", *table.shape)
	}
	entry := table.Rank() - 1
	if at := indexOfName(table.shape.dims(), l.k.shape.axes[l.k.page].name); l.named && at >= 0 {
		entry = at
	}
	order := ir.EndingWith(table.Rank(), entry)
	pages := ir.Permute(l.k.checkedIndices("Attention", l.k.page, table, symbolic.Of(1)), order)

	var to []int
	if o.Lengths.absent() {
		others := shapeOf(table.DType(), ir.Pick(table.shape.dims(), order[:len(order)-1]))
		to = l.batchAxesOf(&others)
	} else {
		if pages.Rank() != 2 || !ir.SizeOf(pages, 0).Equal(o.Lengths.shape.sizeAt(0)) {
			fault.Raise(ErrShape, "Pages must have one row for each of the Lengths %v, but is %v",
				*o.Lengths.shape, *table.shape)
		}
		pages = ir.NewReshape(pages, []int{pages.Count()})
	}
	dims := append(sizesOf(l.batch), pages.Dims[pages.Rank()-1])
	rows := ir.NewBroadcast(pages, dims, append(lists.Clone(to), len(l.batch)))
	batch := shapeOf(I64, l.batch)
	ir.SettleAs(rows, append(batch.symbolicSizes(), ir.SizeOf(pages, pages.Rank()-1)))
	return rows
}
