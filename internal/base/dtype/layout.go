package dtype

// UnsignedOf returns the unsigned type of a width from 4 to 64 bits.
func UnsignedOf(bits int) DType {
	d := U4
	for d.Bits() < bits {
		d++
	}
	return d
}

// MantissaBits returns the number of bits that a float type stores after the point.
func (d DType) MantissaBits() int {
	switch d {
	case F64:
		return 52
	case F32:
		return 23
	}
	return d.Minifloat().mantissaBits
}
