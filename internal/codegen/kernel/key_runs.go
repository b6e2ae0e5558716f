package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// KeyRun is some rows of keys or of values that lie evenly spaced, as within a page.
type KeyRun struct{ Address, Rows uint64 }

const keyRunBytes = 16

// KeyRuns is what the kernels have in common that take one query of several heads through a table of KeyRuns.
// The processor cannot guess where the next run lies, so they prefetch a later one while they read each.
type KeyRuns struct {
	DType            dtype.DType // of the rows
	Width, RowStride int
	Heads            int
	ScoreStride      int // from one head's F32 scores to the next's
	HeadStride       int // from one head's F32 query or result to the next's
	Ahead            int // how many runs later the first prefetched one is

	// So many runs are prefetched in step, a different part of each, which keeps more memory requests in flight.
	// The table has Ahead + Streams - 1 more entries. A part has RunRows / Streams rows.
	Streams, RunRows int
}

// The arguments of RunScores and RunValues.
const (
	RunsTable = iota
	RunsCount
	RunsScores // a row for each head, with an element for each row of each run
	RunsHeads  // the queries or the results
	runsArguments
)

func (r KeyRuns) appendKey(key []byte) []byte {
	return ir.AppendInts(append(key, byte(r.DType)),
		[]int{r.Width, r.RowStride, r.Heads, r.ScoreStride, r.HeadStride, r.Ahead, r.Streams, r.RunRows})
}

// runCursor points at a row, at what is prefetched next, at its first head's score,
// and at that head's query or result.
type runCursor struct {
	KeyRuns
	b                *vm.Builder
	row, score, head vm.Scalar
	ahead            []vm.Scalar
}

// eachRun writes body for each run. Its cursor is at the first row.
func (r KeyRuns) eachRun(b *vm.Builder, body func(c runCursor, rows vm.Scalar)) {
	entry, score := b.Copy(b.Argument(RunsTable)), b.Copy(b.Argument(RunsScores))
	b.Repeat(b.Argument(RunsCount), func() {
		rows := b.LoadInteger(vm.At(entry, 8))
		ahead := make([]vm.Scalar, r.Streams)
		for i := range ahead {
			ahead[i] = b.LoadInteger(vm.At(entry, (r.Ahead+r.Streams-1-i)*keyRunBytes))
			b.Advance(ahead[i], i*r.RunRows*r.RowStride*r.DType.Size()/r.Streams)
		}
		body(runCursor{
			KeyRuns: r, b: b, score: score, head: b.Copy(b.Argument(RunsHeads)),
			row: b.LoadInteger(vm.At(entry, 0)), ahead: ahead,
		}, rows)
		for range 4 { // the bytes of a score
			b.AdvanceBy(score, rows)
		}
		b.Advance(entry, keyRunBytes)
	})
}

func (c runCursor) eachRow(rows vm.Scalar, body func(c runCursor)) {
	b := c.b
	c.row, c.score, c.ahead = b.Copy(c.row), b.Copy(c.score), c.copyAhead()
	b.Repeat(rows, func() {
		body(c)
		b.Advance(c.row, c.RowStride*c.DType.Size())
		c.advanceAhead(c.RowStride)
		b.Advance(c.score, 4)
	})
}

// eachStrip writes body for each strip of a row's columns. Its cursor is at the strip's first column.
func (c runCursor) eachStrip(width int, body func(c runCursor, columns int)) {
	b := c.b
	if c.Width <= width {
		body(c, c.Width)
		return
	}
	c.row, c.head, c.ahead = b.Copy(c.row), b.Copy(c.head), c.copyAhead()
	b.Times(c.Width/width, func() {
		body(c, width)
		b.Advance(c.row, width*c.DType.Size())
		c.advanceAhead(width)
		b.Advance(c.head, width*4)
	})
	if rest := c.Width % width; rest > 0 {
		body(c, rest)
	}
}

// follows reports whether there is one stream, which moves with the cursor because the rows have gaps between them.
func (c runCursor) follows() bool { return c.Streams == 1 && c.RowStride != c.Width }

func (c runCursor) copyAhead() []vm.Scalar {
	if c.follows() {
		return []vm.Scalar{c.b.Copy(c.ahead[0])}
	}
	return c.ahead
}

func (c runCursor) advanceAhead(elements int) {
	if c.follows() {
		c.b.Advance(c.ahead[0], elements*c.DType.Size())
	}
}

// prefetch asks for as much as so many columns of a row take. Rows with no gaps are fetched in the order of memory.
func (c runCursor) prefetch(columns int) {
	for _, ahead := range c.ahead {
		bytes := columns * c.DType.Size() / c.Streams
		c.b.Prefetch(vm.At(ahead, 0), bytes)
		if !c.follows() {
			c.b.Advance(ahead, bytes)
		}
	}
}

func (c runCursor) load(column, count int) vm.Value {
	at := vm.At(c.row, column*c.DType.Size())
	if c.DType == dtype.F8E4M3FN {
		return widenE4M3(c.b.Load(dtype.I8, at, count).Convert(dtype.I32))
	}
	return c.b.Load(c.DType, at, count).Convert(dtype.F32)
}

// widenE4M3 turns sign-extended bytes into F32 without passing through its subnormals, which are slow.
func widenE4M3(bytes vm.Value) vm.Value {
	const magnitudeBits, rebias = 0x7F << 20, (127 - 7) << 23
	bits := bytes.ShiftLeft(20)
	magnitude := bits.And(bits.Bits(magnitudeBits))
	normal := magnitude.Add(bits.Bits(rebias)).As(dtype.F32)
	// With an exponent of 0 the leading 1 is not there, and only then is this the lesser.
	subnormal := normal.MulAdd(normal.Const(2), normal.Const(-0x1p-6))
	value := subnormal.Less(normal).Select(subnormal, normal).As(dtype.I32).Or(bits.And(bits.SignBit()))
	return magnitude.Equal(bits.Bits(magnitudeBits)).Select(bits.Bits(0x7FC00000), value).As(dtype.F32)
}

// WidenRows describes the kernel that copies one KeyRun, as F32, to where RunsHeads points.
type WidenRows struct{ KeyRuns }

// AppendKey implements Description.
func (r WidenRows) AppendKey(key []byte) []byte { return r.appendKey(append(key, 'K', 'w')) }

// Write implements Description.
func (r WidenRows) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, runsArguments)
	r.eachRun(b, func(c runCursor, rows vm.Scalar) {
		c.eachRow(rows, func(c runCursor) {
			c.eachStrip(b.Lanes, func(c runCursor, columns int) {
				b.Store(dtype.F32, c.ofHead(0, 0), columns, c.load(0, columns))
			})
			b.Advance(c.head, 4*r.Width)
		})
	})
	return b
}

func (c runCursor) ofHead(head, column int) vm.Address {
	return vm.At(c.head, 4*(head*c.HeadStride+column))
}

func (c runCursor) scoreOf(head int) vm.Address { return vm.At(c.score, 4*head*c.ScoreStride) }

// RunScores describes the kernel that multiplies each head's query by each key.
type RunScores struct{ KeyRuns }

// AppendKey implements Description.
func (r RunScores) AppendKey(key []byte) []byte { return r.appendKey(append(key, 'K', 's')) }

// vectorsPerScoreTurn bounds the code for a wide key, and covers the usual widths in one turn.
const vectorsPerScoreTurn = 16

// Write implements Description.
func (r RunScores) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, runsArguments)
	together := m.Registers / 2
	r.eachRun(b, func(c runCursor, rows vm.Scalar) {
		c.eachRow(rows, func(c runCursor) {
			for first := 0; first < r.Heads; first += together {
				c.scoreHeads(first, min(r.Heads-first, together))
			}
		})
	})
	return b
}

// scoreHeads reads a key once for count heads from first on.
func (c runCursor) scoreHeads(first, count int) {
	b := c.b
	sums := make([]vm.Value, count)
	for i := range sums {
		sums[i] = b.Const(dtype.F32, 0).Variable(1)
	}
	c.eachStrip(vectorsPerScoreTurn*b.Lanes, func(c runCursor, columns int) {
		if first == 0 {
			c.prefetch(columns)
		}
		for column := 0; column < columns; column += b.Lanes {
			lanes := min(columns-column, b.Lanes)
			key := c.load(column, lanes)
			for i, sum := range sums {
				query := b.Load(dtype.F32, c.ofHead(first+i, column), lanes)
				if lanes == b.Lanes {
					sum.Update(vm.MulAdd, query, key, sum)
				} else {
					sum.Set(sum.FirstLanes(lanes).Select(query.MulAdd(key, sum), sum))
				}
			}
		}
	})
	for i, sum := range sums {
		b.Store(dtype.F32, c.scoreOf(first+i), 1, sum.Fold(vm.Value.Add))
	}
}

// RunValues describes the kernel that adds each row of values, times a head's weight for it, to that head's result.
type RunValues struct{ KeyRuns }

// AppendKey implements Description.
func (r RunValues) AppendKey(key []byte) []byte { return r.appendKey(append(key, 'K', 'v')) }

// Write implements Description.
func (r RunValues) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, runsArguments)
	// Half the registers hold sums, which is enough to hide the latency of a multiply-add.
	sums := m.Registers / 2
	together := min(r.Heads, sums/2)
	vectors := (sums + together - 1) / together
	r.eachRun(b, func(c runCursor, rows vm.Scalar) {
		c.eachStrip(vectors*b.Lanes, func(c runCursor, columns int) {
			for first := 0; first < r.Heads; first += together {
				c.weighStrip(first, min(r.Heads-first, together), columns, rows)
			}
		})
	})
	return b
}

// weighStrip takes so many columns of a run's rows through count heads from first on.
func (c runCursor) weighStrip(first, count, columns int, rows vm.Scalar) {
	b := c.b
	sums, weights := make([]vm.Value, count), make([]vm.Value, count)
	for i := range sums {
		old := b.Load(dtype.F32, c.ofHead(first+i, 0), columns)
		sums[i] = old.Variable(old.Parts)
	}
	c.eachRow(rows, func(c runCursor) {
		if first == 0 {
			c.prefetch(columns)
		}
		for i := range weights {
			weights[i] = b.Broadcast(dtype.F32, c.scoreOf(first+i))
		}
		for part := range sums[0].Parts {
			values := c.load(part*b.Lanes, min(columns-part*b.Lanes, b.Lanes))
			for i, sum := range sums {
				sum.Part(part).Update(vm.MulAdd, weights[i], values, sum.Part(part))
			}
		}
	})
	for i, sum := range sums {
		b.Store(dtype.F32, c.ofHead(first+i, 0), columns, sum)
	}
}
