package quant

// Piece says where some bits of a run of a block's numbers are stored, one number to a byte.
type Piece struct {
	First, Count int // the run
	Bit, Bits    int // of each number
	At, Shift    int // the first byte, and the place in each byte
}

// Map is what Read and Write do, as data for those that work on whole arrays of blocks.
type Map struct {
	Integers, Scales, Mins []Piece
	Scale, MinScale        int  // the first byte of each F16
	Flip                   byte // the bits of an integer that are stored inverted
}

// Map says where the format keeps each part of a block.
func (f Format) Map() Map {
	s := &storages[f]
	m := Map{Scale: s.scale, MinScale: s.minScale}
	for _, part := range s.fields {
		m.Integers = append(m.Integers, Piece{4 * part.quad, 4 * part.quads, part.bit, part.bits, part.at, part.shift})
	}
	switch at := s.scales; f {
	case Q8_0:
		m.Flip = signBits / EveryByte
	case Q5_0:
		for i := range GroupLength {
			m.Integers = append(m.Integers, Piece{i, 1, 4, 1, fifthBitsAt + i/8, i % 8})
		}
	case Q4_K, Q5_K:
		m.Scales = []Piece{{0, 4, 0, 6, at, 0}, {4, 4, 0, 4, at + 8, 0}, {4, 4, 4, 2, at, 6}}
		m.Mins = []Piece{{0, 4, 0, 6, at + 4, 0}, {4, 4, 0, 4, at + 8, 4}, {4, 4, 4, 2, at + 4, 6}}
	case Q6_K:
		m.Scales = []Piece{{0, 16, 0, 8, at, 0}}
	}
	return m
}
