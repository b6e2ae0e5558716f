package gen

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// asIntegers returns a loop that only copies as one that copies integers, which need no conversion and transpose
// at any width. It returns any other loop as it is.
func asIntegers(l *plan.Loop) *plan.Loop {
	t := l.Exprs[0].DType
	if len(l.Exprs) > 1 || l.Exprs[0].Op != ir.Param || t == dtype.C128 {
		return l
	}
	copier := *l
	copier.Exprs, copier.Accesses, copier.Tiles = lists.Clone(l.Exprs), lists.Clone(l.Accesses), true
	copier.Exprs[0].DType = dtype.UnsignedOf(t.Bits())
	for i := range copier.Accesses {
		copier.Accesses[i].DType = copier.Exprs[0].DType
	}
	return &copier
}

// A loop that transposes works on tiles of about these sizes. Along a whole row it would use a few bytes of each
// cache line, and at a stride that is a power of two those lines share a few of the cache's sets.
const tileRows, tileColumns = 256, 16

const (
	fewestRows    = 8       // fewer lie so close that each line is used up at once
	shortRow      = 64      // the lines that so many columns touch stay in the cache, unless they share sets
	aliasingBytes = 1 << 10 // a stride that is a multiple of this reaches few sets
	cacheWays     = 8
)

// tileWidth returns the columns of a loop's tiles, or 0 if it needs none.
func (g *Generator) tileWidth(l *plan.Loop) int {
	last := len(l.Dims) - 1
	if l.Reduced > 0 || last < 1 || l.Dims[last-1] < fewestRows {
		return 0
	}
	for _, e := range l.Exprs {
		switch a := &l.Accesses[e.Access]; {
		case e.Op != ir.Param || !a.Transposed(last-1, last):
		case l.Dims[last] > shortRow:
			return tileColumns
		case l.Dims[last] > cacheWays && a.Strides[last]*a.DType.Size()%aliasingBytes == 0:
			return max(cacheWays, g.Machine.Lanes(dtype.F32))
		}
	}
	return 0
}

// transposeStep returns the step for a loop that reads across long rows, or nil for any other.
func (g *Generator) transposeStep(l *plan.Loop, cyclesOf func(dims []int) int) run.Step {
	last, width := len(l.Dims)-1, g.tileWidth(l)
	if width == 0 {
		return nil
	}
	rows := tiling.Evenly(l.Dims[last-1], tileRows, LinesPerCacheLine)
	columns := tiling.BySize(l.Dims[last], max(tileRows/2/rows.Size, 1)*width)
	kernels := tiling.ForLengths(columns, func(count int) *Loop {
		tile := *l
		tile.Dims, tile.Tiles = ir.Resized(l.Dims, last, count), true
		return g.Loop(&tile, last-1)
	})
	return Needed(l.Dims, l.Needed, func(dims []int) run.Step {
		down, across := tiling.CeilDiv(dims[last-1], rows.Size), tiling.CeilDiv(dims[last], columns.Size)
		outer, cycles := dims[:last-1], max(cyclesOf(dims), trafficCycles(l, dims))
		return g.Step(ir.Product(outer)*down*across, cycles, func(w Workspace, task int) {
			row, height := rows.At(task / across % down)
			column, count := columns.At(task % across)
			k := kernels.Of(count)
			for i, a := range k.Pointers {
				offset := plan.OffsetOf(task/across/down, outer, a.Strides)
				offset += row*a.Strides[last-1] + column*a.Strides[last]
				w.Args[kernel.LoopPointers+i] = Locate(w.Frame.Buffers, a, offset)
			}
			k.Call(w.Args, height)
		})
	})
}
