package portable

import (
	"math"
	"math/bits"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// sorter finds the first elements of each line in order.
type sorter struct {
	frame      *run.Frame
	from, to   lines
	descending bool
}

// ranking is elements' keys, which sort upwards, beside their positions.
type ranking struct {
	keys      []uint64
	positions []int64
}

// sortKernel is Sort and ArgSort.
func sortKernel(f *run.Frame, def *ir.Def, args []array, out array) error {
	axis, descending := def.Ordering()
	s := sorter{f, args[0].along(axis), out.along(axis), descending}
	room := min(s.from.length, 2*s.to.length+2*runLength)
	count, perChunk := ir.Product(s.to.dims), max(workPerChunk/4/s.from.length, 1)
	each := f.Parallel
	if out.dtype.Bits() < 8 {
		each = f.Serial // as in forRanges
	}
	return each((count+perChunk-1)/perChunk, func(w *run.Worker, chunk int) {
		scratch := w.Scratch(4 * 8 * room)
		keys, positions := memory.As[uint64](scratch[:16*room]), memory.As[int64](scratch[16*room:])
		one, other := ranking{keys[:room], positions[:room]}, ranking{keys[room:], positions[room:]}
		for line := chunk * perChunk; line < min(count, (chunk+1)*perChunk) && !f.Cancelled(); line++ {
			order := s.rank(line, one, other)
			if def.Op == ir.ArgSort {
				storeIntegers(&s.to.array, s.to.offset(line), s.to.stride, order)
			} else {
				s.rearrange(line, order, scratch[:16*room])
			}
		}
	})
}

// rank returns the positions of a line's first elements in order. Whenever its room fills, it keeps
// only as many as are wanted, and from then on passes over whatever cannot beat them: so it is linear.
func (s *sorter) rank(line int, kept, spare ranking) []int64 {
	var buffer [runLength]uint64
	at, count, full, worst := s.from.offset(line), 0, false, uint64(0)
	for first := 0; first < s.from.length; first += runLength {
		keys := buffer[:min(runLength, s.from.length-first)]
		s.loadKeys(keys, at+first*s.from.stride)
		if count+len(keys) > len(kept.keys) {
			kept, spare = s.sort(kept, spare, count)
			count, full, worst = s.to.length, true, kept.keys[s.to.length-1]
		}
		for i, key := range keys {
			if !full || key < worst {
				kept.keys[count], kept.positions[count] = key, int64(first+i)
				count++
			}
		}
	}
	kept, _ = s.sort(kept, spare, count)
	return kept.positions[:s.to.length]
}

func (s *sorter) loadKeys(keys []uint64, at int) {
	const middle = 1 << 63
	var flip uint64
	if s.descending {
		flip = math.MaxUint64
	}
	if !s.from.dtype.Is(dtype.Float) {
		if s.from.dtype != dtype.U64 {
			flip ^= middle
		}
		var values [runLength]int64
		loadIntegers(values[:len(keys)], &s.from.array, at, s.from.stride)
		for i := range keys {
			keys[i] = uint64(values[i]) ^ flip
		}
		return
	}
	const nan = 0x7FF8 << 48
	var values [runLength]float64
	loadFloats(values[:len(keys)], &s.from.array, at, s.from.stride)
	for i, v := range values[:len(keys)] {
		pattern := math.Float64bits(v)
		if v != v {
			pattern = nan
		}
		negative := uint64(int64(pattern)>>63) ^ flip
		keys[i] = middle + (pattern&^middle ^ negative - negative)
	}
}

// sort is a stable radix sort of the first count entries, over just the bits in which their keys differ.
func (s *sorter) sort(from, to ranking, count int) (sorted, spare ranking) {
	const fewest, widestDigit = 48, 11
	if count < fewest {
		from.insertionSort(count)
		return from, to
	}
	least, most := from.keys[0], from.keys[0]
	var differing uint64
	for _, key := range from.keys[:count] {
		least, most = min(least, key), max(most, key)
		differing |= key ^ from.keys[0]
	}
	var buckets [1 << widestDigit]int
	width := min(bits.Len(uint(count))-1, widestDigit)
	starts := buckets[:1<<width]
	mask := uint64(1<<width - 1)
	keyBits := bits.Len64(most - least)
	for shift := bits.TrailingZeros64(differing); shift < keyBits && !s.frame.Cancelled(); shift += width {
		clear(starts)
		for _, key := range from.keys[:count] {
			starts[(key-least)>>shift&mask]++
		}
		total := 0
		for digit, size := range starts {
			starts[digit], total = total, total+size
		}
		for i, key := range from.keys[:count] {
			place := &starts[(key-least)>>shift&mask]
			to.keys[*place], to.positions[*place] = key, from.positions[i]
			*place++
		}
		from, to = to, from
	}
	return from, to
}

func (r ranking) insertionSort(count int) {
	for i := 1; i < count; i++ {
		key, position, place := r.keys[i], r.positions[i], i
		for ; place > 0 && r.keys[place-1] > key; place-- {
			r.keys[place], r.positions[place] = r.keys[place-1], r.positions[place-1]
		}
		r.keys[place], r.positions[place] = key, position
	}
}

// rearrange writes a line in the given order. Floats move as integers, which keeps each NaN's bits, unless they widen.
func (s *sorter) rearrange(line int, order []int64, scratch []byte) {
	from, to := s.from, s.to
	if from.dtype.Is(dtype.Float) {
		if from.dtype != to.dtype {
			permute(&from, &to, line, order, memory.As[float64](scratch))
			return
		}
		from.dtype = [...]dtype.DType{1: dtype.U8, 2: dtype.U16, 4: dtype.U32, 8: dtype.U64}[from.dtype.Size()]
		to.dtype = from.dtype
	}
	permute(&from, &to, line, order, memory.As[int64](scratch))
}

func permute[T wide](from, to *lines, line int, order []int64, scratch []T) {
	values, ordered := scratch[:len(order)], scratch[len(order):]
	load(values, &from.array, from.offset(line), from.stride)
	for i, position := range order {
		ordered[i] = values[position]
	}
	store(&to.array, to.offset(line), to.stride, ordered)
}
