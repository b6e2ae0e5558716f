package arm64

import "strings"

// layout says which of an instruction's registers go in which fields.
type layout uint8

const (
	computes    layout = iota // the destination in d, and the sources in n, m and a
	accumulates               // d is also the first source
	selects                   // overwrites whichever of its three sources the destination holds
	accesses                  // d is loaded or stored at an address: n, plus an offset if it takes one
	locates                   // d becomes an address
)

// form is one row of the encoding table.
type form struct {
	text      string // as an assembler writes it, with {d}, {n}, {m}, {a} and {I} for the operands
	word      uint32 // with all of them 0
	layout    layout
	immediate func(value int) uint32

	// An access with an offset counts it in units of its own size, or else has a short form that counts bytes.
	unit     int
	unscaled *form
	paired   *form // the same for two neighbouring vectors

	// For each of a product's two factors, the form that takes it from the first lane of m.
	byElement [2]*form
}

var forms []*form

func define(word uint32, text string) *form {
	f := &form{text: text, word: word}
	forms = append(forms, f)
	return f
}

func (f *form) as(l layout) *form {
	f.layout = l
	return f
}

func (f *form) with(immediate func(value int) uint32) *form {
	f.immediate = immediate
	return f
}

// field is for an immediate that counts in some unit, and takes so many bits from the lowest on.
func field(lowest, bits, unit int) func(int) uint32 {
	return func(value int) uint32 { return uint32(value/unit) & (1<<bits - 1) << lowest }
}

// rightShift is for a count that is written as what remains of the lane.
func rightShift(laneBits int) func(int) uint32 {
	return func(count int) uint32 { return uint32(laneBits-count) << 16 }
}

// laneOf is for a lane that is loaded or stored, which is written as the number of its first byte.
func laneOf(laneBytes int) func(int) uint32 {
	return func(lane int) uint32 {
		first := uint32(lane * laneBytes)
		return first>>3<<30 | first&7<<10
	}
}

// pair holds the forms for lanes of 32 and of 64 bits.
type pair [2]*form

func (p pair) of(laneBytes int) *form { return p[laneBytes/8] }

// bothWidths defines an instruction whose size bit picks the lanes: T in its text, and E for one of them.
func bothWidths(word uint32, text string) pair {
	const sizeBit = 1 << 22
	spell := func(lanes, lane string) string {
		return strings.ReplaceAll(strings.ReplaceAll(text, "T", lanes), "E", lane)
	}
	return pair{define(word, spell("4s", "s")), define(word|sizeBit, spell("2d", "d"))}
}

func unary(word uint32, name string) pair { return bothWidths(word, name+" v{d}.T, v{n}.T") }

func binaryOp(word uint32, name string) pair { return bothWidths(word, name+" v{d}.T, v{n}.T, v{m}.T") }

// narrowOnly is binaryOp for an instruction that has no form for 64-bit lanes.
func narrowOnly(word uint32, name string) pair {
	return pair{define(word, name+" v{d}.4s, v{n}.4s, v{m}.4s")}
}

func bitwise(word uint32, name string) *form {
	return define(word, name+" v{d}.16b, v{n}.16b, v{m}.16b")
}

// product gives a multiplication its forms by element.
func (f *form) product(l layout, firstByElement, secondByElement *form) *form {
	f.byElement = [2]*form{firstByElement.as(l), secondByElement.as(l)}
	return f.as(l)
}

func floatProduct(word, byElementWord uint32, name string, l layout) pair {
	whole, byElement := binaryOp(word, name), bothWidths(byElementWord, name+" v{d}.T, v{n}.T, v{m}.E[0]")
	for i, f := range whole {
		f.product(l, byElement[i], byElement[i])
	}
	return whole
}

// access defines a load or store of so many bytes at an offset.
func access(word uint32, bytes int, name, shortName, register string) *form {
	const scaledBit = 1 << 24
	operands := " " + register + ", [x{n}, #{I}]"
	f := define(word, name+operands).as(accesses).with(field(10, 12, bytes))
	f.unit = bytes
	f.unscaled = define(word&^scaledBit, shortName+operands).with(field(12, 9, 1))
	return f
}

// reaching returns the form of an access that can hold an offset, or nil.
func (f *form) reaching(offset int) *form {
	switch {
	case offset == 0, f.unit != 0 && offset > 0 && offset%f.unit == 0 && offset/f.unit < 1<<12:
		return f
	case -256 <= offset && offset < 256:
		return f.unscaled
	}
	return nil
}

// operands are the fields of one instruction, with the processor's register numbers.
type operands struct{ d, n, m, a, immediate int }

func (f *form) encode(o operands) uint32 {
	word := f.word | uint32(o.d|o.n<<5|o.a<<10|o.m<<16)
	if f.immediate != nil {
		word |= f.immediate(o.immediate)
	}
	return word
}
