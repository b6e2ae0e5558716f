package ops

import (
	"math"
	"unsafe"

	"github.com/tenon-ml/tenon"
)

// A model decides how much work operators do in Go, outside any kernel. What is here holds
// that work to the context and to the memory limit.

// stepsPerPoll is about a millisecond of the simplest work, beside which a look at the context is free.
const stepsPerPoll = 1 << 16

// step counts work in a loop, and fails soon after the context ends.
func (e *evaluation) step(count int) {
	e.steps += count
	if e.steps >= stepsPerPoll {
		e.steps = 0
		check(e.ctx.Err())
	}
}

// evaluated must come before anything that reads t, since reading alone would ignore the context.
func (e *evaluation) evaluated(t tensor) tensor {
	check(tenon.Eval(e.ctx, t))
	return t
}

// read is [tenon.Data] within both bounds.
func read[T tenon.Element](e *evaluation, t tensor) []T {
	data := allocate[T](e, e.evaluated(t).Shape().Count())
	check(tenon.DataInto(data, t))
	return data
}

// leastReserved is the size from which counting memory costs little beside filling it.
const leastReserved = 1 << 20

// allocate returns zeros that count towards the memory limit until the node is done. What is to
// outlast the node must be copied, by [tenon.FromSlice].
func allocate[T any](e *evaluation, count int) []T {
	var element T
	if bytes := times(count, int(unsafe.Sizeof(element))); bytes >= leastReserved {
		// Zeros count in full, and take no pages until they are written.
		e.reserved = append(e.reserved, e.evaluated(tenon.Zeros(tenon.U8, bytes)))
	}
	return make([]T, count)
}

func (e *evaluation) releaseSlices() {
	for _, t := range e.reserved {
		tenon.Release(t)
	}
	e.reserved = nil
}

// appended is append within the memory limit.
func appended[T any](e *evaluation, list []T, items ...T) []T {
	if needed := len(list) + len(items); needed > cap(list) {
		list = append(allocate[T](e, 2*needed)[:0], list...)
	}
	return append(list, items...)
}

// times multiplies sizes, and saturates.
func times(count, size int) int {
	if size > 0 && count > math.MaxInt/size {
		return math.MaxInt
	}
	return count * size
}

// tensorOverhead is about what the node, shape and buffer of a tensor take. The memory limit does not
// see such small allocations, so operators that can make millions of them check the total.
const tensorOverhead = 1 << 10

func (e *evaluation) checkMemory(bytes int) {
	if bytes < leastReserved {
		return
	}
	if e.limit == 0 {
		e.limit = tenon.ReadStats().MemoryLimit
	}
	if bytes > e.limit {
		fail("%w: its tensors need %d bytes, and the limit is %d", tenon.ErrMemory, bytes, e.limit)
	}
}

// record accounts for tensors that are about to be made. A trace keeps all of them.
func (e *evaluation) record(count int) {
	if e.mode == running {
		e.recorded = 0
	}
	e.recorded += count
	e.checkMemory(times(e.recorded, tensorOverhead))
}

// mostJoined bounds the tensors that Run puts in one graph, since planning a graph cannot always be interrupted.
const mostJoined = 1 << 10

// runIfMany ends the stage for a node that deals in so many tensors, so that it can evaluate them in batches.
func (e *evaluation) runIfMany(count int) {
	if (e.mode == tracing || e.mode == loading) && count > mostJoined {
		check(errEndOfStage)
	}
}

// joiner concatenates any number of tensors.
type joiner struct {
	*evaluation
	axis            axis
	batches, latest []tensor
	bytes           int
}

func (j *joiner) add(t tensor) {
	j.latest = append(j.latest, t)
	if j.mode != loading {
		check(j.ctx.Err())
	}
	if j.mode != running {
		return
	}
	j.bytes += t.Shape().Bytes()
	j.checkMemory(j.bytes)
	if len(j.latest) < mostJoined {
		return
	}
	j.batches = append(j.batches, j.evaluated(tenon.Concat(j.axis, j.latest...)))
	j.latest = nil
	if len(j.batches) == mostJoined {
		j.batches = []tensor{j.evaluated(tenon.Concat(j.axis, j.batches...))}
	}
}

// joined returns the zero Tensor if nothing was added.
func (j *joiner) joined() tensor {
	if len(j.batches)+len(j.latest) == 0 {
		return tensor{}
	}
	return tenon.Concat(j.axis, append(j.batches, j.latest...)...)
}
