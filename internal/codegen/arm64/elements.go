package arm64

// multiplyByElements finds the broadcast values that are only ever factors. The multiplications then take them from
// the first lane, so that a plain load serves: unlike LD1R, that has an offset and needs no vector unit.
func multiplyByElements(instrs []instr) {
	loads := map[reg]*instr{}
	for i := range instrs {
		if in := &instrs[i]; in.Form == ld1r[4] || in.Form == ld1r[8] {
			loads[in.Def] = in
		}
	}
	if len(loads) == 0 {
		return
	}
	for i := range instrs {
		in := &instrs[i]
		if loads[in.Def] != in {
			delete(loads, in.Def)
		}
		element := elementOf(in, loads)
		for place, r := range in.Uses {
			if r != 0 && place != element {
				delete(loads, r)
			}
		}
	}
	for i := range instrs {
		in := &instrs[i]
		if element := elementOf(in, loads); element >= 0 {
			first := in.Form.firstFactor()
			in.Form = in.Form.byElement[element-first]
			in.Uses[element], in.Uses[first+1] = in.Uses[first+1], in.Uses[element]
		}
	}
	for _, load := range loads {
		if load.Form == ld1r[4] {
			load.Form = ldr[4]
		} else {
			load.Form = ldr[8]
		}
	}
}

// elementOf returns the place of a factor that is among the loads, or -1.
func elementOf(in *instr, loads map[reg]*instr) int {
	if in.Form != nil && in.Form.byElement[0] != nil {
		for factor := range in.Form.byElement {
			if place := in.Form.firstFactor() + factor; loads[in.Uses[place]] != nil {
				return place
			}
		}
	}
	return -1
}

func (f *form) firstFactor() int {
	if f.layout == accumulates {
		return 1
	}
	return 0
}
