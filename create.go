package tenon

import (
	"math"
	"reflect"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/cpu"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// FromSlice copies row-major data into a tensor. No sizes means a vector, and one size may be [Auto].
func FromSlice[T Element](data []T, sizes ...int) Tensor {
	return fromElements("FromSlice", dtypeOf[T](), storedBytes(data), sizes, copied)
}

// Wrap is [FromSlice] without the copy. The caller no longer writes to data.
func Wrap[T Element](data []T, sizes ...int) Tensor {
	return fromElements("Wrap", dtypeOf[T](), storedBytes(data), sizes, lent)
}

func fromElements(op string, dt DType, data []byte, sizes []int, store func([]byte) *memory.Buffer) Tensor {
	return record(op, func() Tensor {
		s := unnamedShape(dt, []int{len(data) / dt.checked().Size()})
		if len(sizes) > 0 {
			s = s.reshaped(sizes)
		}
		return fromBuffer(s, store(data))
	})
}

func lent(data []byte) *memory.Buffer { return memory.Borrow(data, nil) }

// storedBytes views data as a tensor stores it, which takes a copy only where an int has 32 bits.
func storedBytes[T Element](data []T) []byte {
	if ints, ok := any(data).([]int); ok && strconv.IntSize != 64 {
		wide := make([]int64, len(ints))
		for i, v := range ints {
			wide[i] = int64(v)
		}
		return memory.BytesOf(wide)
	}
	return memory.BytesOf(data)
}

func copied(data []byte) *memory.Buffer {
	buffer, err := memory.New(len(data))
	if err != nil {
		panic(err)
	}
	copy(buffer.Bytes, data)
	return buffer
}

func fromBuffer(s Shape, buffer *memory.Buffer) Tensor {
	return newTensor(ir.NewPlacedData(dtype.DType(s.dtype), s.Sizes(), buffer), s)
}

// readsUnaligned is true where the processor loads from any address. The weights in an ONNX file lie anywhere.
const readsUnaligned = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"

// FromBytes takes little-endian data of any type, with no copy when it is aligned,
// which on amd64 and arm64 it need not be.
// It calls release, if not nil, once no tensor needs data, and also when it fails.
func FromBytes(data []byte, s Shape, release func()) Tensor {
	borrowed := memory.Borrow(data, release)
	defer borrowed.Release()
	return record("FromBytes", func() Tensor {
		s.usable()
		if len(data) != s.Bytes() {
			fault.Raise(ErrShape, "%v takes %d bytes, not %d", s, s.Bytes(), len(data))
		}
		width := dtype.DType(s.dtype).Part().Size()
		oddBools := s.dtype == Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 })
		readable := readsUnaligned || memory.Address(data)%uintptr(width) == 0
		if readable && !cpu.IsBigEndian && !oddBools {
			borrowed.Retain()
			return fromBuffer(s, borrowed)
		}
		buffer := copied(data)
		makeNative(buffer.Bytes, s.dtype)
		return fromBuffer(s, buffer)
	})
}

// makeNative turns little-endian data into what a tensor stores, where a true Bool is exactly 1.
func makeNative(data []byte, dt DType) {
	swapToLittleEndian(data, dtype.DType(dt).Part().Size())
	if dt == Bool {
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
}

// swapToLittleEndian converts between this processor's byte order and little-endian, either way.
func swapToLittleEndian(data []byte, width int) {
	if cpu.IsBigEndian {
		for element := range slices.Chunk(data, width) {
			slices.Reverse(element)
		}
	}
}

// Scalar returns a tensor of rank 0.
func Scalar[T Element](v T) Tensor { return scalarOf(dtypeOf[T](), reflect.ValueOf(v)) }

func scalarOf(dt DType, value reflect.Value) Tensor {
	return record("Scalar", func() Tensor {
		var literal dtype.Literal
		switch {
		case value.CanInt():
			literal = dtype.Int(value.Int())
		case value.CanUint():
			literal.Bits = value.Uint()
		case value.CanFloat():
			literal.Bits = math.Float64bits(value.Float())
		case value.CanComplex():
			literal.Bits = math.Float64bits(real(value.Complex()))
			literal.ImagBits = math.Float64bits(imag(value.Complex()))
		case value.Bool():
			literal = dtype.Int(1)
		}
		return newTensor(ir.NewScalar(dt.checked(), nil, literal), Shape{})
	})
}

// scalarNode returns the caller's number in type dt, which must hold it exactly if it is not a float type.
func scalarNode(dt dtype.DType, dims []int, v float64) *ir.Node {
	literal := dt.Literal(v)
	if dt.Is(dtype.Bitwise) && (float64(literal.Int()) != v || math.Abs(v) >= 1<<53) {
		fault.Raise(ErrDType, "%v cannot hold the number %v exactly", dt, v)
	}
	return ir.NewScalar(dt, dims, literal)
}

// Const returns v as a tensor of rank 0 and of t's type, as in Where(mask, x, x.Const(0)).
// A number that an integer type cannot hold exactly is an error.
func (t Tensor) Const(v float64) Tensor {
	return recordSymbolic("Const", func() Tensor { return newTensor(scalarNode(t.node.DType, nil, v), Shape{}) }, t)
}

func full(s Shape, v float64) Tensor {
	return newTensor(scalarNode(dtype.DType(s.dtype), s.sizes(), v), s)
}

// Full returns a tensor that holds v everywhere.
func Full(s Shape, v float64) Tensor {
	return recordSymbolic("Full", func() Tensor { s.usable(); return full(s, v) })
}

// Zeros returns a tensor of zeros. No sizes means rank 0.
func Zeros(dt DType, sizes ...int) Tensor {
	return record("Zeros", func() Tensor { return full(unnamedShape(dt, sizes), 0) })
}

// Ones returns a tensor of ones. No sizes means rank 0.
func Ones(dt DType, sizes ...int) Tensor {
	return record("Ones", func() Tensor { return full(unnamedShape(dt, sizes), 1) })
}
