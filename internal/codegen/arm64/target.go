// Package arm64 lowers the virtual vector machine to NEON.
//
// A kernel finds its frame in R0, uses no stack, and leaves the registers that Go and the system reserve alone.
// Every instruction works on a whole register: where the lanes fill half of one, the other half holds anything.
package arm64

import (
	"encoding/binary"
	"math/bits"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

const vectorBytes = 16

// NEON returns the machine with some extensions.
func NEON(with Extensions) *vm.Machine {
	return &vm.Machine{
		Name: "neon", VectorBytes: vectorBytes, Registers: len(vectorRegisters),
		DotProducts: with.dotProducts(),
		NewTarget: func(lanes, arguments int) vm.Target {
			program := programs.Get().(*regalloc.Program[*form])
			program.Reset(8*arguments, vectorBytes)
			return &target{lanes: lanes, program: program, pooled: map[entry]int32{}, uniform: map[reg]uint64{}}
		},
	}
}

// programs has those that were finished, since fresh memory costs more than writing a kernel.
var programs = sync.Pool{New: func() any { return regalloc.NewProgram[*form](0, 0) }}

type (
	instr = regalloc.Instr[*form]
	reg   = regalloc.Reg
	entry = [vectorBytes]byte // of the pool of constants
)

type target struct {
	lanes   int
	program *regalloc.Program[*form]
	pool    []entry
	pooled  map[entry]int32
	uniform map[reg]uint64 // the constants whose two halves are equal
}

func unsupported(format string, args ...any) *fault.Fault {
	return fault.New(fault.ErrBackend, "neon has no "+format+"; TENON_BACKEND=portable has", args...)
}

// New keeps masks in vector registers, as lanes of all ones or all zeros.
func (t *target) New(class regalloc.Class, count int) reg {
	return t.program.New(min(class, regalloc.Vector), count)
}

func (t *target) vector() reg { return t.New(regalloc.Vector, 1) }

func (t *target) scalar() reg { return t.New(regalloc.Scalar, 1) }

func (t *target) Move(dst, src reg) { t.program.Move(dst, src) }

func (t *target) Argument(number int) reg {
	return t.program.Constant(regalloc.Scalar, regalloc.Memory{Space: regalloc.Frame, Disp: int32(8 * number)})
}

func (t *target) fromPool(class regalloc.Class, data entry) reg {
	if _, ok := t.pooled[data]; !ok {
		t.pooled[data] = int32(len(t.pool) * vectorBytes)
		t.pool = append(t.pool, data)
	}
	return t.program.Constant(class, regalloc.Memory{Space: regalloc.Pool, Disp: t.pooled[data]})
}

func (t *target) Integer(value int) reg {
	var data entry
	binary.LittleEndian.PutUint64(data[:], uint64(value))
	return t.fromPool(regalloc.Scalar, data)
}

// Constant repeats lanes to fill the register.
func (t *target) Constant(lanes []byte) reg {
	var data entry
	for i := range data {
		data[i] = lanes[i%len(lanes)]
	}
	constant := t.fromPool(regalloc.Vector, data)
	if low := binary.LittleEndian.Uint64(data[:]); low == binary.LittleEndian.Uint64(data[8:]) {
		t.uniform[constant] = low
	}
	return constant
}

// everyLane returns the bits that all the lanes of a register are known to hold.
func (t *target) everyLane(r reg, laneBytes int) (value uint64, known bool) {
	value, known = t.uniform[r]
	if laneBytes == 4 {
		return value >> 32, known && uint32(value) == uint32(value>>32)
	}
	return value, known
}

func (t *target) FirstLanes(count, laneBytes int) reg {
	var ones entry
	for i := range count * laneBytes {
		ones[i] = 0xFF
	}
	return t.Constant(ones[:])
}

func (t *target) emit(f *form, dst reg, sources ...reg) reg {
	return t.emitImmediate(f, 0, dst, sources...)
}

func (t *target) emitImmediate(f *form, immediate int, dst reg, sources ...reg) reg {
	in := instr{Form: f, Imm: uint8(immediate), Def: dst}
	copy(in.Uses[:], sources)
	t.program.Add(in)
	return dst
}

// accumulate has dst start as start, and then overwrites it with an instruction that also reads x and y.
func (t *target) accumulate(f *form, dst, start, x, y reg) {
	if bits, ok := t.uniform[start]; ok {
		// A constant with one use is loaded straight into the sum, where a copy would take a vector unit.
		start = t.Constant(binary.LittleEndian.AppendUint64(nil, bits))
	}
	sum := dst
	if dst != start {
		if dst == x || dst == y {
			sum = t.vector()
		}
		t.Move(sum, start)
	}
	t.emit(f, sum, sum, x, y)
	if sum != dst {
		t.Move(dst, sum)
	}
}

// addScaled sets dst to base + index*scale.
func (t *target) addScaled(dst, base, index reg, scale int) reg {
	if scale > 0 && scale&(scale-1) == 0 {
		return t.emitImmediate(addScalar, bits.TrailingZeros(uint(scale)), dst, base, index)
	}
	return t.emit(madd, dst, index, t.Integer(scale), base)
}

// emitAt adds an instruction that takes an address. The assembler deals with any offset of 32 bits.
func (t *target) emitAt(in instr, a vm.Address) reg {
	if a.Index != 0 {
		a.Base = t.addScaled(t.scalar(), a.Base, a.Index, a.Scale)
	}
	if a.Offset != int(int32(a.Offset)) {
		a.Base = t.addScaled(t.scalar(), a.Base, t.Integer(a.Offset), 1)
		a.Offset = 0
	}
	in.Uses[regalloc.Base] = a.Base
	in.Memory = regalloc.Memory{Space: regalloc.Pointer, Disp: int32(a.Offset)}
	t.program.Add(in)
	return in.Def
}

func (t *target) Locate(dst reg, a vm.Address) {
	if a.Index != 0 && a.Offset == 0 {
		t.addScaled(dst, a.Base, a.Index, a.Scale)
	} else {
		t.emitAt(instr{Form: addLow, Def: dst}, a)
	}
}

func (t *target) LoadInteger(dst reg, a vm.Address) { t.emitAt(instr{Form: loadScalar, Def: dst}, a) }

func (t *target) Prefetch(a vm.Address) { t.emitAt(instr{Form: prefetch}, a) }

// Stream needs no other instructions, since Arm's cores notice a run of whole cache lines and do not fetch them.
func (t *target) Stream(body func()) { body() }

func (t *target) Repeat(counter reg, body func()) {
	t.program.Add(instr{Kind: regalloc.LoopStart, Uses: [6]reg{counter}})
	body()
	t.Locate(counter, vm.At(counter, -1))
	t.program.Add(instr{Kind: regalloc.LoopEnd, Uses: [6]reg{counter}})
}

func (t *target) While(mask reg, laneBytes int, rare bool, body func()) {
	branchOnMask := func(kind regalloc.Kind) {
		half := mask
		if t.lanes*laneBytes == vectorBytes {
			half = t.emit(umaxp, t.vector(), mask, mask)
		}
		t.program.Add(instr{Kind: kind, Rare: rare, Uses: [6]reg{t.emit(fmov, t.scalar(), half)}})
	}
	branchOnMask(regalloc.LoopStart)
	body()
	branchOnMask(regalloc.LoopEnd)
}
