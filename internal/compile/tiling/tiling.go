package native

import (
	"math"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, multiple int) int { return ceilDiv(a, multiple) * multiple }

// estimate multiplies factors for a cost model, where the answer need not be exact but must not overflow.
func estimate(factors ...int) int {
	product := 1.0
	for _, factor := range factors {
		product *= float64(factor)
	}
	return int(min(product, math.MaxInt/4))
}

// blocks divides an axis into pieces of one size, of which the last may be shorter.
type blocks struct{ total, size, count int }

func blocksOf(total, size int) blocks {
	return blocks{total, min(size, total), ceilDiv(total, size)}
}

// evenBlocks makes the pieces about equal, no longer than about most, and a multiple of unit.
func evenBlocks(total, most, unit int) blocks {
	return blocksOf(total, roundUp(ceilDiv(total, ceilDiv(total, max(most, unit))), unit))
}

func (b blocks) at(i int) (start, length int) { return i * b.size, min(b.size, b.total-i*b.size) }

// byLength holds one value for the full pieces of some blocks, and one for the last.
type byLength[T any] struct {
	size       int
	full, last T
}

func forLengths[T any](b blocks, prepare func(length int) T) byLength[T] {
	v := byLength[T]{size: b.size, full: prepare(b.size)}
	if rest := b.total % b.size; rest != 0 {
		v.last = prepare(rest)
	}
	return v
}

func (v *byLength[T]) of(length int) T {
	if length == v.size {
		return v.full
	}
	return v.last
}

// offsetOf returns where the element with a row-major number among dims lies, given their strides.
func offsetOf(number int, dims, strides []int) (offset int) {
	for axis := len(dims) - 1; axis > 0; axis-- {
		offset += number % dims[axis] * strides[axis]
		number /= dims[axis]
	}
	if len(dims) > 0 {
		offset += number * strides[0]
	}
	return offset
}

// locate returns the address that lies offset elements past an access's start.
func locate(buffers [][]byte, a *plan.Access, offset int) uint64 {
	position := uint64((a.Start(buffers) + offset) * kernel.ElementBytes(a))
	if a.Buffer == plan.NoBuffer {
		return position
	}
	return uint64(memory.Address(buffers[a.Buffer])) + position
}
