package portable

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// A long line is first divided into buckets by the leading bits of its keys. Threads divide a piece of it each, and
// then gather and sort a bucket each. Both fit in the cache, if the keys are spread evenly.
const (
	shortestDivided = 1 << 16
	keysPerPiece    = 1 << 14
	bucketBits      = 8
	buckets         = 1 << bucketBits
)

// dividedPiece is neighbouring elements of a line, in the order of their buckets.
type dividedPiece struct {
	keys        [keysPerPiece]uint64
	offsets     [keysPerPiece]uint16 // the positions within the piece
	starts      [buckets + 1]uint16
	least, most uint64
}

// rankDivided writes the positions of all of a line's elements in order.
func (s *sorter) rankDivided(line int) error {
	count := (s.from.length + keysPerPiece - 1) / keysPerPiece
	if err := s.frame.Share(count * int(unsafe.Sizeof(dividedPiece{}))); err != nil {
		return err
	}
	pieces := memory.As[dividedPiece](s.frame.Shared)[:count]
	keysOf := func(i int) []uint64 { return pieces[i].keys[:min(keysPerPiece, s.from.length-i*keysPerPiece)] }
	if err := s.frame.Each(count, func(i int) {
		pieces[i].least, pieces[i].most = s.loadPiece(keysOf(i), s.from.offset(line)+i*keysPerPiece*s.from.stride)
	}); err != nil {
		return err
	}
	least, most := pieces[0].least, pieces[0].most
	for i := range pieces {
		least, most = min(least, pieces[i].least), max(most, pieces[i].most)
	}
	if err := s.frame.Parallel(count, func(w *run.Worker, i int) {
		keys := memory.As[uint64](w.Scratch(8 * len(keysOf(i))))
		copy(keys, keysOf(i))
		pieces[i].divide(keys, least, uint(max(bits.Len64(most-least)-bucketBits, 0)))
	}); err != nil {
		return err
	}
	return s.frame.Parallel(buckets, func(w *run.Worker, bucket int) {
		start, order := s.rankBucket(w, pieces, bucket)
		storeIntegers(&s.to.array, s.to.offset(line)+start*s.to.stride, s.to.stride, order)
	})
}

// loadPiece is loadKeys for any number of them.
func (s *sorter) loadPiece(keys []uint64, at int) (least, most uint64) {
	least = math.MaxUint64
	for first := 0; first < len(keys); first += runLength {
		some := keys[first:min(first+runLength, len(keys))]
		s.loadKeys(some, at+first*s.from.stride)
		for _, key := range some {
			least, most = min(least, key), max(most, key)
		}
	}
	return least, most
}

// divide fills p with keys, whose buckets are their distances from least, shifted right.
func (p *dividedPiece) divide(keys []uint64, least uint64, shift uint) {
	bucketOf := func(key uint64) uint64 { return (key - least) >> (shift % 64) % buckets } // which Go need not check
	var next [buckets]uint16
	for _, key := range keys {
		next[bucketOf(key)]++
	}
	p.starts[0] = 0
	for bucket, size := range next {
		next[bucket], p.starts[bucket+1] = p.starts[bucket], p.starts[bucket]+size
	}
	for i, key := range keys {
		place := &next[bucketOf(key)]
		p.keys[*place], p.offsets[*place] = key, uint16(i)
		*place++
	}
}

// rankBucket returns how many elements lie in earlier buckets, and the positions of this one's in order.
func (s *sorter) rankBucket(w *run.Worker, pieces []dividedPiece, bucket int) (before int, order []int64) {
	size := 0
	for i := range pieces {
		before += int(pieces[i].starts[bucket])
		size += int(pieces[i].starts[bucket+1] - pieces[i].starts[bucket])
	}
	scratch := w.Scratch(4 * 8 * size)
	both, filled := ranking{memory.As[uint64](scratch[:16*size]), memory.As[int64](scratch[16*size:])}, 0
	for i := range pieces {
		start, end := pieces[i].starts[bucket], pieces[i].starts[bucket+1]
		for j, offset := range pieces[i].offsets[start:end] {
			both.positions[filled+j] = int64(i*keysPerPiece) + int64(offset)
		}
		filled += copy(both.keys[filled:], pieces[i].keys[start:end])
	}
	sorted, _ := s.sort(both.part(0, size), both.part(size, 2*size), size)
	return before, sorted.positions
}
