package ir

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// PagedKeys returns how many keys a table of pages reaches in k, given the sizes of both.
func PagedKeys(table, k []int) int { return table[len(table)-1] * k[len(k)-2] }

// GatherPages returns the same operands without Pages, and with the keys and values copied out of theirs.
func GatherPages(a AttentionArgs[*Node]) AttentionArgs[*Node] {
	if a.Pages == nil {
		return a
	}
	page, keys := a.Pages.Rank()-1, PagedKeys(a.Pages.Dims, a.K.Dims)
	gathered := func(pool *Node) *Node {
		dims := Resized(pool.Dims, page, a.Pages.Dims[page])
		walks := Span(0, pool.Rank())
		walks[page] = -1
		pages := NewGather(pool, walks, []int{page}, Restore(a.Pages, dims, page+1, page+2))
		return NewReshape(pages, lists.Concat(dims[:page], []int{keys, dims[page+2]}))
	}
	a.K, a.V = gathered(a.K), gathered(a.V)
	a.Pages = nil
	return a
}
