// Package amd64 lowers the virtual vector machine to AVX2 with FMA and to AVX-512.
//
// A kernel finds its frame in RDI, uses no stack, and leaves the registers that Go reserves alone.
package amd64

import (
	"encoding/binary"
	"sync"

	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// The machines. AVX512 needs the F, VL, BW and DQ parts.
var (
	AVX2   = newMachine("avx2", 32, 16)
	AVX512 = newMachine("avx512", 64, 32)
)

func newMachine(name string, vectorBytes, registers int) *vm.Machine {
	machine := &vm.Machine{
		Name: name, VectorBytes: vectorBytes, Registers: registers, DotProducts: vm.U8I8Pairs, Streams: true,
	}
	machine.NewTarget = func(lanes, arguments int) vm.Target {
		program := programs.Get().(*regalloc.Program[*form])
		program.Reset(8*arguments, vectorBytes)
		return &target{
			machine: machine, lanes: lanes, evex: vectorBytes == 64, program: program, pooled: map[[64]byte]int32{},
		}
	}
	return machine
}

// programs has those that were finished, since fresh memory costs more than writing a kernel.
var programs = sync.Pool{New: func() any { return regalloc.NewProgram[*form](0, 0) }}

type (
	instr = regalloc.Instr[*form]
	reg   = regalloc.Reg
)

type target struct {
	machine *vm.Machine
	lanes   int
	evex    bool
	streams bool // within Stream
	program *regalloc.Program[*form]
	pool    []byte
	pooled  map[[64]byte]int32
}

// New keeps masks in vector registers on AVX2, as lanes of all ones or all zeros.
func (t *target) New(class regalloc.Class, count int) reg {
	if class == regalloc.Mask && !t.evex {
		class = regalloc.Vector
	}
	return t.program.New(class, count)
}

func (t *target) vector() reg { return t.New(regalloc.Vector, 1) }

func (t *target) Move(dst, src reg) { t.program.Move(dst, src) }

func (t *target) Argument(number int) reg {
	return t.program.Constant(regalloc.Scalar, regalloc.Memory{Space: regalloc.Frame, Disp: int32(8 * number)})
}

// constant returns a register with data from the pool, where each entry is as wide as a vector.
func (t *target) constant(class regalloc.Class, data []byte) reg {
	var entry [64]byte
	copy(entry[:], data)
	at, ok := t.pooled[entry]
	if !ok {
		at = int32(len(t.pool))
		t.pool = append(t.pool, entry[:t.machine.VectorBytes]...)
		t.pooled[entry] = at
	}
	return t.program.Constant(class, regalloc.Memory{Space: regalloc.Pool, Disp: at})
}

func (t *target) word(class regalloc.Class, bits uint64) reg {
	var data [8]byte
	binary.LittleEndian.PutUint64(data[:], bits)
	return t.constant(class, data[:])
}

func (t *target) Integer(value int) reg { return t.word(regalloc.Scalar, uint64(value)) }

func (t *target) Constant(lanes []byte) reg { return t.constant(regalloc.Vector, lanes) }

func (t *target) FirstLanes(count, laneBytes int) reg {
	if t.evex {
		return t.word(regalloc.Mask, 1<<count-1)
	}
	var ones [32]byte
	for i := range count * laneBytes {
		ones[i] = 0xFF
	}
	return t.Constant(ones[:])
}

// newInstr returns an instruction on registers of at least so many bytes.
func newInstr(f *form, width int, dst reg, sources ...reg) instr {
	in := instr{Form: f, Width: uint8(width), Def: dst, Foldable: f.foldable()}
	copy(in.Uses[:], sources)
	return in
}

func (t *target) emit(f *form, width int, dst reg, sources ...reg) reg {
	return t.emitImmediate(f, width, 0, dst, sources...)
}

func (t *target) emitImmediate(f *form, width, immediate int, dst reg, sources ...reg) reg {
	in := newInstr(f, max(width, 16), dst, sources...)
	in.Imm = uint8(immediate)
	t.program.Add(in)
	return dst
}

// emitAt adds an instruction whose memory operand is at a.
func (t *target) emitAt(in instr, a vm.Address) reg {
	if a.Index != 0 && a.Scale != 1 && a.Scale != 2 && a.Scale != 4 && a.Scale != 8 {
		scaled := t.New(regalloc.Scalar, 1)
		t.Move(scaled, a.Index)
		a.Index = t.emit(imul, 0, scaled, scaled, t.Integer(a.Scale))
		a.Scale = 1
	}
	if a.Offset != int(int32(a.Offset)) {
		far := t.New(regalloc.Scalar, 1)
		t.Locate(far, vm.Address{Base: a.Base, Index: t.Integer(a.Offset), Scale: 1})
		a.Base, a.Offset = far, 0
	}
	in.Uses[regalloc.Base], in.Uses[regalloc.Index] = a.Base, a.Index
	in.Memory = regalloc.Memory{Space: regalloc.Pointer, Scale: uint8(a.Scale), Disp: int32(a.Offset)}
	t.program.Add(in)
	return in.Def
}

func (t *target) Locate(dst reg, a vm.Address) { t.emitAt(newInstr(lea, 0, dst), a) }

func (t *target) LoadInteger(dst reg, a vm.Address) { t.emitAt(newInstr(movLoad, 0, dst), a) }

func (t *target) Prefetch(a vm.Address) { t.emitAt(newInstr(prefetch, 0, 0), a) }

func (t *target) Stream(body func()) {
	t.streams = true
	body()
	t.streams = false
}

// Repeat relies on spills leaving the flags alone.
func (t *target) Repeat(counter reg, body func()) {
	t.emit(test, 0, 0, counter, counter)
	t.program.Add(instr{Kind: regalloc.LoopStart})
	body()
	t.emit(dec, 0, counter, counter)
	t.program.Add(instr{Kind: regalloc.LoopEnd})
}

func (t *target) While(mask reg, laneBytes int, rare bool, body func()) {
	testMask, width := vtestps, t.lanes*laneBytes
	if t.evex {
		testMask, width = kortestw, 0
	}
	t.emit(testMask, width, 0, mask, mask)
	t.program.Add(instr{Kind: regalloc.LoopStart, Rare: rare})
	body()
	t.emit(testMask, width, 0, mask, mask)
	t.program.Add(instr{Kind: regalloc.LoopEnd, Rare: rare})
}
