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
	if def.Op == ir.ArgSort && s.to.length == s.from.length && s.from.length >= shortestDivided {
		for line := range count {
			if err := s.rankDivided(line); err != nil {
				return err
			}
		}
		return nil
	}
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
	const fewest = 48
	if count < fewest {
		from.insertionSort(count)
		return from, to
	}
	return s.sortByDigits(from, to, count)
}

// sortByDigits has its counts on the stack, which a short sort should not pay for.
func (s *sorter) sortByDigits(from, to ranking, count int) (sorted, spare ranking) {
	const widestDigit = 11
	least, most := from.keys[0], from.keys[0]
	var differing uint64
	for _, key := range from.keys[:count] {
		least, most = min(least, key), max(most, key)
		differing |= key ^ from.keys[0]
	}
	var storage [1 << widestDigit]int
	width := min(bits.Len(uint(count))-1, widestDigit)
	keyBits, lowest := bits.Len64(most-least), bits.TrailingZeros64(differing)
	// Two digits tell most keys apart, so longer keys are sorted by those first.
	partly := keyBits-lowest > 3*width
	if partly {
		lowest = keyBits - 2*width
	}
	for shift := lowest; shift < keyBits && !s.frame.Cancelled(); shift += width {
		to.fillByDigit(from.part(0, count), storage[:1<<width], least, uint(shift))
		from, to = to, from
	}
	if partly && !s.frame.Cancelled() {
		s.sortTies(from.part(0, count), to, least, uint(lowest))
	}
	return from, to
}

// fillByDigit orders entries by one digit of each key's distance from least. The digit has len(starts) values.
func (r ranking) fillByDigit(from ranking, starts []int, least uint64, shift uint) {
	mask, positions := uint64(len(starts)-1), from.positions[:len(from.keys)]
	shift %= 64 // which spares Go a check at each use
	clear(starts)
	for _, key := range from.keys {
		starts[(key-least)>>shift&mask]++
	}
	total := 0
	for digit, size := range starts {
		starts[digit], total = total, total+size
	}
	r = r.part(0, len(positions))
	for i, key := range from.keys {
		digit := (key - least) >> shift & mask
		place := starts[digit]
		starts[digit], r.keys[place], r.positions[place] = place+1, key, positions[i]
	}
}

// sortTies finishes a ranking that is in order but for so many low bits of each key's distance from least.
func (s *sorter) sortTies(r, spare ranking, least uint64, lowBits uint) {
	keys, leading := r.keys, ^uint64(0)<<lowBits
	tied := func(i int) bool { return ((keys[i-1]-least)^(keys[i]-least))&leading == 0 }
	for end := 1; end < len(keys); end++ {
		if !tied(end) {
			continue
		}
		start := end - 1
		for end < len(keys) && tied(end) {
			end++
		}
		sorted, _ := s.sort(r.part(start, end), spare, end-start)
		copy(keys[start:end], sorted.keys)
		copy(r.positions[start:end], sorted.positions)
	}
}

func (r ranking) part(start, end int) ranking {
	return ranking{r.keys[start:end], r.positions[start:end]}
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
