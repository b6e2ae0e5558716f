// Package conv runs the convolutions that keep their own axes: direct ones, and those by Winograd's method.
package conv

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The axes of a plan.Conv's input and epilogue.
const (
	imageAxis = iota
	rowAxis
	pixelAxis
	groupAxis
	inAxis
)

// The axes of its weights that differ.
const (
	weightGroupAxis = 0
	weightInAxis    = 3
	weightOutAxis   = 4
)

// place is a pixel of the result.
type place struct{ image, row, pixel int }

func (p place) offsetIn(a *plan.Access) int {
	return p.image*a.Strides[imageAxis] + p.row*a.Strides[rowAxis] + p.pixel*a.Strides[pixelAxis]
}

// locate returns the address of one of p's channels, in an array with the epilogue's axes.
func (p place) locate(w *gen.Workspace, a *plan.Access, channel int) uint64 {
	return gen.Locate(w.Frame.Buffers, a, p.offsetIn(a)+channel*a.Strides[groupAxis])
}

// source returns the pixel that p's first tap meets, which may lie outside the image.
func (p place) source(s *plan.Conv) place {
	return place{p.image, p.row*s.Down.Stride - s.Down.Before, p.pixel*s.Along.Stride - s.Along.Before}
}

// inside returns which of count coordinates, from start on and step apart, are below limit and not negative.
func inside(start, step, count, limit int) kernel.Range {
	r := kernel.Range{
		First: tiling.CeilDiv(max(-start, 0), step), End: min(tiling.CeilDiv(max(limit-start, 0), step), count),
	}
	if r.First >= r.End {
		return kernel.Range{}
	}
	return r
}

// stretch is neighbouring tiles of a row that meet the image's borders alike, and so share their kernels.
type stretch[K any] struct {
	kernel.Range
	kernels K
}

// stretchesOf divides a row's tiles by what shape says of each.
func stretchesOf[K any](
	tiles int, shape func(tile int) []kernel.Range, prepare func(shape []kernel.Range) K,
) (all []stretch[K]) {
	var previous []kernel.Range
	for tile := range tiles {
		if current := shape(tile); tile == 0 || !slices.Equal(current, previous) {
			all = append(all, stretch[K]{kernel.Range{First: tile}, prepare(current)})
			previous = lists.Clone(current)
		}
		all[len(all)-1].End = tile + 1
	}
	return all
}

// within returns the stretch's tiles that are among count from first on. Their number may be negative.
func (s *stretch[K]) within(first, count int) (start, tiles int) {
	start = max(s.First, first)
	return start, min(s.End, first+count) - start
}

// rowEpilogue runs a Conv's epilogue over pixels of one row, whose sums are in scratch memory.
type rowEpilogue struct {
	*gen.Loop
	sums int // among the pointers
}

// newRowEpilogue takes the sizes of the axes of channels, and the distance between the sums of two pixels.
func newRowEpilogue(g *gen.Generator, m *plan.Conv, channels []int, pixelStride int) rowEpilogue {
	sums := gen.Strided(m.DType, lists.Concat([]int{0, 0, pixelStride}, ir.Strides(channels))...)
	row := m.EpilogueFrom(sums)
	row.Dims = append([]int{1, 1, 1}, channels...) // one pixel, so that any number can be asked for
	return rowEpilogue{g.Loop(&row, pixelAxis), len(m.Epilogue.Accesses)}
}

func (e *rowEpilogue) run(w *gen.Workspace, sums uint64, at place, pixels, channel int) {
	for i, a := range e.Pointers {
		if i == e.sums {
			w.Args[kernel.LoopPointers+i] = sums
		} else {
			w.Args[kernel.LoopPointers+i] = at.locate(w, a, channel)
		}
	}
	e.Call(w.Args, pixels)
}

// runRows takes so many rows, whose sums lie sumsRow elements apart.
func (e *rowEpilogue) runRows(w *gen.Workspace, sums uint64, sumsRow int, at place, rows, pixels, channel int) {
	e.run(w, sums, at, pixels, channel)
	for range rows - 1 {
		for i, a := range e.Pointers {
			w.Args[kernel.LoopPointers+i] += uint64(a.Strides[rowAxis] * kernel.ElementBytes(a))
		}
		w.Args[kernel.LoopPointers+e.sums] += uint64(sumsRow * wordBytes)
		e.Call(w.Args, pixels)
	}
}
