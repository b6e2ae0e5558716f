package kernel

import (
	"encoding/binary"
	"math"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// BytePanel is the packed form of some columns of I8 weights, in which their products with any U8 can be summed
// in 16 bits for SpanDepth of the depth, exactly. Widening the sums only then saves over a third of the instructions.
//
// A column's 32-bit lane has two 16-bit sums, each of eight products. If the magnitudes of their weights add up to
// at most 257, the sum has at most 2^16 values, and a bias that depends only on the weights moves these into I16.
// Weights that are too large for that are split, and what remains of them makes another span with the same start.
//
// A panel is lines with a lane for each column. The first takes off all the biases. Each span then has a line of
// biases and spanQuads of weights. Last come the starts: for each span an I64, its place along the depth.
type BytePanel struct{ Columns int }

// SpanDepth is the depth of a span, and so the least of a panel.
const SpanDepth = 4 * spanQuads

const (
	spanQuads  = 4 // with more, the weights would not stay in registers, and most spans would be split
	startBytes = 8

	mostInSum  = math.MaxUint16 / math.MaxUint8 // of the magnitudes of one sum's weights
	mostInPair = math.MaxInt16 / math.MaxUint8  // of those of one sign in a pair, whose sum would saturate
)

// NewBytePanel returns the form for a machine.
func NewBytePanel(m *vm.Machine) BytePanel { return BytePanel{Columns: 2 * m.VectorBytes / 4} }

// LineBytes returns the size of a line.
func (p BytePanel) LineBytes() int { return 4 * p.Columns }

func (p BytePanel) spanBytes() int { return (1 + spanQuads) * p.LineBytes() }

// StartsAt returns where the starts lie in a panel with so many spans.
func (p BytePanel) StartsAt(spans int) int { return p.LineBytes() + spans*p.spanBytes() }

// Bytes returns the size of a panel with so many spans.
func (p BytePanel) Bytes(spans int) int {
	lines := (spans*startBytes + vm.CacheLine - 1) / vm.CacheLine
	return p.StartsAt(spans) + lines*vm.CacheLine
}

// ByteWeights is the weights of one panel, as they lie in Data.
type ByteWeights struct {
	Data                      []byte
	Start                     int
	Depth, Columns            int
	DepthStride, ColumnStride int
}

// sumWeights is the weights of one 16-bit sum: a pair from each quad.
type sumWeights [2 * spanQuads]int8

// Spans returns how many spans the weights take.
func (p BytePanel) Spans(w *ByteWeights) (spans int) {
	w.eachSpan(func(int, []sumWeights) { spans++ })
	return spans
}

// Pack fills a panel with weights that take so many spans.
func (p BytePanel) Pack(to []byte, w *ByteWeights, spans int) {
	clear(to)
	line := p.LineBytes()
	span, starts := to[line:], to[p.StartsAt(spans):]
	w.eachSpan(func(start int, sums []sumWeights) {
		for i := range sums {
			bias := math.MinInt16
			for j, weight := range &sums[i] {
				span[(1+j/2)*line+2*i+j%2] = byte(weight)
				bias -= math.MaxUint8 * min(int(weight), 0)
			}
			binary.LittleEndian.PutUint16(span[2*i:], uint16(bias))
			first := to[i/2*4:]
			binary.LittleEndian.PutUint32(first, binary.LittleEndian.Uint32(first)-uint32(bias))
		}
		binary.LittleEndian.PutUint64(starts, uint64(start))
		span, starts = span[p.spanBytes():], starts[startBytes:]
	})
}

// eachSpan calls use with each span's start, and the weights of two sums for each column.
func (w *ByteWeights) eachSpan(use func(start int, sums []sumWeights)) {
	sums, rest := make([]sumWeights, 2*w.Columns), make([]sumWeights, 2*w.Columns)
	for done := 0; done < w.Depth; done += SpanDepth {
		// The last span ends with the depth, and has zeros where it overlaps the one before.
		start := min(done, w.Depth-SpanDepth)
		for k := done - start; k < SpanDepth; k++ {
			row := w.Start + (start+k)*w.DepthStride
			half, place := k/2%2, k/4*2+k%2
			for column := range w.Columns {
				rest[2*column+half][place] = int8(w.Data[row+column*w.ColumnStride])
			}
		}
		for remains := true; remains; {
			remains = false
			for i := range rest {
				sums[i] = rest[i].take()
				remains = remains || rest[i] != sumWeights{}
			}
			use(start, sums)
		}
	}
}

// take removes as much from the weights as one sum can hold, and returns it.
func (s *sumWeights) take() (taken sumWeights) {
	if s.fits() {
		taken, *s = *s, taken
		return taken
	}
	room := mostInSum
	for pair := 0; pair < len(s); pair += 2 {
		above, below := mostInPair, mostInPair
		for i := pair; i < pair+2; i++ {
			part := min(max(int(s[i]), -below, -room), above, room)
			above -= max(part, 0)
			below += min(part, 0)
			room -= max(part, -part)
			taken[i] = int8(part)
			s[i] -= int8(part)
		}
	}
	return taken
}

// fits is a quick test of whether one sum can hold all the weights.
func (s *sumWeights) fits() bool {
	total, largest := 0, 0
	for pair := 0; pair < len(s); pair += 2 {
		x, y := int(s[pair]), int(s[pair+1])
		both := max(x, -x) + max(y, -y)
		total += both
		largest = max(largest, both)
	}
	return total <= mostInSum && largest <= mostInPair
}
