package blas

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

const (
	widestPanel    = 4 * MostLanes
	packedTileRows = 8
)

// The arguments of tileKernel. Strides are in bytes.
const (
	tileA = iota
	tileAStride
	tileB
	tileBStride
	tileStripStride
	tileOut
	tileOutStride
	tileStrips
	tileTurns
	tileRest
	tileAlpha
	tileBeta
	tileReads // 1 unless beta is 0
	tileArguments
)

func tileVariant(rows, columns int, rowMajorA bool) int {
	variant := 2 * ((rows-1)*widestPanel + columns - 1)
	if rowMajorA {
		variant++
	}
	return variant
}

// tileKernel multiplies one tile of A by strips of B. It has the register tile of kernel.GEMM, but takes its
// strides as arguments: a factorisation meets new ones at each size, and would otherwise spend its time compiling.
var tileKernel = NewKernel(tileArguments, 2*kernel.TileRows*widestPanel, func(w Writer, variant int) {
	rowMajorA, rows, columns := variant%2 == 1, variant/2/widestPanel+1, variant/2%widestPanel+1
	size, half := w.Type.Size(), kernel.TileRows/2
	strip, out := w.Variable(tileB), w.Variable(tileOut)
	aStride, bStride := w.Variable(tileAStride), w.Variable(tileBStride)
	eachRowOfOut := func(visit func(row int, at vm.Scalar)) {
		at := w.Copy(out)
		for row := range rows {
			visit(row, at)
			w.AdvanceBy(at, w.Argument(tileOutStride))
		}
	}
	w.Repeat(w.Argument(tileStrips), func() {
		upper, b := w.Variable(tileA), w.Copy(strip)
		lower := upper
		if rowMajorA && rows > half {
			lower = w.Locate(vm.Address{Base: upper, Index: aStride, Scale: 2})
			w.AdvanceBy(lower, aStride)
		}
		elementOfA := func(row, step int) vm.Address {
			if !rowMajorA {
				return vm.At(upper, row*size)
			}
			return w.Row(Lines{stride: aStride}, []vm.Scalar{upper, lower}[row/half], row%half).Plus(step * size)
		}
		sums := make([]vm.Value, rows)
		eachRowOfOut(func(row int, at vm.Scalar) {
			sums[row] = w.Zeros((columns + w.Lanes - 1) / w.Lanes)
			w.Prefetch(vm.At(at, 0), columns*size)
		})
		steps := func(count int) {
			for step := range count {
				ofB := w.Read(b, columns)
				for row, own := range sums {
					own.Update(vm.MulAdd, w.Broadcast(w.Type, elementOfA(row, step)), ofB, own)
				}
				w.AdvanceBy(b, bStride)
				if !rowMajorA {
					w.AdvanceBy(upper, aStride)
				}
			}
			if rowMajorA {
				w.Advance(upper, count*size)
			}
			if lower != upper {
				w.Advance(lower, count*size)
			}
		}
		w.Repeat(w.Argument(tileTurns), func() { steps(kernel.GEMMUnroll) })
		w.Repeat(w.Argument(tileRest), func() { steps(1) })
		alpha := w.Number(tileAlpha)
		for _, own := range sums {
			own.Update(vm.Mul, own, alpha)
		}
		w.Repeat(w.Argument(tileReads), func() {
			beta := w.Number(tileBeta)
			eachRowOfOut(func(row int, at vm.Scalar) { sums[row].Update(vm.MulAdd, w.Read(at, columns), beta, sums[row]) })
		})
		eachRowOfOut(func(row int, at vm.Scalar) { w.Write(at, columns, sums[row]) })
		w.AdvanceBy(strip, w.Argument(tileStripStride))
		w.Advance(out, columns*size)
	})
})

// packKernel copies rows of one more element than its variant.
var packKernel = NewKernel(5, widestPanel, func(w Writer, variant int) {
	from, to, fromStride, toStride := w.Variable(1), w.Variable(2), w.Variable(3), w.Variable(4)
	w.Repeat(w.Argument(0), func() {
		w.Write(to, variant+1, w.Read(from, variant+1))
		w.AdvanceBy(from, fromStride)
		w.AdvanceBy(to, toStride)
	})
})

const dotRows, dotUnroll = 4, 2

// dotsKernel multiplies some rows by one vector.
var dotsKernel = NewKernel(6, dotRows*MostLanes, func(w Writer, variant int) {
	sums := make([]vm.Value, variant/MostLanes+1)
	a, lines, x := w.Variable(2), w.Lines(3, len(sums)), w.Variable(4)
	for row := range sums {
		sums[row] = w.Zeros(dotUnroll)
	}
	w.Sweep(0, dotUnroll, variant%MostLanes, func(count int) {
		ofX := w.Read(x, count)
		for row := range sums {
			own := sums[row].Slice(0, ofX.Parts)
			own.Update(vm.MulAdd, w.Load(w.Type, w.Row(lines, a, row), count), ofX, own)
		}
	}, a, x)
	for row, own := range sums {
		w.Store(w.Type, vm.At(w.Argument(5), row*w.Type.Size()), 1, own.Fold(vm.Value.Add))
	}
})
