package spectral

import (
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/spectral/kernel"
)

// panelSteps is the number of reflectors between updates of the rest of a matrix. It is a multiple of a line.
const panelSteps = 16

// tridiagonalizer reduces a symmetric matrix by Householder reflections, a panel at a time.
// It uses the upper triangle, and the whole of each line-sized square on the diagonal.
type tridiagonalizer[T blas.Float] struct {
	a              blas.Matrix[T]
	panel, swapped blas.Matrix[T] // v and w for each step, and w and v: the matrix is really a - panelᵀ swapped
	partial        blas.Matrix[T] // each task's share of a product
	dots, weights  []T
}

// tridiagonalize leaves the reflectors in a.
func tridiagonalize[T blas.Float](c *blas.Context, a blas.Matrix[T]) (diagonal, beside []float64, h reflectors[T]) {
	n := a.Rows
	h = reflectors[T]{vectors: a, scales: blas.Alloc[T](c, n-1), shift: 1}
	defer c.Release(c.Mark())
	t := tridiagonalizer[T]{
		a: a, panel: newMatrix[T](c, 2*panelSteps, n), swapped: newMatrix[T](c, 2*panelSteps, n),
		partial: newMatrix[T](c, mostTasks, n), dots: blas.Alloc[T](c, n), weights: blas.Alloc[T](c, 2*panelSteps),
	}
	diagonal, beside = make([]float64, n), make([]float64, n)
	for i := range n {
		c.Poll()
		used := 2 * (i % panelSteps)
		if used == 0 && i > 0 {
			t.update(c, i)
		}
		row := paddedRow(a, i)
		subtractPanel(c, row, t.panel, t.swapped, used, i, t.weights)
		diagonal[i] = float64(row[i])
		if i < n-1 {
			beside[i], h.scales[i], _ = reflect(c, row[:n], i+1)
			t.extend(c, used, i+1, row, h.scales[i])
		}
	}
	return diagonal, beside, h
}

// extend adds the reflector v, which starts at a given element, to the panel.
func (t *tridiagonalizer[T]) extend(c *blas.Context, used, first int, v []T, scale T) {
	from, y := lineStart[T](first), paddedRow(t.panel, used+1)
	t.symv(c, from, v, y)
	weights := t.weights[:used]
	kernel.Dots(c, weights, t.swapped, 0, from, v)
	negate(weights)
	kernel.Combine(c, y, t.panel, 0, from, weights)
	clear(y[:first])
	ofV, ofY := v[first:t.a.Rows], y[first:t.a.Rows]
	along := -scale / 2 * blas.Dot(c, ofV, ofY)
	blas.Axpy(c, along, ofV, ofY)
	blas.Scale(c, scale, ofY, ofY)
	copy(paddedRow(t.panel, used), v)
	copy(paddedRow(t.swapped, used), y)
	copy(paddedRow(t.swapped, used+1), v)
}

// symv sets y to a v, from a row and column on. It reads the triangle once.
func (t *tridiagonalizer[T]) symv(c *blas.Context, from int, v, y []T) {
	n, line := t.a.Rows, kernel.LineLength[T]()
	tasks, cycles := tasksFor[T]((n - from) * (n - from) / 2)
	c.Parallel(tasks, cycles, func(c *blas.Context, task int) {
		own := paddedRow(t.partial, task)
		clear(own[from:])
		// Strips are dealt from the end, so that a thread keeps the same ones in its cache.
		for row := lineStart[T](n-1) - task*line; row >= from; row -= tasks * line {
			kernel.SymmetricStrip(c, t.dots[row:min(row+line, n)], own, t.a, row, v)
		}
	})
	copy(y[from:], t.dots[from:])
	fill(t.weights[:tasks], 1)
	kernel.Combine(c, y, t.partial, 0, from, t.weights[:tasks])
}

// updateRows is the height of the strips in which the triangle is updated.
const updateRows = 96

func (t *tridiagonalizer[T]) update(c *blas.Context, from int) {
	n := t.a.Rows
	cycles := blas.Cycles[T](c, (n-from)*(n-from)*panelSteps)
	eachRange(c, n-from, updateRows, cycles, func(c *blas.Context, first, end int) {
		row := from + first
		ofStrip := t.panel.Block(0, row, t.panel.Rows, end-first).T()
		blas.Gemm(c, -1, ofStrip, t.swapped.From(0, row), 1, t.a.Block(row, row, end-first, n-row))
	})
}
