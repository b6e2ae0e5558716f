package arm64

import (
	"encoding/binary"

	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
)

// R18 belongs to the system and R27 to R30 to Go. R19 to R26 hold anchors.
const (
	frameRegister  = 0
	poolRegister   = 1
	offsetRegister = 17 // for an offset that fits no instruction
	firstAnchor    = 19
	anchorCount    = 8
)

var (
	scalarRegisters = numbers(2, offsetRegister)
	vectorRegisters = numbers(0, 32)
)

func numbers(first, end uint8) (all []uint8) {
	for number := first; number < end; number++ {
		all = append(all, number)
	}
	return all
}

const instrBytes = 4

// assembler turns allocated instructions into bytes.
type assembler struct {
	*target
	code  []byte
	loops []int // where the body of each open loop starts

	anchors    [anchorCount]anchor
	nextAnchor int
	last       lastAccess

	texts map[int]string // of the instructions, by their places in code; nil unless a listing is wanted
}

func (t *target) Finish() (code []byte, frameBytes int) { return t.assemble(nil) }

// assemble puts the pool first, where its address can be taken however long the code is.
func (t *target) assemble(texts map[int]string) (code []byte, frameBytes int) {
	defer programs.Put(t.program)
	multiplyByElements(t.program.Instrs)
	t.program.Allocate([regalloc.Classes][]uint8{scalarRegisters, vectorRegisters})
	a := assembler{
		target: t, texts: texts, code: make([]byte, 0, instrBytes*len(t.program.Instrs)+vectorBytes*len(t.pool)+128),
	}
	a.write(adr, operands{d: poolRegister, immediate: vectorBytes})
	a.write(branch, operands{immediate: vectorBytes*(1+len(t.pool)) - instrBytes})
	a.code = a.code[:vectorBytes]
	for _, data := range t.pool {
		a.code = append(a.code, data[:]...)
	}
	for i := range t.program.Instrs {
		a.assemble(&t.program.Instrs[i])
	}
	a.write(ret, operands{})
	return a.code, t.program.FrameBytes
}

func (a *assembler) write(f *form, o operands) {
	if a.texts != nil {
		a.texts[len(a.code)] = f.spell(o)
	}
	a.code = binary.LittleEndian.AppendUint32(a.code, f.encode(o))
}

func (a *assembler) rewrite(at int, f *form, o operands) {
	if a.texts != nil {
		a.texts[at] = f.spell(o)
	}
	binary.LittleEndian.PutUint32(a.code[at:], f.encode(o))
}

// physical returns a register's number, which is 0 for none.
func (a *assembler) physical(r reg) int {
	if r == 0 {
		return 0
	}
	return a.program.Physical(r)
}

func (a *assembler) assemble(in *instr) {
	switch in.Kind {
	case regalloc.LoopStart:
		a.startLoop(a.physical(in.Uses[0]))
	case regalloc.LoopEnd:
		a.endLoop(a.physical(in.Uses[0]))
	case regalloc.Move:
		a.move(in)
	default:
		a.plain(in)
	}
	if in.Def != 0 && a.program.Class(in.Def) == regalloc.Scalar {
		a.dropAnchorsOn(a.physical(in.Def))
	}
}

// startLoop leaves room for a branch past the end, which may be further than CBZ reaches.
func (a *assembler) startLoop(condition int) {
	a.write(cbnz, operands{d: condition, immediate: 2 * instrBytes})
	a.write(branch, operands{})
	a.loops, a.anchors = append(a.loops, len(a.code)), [anchorCount]anchor{}
}

func (a *assembler) endLoop(condition int) {
	const conditionalReach = 1 << 20
	body := a.loops[len(a.loops)-1]
	if len(a.code)-body <= conditionalReach {
		a.write(cbnz, operands{d: condition, immediate: body - len(a.code)})
	} else {
		a.write(cbz, operands{d: condition, immediate: 2 * instrBytes})
		a.write(branch, operands{immediate: body - len(a.code)})
	}
	skip := body - instrBytes
	a.rewrite(skip, branch, operands{immediate: len(a.code) - skip})
	a.loops, a.anchors = a.loops[:len(a.loops)-1], [anchorCount]anchor{}
}

func (a *assembler) move(in *instr) {
	to, from := a.physical(in.Def), a.physical(in.Uses[0])
	isScalar := a.program.Class(max(in.Def, in.Uses[0])) == regalloc.Scalar
	load, store := ldr[vectorBytes], str[vectorBytes]
	if isScalar {
		load, store = loadScalar, storeScalar
	}
	switch {
	case in.Def == 0:
		a.access(store, from, in)
	case !isScalar && in.Memory.Space == regalloc.Pool && a.pool[in.Memory.Disp/vectorBytes] == entry{}:
		a.write(zero, operands{d: to})
	case in.Uses[0] == 0:
		a.access(load, to, in)
	case to == from:
	case isScalar:
		a.write(mov, operands{d: to, m: from})
	default:
		a.write(orr, operands{d: to, n: from, m: from})
	}
}

func (a *assembler) plain(in *instr) {
	dst := a.physical(in.Def)
	x := a.physical(in.Uses[0])
	y := a.physical(in.Uses[1])
	z := a.physical(in.Uses[2])
	switch f := in.Form; f.layout {
	case computes:
		a.write(f, operands{d: dst, n: x, m: y, a: z, immediate: int(in.Imm)})
	case accumulates:
		a.write(f, operands{d: dst, n: y, m: z, immediate: int(in.Imm)})
	case selects:
		a.choose(dst, x, y, z)
	case accesses:
		a.access(f, dst|x, in) // it has only one of them, or both are the same
	case locates:
		a.addOffset(dst, a.physical(in.Uses[regalloc.Base]), int(in.Memory.Disp))
	}
}

// choose picks the form of selection that overwrites the source which dst holds.
func (a *assembler) choose(dst, mask, ifSet, ifClear int) {
	switch dst {
	case ifClear:
		a.write(bit, operands{d: dst, n: ifSet, m: mask})
	case ifSet:
		a.write(bif, operands{d: dst, n: ifClear, m: mask})
	default:
		if dst != mask {
			a.write(orr, operands{d: dst, n: mask, m: mask})
		}
		a.write(bsl, operands{d: dst, n: ifSet, m: ifClear})
	}
}
