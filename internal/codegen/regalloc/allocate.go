package regalloc

import "slices"

// Allocate gives each register one of the available ones, by linear scan. What does not
// fit lives in memory throughout, starting with what is used least for its length.
func (p *Program[Form]) Allocate(available [Classes][]uint8) {
	p.measure()
	for r := range p.regs {
		// A constant that is read once is best read as a memory operand.
		p.regs[r].spilled = p.regs[r].constant && p.regs[r].uses <= 1
	}
	for fits := false; !fits; fits = p.scan(available) {
		p.rewriteSpilled()
		p.measure()
	}
}

// turns returns how many turns a loop is taken to make, given either of its ends.
func (in *Instr[Form]) turns() float32 {
	if in.Rare {
		return 1.0 / 256
	}
	return 8
}

// measure finds where each register is live, and how often it is used.
func (p *Program[Form]) measure() {
	for r := range p.regs {
		reg := &p.regs[r]
		reg.start, reg.end, reg.uses, reg.weight = -1, -1, 0, 0
	}
	loops := p.loops()
	var open []span
	weight := float32(1)
	for i := range p.Instrs {
		in, at := &p.Instrs[i], int32(i)
		touch := func(reg *register) {
			if reg.start < 0 {
				reg.start = at
			}
			reg.end, reg.weight = max(reg.end, at), reg.weight+weight
			if outer := slices.IndexFunc(open, func(loop span) bool { return loop.start > reg.start }); outer >= 0 {
				reg.end = max(reg.end, open[outer].end)
			}
		}
		for _, r := range in.Uses {
			if r != 0 {
				p.regs[r].uses++
				touch(&p.regs[r])
			}
		}
		if in.Def != 0 {
			touch(&p.regs[in.Def])
		}
		switch in.Kind {
		case LoopStart:
			open, loops, weight = append(open, loops[0]), loops[1:], weight*in.turns()
		case LoopEnd:
			open, weight = open[:len(open)-1], weight/in.turns()
		}
	}
}

type span struct{ start, end int32 }

// loops returns the program's loops in the order in which they start.
func (p *Program[Form]) loops() (loops []span) {
	var open []int
	for i := range p.Instrs {
		switch p.Instrs[i].Kind {
		case LoopStart:
			open, loops = append(open, len(loops)), append(loops, span{start: int32(i)})
		case LoopEnd:
			loops[open[len(open)-1]].end, open = int32(i), open[:len(open)-1]
		}
	}
	return loops
}

// scan assigns registers, and reports whether it did so without spilling.
func (p *Program[Form]) scan(available [Classes][]uint8) (fits bool) {
	var holders [Classes][32]Reg
	fits = true
	for i := range p.Instrs {
		in := &p.Instrs[i]
		reg := &p.regs[in.Def]
		if in.Def == 0 || reg.start != int32(i) {
			continue
		}
		held := &holders[reg.class]
		physical, ok := p.free(in, held, available[reg.class])
		if !ok {
			victim := reg
			for _, candidate := range available[reg.class] {
				if holder := &p.regs[held[candidate]]; holder.cheaperThan(victim) {
					victim, physical = holder, candidate
				}
			}
			victim.spilled, fits = true, false
			if victim == reg {
				continue
			}
		}
		reg.physical, held[physical] = physical, in.Def
	}
	return fits
}

// free finds a register for in's result. That of a source that ends here spares a move.
func (p *Program[Form]) free(in *Instr[Form], held *[32]Reg, available []uint8) (physical uint8, ok bool) {
	at := p.regs[in.Def].start
	for _, r := range in.Uses {
		if source := &p.regs[r]; r != 0 && source.end == at && held[source.physical] == r {
			return source.physical, true
		}
	}
	for _, candidate := range available {
		if p.regs[held[candidate]].end <= at {
			return candidate, true
		}
	}
	return 0, false
}

func (r *register) cheaperThan(other *register) bool {
	return !r.brief && (other.brief || r.spillCost() < other.spillCost())
}

func (r *register) spillCost() float32 {
	cost := r.weight / float32(r.end-r.start+1)
	if r.constant {
		return cost / 16
	}
	return cost
}
