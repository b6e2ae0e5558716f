package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
)

// DType is the type of a tensor's elements. Each is stored at its own width:
// Bool takes a byte, and two 4-bit values share one, the first in the low half.
type DType uint8

// The element types. The 8-bit floats are those of the same names in ml_dtypes.
const (
	Bool DType = iota + 1
	I4
	I8
	I16
	I32
	I64
	U4
	U8
	U16
	U32
	U64
	F8E4M3FN
	F8E4M3FNUZ
	F8E4M3B11FNUZ
	F8E5M2
	F8E5M2FNUZ
	BF16
	F16
	F32
	F64
	C64
	C128
)

// String returns the type's name in lower case, such as "f32".
func (dt DType) String() string { return dtype.DType(dt).String() }

// IsFloat reports whether dt is a real floating-point type, of any width. The complex types are not.
func (dt DType) IsFloat() bool { return dtype.DType(dt).Valid() && dtype.DType(dt).Is(dtype.Float) }

func (dt DType) checked() dtype.DType {
	if !dtype.DType(dt).Valid() {
		fault.Raise(ErrDType, "%d is not an element type", uint8(dt))
	}
	return dtype.DType(dt)
}

// Element lists the Go types that go in and out of tensors. An int is an I64.
type Element interface {
	bool | int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		float32 | float64 | complex64 | complex128
}

func dtypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *int8:
		return I8
	case *int16:
		return I16
	case *int32:
		return I32
	case *int, *int64:
		return I64
	case *uint8:
		return U8
	case *uint16:
		return U16
	case *uint32:
		return U32
	case *uint64:
		return U64
	case *float32:
		return F32
	case *float64:
		return F64
	case *complex64:
		return C64
	}
	return C128
}
