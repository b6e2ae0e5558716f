package engine

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// isPaddedAtEnd reports whether all the real elements come before all the padding.
func isPaddedAtEnd(bounds []int, lengths []ir.Length) bool {
	for axis, length := range lengths {
		if length != 0 && ir.Product(bounds[:axis]) > 1 {
			return false
		}
	}
	return true
}

// leastKeptWhole is the size of a result past which copying it costs more than keeping the padding after it.
const leastKeptWhole = 256 << 10

// withoutPadding exchanges a new result for one with only its real elements. If it fails, it returns the first.
func withoutPadding(result *memory.Buffer, padded ir.Type, dims []int) (*memory.Buffer, error) {
	if slices.Equal(dims, padded.Dims) {
		return result, nil
	}
	size := padded.DType.Bytes(ir.Product(dims))
	first := slices.IndexFunc(padded.Dims, func(size int) bool { return size > 1 })
	if size >= leastKeptWhole && slices.Equal(dims[first+1:], padded.Dims[first+1:]) {
		result.Bytes = result.Bytes[:size]
		return result, nil
	}
	exact, err := memory.New(size)
	if err != nil {
		return result, err
	}
	plan.EachRow(padded, dims, func(inPadded, inReal, bytes int) {
		copy(exact.Bytes[inReal:], result.Bytes[inPadded:][:bytes])
	})
	result.Release()
	return exact, nil
}
