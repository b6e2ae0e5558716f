package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// NoBuffer is the buffer of an access whose position is itself the value: an iota.
const NoBuffer = -1

// Access maps the indices of a step's loops to an element of a buffer: Offset, plus
// each index times its stride, plus the Indirect terms. All count in elements.
type Access struct {
	Buffer   int
	DType    dtype.DType
	Offset   int
	Strides  []int
	Indirect []Indirect
}

// Indirect adds Scale times an I64 that is read through Index, and that is known to be in range.
type Indirect struct {
	Index *Access
	Scale int
	Reach int // the index is below it; 0 if no step needs to know
}

// Uniform reports whether the access reads one element throughout.
func (a *Access) Uniform() bool {
	for axis := range a.Strides {
		if a.Moves(axis) {
			return false
		}
	}
	return true
}

// Moves reports whether the element changes along an axis.
//
//go:noinline
func (a *Access) Moves(axis int) bool {
	return a.Strides[axis] != 0 || slices.ContainsFunc(a.Indirect, func(i Indirect) bool { return i.Index.Moves(axis) })
}

// Gathers reports whether an indirect term changes within the step.
//
//go:noinline
func (a *Access) Gathers() bool {
	return slices.ContainsFunc(a.Indirect, func(i Indirect) bool { return !i.Index.Uniform() })
}

// Transposed reports whether the access is contiguous along outer, and leaps along inner.
func (a *Access) Transposed(outer, inner int) bool {
	return a.Strides[outer] == 1 && a.Strides[inner] != 0 && a.Strides[inner] != 1 && !a.Gathers()
}

// Start returns Offset plus the indirect terms that are uniform, which the host reads.
func (a *Access) Start(buffers [][]byte) int {
	start := a.Offset
	for _, term := range a.Indirect {
		if term.Index.Uniform() {
			start += term.Scale * int(memory.As[int64](buffers[term.Index.Buffer])[term.Index.Start(buffers)])
		}
	}
	return start
}

// withIndices adds the accesses that the given ones read their indirect terms through.
//
//go:noinline
func withIndices(accesses []*Access) []*Access {
	for i := 0; i < len(accesses); i++ {
		for _, term := range accesses[i].Indirect {
			accesses = append(accesses, term.Index)
		}
	}
	return accesses
}

// Coalesce drops the axes of size 1 and joins neighbours that every list of strides
// steps through evenly. It replaces those lists, and returns the new sizes.
func Coalesce(dims []int, strides ...*[]int) []int {
	joined, _ := coalesce(dims, len(dims), strides)
	return joined
}

// coalesce never joins across boundary, and also returns where that then lies.
func coalesce(dims []int, boundary int, strides []*[]int) (joined []int, joinedBoundary int) {
	var innermost []int // of each run of joined axes
	for axis, size := range dims {
		if size == 1 {
			continue
		}
		last := len(joined) - 1
		joins := last >= 0 && (innermost[last] < boundary) == (axis < boundary) &&
			!slices.ContainsFunc(strides, func(s *[]int) bool { return (*s)[innermost[last]] != (*s)[axis]*size })
		if joins {
			joined[last], innermost[last] = joined[last]*size, axis
			continue
		}
		joined, innermost = append(joined, size), append(innermost, axis)
		if axis < boundary {
			joinedBoundary++
		}
	}
	reorder(innermost, strides)
	return joined, joinedBoundary
}

// reorder replaces each list of strides by its values at order, where -1 stands for a new axis.
func reorder(order []int, strides []*[]int) {
	storage := make([]int, len(order)*len(strides))
	for _, list := range strides {
		picked := storage[:len(order):len(order)]
		for i, axis := range order {
			if axis >= 0 {
				picked[i] = (*list)[axis]
			}
		}
		*list, storage = picked, storage[len(order):]
	}
}

// reorderDims is reorder for sizes as well. A new axis has size 1.
func reorderDims(dims, order []int, strides []*[]int) []int {
	reorder(order, strides)
	picked := make([]int, len(order))
	for i, axis := range order {
		picked[i] = 1
		if axis >= 0 {
			picked[i] = dims[axis]
		}
	}
	return picked
}

//go:noinline
func stridesOf(accesses []*Access) []*[]int {
	strides := make([]*[]int, len(accesses))
	for i, a := range accesses {
		strides[i] = &a.Strides
	}
	return strides
}

// OffsetOf returns where the element with a row-major number among dims lies, given their strides.
func OffsetOf(number int, dims, strides []int) (offset int) {
	for axis := len(dims) - 1; axis > 0; axis-- {
		offset += number % dims[axis] * strides[axis]
		number /= dims[axis]
	}
	if len(dims) > 0 {
		offset += number * strides[0]
	}
	return offset
}
