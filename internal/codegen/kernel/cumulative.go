package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Cumulative describes the kernels of a running total.
type Cumulative struct {
	Combine  ir.Op
	From, To Lines
	Method   CumulativeMethod
	Size     int  // the length of a line, or for SideBySide the number of lines; the other is an argument
	Lines    int  // for Abreast, how many lie in the lanes at once
	Resume   bool // start from the totals at CumulativeTotals
}

// CumulativeMethod is what the lanes of a Cumulative hold.
type CumulativeMethod int

// The methods.
const (
	Along      CumulativeMethod = iota // neighbours in one line, which needs Regroups
	TotalAlong                         // the same, but it writes only each line's total
	SideBySide                         // one element of each of several lines, whose totals go to CumulativeTotals
	Abreast                            // the same for whole lines, and it goes on to as many more as it is told
)

// The arguments of a Cumulative.
const (
	CumulativeFrom = iota
	CumulativeTo
	CumulativeCount
	CumulativeTotals
	cumulativeArguments
)

// TotalType returns the type in which the totals are carried. Sums and products of F32 are carried in F64.
func (s Cumulative) TotalType() dtype.DType {
	if s.To.DType.Is(dtype.Complex) {
		return dtype.C128
	}
	if s.To.DType == dtype.F32 && (s.Combine == ir.Add || s.Combine == ir.Mul) {
		return dtype.F64
	}
	return vm.LaneType(s.To.DType)
}

// Regroups reports whether the elements may be combined in any grouping: no partial
// result overflows where the running total would not, and rounding stays out of sight.
func (s Cumulative) Regroups() bool {
	return !s.To.DType.Is(dtype.Inexact) || s.Combine == ir.Max || s.Combine == ir.Min ||
		s.Combine == ir.Add && s.To.DType.Part() == dtype.F32
}

// AppendKey implements Description.
func (s Cumulative) AppendKey(key []byte) []byte {
	key = append(append(key, "cumulative"...), byte(s.Combine), byte(s.Method), flags(s.Resume))
	return ir.AppendInts(key, lists.Concat(s.From.ints(), s.To.ints(), []int{s.Size, s.Lines}))
}

type cumulativeWriter struct {
	Cumulative
	b     *vm.Builder
	total dtype.DType
}

// Write implements Description.
func (s Cumulative) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, s.TotalType().Part().Size(), cumulativeArguments)
	w := cumulativeWriter{s, b, s.TotalType()}
	if s.Method == SideBySide {
		w.sideBySide()
		return b
	}
	from, to := s.From.cursor(b, b.Argument(CumulativeFrom)), s.To.cursor(b, b.Argument(CumulativeTo))
	b.Repeat(b.Argument(CumulativeCount), func() {
		switch s.Method {
		case Along:
			w.along(from.fork(), to.fork())
		case Abreast:
			w.abreast(s.From.Transposed().cursor(b, from.at), s.To.Transposed().cursor(b, to.at))
		default:
			w.totalAlong(from.fork())
		}
		from.advance(0, max(s.Lines, 1))
		to.advance(0, max(s.Lines, 1))
	})
	return b
}

func (w cumulativeWriter) combine(a, b vm.Value) vm.Value {
	return vecmath.Apply(w.Combine, w.total, w.total, a, b)
}

func (w cumulativeWriter) identity() vm.Value {
	float, signed := w.total.Is(dtype.Float), uint64(0)
	if w.total.Is(dtype.Signed) {
		signed = 1 << (w.total.Bits() - 1)
	}
	switch {
	case w.Combine == ir.Add && w.total.Is(dtype.Inexact):
		const negativeZero = 1 << 63
		return vecmath.Constant(w.b, w.total, dtype.Literal{Bits: negativeZero, ImagBits: negativeZero})
	case w.Combine == ir.Add || w.Combine == ir.Mul:
		return vecmath.Constant(w.b, w.total, ir.Identity(w.Combine, w.total))
	case w.Combine == ir.Max && float:
		return w.b.Const(w.total, math.Inf(-1))
	case w.Combine == ir.Max:
		return w.b.Bits(w.total, signed)
	case float:
		return w.b.Const(w.total, math.Inf(1))
	}
	return w.b.Bits(w.total, ^signed)
}

func (w cumulativeWriter) read(from cursor, skipped, count int) vm.Value {
	x := from.load(skipped, count)
	if from.DType == w.total {
		return x
	}
	return vecmath.Cast(x, from.DType, w.total)
}

func (w cumulativeWriter) write(to cursor, skipped, count int, total vm.Value) {
	to.store(skipped, count, total.Convert(vm.LaneType(to.DType)))
}

// eachVector moves the cursors through Size elements.
func (w cumulativeWriter) eachVector(body func(count int), cursors ...cursor) {
	w.b.Times(w.Size/w.b.Lanes, func() {
		body(w.b.Lanes)
		for _, c := range cursors {
			c.advance(w.b.Lanes, 0)
		}
	})
	if rest := w.Size % w.b.Lanes; rest > 0 {
		body(rest)
	}
}

func (w cumulativeWriter) along(from, to cursor) {
	lanes, carried := w.b.Lanes, w.identity().Variable(1)
	if w.Resume {
		carried.Set(w.b.Broadcast(w.total, vm.At(w.b.Argument(CumulativeTotals), 0)))
	}
	identity := w.identity().Variable(1)
	// The stages of one vector form a long chain, so a turn takes several through them in step.
	const vectorsPerTurn = 4
	turn := func(count int) {
		var vectors []vm.Value
		for first := 0; first < count; first += lanes {
			vectors = append(vectors, w.read(from, first, min(count-first, lanes)))
		}
		for half := 1; half < min(count, lanes); half *= 2 {
			for i, x := range vectors {
				vectors[i] = w.combine(x, w.lastOfLowerHalves(x, identity, half))
			}
		}
		for i, x := range vectors {
			w.write(to, i*lanes, min(count-i*lanes, lanes), w.combine(carried, x))
			if count >= (i+1)*lanes {
				carried.Set(w.combine(carried, w.lastLane(x)))
			}
		}
		from.advance(count, 0)
		to.advance(count, 0)
	}
	w.b.Times(w.Size/(vectorsPerTurn*lanes), func() { turn(vectorsPerTurn * lanes) })
	turn(w.Size % (vectorsPerTurn * lanes))
}

// hasTwoPieces reports whether it is quicker to move lanes within the pieces of a vector, and then whole pieces.
func (w cumulativeWriter) hasTwoPieces() bool { return w.b.Machine.VectorBytes == 2*vm.PieceBytes }

func (w cumulativeWriter) lastOfEachPiece(x vm.Value) vm.Value {
	return x.Shuffle(x, func(lane int) int { return lane | (w.b.Lanes/2 - 1) })
}

// lastOfLowerHalves gives the upper half of each group of lanes the last lane of the lower half.
func (w cumulativeWriter) lastOfLowerHalves(x, identity vm.Value, half int) vm.Value {
	lanes := w.b.Lanes
	source := func(lane int) int { return lane/half*half - 1 }
	if w.hasTwoPieces() && half == lanes/2 {
		x, source = w.lastOfEachPiece(x), func(lane int) int { return lane - half }
	}
	return x.Shuffle(identity, func(lane int) int {
		if lane&half == 0 {
			return lanes + lane
		}
		return source(lane)
	})
}

func (w cumulativeWriter) lastLane(x vm.Value) vm.Value {
	lanes := w.b.Lanes
	if !w.hasTwoPieces() {
		return x.Shuffle(x, func(int) int { return lanes - 1 })
	}
	x = w.lastOfEachPiece(x)
	return x.Shuffle(x, func(lane int) int { return lane%(lanes/2) + lanes/2 + lane/(lanes/2)*lanes })
}

func (w cumulativeWriter) totalAlong(from cursor) {
	total := w.identity().Variable(1)
	w.eachVector(func(count int) {
		x := w.read(from, 0, count)
		if count < w.b.Lanes {
			x = x.FirstLanes(count).Select(x, w.identity())
		}
		total.Set(w.combine(total, x))
	}, from)
	w.b.Store(w.total, vm.At(w.b.Argument(CumulativeTotals), 0), 1, total.Fold(w.combine))
}

// abreast takes cursors that cross the lines.
func (w cumulativeWriter) abreast(from, to cursor) {
	total := w.read(from, 0, w.Lines).Variable(1)
	w.write(to, 0, w.Lines, total)
	w.b.Times(w.Size-1, func() {
		from.advance(0, 1)
		to.advance(0, 1)
		total.Set(w.combine(total, w.read(from, 0, w.Lines)))
		w.write(to, 0, w.Lines, total)
	})
}

// sideBySide keeps the totals of a few lines in registers, and those of many in memory.
func (w cumulativeWriter) sideBySide() {
	const mostVectors = 4
	b := w.b
	from := w.From.Transposed().cursor(b, b.Argument(CumulativeFrom))
	to := w.To.Transposed().cursor(b, b.Argument(CumulativeTo))
	totals := Lines{DType: w.total, Along: 1}.cursor(b, b.Argument(CumulativeTotals))
	eachStep := func(body func()) {
		b.Repeat(b.Argument(CumulativeCount), func() {
			body()
			from.advance(0, 1)
			to.advance(0, 1)
		})
	}
	if !w.Resume {
		totals := totals.fork()
		w.eachVector(func(count int) { totals.store(0, count, w.identity()) }, totals)
	}
	if w.Size > mostVectors*b.Lanes {
		eachStep(func() {
			from, to, totals := from.fork(), to.fork(), totals.fork()
			w.eachVector(func(count int) {
				total := w.combine(totals.load(0, b.Lanes), w.read(from, 0, count))
				totals.store(0, b.Lanes, total)
				w.write(to, 0, count, total)
			}, from, to, totals)
		})
		return
	}
	held := b.Load(w.total, vm.At(totals.at, 0), w.Size)
	eachStep(func() {
		for part := range held.Parts {
			total, first := held.Part(part), part*b.Lanes
			count := min(b.Lanes, w.Size-first)
			total.Set(w.combine(total, w.read(from, first, count)))
			w.write(to, first, count, total)
		}
	})
	b.Store(w.total, vm.At(totals.at, 0), w.Size, held)
}
