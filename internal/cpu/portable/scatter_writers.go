package portable

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// copier overwrites elements of any type that is as wide as T.
type copier[T any] struct {
	to, from             []T
	toStride, fromStride int
}

//go:noinline
func newCopier[T any](target, updates *array) *copier[T] {
	to, from := memory.As[T](target.data), memory.As[T](updates.data)
	return &copier[T]{to, from, target.innerStride(), updates.innerStride()}
}

//go:noinline
func (c *copier[T]) row(at, from, count int) {
	if c.toStride == 1 && c.fromStride == 1 {
		copy(c.to[at:at+count], c.from[from:from+count])
		return
	}
	for i := range count {
		c.to[at+i*c.toStride] = c.from[from+i*c.fromStride]
	}
}

func (c *copier[T]) each(places []int, from int) {
	for i, at := range places {
		c.to[at] = c.from[from+i*c.fromStride]
	}
}

// accumulator applies Add, Mul, Max or Min to a type that Go has.
type accumulator[T number | uint64] struct {
	copier[T]
	op     ir.Op
	places []int
}

var accumulators = map[dtype.DType]func(op ir.Op, target, updates *array) writer{
	dtype.I8: newAccumulator[int8], dtype.I16: newAccumulator[int16],
	dtype.I32: newAccumulator[int32], dtype.I64: newAccumulator[int64],
	dtype.U8: newAccumulator[uint8], dtype.U16: newAccumulator[uint16],
	dtype.U32: newAccumulator[uint32], dtype.U64: newAccumulator[uint64],
	dtype.F32: newAccumulator[float32], dtype.F64: newAccumulator[float64],
}

func newAccumulator[T number | uint64](op ir.Op, target, updates *array) writer {
	return &accumulator[T]{copier: *newCopier[T](target, updates), op: op}
}

//go:noinline
func (a *accumulator[T]) row(at, from, count int) {
	if a.op == ir.Add && a.toStride == 1 && a.fromStride == 1 {
		addRow(a.to[at:at+count], a.from[from:from+count])
		return
	}
	for done := 0; done < count; done += runLength {
		a.places = a.places[:0]
		for i := done; i < min(count, done+runLength); i++ {
			a.places = append(a.places, at+i*a.toStride)
		}
		a.each(a.places, from+done*a.fromStride)
	}
}

//go:noinline
func addRow[T number | uint64](to, from []T) {
	for ; len(to) >= 4 && len(from) >= 4; to, from = to[4:], from[4:] {
		to[0] += from[0]
		to[1] += from[1]
		to[2] += from[2]
		to[3] += from[3]
	}
	for i, v := range from {
		to[i] += v
	}
}

//go:noinline
func (a *accumulator[T]) each(places []int, from int) {
	to, updates, stride := a.to, a.from, a.fromStride
	switch a.op {
	case ir.Add:
		for i, at := range places {
			to[at] += updates[from+i*stride]
		}
	case ir.Mul:
		for i, at := range places {
			to[at] *= updates[from+i*stride]
		}
	case ir.Max:
		for i, at := range places {
			to[at] = max(to[at], updates[from+i*stride])
		}
	default:
		for i, at := range places {
			to[at] = min(to[at], updates[from+i*stride])
		}
	}
}

// wideWriter serves every type and every combining function.
type wideWriter[T wide] struct {
	target, updates *array
	combine         func(old, update []T)
	old, update     [runLength]T
	latest          [4 * runLength]uint8 // by a hash of the place, the last position in a run that had it
}

func newWideWriter[T wide](combine *ir.Func, target, updates *array) writer {
	return &wideWriter[T]{target: target, updates: updates, combine: newCombiner[T](combine)}
}

func (w *wideWriter[T]) row(at, from, count int) {
	toStride, fromStride := w.target.innerStride(), w.updates.innerStride()
	for done := 0; done < count; done += runLength {
		length := min(count-done, runLength)
		load(w.old[:length], w.target, at+done*toStride, toStride)
		load(w.update[:length], w.updates, from+done*fromStride, fromStride)
		w.combine(w.old[:length], w.update[:length])
		store(w.target, at+done*toStride, toStride, w.old[:length])
	}
}

// each combines as many updates at once as land on distinct elements.
func (w *wideWriter[T]) each(places []int, from int) {
	load(w.update[:len(places)], w.updates, from, w.updates.innerStride())
	for start, end := 0, 0; start < len(places); start = end {
		for ; end < len(places); end++ {
			hash := hashOfPlace(places[end])
			slot := &w.latest[hash]
			if earlier := int(*slot); earlier >= start && earlier < end && hashOfPlace(places[earlier]) == hash {
				break
			}
			*slot = uint8(end)
			load(w.old[end:end+1], w.target, places[end], 0)
		}
		w.combine(w.old[start:end], w.update[start:end])
		for i := start; i < end; i++ {
			store(w.target, places[i], 0, w.old[i:i+1])
		}
	}
}

// hashOfPlace is a multiplicative hash of 10 bits, an index into wideWriter.latest.
func hashOfPlace(place int) uint32 { return uint32(place) * 2654435761 >> 22 }
