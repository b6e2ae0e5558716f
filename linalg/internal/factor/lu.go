package factor

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// Eliminate is Gaussian elimination with partial pivoting on the first so many columns of a row-major matrix. It
// leaves U on and above the diagonal, so that further columns are the sides of a system, ready for [Substitute].
// It returns the row that each step swapped with its own. [FinishLower] makes L of what lies below the diagonal.
func Eliminate[T blas.Float](c *blas.Context, a blas.Matrix[T], steps int) (pivots []int) {
	width, _ := blocking(steps)
	panels := tiling.BySize(steps, width)
	pivots = blas.Alloc[int](c, steps)
	pipeline[T](c, panels, a.Rows, a.Columns, func(c *blas.Context, number int) {
		defer c.Release(c.Mark())
		first, width := panels.At(number)
		own := a.Block(first, first, a.Rows-first, width)
		p := panel[T]{NewColumns[T](c, own.Rows, width), pivots[first:][:width]}
		blas.Copy(c, p.Matrix, own)
		p.eliminate(c, 0, width)
		blas.Copy(c, own, p.Matrix)
		for i := range p.pivots {
			p.pivots[i] += first
		}
	}, func(c *blas.Context, number, column, columns int) {
		first, width := panels.At(number)
		next := first + width
		swapRows(c, a.Block(0, column, a.Rows, columns), first, pivots[first:next])
		upper, below := a.Block(first, column, width, columns), a.Rows-next
		substitute(c, Triangle{Unit: true}, a.Block(first, first, width, width), upper)
		blas.Gemm(c, -1, a.Block(next, first, below, width), upper, 1, a.Block(next, column, below, columns))
	})
	return pivots
}

// FinishLower gives each panel of an eliminated matrix the swaps of the later ones.
func FinishLower[T blas.Float](c *blas.Context, a blas.Matrix[T], pivots []int) {
	width, _ := blocking(len(pivots))
	for next := width; next < len(pivots); next += width {
		swapRows(c, a.Block(0, 0, a.Rows, next), next, pivots[next:min(next+width, len(pivots))])
	}
}

var swapKernel = blas.NewKernel(4, blas.MostLanes, func(w blas.Writer, tail int) {
	x, y := w.Variable(2), w.Variable(3)
	w.Sweep(0, swapUnroll, tail, func(count int) {
		ofX, ofY := w.Read(x, count), w.Read(y, count)
		w.Write(x, count, ofY)
		w.Write(y, count, ofX)
	}, x, y)
})

const swapUnroll = 4

// swapRows swaps the rows from the first on with their pivots, in turn.
func swapRows[T blas.Float](c *blas.Context, a blas.Matrix[T], first int, pivots []int) {
	var s blas.Span
	if c.Machine != nil {
		s = blas.SpanOf[T](c, a.Columns, swapUnroll)
	}
	for i, pivot := range pivots {
		switch x, y := a.Row(first+i), a.Row(pivot); {
		case pivot == first+i:
		case c.Machine != nil:
			blas.Call[T](c, swapKernel, s.Tail, s.Turns, s.Vectors, blas.Address(x), blas.Address(y))
		default:
			for j := range x {
				x[j], y[j] = y[j], x[j]
			}
		}
	}
}

// panel is some columns that are each contiguous, for finding pivots.
type panel[T blas.Float] struct {
	blas.Matrix[T]
	pivots []int
}

func (p *panel[T]) eliminate(c *blas.Context, first, width int) {
	if width <= leafWidth {
		for j := range width {
			p.eliminateColumn(c, first, first+j)
		}
		return
	}
	cut := half(width)
	next, rest := first+cut, width-cut
	p.eliminate(c, first, cut)
	upper, below := p.Block(first, next, cut, rest), p.Rows-next
	substituteCopy(c, Triangle{Unit: true}, p.Block(first, first, cut, cut), upper)
	blas.Gemm(c, -1, p.Block(next, first, below, cut), upper, 1, p.Block(next, next, below, rest))
	p.eliminate(c, next, rest)
}

// eliminateColumn brings column j up to date with those of its leaf, and then takes its pivot.
func (p *panel[T]) eliminateColumn(c *blas.Context, first, j int) {
	column := columnOf(p.Matrix, j)
	for k := first; k < j; k++ {
		earlier, multiple := p.Data[k*p.ColumnStride:][:j], column[k]
		for i := k + 1; i < j; i++ {
			column[i] -= earlier[i] * multiple
		}
	}
	pivot := j + subtractColumns(c, p.Data[first*p.ColumnStride+j:], p.ColumnStride, column[first:j], column[j:])
	p.pivots[j] = pivot
	if pivot != j {
		upper, lower, stride := p.Data[j:], p.Data[pivot:], p.ColumnStride
		for at, end := 0, p.Columns*stride; at < end; at += stride {
			upper[at], lower[at] = lower[at], upper[at]
		}
	}
	if column[j] != 0 {
		divide(c, column[j+1:], column[j])
	}
}

// subtractColumns takes from x a multiple of each of some columns, which lie a stride
// apart. It returns where the first of the greatest magnitudes is left, passing over NaN.
func subtractColumns[T blas.Float](c *blas.Context, columns []T, stride int, multiples, x []T) int {
	if c.Machine == nil {
		for k, multiple := range multiples {
			blas.Axpy(c, -multiple, columns[k*stride:][:len(x)], x)
		}
		largest := blas.MaxAbs(c, x)
		return max(slices.IndexFunc(x, func(v T) bool { return largest > 0 && (v == largest || v == -largest) }), 0)
	}
	mark := c.Mark()
	s, found := blas.SpanOf[T](c, len(x), 1), blas.Alloc[int32](c, 1)
	blas.Call[T](c, subtractKernel, len(multiples)*blas.MostLanes+s.Tail, s.Turns,
		blas.Address(columns), blas.Bytes[T](stride), blas.Address(multiples), blas.Address(x), blas.Address(found))
	c.Release(mark)
	return int(found[0])
}

var subtractKernel = blas.NewKernel(6, leafWidth*blas.MostLanes, func(w blas.Writer, variant int) {
	multiples := make([]vm.Value, variant/blas.MostLanes)
	for k := range multiples {
		multiples[k] = w.Broadcast(w.Type, vm.At(w.Argument(3), k*w.Type.Size()))
	}
	a, lines, x, largest := w.Variable(1), w.Lines(2, len(multiples)), w.Variable(4), w.Zeros(1)
	integers := largest.Signed().Type
	places, found := w.Sequence(integers, 0, 1).Variable(1), w.Const(integers, 0).Variable(1)
	w.Sweep(0, 1, variant%blas.MostLanes, func(count int) {
		left := w.Read(x, count)
		for k, multiple := range multiples {
			left = w.Load(w.Type, w.Row(lines, a, k), count).Apply(vm.NegMulAdd, multiple, left)
		}
		w.Write(x, count, left)
		size := blas.Abs(left) // past a tail it is 0 or NaN, and neither wins
		found.Update(vm.Select, largest.Less(size), places, found)
		largest.Update(vm.Max, size, largest)
		places.Update(vm.Add, places, places.Const(float64(w.Lanes)))
	}, a, x)
	winners := largest.Equal(largest.Fold(vm.Value.Max)).Select(found, found.Const(math.MaxInt32))
	w.Store(dtype.I32, vm.At(w.Argument(5), 0), 1, winners.Fold(vm.Value.Min).Convert(dtype.I32))
})
