package jpeg

// A block is 8 by 8 quantised coefficients, row by row.
type block [64]int16

// zigzag gives the place in a block of each coefficient, in the order of the file (figure A.6).
var zigzag = func() (order [64]uint8) {
	next := 0
	for diagonal := range 15 {
		for i := max(diagonal-7, 0); i <= min(diagonal, 7); i++ {
			row := i
			if diagonal%2 == 0 {
				row = diagonal - i
			}
			order[next] = uint8(8*row + diagonal - row)
			next++
		}
	}
	return order
}()

// The fixed point of libjpeg's accurate integer transform, which decides how it rounds.
const (
	factorBits  = 13 // after the point, in the factors
	betweenBits = 2  // after the point, between the two passes
)

// reconstruct writes the samples of the block at column x and row y.
func (c *component) reconstruct(b *block, x, y int) {
	const firstShift, secondShift = factorBits - betweenBits, factorBits + betweenBits + 3
	var columns [8][8]int32
	q := c.quant
	for i := range 8 {
		top := int32(b[i]) * q[i]
		if b[i+8]|b[i+16]|b[i+24]|b[i+32]|b[i+40]|b[i+48]|b[i+56] == 0 {
			top <<= betweenBits
			columns[i] = [8]int32{top, top, top, top, top, top, top, top}
			continue
		}
		inverseDCT(&columns[i], firstShift, top,
			int32(b[i+8])*q[i+8], int32(b[i+16])*q[i+16], int32(b[i+24])*q[i+24], int32(b[i+32])*q[i+32],
			int32(b[i+40])*q[i+40], int32(b[i+48])*q[i+48], int32(b[i+56])*q[i+56])
	}
	var row [8]int32
	for i := range 8 {
		inverseDCT(&row, secondShift, columns[0][i]+128<<(betweenBits+3), columns[1][i], columns[2][i], columns[3][i],
			columns[4][i], columns[5][i], columns[6][i], columns[7][i])
		samples := (*[8]byte)(c.Samples[(8*y+i)*c.Stride+8*x:])
		for j, v := range &row {
			if uint32(v) > 255 {
				v = ^(v >> 31)
			}
			samples[j] = byte(v)
		}
	}
}

// inverseDCT is the transform of Loeffler, Ligtenberg and Moschytz, with twelve multiplications.
// Each factor is √2 times a sum of cosines of multiples of π/16.
func inverseDCT(out *[8]int32, shift uint, x0, x1, x2, x3, x4, x5, x6, x7 int32) {
	shift &= 31
	half := int32(1) << shift >> 1
	sum, difference := (x0+x4)<<factorBits+half, (x0-x4)<<factorBits+half
	rotated := (x2 + x6) * 4433
	outer, inner := rotated+x2*6270, rotated-x6*15137
	even0, even1, even2, even3 := sum+outer, difference+inner, difference-inner, sum-outer

	all := (x1 + x3 + x5 + x7) * 9633
	x17, x35 := (x1+x7)*-7373, (x3+x5)*-20995
	x37, x15 := all-(x3+x7)*16069, all-(x1+x5)*3196
	odd0, odd1 := x1*12299+x17+x15, x3*25172+x35+x37
	odd2, odd3 := x5*16819+x35+x15, x7*2446+x17+x37

	out[0], out[7] = (even0+odd0)>>shift, (even0-odd0)>>shift
	out[1], out[6] = (even1+odd1)>>shift, (even1-odd1)>>shift
	out[2], out[5] = (even2+odd2)>>shift, (even2-odd2)>>shift
	out[3], out[4] = (even3+odd3)>>shift, (even3-odd3)>>shift
}
