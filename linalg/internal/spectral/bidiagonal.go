package spectral

import (
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/spectral/kernel"
)

// bidiagonalizer reduces the transpose of a wide matrix to upper bidiagonal form, a panel at a time.
// Both products of a step are made in one pass over the matrix, as in Howell and others' "Cache efficient
// bidiagonalization using BLAS 2.5 operators".
type bidiagonalizer[T blas.Float] struct {
	a           blas.Matrix[T]
	short, long blas.Matrix[T] // y and u for each step so far, and v and x: the matrix is really a - shortᵀ long
	partial     blas.Matrix[T] // each task's share of x
	dots        []T
	weights     []T
}

// bidiagonalize returns the reflectors that work along a's rows, which it leaves in a, and along its columns.
func bidiagonalize[T blas.Float](
	c *blas.Context, a blas.Matrix[T],
) (diagonal, beside []float64, ofRows, ofColumns reflectors[T]) {
	n := a.Rows
	ofRows = reflectors[T]{vectors: a, scales: blas.Alloc[T](c, n)}
	ofColumns = reflectors[T]{vectors: newMatrix[T](c, n, n), scales: blas.Alloc[T](c, n-1), shift: 1}
	defer c.Release(c.Mark())
	b := bidiagonalizer[T]{
		a: a, short: newMatrix[T](c, 2*panelSteps, n), long: newMatrix[T](c, 2*panelSteps, a.Columns),
		partial: newMatrix[T](c, mostTasks, a.Columns),
		dots:    blas.Alloc[T](c, n), weights: blas.Alloc[T](c, 2*panelSteps),
	}
	diagonal, beside = make([]float64, n), make([]float64, n)
	for i := range n {
		c.Poll()
		used := 2 * (i % panelSteps)
		if used == 0 && i > 0 {
			b.update(c, i)
		}
		v := paddedRow(a, i)
		subtractPanel(c, v, b.long, b.short, used, i, b.weights)
		diagonal[i], ofRows.scales[i], _ = reflect(c, v[:a.Columns], i)
		if i < n-1 {
			beside[i], ofColumns.scales[i] = b.extend(c, used, i, ofRows.scales[i], paddedRow(ofColumns.vectors, i))
		}
	}
	return diagonal, beside, ofRows, ofColumns
}

// extend adds row i's reflector to the panel, and then the reflector u of the column that it leaves.
func (b *bidiagonalizer[T]) extend(c *blas.Context, used, i int, rowScale T, u []T) (beside float64, scale T) {
	from, fromNext := lineStart[T](i), lineStart[T](i+1)
	v, y := paddedRow(b.a, i), paddedRow(b.short, used)

	// The panel's shares of the product with v, and of the column.
	weights := b.weights[:used]
	kernel.Dots(c, weights, b.long, 0, from, v)
	negate(weights)
	clear(y)
	kernel.Combine(c, y, b.short, 0, fromNext, weights)
	subtractPanel(c, u, b.short, b.long, used, i, b.weights)

	tasks := b.pass(c, i, rowScale, y, u)
	clear(y[:i+1])
	copy(paddedRow(b.long, used), v)
	beside, scale, stretch := reflect(c, u[:b.a.Rows], i+1)
	copy(paddedRow(b.short, used+1), u)

	// x is scale times the product of u and the matrix. The pass made that of the column before it was stretched.
	x := paddedRow(b.long, used+1)
	clear(x)
	weights = b.weights[:tasks]
	fill(weights, scale*stretch)
	kernel.Combine(c, x, b.partial, 0, fromNext, weights)
	weights[0] = scale
	kernel.Combine(c, x, b.a, i+1, fromNext, weights[:1])
	weights = b.weights[:used+1]
	kernel.Dots(c, weights, b.short, 0, fromNext, u)
	for l := range weights {
		weights[l] *= -scale
	}
	kernel.Combine(c, x, b.long, 0, fromNext, weights)
	clear(x[:i+1])
	return beside, scale
}

// stripRows are read twice while they are in the cache.
const stripRows = 8

// pass finishes y and the column below row i. It leaves in partial the product of the matrix and the column,
// without that's first element.
func (b *bidiagonalizer[T]) pass(c *blas.Context, i int, scale T, y, column []T) (tasks int) {
	a, from := b.a, lineStart[T](i)
	v := paddedRow(a, i)
	tasks, cycles := tasksFor[T]((a.Rows - i) * (a.Columns - from) * 2)
	c.Parallel(tasks, cycles, func(c *blas.Context, task int) {
		own := paddedRow(b.partial, task)
		clear(own[from:])
		// Strips are dealt from the end, so that a thread keeps the same ones in its cache.
		line := kernel.LineLength[T]()
		for start := lineStart[T](a.Rows-1) - task*line; start+line > i+1; start -= tasks * line {
			for first := max(start, i+1); first < min(start+line, a.Rows); first += stripRows {
				end := min(first+stripRows, start+line, a.Rows)
				dots := b.dots[first:end]
				kernel.Dots(c, dots, a, first, from, v)
				for r := first; r < end; r++ {
					y[r] = scale * (y[r] + dots[r-first])
					column[r] += a.Data[r*a.RowStride+i] - y[r]
					dots[r-first] = column[r]
				}
				if first == i+1 {
					dots[0] = 0
				}
				kernel.Combine(c, own, a, first, from, dots)
			}
		}
	})
	return tasks
}

func (b *bidiagonalizer[T]) update(c *blas.Context, from int) {
	blas.Gemm(c, -1, b.short.From(0, from).T(), b.long.From(0, from), 1, b.a.From(from, from))
}
