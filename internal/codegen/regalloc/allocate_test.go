package regalloc

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// In these tests an instruction's form is a number that it mixes with its sources, and one with no result
// reports its value.
type (
	program = Program[uint64]
	instr   = Instr[uint64]
)

const vectorBytes = 32

func registers(count int) [Classes][]uint8 {
	available := []uint8{9, 0, 31, 4, 2, 17, 5, 6}[:count]
	return [Classes][]uint8{available, available, available}
}

type location struct {
	class  Class
	number int
	memory Memory
}

// interpret runs each loop twice, and returns the values reported. It keeps each register where locate says.
func interpret(p *program, locate func(Reg) location) (reported []uint64) {
	values := map[location]uint64{}
	read := func(r Reg, in *instr) uint64 {
		switch {
		case r != 0:
			return values[locate(r)]
		case in.Memory.Space == Pool:
			return uint64(in.Memory.Disp)
		}
		return values[location{memory: in.Memory}]
	}
	var starts []int
	again := map[int]bool{}
	for at := 0; at < len(p.Instrs); at++ {
		in := &p.Instrs[at]
		switch mixed := in.Form + 3*read(in.Uses[0], in) + 5*read(in.Uses[1], in) + 7*read(in.Uses[2], in); {
		case in.Kind == LoopStart:
			starts = append(starts, at)
		case in.Kind == LoopEnd:
			again[at] = !again[at]
			if again[at] {
				at = starts[len(starts)-1]
			} else {
				starts = starts[:len(starts)-1]
			}
		case in.Kind == Move && in.Def == 0:
			values[location{memory: in.Memory}] = read(in.Uses[0], in)
		case in.Kind == Move:
			values[locate(in.Def)] = read(in.Uses[0], in)
		case in.Def == 0:
			reported = append(reported, mixed)
		default:
			values[locate(in.Def)] = mixed
		}
	}
	return reported
}

// writeRandomly appends nested loops of instructions on the given registers and on new ones.
func writeRandomly(p *program, random *rand.Rand, variables, readable []Reg, depth int) {
	variables, readable = slices.Clone(variables), slices.Clone(readable)
	pick := func(from []Reg) Reg { return from[random.IntN(len(from))] }
	for range 4 + random.IntN(16) {
		in := instr{
			Form: random.Uint64(), Foldable: uint8(random.IntN(8)),
			Uses: [6]Reg{pick(readable), pick(readable), pick(readable)},
		}
		class := Class(random.IntN(int(Classes)))
		switch choice := random.IntN(10); {
		case choice == 0 && depth < 3:
			rare := random.IntN(3) == 0
			p.Add(instr{Kind: LoopStart, Rare: rare})
			writeRandomly(p, random, variables, readable, depth+1)
			p.Add(instr{Kind: LoopEnd, Rare: rare})
		case choice == 1:
			readable = append(readable, p.Constant(class, Memory{Space: Pool, Disp: random.Int32()}))
		case choice == 2:
			copied := p.New(p.Class(in.Uses[0]), 1)
			p.Move(copied, in.Uses[0])
			variables, readable = append(variables, copied), append(readable, copied)
		case choice < 5:
			p.Add(in)
		case choice < 7 && len(variables) > 0:
			in.Def = pick(variables)
			p.Add(in)
		default:
			in.Def = p.New(class, 1)
			p.Add(in)
			variables, readable = append(variables, in.Def), append(readable, in.Def)
		}
	}
}

func TestAllocationKeepsWhatAProgramComputes(t *testing.T) {
	const argumentBytes = 24
	spills := 0
	for seed := range uint64(500) {
		p, random := NewProgram[uint64](argumentBytes, vectorBytes), rand.New(rand.NewPCG(seed, 0))
		writeRandomly(p, random, nil, []Reg{p.Constant(Vector, Memory{Space: Pool, Disp: 1})}, 0)
		want := interpret(p, func(r Reg) location { return location{number: int(r)} })
		available := registers(3 + random.IntN(4))
		p.Allocate(available)
		got := interpret(p, func(r Reg) location {
			if !slices.Contains(available[p.Class(r)], uint8(p.Physical(r))) {
				t.Fatalf("seed %d: register %d is not available", seed, p.Physical(r))
			}
			return location{class: p.Class(r), number: p.Physical(r)}
		})
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %x, want %x", seed, got, want)
		}
		for _, in := range p.Instrs {
			if in.Kind == Move && in.Def == 0 {
				spills++
				slot, size := int(in.Memory.Disp), p.slotBytes[p.Class(in.Uses[0])]
				if slot < argumentBytes || slot%size != 0 || slot+size > p.FrameBytes {
					t.Fatalf("seed %d: %d bytes are spilled at %d, in a frame of %d", seed, size, slot, p.FrameBytes)
				}
			}
		}
	}
	if spills == 0 {
		t.Error("no program spilled")
	}
}

func define(p *program, sources ...Reg) Reg {
	in := instr{Def: p.New(Vector, 1)}
	copy(in.Uses[:], sources)
	p.Add(in)
	return in.Def
}

func TestACopyOfADyingRegisterTakesItsPlace(t *testing.T) {
	p := NewProgram[uint64](0, vectorBytes)
	define(p, define(p))
	kept, source := define(p), define(p)
	define(p, kept)
	copied := p.New(Vector, 1)
	p.Move(copied, source)
	p.Allocate(registers(4))
	if p.Physical(copied) != p.Physical(source) {
		t.Errorf("the copy goes from %d to %d", p.Physical(source), p.Physical(copied))
	}
}

func TestAConstantThatIsReadOnceBecomesAMemoryOperand(t *testing.T) {
	p, home := NewProgram[uint64](0, vectorBytes), Memory{Space: Pool, Disp: 64}
	p.Add(instr{Uses: [6]Reg{p.Constant(Vector, home)}, Foldable: 1})
	p.Allocate(registers(4))
	if len(p.Instrs) != 1 || p.Instrs[0].Memory != home || p.Instrs[0].Uses[0] != 0 {
		t.Errorf("got %+v", p.Instrs)
	}
}

func TestWhatALoopUsesIsSpilledLastUnlessTheLoopIsRare(t *testing.T) {
	for _, rare := range []bool{false, true} {
		p := NewProgram[uint64](0, vectorBytes)
		inside, outside := define(p), define(p)
		p.Add(instr{Kind: LoopStart, Rare: rare})
		p.Add(instr{Uses: [6]Reg{inside}})
		p.Add(instr{Kind: LoopEnd, Rare: rare})
		third := define(p)
		for _, r := range []Reg{third, third, outside, outside, inside} {
			p.Add(instr{Uses: [6]Reg{r}})
		}
		p.Allocate(registers(2))
		if p.regs[inside].spilled != rare || p.regs[outside].spilled == rare {
			t.Errorf("rare is %v: spilled inside %v, outside %v", rare, p.regs[inside].spilled, p.regs[outside].spilled)
		}
	}
}
