// Package small factors batches of small matrices with one matrix in each lane of a vector, so that
// no branch depends on the values. A matrix's results do not depend on its place in the batch.
package small

import (
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/factor"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
)

// LongestSide is the most rows or columns. A group of such matrices fills the first cache.
const LongestSide = 32

// Takes reports whether a call's matrices are small, and code can be generated for them.
func Takes(call *routine.Call) bool {
	for _, arg := range call.Args {
		for _, size := range arg.Dims {
			if size > LongestSide {
				return false
			}
		}
	}
	return call.Machine != nil
}

// Batch is some matrices, or other entries, in groups. Each element of a group is a vector.
type Batch[T blas.Float] struct {
	Data                         []T
	Groups, Rows, Columns, Lanes int
}

// Like returns a batch of as many matrices with other sizes, in scratch memory.
func (b Batch[T]) Like(c *blas.Context, rows, columns int) Batch[T] {
	return Batch[T]{blas.Alloc[T](c, b.Groups*rows*columns*b.Lanes), b.Groups, rows, columns, b.Lanes}
}

// Vector returns one element of all the matrices in a group.
func (b Batch[T]) Vector(group, row, column int) []T {
	return b.Data[((group*b.Rows+row)*b.Columns+column)*b.Lanes:][:b.Lanes]
}

// SetIdentity puts ones on each diagonal, and zeros elsewhere.
func (b Batch[T]) SetIdentity() {
	size := len(b.Data) / b.Groups
	clear(b.Data[:size])
	for i := range min(b.Rows, b.Columns) {
		for lane, ones := 0, b.Vector(0, i, i); lane < len(ones); lane++ {
			ones[lane] = 1
		}
	}
	for ; size < len(b.Data); size *= 2 {
		copy(b.Data[size:], b.Data[:size])
	}
}

// Each calls body for each part of a call's batch, with copies of the arguments, which it may change. It returns
// the results. All have type T. The last group is filled up with the last entry. An entry takes about so many products.
func Each[T blas.Float](call *routine.Call, products int, body func(c *blas.Context, args []Batch[T]) []Batch[T]) {
	const partBytes, cyclesPerElement = 8 << 10, 2
	lanes, elements := blas.Lanes[T](call.Context), ir.Product(call.Args[0].Dims)
	parts := tiling.BySize(call.Count, max(partBytes/(elements*call.Machine.VectorBytes), 1)*lanes)
	cycles := tiling.CeilDiv(parts.Size, lanes) * (products + cyclesPerElement*elements)
	call.Each(parts.Count, cycles, func(c *blas.Context, part int) {
		first, count := parts.At(part)
		like, args := Batch[T]{Groups: tiling.CeilDiv(count, lanes), Lanes: lanes}, make([]Batch[T], len(call.Args))
		for i, arg := range call.Args {
			size, rows := ir.Product(arg.Dims), ir.Product(arg.Dims[:min(len(arg.Dims), 1)])
			args[i] = like.Like(c, rows, size/rows)
			args[i].Load(c, routine.Elements[T](arg)[first*size:][:count*size])
		}
		for i, result := range body(c, args) {
			size := result.Rows * result.Columns
			result.Store(c, routine.Elements[T](call.Results[i])[first*size:][:count*size])
		}
	})
}

// Load interleaves whole entries. The last group is filled up with the last entry.
func (b Batch[T]) Load(c *blas.Context, entries []T) {
	size := b.Rows * b.Columns
	whole := len(entries) / (size * b.Lanes) * size * b.Lanes
	b.move(c, interleaveKernel, entries[:whole], b.Data)
	if rest := entries[whole:]; len(rest) > 0 {
		filled := blas.Alloc[T](c, size*b.Lanes)
		for at := copy(filled, rest); at < len(filled); at += size {
			copy(filled[at:], rest[len(rest)-size:])
		}
		b.move(c, interleaveKernel, filled, b.Data[whole:])
	}
}

// Store separates as many entries as there is room for.
func (b Batch[T]) Store(c *blas.Context, entries []T) {
	group := b.Rows * b.Columns * b.Lanes
	whole := len(entries) / group * group
	b.move(c, separateKernel, entries[:whole], b.Data)
	if rest := entries[whole:]; len(rest) > 0 {
		filled := blas.Alloc[T](c, group)
		b.move(c, separateKernel, filled, b.Data[whole:])
		copy(rest, filled)
	}
}

func (b Batch[T]) move(c *blas.Context, k *blas.Kernel, entries, vectors []T) {
	size := b.Rows * b.Columns
	s := blas.SpanOf[T](c, size, 1)
	blas.Call[T](c, k, s.Tail, s.Turns, uint64(len(entries)/(size*b.Lanes)),
		blas.Address(entries), blas.Address(vectors), blas.Bytes[T](size), blas.Bytes[T](size*b.Lanes))
}

// entryLoop gives the place of the same element in each entry of a group.
type entryLoop func(visit func(lane int, at vm.Scalar))

// newMover returns a kernel that visits so many elements at a time of all the entries of each group.
func newMover(visit func(w writer, count int, eachEntry entryLoop, vectors vm.Scalar)) *blas.Kernel {
	return blas.NewKernel(6, blas.MostLanes, func(w blas.Writer, tail int) {
		group, vectors, stride := w.Variable(2), w.Variable(3), w.Variable(4)
		w.Repeat(w.Argument(1), func() {
			first := w.Copy(group)
			w.Sweep(0, 1, tail, func(count int) {
				visit(writer{w}, count, func(do func(int, vm.Scalar)) {
					at := w.Copy(first)
					for lane := range w.Lanes {
						do(lane, at)
						w.AdvanceBy(at, stride)
					}
				}, vectors)
				w.Advance(vectors, count*w.Machine.VectorBytes)
			}, first)
			w.AdvanceBy(group, w.Argument(5))
		})
	})
}

var interleaveKernel = newMover(func(w writer, count int, eachEntry entryLoop, vectors vm.Scalar) {
	rows := make([]vm.Value, w.Lanes)
	eachEntry(func(lane int, at vm.Scalar) { rows[lane] = w.Read(at, count) })
	for i, v := range w.Transposed(rows)[:count] {
		w.set(vectors, i, v)
	}
})

var separateKernel = newMover(func(w writer, count int, eachEntry entryLoop, vectors vm.Scalar) {
	columns := make([]vm.Value, w.Lanes)
	for i := range columns {
		columns[i] = w.get(vectors, min(i, count-1))
	}
	rows := w.Transposed(columns)
	eachEntry(func(lane int, at vm.Scalar) { w.Write(at, count, rows[lane]) })
})

// writer counts addresses in vectors.
type writer struct{ blas.Writer }

func (w writer) get(from vm.Scalar, element int) vm.Value {
	return w.Load(w.Type, vm.At(from, element*w.Machine.VectorBytes), w.Lanes)
}

func (w writer) set(to vm.Scalar, element int, v vm.Value) {
	w.Store(w.Type, vm.At(to, element*w.Machine.VectorBytes), w.Lanes, v)
}

func (w writer) step(pointer vm.Scalar, elements int) {
	w.Advance(pointer, elements*w.Machine.VectorBytes)
}

func (w writer) number(v float64) vm.Value { return w.Const(w.Type, v) }

// each loops over so many neighbouring elements, from the first on.
func (w writer) each(from vm.Scalar, first, count int, body func(at vm.Scalar)) {
	at := w.Locate(vm.At(from, first*w.Machine.VectorBytes))
	w.Times(count, func() {
		body(at)
		w.step(at, 1)
	})
}

// scale is Range.Scale.
func (w writer) scale(r factor.Range, magnitude vm.Value) vm.Value {
	scale := magnitude.Less(w.number(r.Least)).Select(w.number(r.Up), w.number(1))
	return w.number(r.Greatest).Less(magnitude).Select(w.number(r.Down), scale)
}

// balance is factor.Load, in place.
func (w writer) balance(a vm.Scalar, rows, columns int) (scale vm.Value) {
	largest := w.Zeros(1)
	w.each(a, 0, columns, func(column vm.Scalar) {
		own := w.number(0)
		for i := range rows {
			own = blas.Abs(w.get(column, i*columns)).Max(own)
		}
		largest.Update(vm.Max, own, largest)
	})
	scale = w.scale(factor.MatrixRange(w.Type), largest)
	scale.NotEqual(w.number(1)).Rarely(func(int) {
		w.each(a, 0, rows*columns, func(at vm.Scalar) { w.set(at, 0, w.get(at, 0).Mul(scale)) })
	})
	return scale
}

// The variants of a kernel for each shape of matrix.
const shapes = LongestSide * LongestSide

func (b Batch[T]) shape() int { return (b.Rows-1)*LongestSide + b.Columns - 1 }

func sizesOf(variant int) (rows, columns int) {
	return variant%shapes/LongestSide + 1, variant%LongestSide + 1
}
