package quant

// Piece says where some bits of a run of a block's numbers are stored, one number to a byte.
type Piece struct {
	First, Count int // the run
	Bit, Bits    int // of each number
	At, Shift    int // the first byte, and the place in each byte
}

// interleaved keeps some bits of runs of numbers, with as many runs as fit in the same bytes.
func interleaved(count, run, bit, bits, at int) (pieces []Piece) {
	for i := range count / run {
		pieces = append(pieces, Piece{i * run, run, bit, bits, at + i*bits/8*run, i * bits % 8})
	}
	return pieces
}

func readPieces(data []byte, pieces []Piece, zero int8) (numbers [16]int8) {
	for _, p := range pieces {
		mask := byte(1<<p.Bits - 1)
		for i, stored := range data[p.At:][:p.Count] {
			numbers[p.First+i] |= int8(stored >> p.Shift & mask << p.Bit)
		}
	}
	if zero != 0 {
		for i := range numbers {
			numbers[i] -= zero
		}
	}
	return numbers
}

func writePieces(data []byte, pieces []Piece, numbers *[16]int8, zero int8) {
	for _, p := range pieces {
		mask := byte(1<<p.Bits - 1)
		for i, number := range numbers[p.First:][:p.Count] {
			data[p.At+i] |= byte(number+zero) >> p.Bit & mask << p.Shift
		}
	}
}

// Map is what Read and Write do, as data for those that work on whole arrays of blocks.
type Map struct {
	Integers, Scales, Mins []Piece
	Scale, MinScale        int  // the first byte of each F16
	Flip                   byte // the bits of an integer that are stored inverted
	ScaleZero              int  // is added to each of Scales
	AddsMin                bool // MinScale is stored negated
}

// Map says where the format keeps each part of a block.
func (f Format) Map() Map {
	s := &storages[f]
	m := Map{
		Scales: s.scales, Mins: s.mins, Scale: s.scale, MinScale: s.minScale,
		ScaleZero: int(s.scaleZero), AddsMin: f.minSign() != 0,
	}
	for _, part := range s.fields {
		m.Integers = append(m.Integers, Piece{4 * part.quad, 4 * part.quads, part.bit, part.bits, part.at, part.shift})
	}
	if s.fifthBits != 0 {
		m.Integers = append(m.Integers, interleaved(GroupLength, 1, 4, 1, s.fifthBits)...)
	}
	if f == Q8_0 {
		m.Flip = signBits / EveryByte
	}
	return m
}
