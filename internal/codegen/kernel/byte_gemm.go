package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// ByteGEMM describes the kernel that multiplies any number of rows of U8 by one BytePanel of I8, on a machine with
// U8I8Pairs. The weights of one span stay in registers while the rows pass, and the sums are in the first-level cache.
type ByteGEMM struct {
	Columns    int // that are stored
	Depth      int
	ARow, CRow int // in elements
}

// The arguments of a ByteGEMM.
const (
	ByteInA = iota
	BytePanelAt
	ByteSums  // the address of scratch memory, with a panel's width of I32 for each row
	ByteFresh // the rows, or 0 if a ByteExcess has started their sums
	ByteOut
	ByteRows
	ByteTurns // the rows over ByteUnroll
	ByteRest  // and the remainder
	byteArguments
)

// ByteUnroll is how many rows one turn of the innermost loop covers.
const ByteUnroll = 4

// ByteTileRows is enough rows to repay loading a span, and few enough that their lines of A stay in the cache.
const ByteTileRows = 32

// bytesAhead is how far on the weights are fetched: some spans, which hides the wait for main memory.
const bytesAhead = 2048

// AppendKey implements Description.
func (p ByteGEMM) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, "bytes"...), []int{p.Columns, p.Depth, p.ARow, p.CRow})
}

// Write implements Description.
func (p ByteGEMM) Write(m *vm.Machine) *vm.Builder {
	b, panel := vm.NewBuilder(m, 4, byteArguments), NewBytePanel(m, p.Depth)
	line := panel.LineBytes()
	load := func(at vm.Scalar, offset int) vm.Value { return b.Load(dtype.I32, vm.At(at, offset), panel.Columns) }
	atB, spanOfA := b.Copy(b.Argument(BytePanelAt)), b.Copy(b.Argument(ByteInA))

	first, sums := load(atB, 0), b.Copy(b.Argument(ByteSums))
	b.Advance(atB, line)
	b.Repeat(b.Argument(ByteFresh), func() {
		b.Store(dtype.I32, vm.At(sums, 0), panel.Columns, first)
		b.Advance(sums, line)
	})

	ones := b.Bits(dtype.I32, 1<<16|1).Variable(1)
	panel.eachSpan(b, spanOfA, func() {
		atA, sums := b.Copy(spanOfA), b.Copy(b.Argument(ByteSums))
		biases := load(atB, 0)
		var weights [spanQuads]vm.Value
		for quad := range weights {
			weights[quad] = load(atB, (1+quad)*line)
		}
		b.Prefetch(vm.At(atB, bytesAhead), panel.spanBytes())
		multiply := func(rows int) {
			for row := range rows {
				shorts := biases
				for quad, ofB := range weights {
					shorts = shorts.AddBytePairs(b.Broadcast(dtype.I32, vm.At(atA, row*p.ARow+4*quad)), ofB)
				}
				for part := range shorts.Parts {
					at, added := vm.At(sums, row*line+part*m.VectorBytes), shorts.Part(part).DotShorts(ones)
					b.Store(dtype.I32, at, b.Lanes, added.Add(b.Load(dtype.I32, at, b.Lanes)))
				}
			}
			b.Advance(atA, rows*p.ARow)
			b.Advance(sums, rows*line)
		}
		b.Repeat(b.Argument(ByteTurns), func() { multiply(ByteUnroll) })
		b.Repeat(b.Argument(ByteRest), func() { multiply(1) })
		b.Advance(atB, panel.spanBytes())
	})

	from, to := b.Copy(b.Argument(ByteSums)), b.Copy(b.Argument(ByteOut))
	b.Repeat(b.Argument(ByteRows), func() {
		b.Store(dtype.I32, vm.At(to, 0), p.Columns, load(from, 0))
		b.Advance(from, line)
		b.Advance(to, 4*p.CRow)
	})
	return b
}
