package amd64

import (
	"encoding/binary"

	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
)

// RSP, RBP and R14 belong to Go, RDI holds the frame, and K0 means no mask.
var (
	scalarRegisters = []uint8{0, 1, 2, 3, 6, 8, 9, 10, 11, 12, 13, 15}
	maskRegisters   = []uint8{1, 2, 3, 4, 5, 6, 7}
	vectorRegisters = []uint8{
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
		16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
	}
)

// assembler turns allocated instructions into bytes.
type assembler struct {
	*target
	code     []byte
	loops    []int // where the body of each open loop starts
	poolUses []poolUse
	listing  *listing // nil unless one is wanted
}

// poolUse is a displacement that still counts from the start of the pool.
type poolUse struct{ dispAt, nextInstr int }

func (t *target) Finish() (code []byte, frameBytes int) { return t.assemble(nil) }

func (t *target) assemble(text *listing) (code []byte, frameBytes int) {
	defer programs.Put(t.program)
	t.foldLoads()
	t.program.Allocate([regalloc.Classes][]uint8{scalarRegisters, vectorRegisters[:t.machine.Registers], maskRegisters})
	a := assembler{target: t, listing: text, code: make([]byte, 0, 8*len(t.program.Instrs)+len(t.pool)+128)}
	for i := range t.program.Instrs {
		a.assemble(&t.program.Instrs[i])
	}
	const ret, breakpoint = 0xC3, 0xCC
	a.code = append(a.code, 0xC5, 0xF8, 0x77, ret) // after VZEROUPPER
	if text != nil {
		text.lines = append(text.lines, "vzeroupper", "ret")
	}
	for len(a.code)%t.machine.VectorBytes != 0 {
		a.code = append(a.code, breakpoint)
	}
	for _, use := range a.poolUses {
		a.addTo(use.dispAt, len(a.code)-use.nextInstr)
	}
	return append(a.code, t.pool...), t.program.FrameBytes
}

func (a *assembler) addTo(dispAt, amount int) {
	binary.LittleEndian.PutUint32(a.code[dispAt:], binary.LittleEndian.Uint32(a.code[dispAt:])+uint32(amount))
}

func (a *assembler) assemble(in *instr) {
	switch in.Kind {
	case regalloc.LoopStart:
		a.code = append(a.code, 0x0F, 0x84, 0, 0, 0, 0) // JZ past the end
		a.loops = append(a.loops, len(a.code))
		if a.listing != nil {
			a.listing.startLoop()
		}
	case regalloc.LoopEnd:
		body := a.loops[len(a.loops)-1]
		a.loops = a.loops[:len(a.loops)-1]
		a.code = append(a.code, 0x0F, 0x85, 0, 0, 0, 0) // JNZ to the body
		a.addTo(len(a.code)-4, body-len(a.code))
		a.addTo(body-4, len(a.code)-body)
		if a.listing != nil {
			a.listing.endLoop()
		}
	case regalloc.Move:
		a.move(in)
	default:
		a.plain(in)
	}
}

// physical returns a register's number; an absent source or destination is the memory operand.
func (a *assembler) physical(r regalloc.Reg) int {
	if r == 0 {
		return inMemory
	}
	return a.program.Physical(r)
}

func (a *assembler) move(in *instr) {
	to, from := a.physical(in.Def), a.physical(in.Uses[0])
	if to == from {
		return
	}
	load, store, width := vmovups, vmovupsStore, a.machine.VectorBytes
	switch a.program.Class(max(in.Def, in.Uses[0])) {
	case regalloc.Scalar:
		load, store, width = movLoad, movStore, 0
	case regalloc.Mask:
		load, store, width = kmovq, kmovqStore, 0
	}
	if to == inMemory {
		a.write(in, store, 0, operands{reg: from, rm: to, width: width})
	} else {
		a.write(in, load, 0, operands{reg: to, rm: from, width: width})
	}
}

func (a *assembler) plain(in *instr) {
	f := in.Form
	dst := a.physical(in.Def)
	x := a.physical(in.Uses[0])
	y := a.physical(in.Uses[1])
	z := a.physical(in.Uses[2])
	o := operands{width: int(in.Width), immediate: in.Imm}
	if in.Uses[regalloc.Predicate] != 0 {
		o.predicate = a.physical(in.Uses[regalloc.Predicate])
	}
	switch f.layout {
	case rvm:
		if x == inMemory {
			x, y = y, x
		}
		o.reg, o.vvvv, o.rm = dst, x, y
	case rvmr:
		o.reg, o.vvvv, o.rm, o.immediate = dst, x, y, byte(z<<4)
	case rm:
		o.reg, o.rm = dst, x
	case mr:
		o.reg, o.rm = x, dst
	case m:
		o.reg, o.rm = f.digit, x
	case rInM:
		o.reg, o.rm = x, y
	case accumulates:
		o.reg, o.vvvv, o.rm = x, y, z
	case fused:
		a.fused(in, dst, x, y, z)
		return
	}
	a.write(in, f, 0, o)
}

// fused picks the form of x*y + z that overwrites the source which dst holds.
func (a *assembler) fused(in *instr, dst, x, y, z int) {
	const form132, form213, form231 = 0x00, 0x10, 0x20
	width := int(in.Width)
	if dst != x && dst != y && dst != z {
		first := &z
		if x == inMemory {
			first = &x
		} else if y == inMemory {
			first = &y
		}
		a.write(in, vmovups, 0, operands{reg: dst, rm: *first, width: width})
		*first = dst
	}
	if x == inMemory || y == dst {
		x, y = y, x
	}
	switch {
	case dst == z:
		a.write(in, in.Form, form231, operands{reg: dst, vvvv: x, rm: y, width: width})
	case y == inMemory:
		a.write(in, in.Form, form132, operands{reg: dst, vvvv: z, rm: y, width: width})
	default:
		a.write(in, in.Form, form213, operands{reg: dst, vvvv: y, rm: z, width: width})
	}
}

// write encodes one instruction, whose memory operand, if it has one, is in's.
func (a *assembler) write(in *instr, f *form, variant byte, o operands) {
	o.base = rdi
	o.index = none
	o.scale = int(in.Memory.Scale)
	o.disp = in.Memory.Disp
	switch in.Memory.Space {
	case regalloc.Pool:
		o.base = codeRelative
	case regalloc.Pointer:
		o.base = a.physical(in.Uses[regalloc.Base])
		if in.Uses[regalloc.Index] != 0 {
			o.index = a.physical(in.Uses[regalloc.Index])
		}
	}
	if a.listing != nil {
		a.listing.add("%s", f.text(variant, a.evex, &o))
	}
	var dispAt int
	a.code, dispAt = encode(a.code, f, f.opcode+variant, a.evex, &o)
	if o.rm == inMemory && o.base == codeRelative {
		a.poolUses = append(a.poolUses, poolUse{dispAt, len(a.code)})
	}
}
