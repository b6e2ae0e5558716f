package portable

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// array is a strided view of a buffer. Strides and start count in elements.
type array struct {
	data    []byte
	dtype   dtype.DType
	dims    []int
	strides []int
	start   int
	blocks  quant.Format // see plan.Access
	picks   []pick       // only the weights of a Dot have any
}

// pick adds to an element's place a multiple of the I64 that lies at the same coordinates of indices.
type pick struct {
	indices array
	scale   int
}

// arrayOf returns an operand as it lies in this run's buffers.
func arrayOf(buffers [][]byte, o *plan.Operand) array {
	a := array{
		data: buffers[o.Buffer], dtype: o.DType, dims: o.Dims, strides: o.Strides, start: o.Start(buffers),
		blocks: o.Blocks,
	}
	for _, term := range o.Indirect {
		if !term.Index.Uniform() {
			indices := arrayOf(buffers, &plan.Operand{Access: *term.Index, Dims: o.Dims})
			a.picks = append(a.picks, pick{indices, term.Scale})
		}
	}
	return a
}

// offset returns where the element with a given row-major number lies.
//
//go:noinline
func (a *array) offset(number int) int {
	offset := a.start
	for axis := len(a.dims) - 1; axis >= 0; axis-- {
		offset += number % a.dims[axis] * a.strides[axis]
		number /= a.dims[axis]
	}
	return offset
}

// only returns the view of a that has just the given axes.
func (a array) only(axes []int) array {
	a.dims, a.strides = ir.Pick(a.dims, axes), ir.Pick(a.strides, axes)
	return a
}

// coalesce gives arrays of one shape as few axes as it can, and at least one.
func coalesce(arrays ...*array) {
	strides := make([]*[]int, len(arrays))
	for i, a := range arrays {
		strides[i] = &a.strides
	}
	dims := plan.Coalesce(arrays[0].dims, strides...)
	for _, a := range arrays {
		a.dims = dims
		if len(dims) == 0 {
			a.dims, a.strides = []int{1}, []int{0}
		}
	}
}

// runLength is the most elements that are widened at once.
const runLength = 256

// runs calls body for stretches of the elements from start to end that lie along the last axis.
//
//go:noinline
func (a *array) runs(start, end int, body func(number, count int)) {
	row := a.dims[len(a.dims)-1]
	for start < end {
		count := min(end-start, row-start%row, runLength)
		body(start, count)
		start += count
	}
}

//go:noinline
func (a *array) innerStride() int { return a.strides[len(a.strides)-1] }

// wide holds values in the widest type of their sort. Bool is 0 or 1, and a U64 keeps its bits.
type wide interface{ int64 | float64 | complex128 }

// load widens len(to) elements that lie stride apart from at.
func load[T wide](to []T, a *array, at, stride int) {
	switch to := any(to).(type) {
	case []int64:
		loadIntegers(to, a, at, stride)
	case []float64:
		loadFloats(to, a, at, stride)
	case []complex128:
		if a.dtype == dtype.C128 {
			from := memory.As[complex128](a.data)
			for i := range to {
				to[i] = from[at+i*stride]
			}
			return
		}
		from := memory.As[complex64](a.data)
		for i := range to {
			to[i] = complex128(from[at+i*stride])
		}
	}
}

// store is the inverse of load. Integers wrap and floats round.
func store[T wide](a *array, at, stride int, from []T) {
	switch from := any(from).(type) {
	case []int64:
		storeIntegers(a, at, stride, from)
	case []float64:
		storeFloats(a, at, stride, from)
	case []complex128:
		if a.dtype == dtype.C128 {
			to := memory.As[complex128](a.data)
			for i, v := range from {
				to[at+i*stride] = v
			}
			return
		}
		to := memory.As[complex64](a.data)
		for i, v := range from {
			to[at+i*stride] = complex64(v)
		}
	}
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | float32 | float64
}

func loadAs[Stored, T number](to []T, a *array, at, stride int) {
	from := memory.As[Stored](a.data)
	for i := range to {
		to[i] = T(from[at+i*stride])
	}
}

func storeAs[Stored, T number](a *array, at, stride int, from []T) {
	to := memory.As[Stored](a.data)
	for i, v := range from {
		to[at+i*stride] = Stored(v)
	}
}

func loadIntegers(to []int64, a *array, at, stride int) {
	switch a.dtype {
	case dtype.I4, dtype.U4:
		for i := range to {
			element := at + i*stride
			to[i] = int64(a.data[element/2] >> (element % 2 * 4) & 15)
			if a.dtype == dtype.I4 {
				to[i] = to[i] ^ 8 - 8
			}
		}
	case dtype.Bool, dtype.U8:
		loadAs[uint8](to, a, at, stride)
	case dtype.I8:
		loadAs[int8](to, a, at, stride)
	case dtype.U16:
		loadAs[uint16](to, a, at, stride)
	case dtype.I16:
		loadAs[int16](to, a, at, stride)
	case dtype.U32:
		loadAs[uint32](to, a, at, stride)
	case dtype.I32:
		loadAs[int32](to, a, at, stride)
	default:
		loadAs[int64](to, a, at, stride)
	}
}

func storeIntegers(a *array, at, stride int, from []int64) {
	switch a.dtype.Bits() {
	case 4:
		for i, v := range from {
			element := at + i*stride
			shift := element % 2 * 4
			a.data[element/2] = a.data[element/2]&^(15<<shift) | byte(v&15)<<shift
		}
	case 8:
		storeAs[uint8](a, at, stride, from)
	case 16:
		storeAs[uint16](a, at, stride, from)
	case 32:
		storeAs[uint32](a, at, stride, from)
	default:
		storeAs[int64](a, at, stride, from)
	}
}

func loadFloats(to []float64, a *array, at, stride int) {
	switch a.dtype.Bits() {
	case 8:
		decode(to, a.data, a.dtype.Minifloat(), at, stride)
	case 16:
		decode(to, memory.As[uint16](a.data), a.dtype.Minifloat(), at, stride)
	case 32:
		loadAs[float32](to, a, at, stride)
	default:
		loadAs[float64](to, a, at, stride)
	}
}

func storeFloats(a *array, at, stride int, from []float64) {
	switch a.dtype.Bits() {
	case 8:
		encode(a.data, a.dtype.Minifloat(), at, stride, from)
	case 16:
		encode(memory.As[uint16](a.data), a.dtype.Minifloat(), at, stride, from)
	case 32:
		storeAs[float32](a, at, stride, from)
	default:
		storeAs[float64](a, at, stride, from)
	}
}

func decode[Bits uint8 | uint16](to []float64, from []Bits, format *dtype.Minifloat, at, stride int) {
	for i := range to {
		to[i] = format.Decode(uint16(from[at+i*stride]))
	}
}

func encode[Bits uint8 | uint16](to []Bits, format *dtype.Minifloat, at, stride int, from []float64) {
	for i, v := range from {
		to[at+i*stride] = Bits(format.Encode(v))
	}
}

// bySort picks the instance of a generic function that suits dt.
func bySort[F any](dt dtype.DType, integers, floats, complexes F) F {
	switch dt.Kind() {
	case dtype.Float:
		return floats
	case dtype.Complex:
		return complexes
	}
	return integers
}
