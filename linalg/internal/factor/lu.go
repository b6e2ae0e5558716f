package factor

import (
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

func (p panel[T]) eliminate(c *blas.Context, first, width int) {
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
	Substitute(c, Triangle{Unit: true}, p.Block(first, first, cut, cut), upper)
	blas.Gemm(c, -1, p.Block(next, first, below, cut), upper, 1, p.Block(next, next, below, rest))
	p.eliminate(c, next, rest)
}

// eliminateColumn brings column j up to date with those of its leaf, and then takes its pivot.
func (p panel[T]) eliminateColumn(c *blas.Context, first, j int) {
	column := columnOf(p.Matrix, j)
	for k := first; k < j; k++ {
		earlier := columnOf(p.Matrix, k)
		for i := k + 1; i < j; i++ {
			column[i] -= earlier[i] * column[k]
		}
	}
	largest := subtractColumns(c, p.Block(j, first, p.Rows-j, j-first), column[first:j], column[j:])
	pivot := j
	for i, v := range column[j:] {
		if v == largest || v == -largest {
			pivot += i
			break
		}
	}
	p.pivots[j] = pivot
	for start := 0; pivot != j && start < p.Columns*p.ColumnStride; start += p.ColumnStride {
		p.Data[start+j], p.Data[start+pivot] = p.Data[start+pivot], p.Data[start+j]
	}
	if column[j] != 0 {
		divide(c, column[j+1:], column[j])
	}
}

// subtractColumns takes a multiple of each of a's columns from x, and returns the greatest magnitude that is left.
func subtractColumns[T blas.Float](c *blas.Context, a blas.Matrix[T], multiples, x []T) T {
	if c.Machine == nil {
		for k, multiple := range multiples {
			blas.Axpy(c, -multiple, columnOf(a, k), x)
		}
		return blas.MaxAbs(c, x)
	}
	defer c.Release(c.Mark())
	s, largest := blas.SpanOf[T](c, len(x), subtractUnroll), blas.Alloc[T](c, 1)
	blas.Call[T](c, subtractKernel, len(multiples)*blas.MostLanes+s.Tail, s.Turns, s.Vectors,
		blas.Address(a.Data), blas.Bytes[T](a.ColumnStride), blas.Address(multiples), blas.Address(x),
		blas.Address(largest))
	return largest[0]
}

const subtractUnroll = 2

var subtractKernel = blas.NewKernel(7, leafWidth*blas.MostLanes, func(w blas.Writer, variant int) {
	multiples := make([]vm.Value, variant/blas.MostLanes)
	for k := range multiples {
		multiples[k] = w.Broadcast(w.Type, vm.At(w.Argument(4), k*w.Type.Size()))
	}
	a, lines, x, largest := w.Variable(2), w.Lines(3, len(multiples)), w.Variable(5), w.Zeros(subtractUnroll)
	w.Sweep(0, subtractUnroll, variant%blas.MostLanes, func(count int) {
		left := w.Read(x, count)
		for k, multiple := range multiples {
			left = w.Load(w.Type, w.Row(lines, a, k), count).Apply(vm.NegMulAdd, multiple, left)
		}
		w.Write(x, count, left)
		own := largest.Slice(0, left.Parts)
		own.Update(vm.Max, blas.Abs(left), own)
	}, a, x)
	w.Write(w.Argument(6), 1, largest.Fold(vm.Value.Max))
})
