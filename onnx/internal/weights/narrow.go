package weights

import (
	"fmt"
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// Narrow is an element type that Tenon lacks. Its values are held exactly in a wider one.
type Narrow struct {
	Name   string
	Holder tenon.DType
	Bits   int
	// A float of under 8 bits has a sign, an exponent and these, and is never infinite or NaN.
	MantissaBits int
	// Least and Most are the ends of its range.
	Least, Most float64
}

// PowersOfTwo is float8e8m0, which has only an exponent, and a NaN.
var PowersOfTwo = &Narrow{Name: "float8e8m0", Holder: tenon.F32, Bits: 8, Least: 0x1p-127, Most: 0x1p127}

var narrowTypes = map[int64]*Narrow{
	23: {Name: "float4e2m1", Holder: tenon.F8E4M3FN, Bits: 4, MantissaBits: 1, Least: -6, Most: 6},
	24: PowersOfTwo,
	25: {Name: "uint2", Holder: tenon.U4, Bits: 2, Least: 0, Most: 3},
	26: {Name: "int2", Holder: tenon.I4, Bits: 2, Least: -2, Most: 1},
	27: {Name: "float6e2m3", Holder: tenon.F8E4M3FN, Bits: 6, MantissaBits: 3, Least: -7.5, Most: 7.5},
	28: {Name: "float6e3m2", Holder: tenon.F8E4M3FN, Bits: 6, MantissaBits: 2, Least: -28, Most: 28},
}

// NarrowType returns the type that ONNX gives a number, or nil if it is not one of these.
func NarrowType(number int64) *Narrow { return narrowTypes[number] }

// LeastNormal is where a float's steps stop shrinking.
func (n *Narrow) LeastNormal() float64 {
	exponentBits := n.Bits - 1 - n.MantissaBits
	return math.Ldexp(1, 2-1<<(exponentBits-1))
}

// value returns what some bits stand for.
func (n *Narrow) value(code int) float64 {
	signBit := 1 << (n.Bits - 1)
	switch {
	case n == PowersOfTwo && code == math.MaxUint8:
		return math.NaN()
	case n == PowersOfTwo:
		return math.Ldexp(n.Least, code)
	case n.Holder == tenon.I4 && code >= signBit:
		return float64(code - 2*signBit)
	case !n.Holder.IsFloat():
		return float64(code)
	case code >= signBit:
		return -n.value(code - signBit)
	}
	steps := 1 << n.MantissaBits
	exponent, fraction := code/steps, float64(code%steps)/float64(steps)
	if exponent == 0 {
		return fraction * n.LeastNormal()
	}
	return math.Ldexp((1+fraction)*n.LeastNormal(), exponent-1)
}

func (s *Store) widened(t *wire.Tensor, n *Narrow, shape tenon.Shape) (tenon.Tensor, error) {
	bits := n.Bits
	if t.InIntegers && 8%bits != 0 {
		bits = 8 // a list of integers has a whole number of codes in each
	}
	count := shape.Count()
	bytes, err := s.stored(t, tenon.NewShape(tenon.U8, count/8*bits+(count%8*bits+7)/8))
	if err != nil {
		return tenon.Tensor{}, fmt.Errorf("as %s: %w", n.Name, err)
	}
	result := n.decoded(bytes, bits, shape)
	return result, result.Err()
}

// decoded returns the elements whose codes lie in bytes, each in so many bits, the lowest first.
func (n *Narrow) decoded(bytes tenon.Tensor, bits int, s tenon.Shape) tenon.Tensor {
	const wordBytes, wordBits = 3, 24 // which every width divides
	values := make([]float32, 1<<n.Bits)
	for code := range values {
		values[code] = float32(n.value(code))
	}
	words := (bytes.Size(0) + wordBytes - 1) / wordBytes
	bytes = bytes.Pad(0, 0, words*wordBytes-bytes.Size(0), tenon.PadOptions{}).Reshape(words, wordBytes)
	joined := bytes.Pad(1, 0, 1, tenon.PadOptions{}).BitCast(tenon.I32).Unsqueeze(1)
	shifts := tenon.Iota(tenon.NewShape(tenon.I32, wordBits/bits), 0).MulScalar(float64(bits))
	codes := joined.ShiftRightLogical(shifts).And(joined.Const(float64(len(values) - 1)))
	return tenon.FromSlice(values).Take(0, codes.Flatten().Slice(0, 0, s.Count())).Cast(n.Holder).ReshapeTo(s)
}
