package portable

import (
	"math"
	"math/bits"
)

// piBits is enough bits of π to give any F64 as quarter turns with keptBits after the point.
const piBits, keptBits = 1280, 128

// twoOverPi is 2/π * 2^piBits, with the least significant word first.
var twoOverPi = [piBits / 64]uint64{
	0xF0CFBC209AF4361D, 0x56033046FC7B6BAB, 0x6BFB5FB11F8D5D08, 0x3D0739F78A5292EA, 0x7527BAC7EBE5F17B,
	0x4F463F669E5FEA2D, 0x6D367ECF27CB09B7, 0xEF2F118B5A0A6D1F, 0x1FF897FFDE05980F, 0x9C845F8BBDF9283B,
	0x3991D639835339F4, 0xE99C7026B45F7E41, 0xE88235F52EBB4484, 0xFE1DEB1CB129A73E, 0x06492EEA09D1921C,
	0xB7246E3A424DD2E0, 0xFE5163ABDEBBC561, 0xDB6295993C439041, 0xFC2757D1F534DDC0, 0xA2F9836E4E441529,
}

// hugeQuarterTurns is Payne and Hanek's reduction. It works in words, since math/big adds 200 KB to a program.
func hugeQuarterTurns(x float64) (turns int, rest float64) {
	fraction, exponent := math.Frexp(math.Abs(x))
	var product [len(twoOverPi) + 1]uint64
	for i, word := range twoOverPi {
		high, low := bits.Mul64(word, uint64(fraction*0x1p53))
		sum, carry := bits.Add64(product[i], low, 0)
		product[i], product[i+1] = sum, high+carry
	}
	if x < 0 {
		negateWords(product[:])
	}
	wordFrom := func(bit int) uint64 { return product[bit/64]>>(bit%64) | product[bit/64+1]<<(64-bit%64) }
	point := piBits + 53 - exponent
	kept := [2]uint64{wordFrom(point - keptBits), wordFrom(point - 64)}
	turns = int(product[point/64]>>(point%64)&1 | product[(point+1)/64]>>((point+1)%64)&1<<1)
	sign := 1.0
	if kept[1]>>63 != 0 { // the next whole turn is nearer
		negateWords(kept[:])
		turns, sign = (turns+1)&3, -1
	}
	// The lowest bit stands for all that are cut off, so that the conversion rounds as they would make it.
	zeros := bits.LeadingZeros64(kept[1])
	leading := kept[1]<<zeros | kept[0]>>(64-zeros) | min(kept[0]<<zeros, 1)
	return turns, sign * math.Ldexp(float64(leading), -64-zeros) * (math.Pi / 2)
}

// negateWords takes the two's complement of a long integer.
func negateWords(words []uint64) {
	var borrow uint64
	for i, word := range words {
		words[i], borrow = bits.Sub64(0, word, borrow)
	}
}
