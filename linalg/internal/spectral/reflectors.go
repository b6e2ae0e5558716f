package spectral

import (
	"math"

	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/spectral/kernel"
)

// reflectors is a product of Householder matrices I - scale v vᵀ. Each v is a row, with zeros before its leading 1.
type reflectors[T blas.Float] struct {
	vectors blas.Matrix[T]
	scales  []T
	shift   int // of the leading ones from the diagonal
}

// reflect replaces x by the v that takes its elements from first on to (head, 0, 0, ...). The ones after the first
// are multiplied by stretch. The matrix must be normalised, since a tail whose squares could underflow counts as 0.
func reflect[T blas.Float](c *blas.Context, x []T, first int) (head float64, scale, stretch T) {
	negligible := 0x1p-900
	if isF32[T]() {
		negligible = 0x1p-100
	}
	lead, tail := float64(x[first]), x[first+1:]
	clear(x[:first])
	x[first] = 1
	squares := float64(blas.Dot(c, tail, tail))
	if squares <= negligible {
		clear(tail)
		return lead, 0, 0
	}
	head = -math.Copysign(math.Sqrt(lead*lead+squares), lead)
	stretch = T(1 / (lead - head))
	blas.Scale(c, stretch, tail, tail)
	return head, T((head - lead) / head), stretch
}

// applyTo multiplies each row of z, as a column, by the product. It takes a block I - Vᵀ F V at a time.
func (h reflectors[T]) applyTo(c *blas.Context, z blas.Matrix[T]) {
	defer c.Release(c.Mark())
	const fewest, most = 16, 96
	width := min(max(lineStart[T](len(h.scales)/8), fewest), most)
	factor, products := blas.NewMatrix[T](c, width, width), blas.NewMatrix[T](c, z.Rows, width)
	weighted := blas.NewMatrix[T](c, width, z.Columns)
	for end := len(h.scales); end > 0; {
		first := (end - 1) / width * width
		count, column := end-first, first+h.shift
		v := h.vectors.Block(first, column, count, z.Columns-column)
		f, fv := factor.Block(0, 0, count, count), weighted.Block(0, 0, count, v.Columns)
		along, own := products.Block(0, 0, z.Rows, count), z.From(0, column)
		h.blockFactor(c, f, first)
		blas.Gemm(c, 1, f, v, 0, fv)
		multiplyInRuns(c, own, v.T(), along)
		blas.Gemm(c, -1, along, fv, 1, own)
		end = first
	}
}

// multiplyInRuns sets out to a b, as a sum of short sums. A GEMM adds terms one by one, and where the reflectors are
// nearly constant, as for a matrix of ones, all of its roundings go the same way.
func multiplyInRuns[T blas.Float](c *blas.Context, a, b, out blas.Matrix[T]) {
	const runs, shortestRun = 8, 24
	run := max(tiling.CeilDiv(a.Columns, runs), shortestRun)
	rowsPerTask, cycles := tiling.CeilDiv(a.Rows, c.Threads()), blas.Cycles[T](c, a.Rows*a.Columns*b.Columns)
	eachRange(c, a.Rows, rowsPerTask, cycles, func(c *blas.Context, from, to int) {
		for first := 0; first < a.Columns; first += run {
			depth := min(run, a.Columns-first)
			blas.Gemm(c, 1, a.Block(from, first, to-from, depth), b.Block(first, 0, depth, b.Columns),
				T(min(first, 1)), out.Block(from, 0, to-from, out.Columns))
		}
	})
}

// blockFactor sets f to the transpose of the triangular F of the block that starts at a reflector.
func (h reflectors[T]) blockFactor(c *blas.Context, f blas.Matrix[T], first int) {
	defer c.Release(c.Mark())
	gram := blas.NewMatrix[T](c, f.Rows, f.Rows)
	// The block is only as orthogonal as these are accurate, and Dots rounds less than a GEMM.
	const rowsPerTask = 8
	cycles := blas.Cycles[T](c, f.Rows*f.Rows*(h.vectors.Columns-first))
	eachRange(c, f.Rows, rowsPerTask, cycles, func(c *blas.Context, from, to int) {
		for i := from; i < to; i++ {
			kernel.Dots(c, gram.Row(i)[:i], h.vectors, first, lineStart[T](first+i), paddedRow(h.vectors, first+i))
		}
	})
	f.Clear()
	for i, scale := range h.scales[first:][:f.Rows] {
		if i > 0 {
			blas.Gemm(c, -scale, gram.Block(i, 0, 1, i), f.Block(0, 0, i, i), 0, f.Block(i, 0, 1, i))
		}
		f.Set(i, i, scale)
	}
}
