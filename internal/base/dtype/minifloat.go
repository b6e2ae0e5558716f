package dtype

import "math"

// specials says how a narrow float spends its spare bit patterns.
type specials uint8

const (
	ieee         specials = iota // the top exponent holds infinity and NaN
	finite                       // no infinity; all ones is NaN
	unsignedZero                 // no infinity; the pattern of -0 is NaN
)

// Minifloat is a float format narrower than F32.
type Minifloat struct {
	exponentBits, mantissaBits, bias int
	specials                         specials
}

var minifloats = [...]Minifloat{
	F8E4M3FN:      {4, 3, 7, finite},
	F8E4M3FNUZ:    {4, 3, 8, unsignedZero},
	F8E4M3B11FNUZ: {4, 3, 11, unsignedZero},
	F8E5M2:        {5, 2, 15, ieee},
	F8E5M2FNUZ:    {5, 2, 16, unsignedZero},
	BF16:          {8, 7, 127, ieee},
	F16:           {5, 10, 15, ieee},
}

// Minifloat returns the format of a float type narrower than F32.
func (d DType) Minifloat() *Minifloat { return &minifloats[d] }

// IsFloat8 reports whether d is one of the 8-bit floats.
func (d DType) IsFloat8() bool { return d >= F8E4M3FN && d < BF16 }

// Layout returns the number of stored bits of the mantissa, and the exponent's bias.
func (m *Minifloat) Layout() (mantissaBits, bias int) { return m.mantissaBits, m.bias }

// HasInfinity reports whether overflow gives infinity, and not NaN.
func (m *Minifloat) HasInfinity() bool { return m.specials == ieee }

// HasSignedZero reports whether the pattern of -0 is that, and not NaN.
func (m *Minifloat) HasSignedZero() bool { return m.specials != unsignedZero }

// LargestPattern returns the bits of the largest finite value.
func (m *Minifloat) LargestPattern() uint64 {
	if m.HasInfinity() {
		return m.infinity() - 1
	}
	return m.nan() - 1
}

func (m *Minifloat) signBit() uint64  { return 1 << (m.exponentBits + m.mantissaBits) }
func (m *Minifloat) infinity() uint64 { return m.signBit() - 1<<m.mantissaBits }

func (m *Minifloat) nan() uint64 {
	switch m.specials {
	case ieee:
		return m.infinity() | 1<<(m.mantissaBits-1)
	case finite:
		return m.signBit() - 1
	}
	return m.signBit()
}

// Decode returns the value of a bit pattern.
func (m *Minifloat) Decode(pattern uint16) float64 {
	bits := uint64(pattern)
	magnitude := bits &^ m.signBit()
	var value float64
	switch {
	case m.specials == ieee && magnitude > m.infinity(),
		m.specials == finite && magnitude == m.nan(),
		m.specials == unsignedZero && bits == m.nan():
		return math.NaN()
	case m.specials == ieee && magnitude == m.infinity():
		value = math.Inf(1)
	case magnitude>>m.mantissaBits == 0:
		value = float64(magnitude) * powerOfTwo(1-m.bias-m.mantissaBits)
	default:
		value = math.Float64frombits(magnitude<<(52-m.mantissaBits) + uint64(1023-m.bias)<<52)
	}
	if bits != magnitude {
		return -value
	}
	return value
}

// Encode rounds v to the nearest pattern, ties to even. Overflow gives
// infinity, or NaN in a format that has none.
func (m *Minifloat) Encode(v float64) uint16 {
	if v != v {
		return uint16(m.nan())
	}
	exponent := max(int(math.Float64bits(v)>>52&0x7ff)-1023, 1-m.bias)
	magnitude := m.signBit()
	if exponent < 1<<m.exponentBits {
		// The rounded mantissa includes the leading one, whose carry completes the exponent.
		mantissa := math.RoundToEven(math.Abs(v) * powerOfTwo(m.mantissaBits-exponent))
		magnitude = uint64(exponent+m.bias-1)<<m.mantissaBits + uint64(mantissa)
	}
	switch m.specials {
	case ieee:
		magnitude = min(magnitude, m.infinity())
	case finite:
		magnitude = min(magnitude, m.nan())
	case unsignedZero:
		if magnitude == 0 || magnitude >= m.signBit() {
			return uint16(min(magnitude, m.nan()))
		}
	}
	if math.Signbit(v) {
		magnitude |= m.signBit()
	}
	return uint16(magnitude)
}

func powerOfTwo(n int) float64 { return math.Float64frombits(uint64(1023+n) << 52) }
