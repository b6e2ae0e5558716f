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
// What weights have in excess of that is taken from them, and kept as a sparse matrix for ByteExcess.
//
// A panel starts with lines that have a lane for each column. The first takes off all the biases. Each span then has a
// line of biases and spanQuads of weights. The last span ends with the depth, and has zeros where it overlaps another.
// Then comes the excess, in bundles. A bundle is another 16-bit sum for one column, of pairs from anywhere along the
// depth. It has as I64 the offsets of the pairs in a ByteTranspose and of the column's sums, and then as I32 the
// pairs' weights and its bias, each in both halves.
type BytePanel struct{ Columns, Depth int }

// SpanDepth is the depth of a span, and so the least of a panel.
const SpanDepth = 4 * spanQuads

const (
	spanQuads = 4 // with more, the weights would not stay in registers, and most sums would have an excess

	mostInSum  = math.MaxUint16 / math.MaxUint8 // of the magnitudes of one sum's weights
	mostInPair = math.MaxInt16 / math.MaxUint8  // of those of one sign in a pair, whose sum would saturate

	bundleColumnAt  = 8 * spanQuads
	bundleWeightsAt = bundleColumnAt + 8
	bundleBiasAt    = bundleWeightsAt + 4*spanQuads
	bundleBytes     = bundleBiasAt + 8
)

// NewBytePanel returns the form for a machine.
func NewBytePanel(m *vm.Machine, depth int) BytePanel {
	return BytePanel{Columns: 2 * m.VectorBytes / 4, Depth: depth}
}

// LineBytes returns the size of a line.
func (p BytePanel) LineBytes() int { return 4 * p.Columns }

func (p BytePanel) spanBytes() int { return (1 + spanQuads) * p.LineBytes() }

func (p BytePanel) spans() int { return (p.Depth + SpanDepth - 1) / SpanDepth }

// spanStart returns where along the depth a span starts.
func (p BytePanel) spanStart(span int) int { return min(span*SpanDepth, p.Depth-SpanDepth) }

// eachSpan writes a loop with body for each span, which moves an address along the depth to the span's start.
func (p BytePanel) eachSpan(b *vm.Builder, at vm.Scalar, body func()) {
	b.Times(p.Depth/SpanDepth, func() {
		body()
		b.Advance(at, SpanDepth)
	})
	if rest := p.Depth % SpanDepth; rest > 0 {
		b.Advance(at, rest-SpanDepth)
		body()
	}
}

func (p BytePanel) excessAt() int { return p.LineBytes() + p.spans()*p.spanBytes() }

// ByteWeights is the weights of one panel, as they lie in Data.
type ByteWeights struct {
	Data                      []byte
	Start, Columns            int
	DepthStride, ColumnStride int
}

type (
	// pair is the weights of two neighbours along the depth.
	pair [2]int8
	// sumWeights is the weights of one 16-bit sum. In a span, it has a pair from each quad.
	sumWeights [spanQuads]pair
)

// excess is what was taken from a pair, and the pair's number among those of all the spans.
type excess struct {
	pair
	number int
}

// Pack returns a panel, and the number of its bundles.
func (p BytePanel) Pack(w *ByteWeights) (packed []byte, bundles int) {
	packed = make([]byte, p.excessAt())
	excesses := make([][]excess, w.Columns)
	for span := range p.spans() {
		p.packSpan(packed, w, span, excesses)
	}
	// The columns take turns, so that no bundle waits for the sums of the one before.
	for remains := true; remains; {
		remains = false
		for column, left := range excesses {
			if len(left) > 0 {
				packed, excesses[column] = appendBundle(packed, column, left)
				remains = true
			}
		}
	}
	return packed, (len(packed) - p.excessAt()) / bundleBytes
}

// packSpan adds to each column's excesses.
func (p BytePanel) packSpan(packed []byte, w *ByteWeights, span int, excesses [][]excess) {
	line, start := p.LineBytes(), p.spanStart(span)
	to := packed[line+span*p.spanBytes():]
	for column := range w.Columns {
		var ofColumn [SpanDepth]int8
		first := w.Start + start*w.DepthStride + column*w.ColumnStride
		for k := span*SpanDepth - start; k < SpanDepth; k++ {
			ofColumn[k] = int8(w.Data[first+k*w.DepthStride])
		}
		for half := range 2 {
			var sum sumWeights
			for quad := range sum {
				sum[quad] = pair(ofColumn[4*quad+2*half:])
			}
			for !sum.fits() {
				quad, amount := sum.excess()
				number := span*SpanDepth/2 + 2*quad + half
				excesses[column] = append(excesses[column], excess{sum[quad].take(amount), number})
			}
			lane := 4*column + 2*half
			binary.LittleEndian.PutUint16(to[lane:], sum.bias(packed, column))
			for quad := range sum {
				*(*[2]byte)(to[(1+quad)*line+lane:]) = [2]byte{byte(sum[quad][0]), byte(sum[quad][1])}
			}
		}
	}
}

// appendBundle packs as many of a column's excesses as one sum holds, and returns the others.
func appendBundle(packed []byte, column int, excesses []excess) (longer []byte, left []excess) {
	const inBothHalves = 1<<16 | 1
	var sum sumWeights
	var bundle [bundleBytes]byte
	room, taken := mostInSum, 0
	for ; taken < min(len(sum), len(excesses)) && excesses[taken].magnitude() <= room; taken++ {
		e := &excesses[taken]
		sum[taken] = e.pair
		room -= e.magnitude()
		binary.LittleEndian.PutUint64(bundle[8*taken:], uint64(e.number*transposedPairBytes))
		first, second := byte(e.pair[0]), byte(e.pair[1])
		copy(bundle[bundleWeightsAt+4*taken:], []byte{first, second, first, second})
	}
	binary.LittleEndian.PutUint64(bundle[bundleColumnAt:], uint64(column*excessColumnBytes))
	binary.LittleEndian.PutUint32(bundle[bundleBiasAt:], uint32(sum.bias(packed, column))*inBothHalves)
	return append(packed, bundle[:]...), excesses[taken:]
}

// bias returns what moves the sum's least value to that of I16, and takes it off a column of a panel's first line.
func (s *sumWeights) bias(panel []byte, column int) uint16 {
	bias := math.MinInt16
	for i := range s {
		bias -= math.MaxUint8 * (min(int(s[i][0]), 0) + min(int(s[i][1]), 0))
	}
	first := panel[4*column:]
	binary.LittleEndian.PutUint32(first, binary.LittleEndian.Uint32(first)-uint32(bias))
	return uint16(bias)
}

// fits reports whether one sum holds the weights.
func (s *sumWeights) fits() bool {
	total, saturating := 0, 0
	for i := range s {
		total += s[i].magnitude()
		saturating = max(saturating, s[i].saturation())
	}
	return total <= mostInSum && saturating == 0
}

// excess returns the pair to take from next, and how much. That is one that would saturate,
// or else the largest, so that few pairs have an excess.
func (s *sumWeights) excess() (quad, amount int) {
	total, saturating := 0, 0
	for i := range s {
		total += s[i].magnitude()
		if over := s[i].saturation(); over > saturating {
			quad, saturating = i, over
		} else if saturating == 0 && s[i].magnitude() > s[quad].magnitude() {
			quad = i
		}
	}
	return quad, min(max(total-mostInSum, saturating), mostInPair)
}

func magnitude(v int) int { return max(v, -v) }

func (p *pair) magnitude() int { return magnitude(int(p[0])) + magnitude(int(p[1])) }

// saturation is positive if the pair's products could saturate, and is then by how much the weights are too large.
func (p *pair) saturation() int { return magnitude(int(p[0])+int(p[1])) - mostInPair }

// take moves the weights towards 0 by at most an amount in all, and returns what they have lost.
func (p *pair) take(amount int) (taken pair) {
	for i, weight := range p {
		part := min(max(int(weight), -amount), amount)
		amount -= magnitude(part)
		taken[i] = int8(part)
		p[i] -= int8(part)
	}
	return taken
}
