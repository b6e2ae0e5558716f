package vm

import "github.com/tenon-ml/tenon/internal/codegen/regalloc"

// Builder writes one kernel: a leaf function whose arguments are 64-bit words.
type Builder struct {
	Machine *Machine
	Lanes   int
	target  Target
}

// NewBuilder starts a kernel whose widest lanes have so many bytes.
//
//go:noinline
func NewBuilder(m *Machine, laneBytes, arguments int) *Builder {
	lanes := m.VectorBytes / laneBytes
	return &Builder{Machine: m, Lanes: lanes, target: m.NewTarget(lanes, arguments)}
}

// Finish returns the machine code, and the size of the frame that it needs.
func (b *Builder) Finish() (code []byte, frameBytes int) { return b.target.Finish() }

// List is Finish for people: it returns the code as lines of assembly.
func (b *Builder) List() []string { return b.target.List() }

// Scalar is a 64-bit integer or an address.
type Scalar = Reg

// Address is Base + Index*Scale + Offset, in bytes. Index may be absent.
type Address struct {
	Base, Index   Scalar
	Scale, Offset int
}

// At returns the address offset bytes past base.
func At(base Scalar, offset int) Address { return Address{Base: base, Offset: offset} }

// Plus returns the address offset bytes past a.
func (a Address) Plus(offset int) Address {
	a.Offset += offset
	return a
}

// Argument returns one of the kernel's arguments. Copy it before changing it.
//
//go:noinline
func (b *Builder) Argument(number int) Scalar { return b.target.Argument(number) }

// Copy returns a new variable that starts as s.
func (b *Builder) Copy(s Scalar) Scalar {
	copied := b.target.New(regalloc.Scalar, 1)
	b.target.Move(copied, s)
	return copied
}

// Locate returns an address as a new variable.
func (b *Builder) Locate(a Address) Scalar {
	located := b.target.New(regalloc.Scalar, 1)
	b.target.Locate(located, a)
	return located
}

// Advance adds a constant to a variable.
//
//go:noinline
func (b *Builder) Advance(s Scalar, by int) {
	if by != 0 {
		b.target.Locate(s, At(s, by))
	}
}

// AdvanceBy adds another scalar to a variable.
func (b *Builder) AdvanceBy(s, by Scalar) { b.target.Locate(s, Address{Base: s, Index: by, Scale: 1}) }

// LoadInteger reads an I64.
func (b *Builder) LoadInteger(a Address) Scalar {
	loaded := b.target.New(regalloc.Scalar, 1)
	b.target.LoadInteger(loaded, a)
	return loaded
}

// CacheLine is the number of bytes that one prefetch brings.
const CacheLine = 64

// Prefetch asks for the bytes from a on to be brought into the cache. They need not exist.
func (b *Builder) Prefetch(a Address, bytes int) {
	for offset := 0; offset < bytes; offset += CacheLine {
		b.target.Prefetch(a.Plus(offset))
	}
}

// Stream runs body with non-temporal stores. Those that fill a register must be aligned to its width, and
// the kernel's caller must fence them.
func (b *Builder) Stream(body func()) { b.target.Stream(body) }

// Repeat runs body count times, which may be 0. Only variables made before the loop outlive a turn.
func (b *Builder) Repeat(count Scalar, body func()) { b.target.Repeat(b.Copy(count), body) }

// Times is Repeat for a count that is known now.
func (b *Builder) Times(count int, body func()) {
	if count == 1 {
		body()
	} else if count > 1 {
		b.Repeat(b.target.Integer(count), body)
	}
}
