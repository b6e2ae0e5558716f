package plan

import "github.com/tenon-ml/tenon/internal/graph/ir"

// EachRow visits the runs of real elements in an array with padding. It gives where each
// starts there and in the array without padding, and its length, all in bytes.
func EachRow(padded ir.Type, dims []int, visit func(inPadded, inReal, bytes int)) {
	first := max(len(dims)-1, 0)
	for first > 0 && dims[first] == padded.Dims[first] {
		first--
	}
	size, strides := padded.DType.Size(), ir.Strides(padded.Dims)
	bytes := ir.Product(dims[first:]) * size
	for row := range ir.Product(dims[:first]) {
		visit(OffsetOf(row, dims[:first], strides)*size, row*bytes, bytes)
	}
}
