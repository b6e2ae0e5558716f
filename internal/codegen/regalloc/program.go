// Package regalloc gives a processor's registers to instructions that were written
// with any number of them. It knows nothing of what the instructions do.
package regalloc

// Reg is a virtual register. Zero means none.
type Reg int32

// Class is a kind of register.
type Class uint8

// The classes.
const (
	Scalar Class = iota
	Vector
	Mask
	Classes
)

// Space says what a memory operand's displacement counts from.
type Space uint8

// The spaces.
const (
	NoMemory Space = iota
	Pointer        // the Base and Index uses
	Frame          // the kernel's arguments and spilled registers
	Pool           // the constants that follow the code
)

// Memory is an instruction's memory operand.
type Memory struct {
	Space Space
	Scale uint8
	Disp  int32
}

// Kind marks the instructions that the allocator must understand.
type Kind uint8

// The kinds.
const (
	Plain Kind = iota
	Move       // to Def, or to memory if there is none
	LoopStart
	LoopEnd
)

// The places in Instr.Uses after the three sources.
const (
	Predicate = 3 + iota
	Base
	Index
)

// Instr is one instruction. A source that is read from memory is 0 in Uses.
type Instr[Form any] struct {
	Form     Form
	Kind     Kind
	Rare     bool  // on both ends of a loop that seldom makes a turn
	Width    uint8 // in bytes
	Imm      uint8
	Foldable uint8 // a bit for each source that may be the memory operand
	Def      Reg
	Uses     [6]Reg
	Memory   Memory
}

// Program is a kernel's instructions. A register that a loop carries from one turn
// to the next, or out of the loop, must be defined before the loop.
type Program[Form any] struct {
	Instrs     []Instr[Form]
	FrameBytes int

	slotBytes [Classes]int
	regs      []register
	spare     []Instr[Form] // what rewriteSpilled writes into
}

type register struct {
	class      Class
	home       Memory // where it lies once spilled
	constant   bool   // its home holds it from the start
	brief      bool   // it stands in for a spilled register at one instruction
	spilled    bool
	physical   uint8
	start, end int32
	uses       int32
	weight     float32
}

// NewProgram returns an empty program whose frame starts with so many bytes of arguments.
func NewProgram[Form any](argumentBytes, vectorBytes int) *Program[Form] {
	p := &Program[Form]{Instrs: make([]Instr[Form], 0, 256), regs: make([]register, 0, 256)}
	p.Reset(argumentBytes, vectorBytes)
	return p
}

// Reset is NewProgram in the memory of an old one.
func (p *Program[Form]) Reset(argumentBytes, vectorBytes int) {
	*p = Program[Form]{
		Instrs: p.Instrs[:0], regs: append(p.regs[:0], register{}), spare: p.spare,
		FrameBytes: argumentBytes, slotBytes: [Classes]int{8, vectorBytes, 8},
	}
}

// New returns the first of count consecutive new registers.
//
//go:noinline
func (p *Program[Form]) New(class Class, count int) Reg {
	for range count {
		p.regs = append(p.regs, register{class: class})
	}
	return Reg(len(p.regs) - count)
}

// Constant returns a register, never to be written, with the value at home. Spilling it costs no store.
func (p *Program[Form]) Constant(class Class, home Memory) Reg {
	r := p.New(class, 1)
	p.regs[r].home, p.regs[r].constant = home, true
	p.Add(Instr[Form]{Kind: Move, Def: r, Memory: home})
	return r
}

// Add appends an instruction.
//
//go:noinline
func (p *Program[Form]) Add(in Instr[Form]) { p.Instrs = append(p.Instrs, in) }

// Move appends a copy between registers.
func (p *Program[Form]) Move(dst, src Reg) {
	p.Add(Instr[Form]{Kind: Move, Def: dst, Uses: [6]Reg{src}, Foldable: 1})
}

// Mentions returns how often each register is read or written.
func (p *Program[Form]) Mentions() []int32 {
	counts := make([]int32, len(p.regs))
	for i := range p.Instrs {
		counts[p.Instrs[i].Def]++
		for _, r := range p.Instrs[i].Uses {
			counts[r]++
		}
	}
	return counts
}

// Class returns a register's class.
func (p *Program[Form]) Class(r Reg) Class { return p.regs[r].class }

// Physical returns the processor's number for a register, after Allocate.
func (p *Program[Form]) Physical(r Reg) int { return int(p.regs[r].physical) }
