// Package dtype describes the element types and converts single values between them.
package dtype

import "strconv"

// DType is an element type. Its values match tenon.DType.
type DType uint8

// The element types.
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

// Kind is a set of families of element types.
type Kind uint8

// The families, and the sets of them that operations accept.
const (
	Boolean Kind = 1 << iota
	Signed
	Unsigned
	Float
	Complex

	Integer = Signed | Unsigned
	Real    = Integer | Float
	Inexact = Float | Complex
	Number  = Real | Complex
	Bitwise = Boolean | Integer
	Ordered = Boolean | Real
	Any     = Boolean | Number
)

// properties has a row for every value of a DType, which spares its many inlined lookups a bounds check.
var properties = [1 << 8]struct {
	name string
	kind Kind
	bits uint8
}{
	Bool:          {"bool", Boolean, 8},
	I4:            {"i4", Signed, 4},
	I8:            {"i8", Signed, 8},
	I16:           {"i16", Signed, 16},
	I32:           {"i32", Signed, 32},
	I64:           {"i64", Signed, 64},
	U4:            {"u4", Unsigned, 4},
	U8:            {"u8", Unsigned, 8},
	U16:           {"u16", Unsigned, 16},
	U32:           {"u32", Unsigned, 32},
	U64:           {"u64", Unsigned, 64},
	F8E4M3FN:      {"f8e4m3fn", Float, 8},
	F8E4M3FNUZ:    {"f8e4m3fnuz", Float, 8},
	F8E4M3B11FNUZ: {"f8e4m3b11fnuz", Float, 8},
	F8E5M2:        {"f8e5m2", Float, 8},
	F8E5M2FNUZ:    {"f8e5m2fnuz", Float, 8},
	BF16:          {"bf16", Float, 16},
	F16:           {"f16", Float, 16},
	F32:           {"f32", Float, 32},
	F64:           {"f64", Float, 64},
	C64:           {"c64", Complex, 64},
	C128:          {"c128", Complex, 128},
}

// Valid reports whether d is one of the element types.
func (d DType) Valid() bool { return d >= Bool && d <= C128 }

// Kind returns d's family.
func (d DType) Kind() Kind { return properties[d].kind }

// Is reports whether d belongs to one of the families in k.
func (d DType) Is(k Kind) bool { return properties[d].kind&k != 0 }

// Bits returns the stored width of one element.
func (d DType) Bits() int { return int(properties[d].bits) }

// Size returns the bytes in one element, counting half a byte as one.
func (d DType) Size() int { return (d.Bits() + 7) / 8 }

// Bytes returns the storage that count elements need.
func (d DType) Bytes(count int) int {
	if d.Bits() == 4 {
		return count/2 + count%2
	}
	return count * d.Size()
}

func (d DType) String() string {
	if !d.Valid() {
		return "dtype(" + strconv.Itoa(int(d)) + ")"
	}
	return properties[d].name
}

// Accumulator returns the type in which d reduces, normalises and contracts.
func (d DType) Accumulator() DType {
	if d.Is(Float) && d.Bits() < 32 {
		return F32
	}
	return d
}

// Part returns the type of a complex type's real part, and any other type itself.
func (d DType) Part() DType {
	switch d {
	case C64:
		return F32
	case C128:
		return F64
	}
	return d
}

// WidensTo reports whether wide is another type of d's sort that holds every value of d.
func (d DType) WidensTo(wide DType) bool {
	if wide.Bits() <= d.Bits() {
		return false
	}
	return d.Kind() == wide.Kind() || d.Is(Unsigned) && wide.Is(Signed)
}

func (k Kind) String() string {
	switch k {
	case Boolean:
		return "bool"
	case Integer:
		return "an integer type"
	case Float:
		return "a float type"
	case Complex:
		return "a complex type"
	case Real:
		return "an integer or float type"
	case Inexact:
		return "a float or complex type"
	case Bitwise:
		return "bool or an integer type"
	case Ordered:
		return "a type that is not complex"
	}
	return "a numeric type"
}
