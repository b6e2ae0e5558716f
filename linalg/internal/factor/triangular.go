package factor

import (
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// Triangle says which part of a square matrix is read.
type Triangle struct {
	Upper bool
	Unit  bool // the diagonal counts as ones
}

// Substitute replaces b by the x with a x = b, for a triangular a.
func Substitute[T blas.Float](c *blas.Context, t Triangle, a, b blas.Matrix[T]) {
	_, perTask := blocking(a.Rows)
	ranges := tiling.BySize(b.Columns, perTask)
	c.Parallel(ranges.Count, blas.Cycles[T](c, a.Rows*a.Rows*b.Columns), func(c *blas.Context, task int) {
		column, columns := ranges.At(task)
		substituteCopy(c, t, a, b.Block(0, column, b.Rows, columns))
	})
}

// substituteCopy works on a compact row-major copy of b.
func substituteCopy[T blas.Float](c *blas.Context, t Triangle, a, b blas.Matrix[T]) {
	defer c.Release(c.Mark())
	rows := blas.NewMatrix[T](c, b.Rows, b.Columns)
	blas.Copy(c, rows, b)
	substitute(c, t, a, rows)
	blas.Copy(c, b, rows)
}

func substitute[T blas.Float](c *blas.Context, t Triangle, a, b blas.Matrix[T]) {
	if a.Rows <= leafWidth {
		substituteLeaf(c, t, a, b)
		return
	}
	cut := half(a.Rows)
	first, known, second, unknown := 0, cut, cut, a.Rows-cut
	if t.Upper {
		first, known, second, unknown = second, unknown, first, known
	}
	solved, rest := b.Block(first, 0, known, b.Columns), b.Block(second, 0, unknown, b.Columns)
	substitute(c, t, a.Block(first, first, known, known), solved)
	blas.Gemm(c, -1, a.Block(second, first, unknown, known), solved, 1, rest)
	substitute(c, t, a.Block(second, second, unknown, unknown), rest)
}

// substituteLeaf takes an upper triangle as a lower one, from its last row.
func substituteLeaf[T blas.Float](c *blas.Context, t Triangle, a, b blas.Matrix[T]) {
	defer c.Release(c.Mark())
	n, first, step := a.Rows, 0, 1
	if t.Upper {
		first, step = n-1, -1
	}
	lower := blas.Alloc[T](c, leafWidth*leafWidth)
	for i := range n {
		from, along := (first+i*step)*a.RowStride+first*a.ColumnStride, step*a.ColumnStride
		for j := range i + 1 {
			lower[i*leafWidth+j] = a.Data[from+j*along]
		}
	}
	if c.Machine != nil {
		s, variant := blas.SpanOf[T](c, b.Columns, 1), 2*(n-1)
		if t.Unit {
			variant++
		}
		blas.Call[T](c, substituteKernel, variant*blas.MostLanes+s.Tail,
			s.Turns, blas.Address(lower), blas.Address(b.Row(first)), blas.Bytes[T](step*b.RowStride))
		return
	}
	for i := range n {
		row := b.Row(first + i*step)
		for j := range i {
			blas.Axpy(c, -lower[i*leafWidth+j], b.Row(first+j*step), row)
		}
		if !t.Unit {
			divide(c, row, lower[i*leafWidth+i])
		}
	}
}

var substituteKernel = blas.NewKernel(4, 2*leafWidth*blas.MostLanes, func(w blas.Writer, variant int) {
	n, unit := variant/blas.MostLanes/2+1, variant/blas.MostLanes%2 == 1
	lower, b, stride := w.Variable(1), w.Variable(2), w.Variable(3)
	element := func(i, j int) vm.Value { return w.Broadcast(w.Type, vm.At(lower, (i*leafWidth+j)*w.Type.Size())) }
	w.Sweep(0, 1, variant%blas.MostLanes, func(count int) {
		x, from, to := make([]vm.Value, n), w.Copy(b), w.Copy(b)
		for i := range x {
			x[i] = w.Read(from, count)
			w.AdvanceBy(from, stride)
		}
		for j := range x {
			if !unit {
				x[j] = x[j].Div(element(j, j))
			}
			w.Write(to, count, x[j])
			w.AdvanceBy(to, stride)
			for i := j + 1; i < n; i++ {
				x[i] = element(i, j).Apply(vm.NegMulAdd, x[j], x[i])
			}
		}
	}, b)
})

var divideKernel = blas.NewKernel(3, blas.MostLanes, func(w blas.Writer, tail int) {
	x, divisor := w.Variable(1), w.Number(2)
	w.Sweep(0, 1, tail, func(count int) { w.Write(x, count, w.Read(x, count).Div(divisor)) }, x)
})

// divide takes no reciprocal, which could overflow, and would keep equal rows from cancelling exactly.
func divide[T blas.Float](c *blas.Context, x []T, divisor T) {
	if c.Machine == nil {
		for i := range x {
			x[i] /= divisor
		}
		return
	}
	s := blas.SpanOf[T](c, len(x), 1)
	blas.Call[T](c, divideKernel, s.Tail, s.Turns, blas.Address(x), blas.Bits(divisor))
}
