package regalloc

import "slices"

// rewriteSpilled replaces each spilled register by a memory operand, or by a brief register beside a load or a store.
func (p *Program[Form]) rewriteSpilled() {
	original := p.Instrs
	p.Instrs = slices.Grow(p.spare[:0], len(original)+len(original)/8)
	p.spare = original
	for _, in := range original {
		def := in.Def
		if p.regs[def].spilled && p.regs[def].constant {
			continue
		}
		p.reloadUses(&in)
		switch {
		case !p.regs[def].spilled:
			p.Add(in)
		case in.Kind == Move && in.Uses[0] != 0:
			p.Add(Instr[Form]{Kind: Move, Uses: in.Uses, Memory: p.homeOf(def)})
		default:
			if in.Def == def {
				in.Def = p.standIn(def)
			}
			p.Add(in)
			p.Add(Instr[Form]{Kind: Move, Uses: [6]Reg{in.Def}, Memory: p.homeOf(def)})
		}
	}
}

func (p *Program[Form]) reloadUses(in *Instr[Form]) {
	for place := range in.Uses {
		r := in.Uses[place]
		if !p.regs[r].spilled {
			continue
		}
		if in.Foldable>>place&1 != 0 && in.Memory.Space == NoMemory && r != in.Def {
			in.Uses[place], in.Memory = 0, p.homeOf(r)
			continue
		}
		loaded := p.standIn(r)
		p.Add(Instr[Form]{Kind: Move, Def: loaded, Memory: p.homeOf(r)})
		for later := place; later < len(in.Uses); later++ {
			if in.Uses[later] == r {
				in.Uses[later] = loaded
			}
		}
		if in.Def == r {
			in.Def = loaded // an instruction that works in place still does
		}
	}
}

func (p *Program[Form]) standIn(spilled Reg) Reg {
	r := p.New(p.regs[spilled].class, 1)
	p.regs[r].brief = true
	return r
}

func (p *Program[Form]) homeOf(r Reg) Memory {
	reg := &p.regs[r]
	if reg.home.Space == NoMemory {
		size := p.slotBytes[reg.class]
		slot := (p.FrameBytes + size - 1) / size * size
		reg.home, p.FrameBytes = Memory{Space: Frame, Disp: int32(slot)}, slot+size
	}
	return reg.home
}
