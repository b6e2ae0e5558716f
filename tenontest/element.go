package tenontest

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// element is one value of any type.
type element struct {
	dtype      dtype.DType
	integer    int64 // a U64 keeps its bits
	real, imag float64
}

func elementAt(data []byte, dt dtype.DType, i int) element {
	e := element{dtype: dt}
	switch unused := 64 - dt.Bits(); dt.Kind() {
	case dtype.Complex:
		e.real, e.imag = floatAt(data, dt.Part(), 2*i), floatAt(data, dt.Part(), 2*i+1)
	case dtype.Float:
		e.real = floatAt(data, dt, i)
	case dtype.Signed:
		e.integer = int64(bitsAt(data, dt, i)) << unused >> unused
	default:
		e.integer = int64(bitsAt(data, dt, i))
	}
	return e
}

func bitsAt(data []byte, dt dtype.DType, i int) uint64 {
	if dt.Bits() == 4 {
		return uint64(data[i/2] >> (i % 2 * 4) & 15)
	}
	var padded [8]byte
	copy(padded[:dt.Size()], data[i*dt.Size():])
	return binary.LittleEndian.Uint64(padded[:])
}

func floatAt(data []byte, dt dtype.DType, i int) float64 {
	bits := bitsAt(data, dt, i)
	switch dt {
	case dtype.F64:
		return math.Float64frombits(bits)
	case dtype.F32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return dt.Minifloat().Decode(uint16(bits))
}

func (e element) String() string {
	switch e.dtype.Kind() {
	case dtype.Boolean:
		return strconv.FormatBool(e.integer != 0)
	case dtype.Signed:
		return strconv.FormatInt(e.integer, 10)
	case dtype.Unsigned:
		return strconv.FormatUint(uint64(e.integer), 10)
	case dtype.Float:
		return strconv.FormatFloat(e.real, 'g', -1, e.dtype.Accumulator().Bits())
	}
	return strconv.FormatComplex(complex(e.real, e.imag), 'g', -1, e.dtype.Bits())
}

// excess returns by how much got misses want, which is not positive for a match. No tolerance means exactly.
func excess(got, want element, tolerance *Tolerance) float64 {
	if !want.dtype.Is(dtype.Inexact) {
		if got.integer < want.integer != (want.dtype == dtype.U64 && got.integer^want.integer < 0) {
			got, want = want, got
		}
		return float64(uint64(got.integer - want.integer))
	}
	distance := math.Hypot(gap(got.real, want.real), gap(got.imag, want.imag))
	switch {
	case tolerance == nil && (oppositeZeros(got.real, want.real) || oppositeZeros(got.imag, want.imag)):
		return max(distance, math.SmallestNonzeroFloat64)
	case tolerance == nil || distance == 0 || math.IsInf(distance, 1):
		return distance
	}
	relative := math.Hypot(tolerance.Rel*finitePart(want.real), tolerance.Rel*finitePart(want.imag))
	return distance - tolerance.Abs - relative
}

// gap is |a - b|, with NaN at no distance from NaN and infinitely far from all else.
func gap(a, b float64) float64 {
	switch {
	case a == b || math.IsNaN(a) && math.IsNaN(b):
		return 0
	case math.IsNaN(a) || math.IsNaN(b):
		return math.Inf(1)
	}
	return math.Abs(a - b)
}

func oppositeZeros(a, b float64) bool { return a == b && math.Signbit(a) != math.Signbit(b) }

func finitePart(v float64) float64 {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return 0
	}
	return v
}
