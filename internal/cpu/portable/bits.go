package portable

import (
	"math"
	"math/bits"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// bitFunction returns op if it depends on an integer's width and not on its sign, and otherwise nil.
func bitFunction(op ir.Op, width int) func(a, b int64) int64 {
	spare := 64 - width
	mask := uint64(math.MaxUint64) >> spare
	switch op {
	case ir.LeadingZeros:
		return func(a, _ int64) int64 { return int64(bits.LeadingZeros64(uint64(a)&mask) - spare) }
	case ir.OnesCount:
		return func(a, _ int64) int64 { return int64(bits.OnesCount64(uint64(a) & mask)) }
	case ir.ShiftLeft:
		return func(a, b int64) int64 { return a << uint64(b) }
	case ir.ShiftRightLogical:
		return func(a, b int64) int64 { return int64(uint64(a) & mask >> uint64(b)) }
	case ir.ShiftRightArithmetic:
		return func(a, b int64) int64 { return a << spare >> spare >> uint64(b) }
	}
	return nil
}

// keepBits has a copy between arrays of one type move integers, since widening a NaN changes its bits.
func keepBits(from, to *array) {
	if from.dtype == to.dtype && from.dtype.Is(dtype.Inexact) && from.dtype != dtype.C128 {
		from.dtype = dtype.UnsignedOf(from.dtype.Bits())
		to.dtype = from.dtype
	}
}

// bitCast copies blocks of the operand into a row, and from there to the result as its own type.
func bitCast(f *run.Frame, def *ir.Def, args []array, out array) error {
	const blockWords = 512
	x, from := args[0], def.BitsFrom()
	if x.dtype == from && min(from.Bits(), out.dtype.Bits()) >= 8 && x.contiguous() && out.contiguous() {
		const bytesPerOperation = 16
		source, target := x.data[x.start*from.Size():], out.data[out.start*out.dtype.Size():][:def.Bytes()]
		return forRanges(f, out, (len(target)+bytesPerOperation-1)/bytesPerOperation, 4, func(start, end int) {
			start, end = start*bytesPerOperation, min(end*bytesPerOperation, len(target))
			copy(target[start:end], source[start:end])
		})
	}
	coalesce(&x)
	coalesce(&out)
	const blockBits = blockWords * 64
	perBlock := blockBits / out.dtype.Bits()
	return forRanges(f, out, (def.Count()+perBlock-1)/perBlock, perBlock, func(start, end int) {
		data := memory.BytesOf(make([]uint64, blockWords))
		for block := start; block < end; block++ {
			exchangeBlock(x, array{data: data, dtype: from}, block, false)
			exchangeBlock(out, array{data: data, dtype: out.dtype}, block, true)
		}
	})
}

// exchangeBlock copies one of a's blocks, each as long as row, into row or out of it.
func exchangeBlock(a, row array, block int, fromRow bool) {
	keepBits(&a, &row)
	move := bySort(a.dtype, moveRun[int64], moveRun[float64], moveRun[complex128])
	length := len(row.data) * 8 / row.dtype.Bits()
	start := block * length
	a.runs(start, start+min(length, ir.Product(a.dims)-start), func(number, count int) {
		if fromRow {
			move(&a, a.offset(number), a.innerStride(), &row, number-start, 1, count)
		} else {
			move(&row, number-start, 1, &a, a.offset(number), a.innerStride(), count)
		}
	})
}

func moveRun[T wide](to *array, toAt, toStride int, from *array, fromAt, fromStride, count int) {
	var values [runLength]T
	load(values[:count], from, fromAt, fromStride)
	store(to, toAt, toStride, values[:count])
}
