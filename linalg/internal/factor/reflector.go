package factor

import (
	"math"

	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// Reflect finds the H = I - tau v vᵀ that takes x to beta times the first axis, with LAPACK's signs.
// The first element of v is 1, and the others replace x's. It leaves x[0] alone.
func Reflect[T blas.Float](c *blas.Context, x []T) (beta, tau T) {
	alpha, rest := float64(x[0]), x[1:]
	safe, scale := SquaresRange(blas.TypeOf[T]()), 1.0
	squares := float64(blas.Dot(c, rest, rest))
	if size := math.Sqrt(squares); size < safe.Least || max(size, math.Abs(alpha)) > safe.Greatest {
		largest := float64(blas.MaxAbs(c, rest))
		if largest == 0 {
			return x[0], 0
		}
		scale = safe.Scale(max(largest, math.Abs(alpha)))
		blas.Scale(c, T(scale), rest, rest)
		alpha, squares = alpha*scale, float64(blas.Dot(c, rest, rest))
	}
	length := -math.Copysign(math.Sqrt(alpha*alpha+squares), alpha)
	blas.Scale(c, T(1/(alpha-length)), rest, rest)
	return T(length / scale), T((length - alpha) / length)
}

// block is a product of neighbouring reflectors, as I - V T Vᵀ.
type block[T blas.Float] struct {
	v blas.Matrix[T] // with its ones and zeros written out
	t blas.Matrix[T] // upper triangular
}

func newBlock[T blas.Float](c *blas.Context, rows, width int) block[T] {
	return block[T]{NewColumns[T](c, rows, width), blas.NewMatrix[T](c, width, width)}
}

// part returns the block of some of b's reflectors.
func (b block[T]) part(first, width int) block[T] {
	return block[T]{b.v.Block(first, first, b.v.Rows-first, width), b.t.Block(first, first, width, width)}
}

// fill finds a's reflectors and tau, leaves them below its diagonal, and builds the block of them.
func (b block[T]) fill(c *blas.Context, a blas.Matrix[T], tau []T) {
	if a.Columns <= leafWidth {
		reflectColumns(c, a, tau)
		b.fillLeaf(c, a, tau)
		return
	}
	cut := half(a.Columns)
	rest := a.Columns - cut
	left, right := b.part(0, cut), b.part(cut, rest)
	left.fill(c, a.Block(0, 0, a.Rows, cut), tau)
	left.apply(c, a.From(0, cut), true)
	right.fill(c, a.From(cut, cut), tau[cut:])
	b.v.Block(0, cut, cut, rest).Clear()
	b.t.Block(cut, 0, rest, cut).Clear()

	defer c.Release(c.Mark())
	inner, scaled := blas.NewMatrix[T](c, cut, rest), blas.NewMatrix[T](c, cut, rest)
	blas.Gemm(c, 1, left.v.From(cut, 0).T(), right.v, 0, inner)
	blas.Gemm(c, 1, left.t, inner, 0, scaled)
	blas.Gemm(c, -1, scaled, right.t, 0, b.t.Block(0, cut, cut, rest))
}

// reflectColumns is QR for a few columns.
func reflectColumns[T blas.Float](c *blas.Context, a blas.Matrix[T], tau []T) {
	for j := range a.Columns {
		v := columnOf(a, j)[j:]
		var beta T
		beta, tau[j] = Reflect(c, v)
		v[0] = 1
		for other := j + 1; other < a.Columns && tau[j] != 0; other++ {
			x := columnOf(a, other)[j:]
			blas.Axpy(c, -tau[j]*blas.Dot(c, v, x), v, x)
		}
		v[0] = beta
	}
}

func (b block[T]) fillLeaf(c *blas.Context, a blas.Matrix[T], tau []T) {
	blas.Copy(c, b.v, a)
	b.t.Clear()
	for j := range a.Columns {
		v := columnOf(b.v, j)
		clear(v[:j])
		v[j] = 1
		b.t.Set(j, j, tau[j])
		for k := range j {
			inner := -tau[j] * blas.Dot(c, columnOf(b.v, k)[j:], v[j:])
			for i := range k + 1 {
				b.t.Row(i)[j] += b.t.Row(i)[k] * inner
			}
		}
	}
}

// apply multiplies x from the left by the block, or by its transpose.
func (b block[T]) apply(c *blas.Context, x blas.Matrix[T], transposed bool) {
	defer c.Release(c.Mark())
	newMatrix, t := blas.NewMatrix[T], b.t
	if x.ColumnStride != 1 {
		newMatrix = NewColumns[T]
	}
	if transposed {
		t = t.T()
	}
	inner, scaled := newMatrix(c, t.Rows, x.Columns), newMatrix(c, t.Rows, x.Columns)
	blas.Gemm(c, 1, b.v.T(), x, 0, inner)
	blas.Gemm(c, 1, t, inner, 0, scaled)
	blas.Gemm(c, -1, b.v, scaled, 1, x)
}

// Reflectors is an orthogonal Q, the product of reflectors that each begin a row lower. It lies in scratch memory.
type Reflectors[T blas.Float] struct {
	blocks       []block[T]
	panels       tiling.Axis
	rows, update int
}

func newReflectors[T blas.Float](c *blas.Context, rows, count int) Reflectors[T] {
	panel, update := blocking(count)
	q := Reflectors[T]{panels: tiling.BySize(count, panel), rows: rows, update: update}
	for i := range q.panels.Count {
		first, width := q.panels.At(i)
		q.blocks = append(q.blocks, newBlock[T](c, rows-first, width))
	}
	return q
}

func (q Reflectors[T]) cycles(c *blas.Context, columns int) int {
	return blas.Cycles[T](c, q.rows*q.panels.Total*columns)
}

// Apply replaces x by Q x.
func (q Reflectors[T]) Apply(c *blas.Context, x blas.Matrix[T]) {
	ranges := tiling.BySize(x.Columns, q.update)
	c.Parallel(ranges.Count, q.cycles(c, x.Columns), func(c *blas.Context, task int) {
		column, columns := ranges.At(task)
		for i := len(q.blocks) - 1; i >= 0; i-- {
			first, _ := q.panels.At(i)
			q.blocks[i].apply(c, x.Block(first, column, x.Rows-first, columns), false)
		}
	})
}

// Form sets x to the first columns of Q.
func (q Reflectors[T]) Form(c *blas.Context, x blas.Matrix[T]) {
	ranges := tiling.BySize(x.Columns, q.update)
	c.Parallel(ranges.Count, q.cycles(c, x.Columns), func(c *blas.Context, task int) {
		start, columns := ranges.At(ranges.Count - 1 - task) // the longest first
		own := NewColumns[T](c, x.Rows, columns)
		own.Clear()
		for j := range columns {
			own.Set(start+j, j, 1)
		}
		for i := len(q.blocks) - 1; i >= 0; i-- {
			// The columns before a block's are still zero in its rows.
			if first, _ := q.panels.At(i); first < start+columns {
				q.blocks[i].apply(c, own.From(first, max(first-start, 0)), false)
			}
		}
		blas.Copy(c, x.Block(0, start, x.Rows, columns), own)
	})
}

// QR leaves R on and above the diagonal of a, which comes from [NewColumns], and returns Q.
func QR[T blas.Float](c *blas.Context, a blas.Matrix[T]) Reflectors[T] {
	q := newReflectors[T](c, a.Rows, min(a.Rows, a.Columns))
	tau := blas.Alloc[T](c, q.panels.Size)
	pipeline[T](c, q.panels, a.Rows, a.Columns, func(c *blas.Context, panel int) {
		first, width := q.panels.At(panel)
		q.blocks[panel].fill(c, a.Block(first, first, a.Rows-first, width), tau)
	}, func(c *blas.Context, panel, column, columns int) {
		first, _ := q.panels.At(panel)
		q.blocks[panel].apply(c, a.Block(first, column, a.Rows-first, columns), true)
	})
	return q
}
